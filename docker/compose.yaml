# A scheduler and two workers. Dask runs whatever code it is sent, so the port is open to this machine only.
#   DATA=$PWD docker compose -f docker/compose.yaml up
x-image: &image
  image: gpuclust:cpu
  entrypoint: [dask]
  volumes:
    # At the same path as on the host, so that the command line and the workers mean the same files.
    - ${DATA:?the absolute path of the data}:${DATA}:ro

services:
  scheduler:
    <<: *image
    build: { context: .., dockerfile: docker/cpu.Dockerfile }
    command: [scheduler, --no-dashboard]
    ports: ["127.0.0.1:8786:8786"]
  worker:
    <<: *image
    command: [worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]
    pull_policy: never
    deploy: { replicas: 2 }
