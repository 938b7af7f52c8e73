# docker build -f docker/cuda.Dockerfile -t gpuclust:cuda .
# The wheels bring the CUDA libraries, and `docker run --gpus all` brings the driver.
FROM python:3.12-slim
COPY . /src
RUN pip install --no-cache-dir "/src[cuda13,dask-cuda]" && rm -r /src && useradd --create-home --uid 1000 user
USER 1000
WORKDIR /data
ENTRYPOINT ["gpuclust"]
