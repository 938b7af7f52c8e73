# docker build -f docker/cpu.Dockerfile -t gpuclust:cpu .
FROM python:3.12-slim
COPY . /src
RUN pip install --no-cache-dir "/src[dask]" && rm -r /src && useradd --create-home --uid 1000 user
USER 1000
WORKDIR /data
ENTRYPOINT ["gpuclust"]
