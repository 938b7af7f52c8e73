# docker build -f docker/cuda.Dockerfile -t gpuclust:cuda .
# The wheels bring the CUDA libraries, and `docker run --gpus all` brings the driver.
FROM python:3.12-slim
COPY . /src
RUN pip install --no-cache-dir "/src[cuda13]" && rm -r /src && useradd --create-home user
USER user
WORKDIR /data
ENTRYPOINT ["gpuclust"]
