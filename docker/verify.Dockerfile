# docker build -f docker/verify.Dockerfile -t gpuclust:verify .
# Runs the parity tests against cuML, and then every check that needs a card.
FROM python:3.12-slim
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends make && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 user
COPY --chown=1000 . /src
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --editable "/src[cuda13,cuml]" pytest hypothesis
USER 1000
WORKDIR /src
CMD ["sh", "-c", "python -m pytest -q -m gpu -k cuml; parity=$?; make gpu-check && exit $parity"]
