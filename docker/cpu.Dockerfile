# docker build -f docker/cpu.Dockerfile -t gpuclust:cpu .
FROM python:3.12-slim
COPY . /src
RUN pip install --no-cache-dir /src && rm -r /src && useradd --create-home user
USER user
WORKDIR /data
ENTRYPOINT ["gpuclust"]
