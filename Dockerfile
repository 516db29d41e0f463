FROM python:3.11-slim AS build
RUN python -m venv /opt/venv
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY models models
RUN /opt/venv/bin/pip install --no-cache-dir ".[dask,measure]"

# Code is compiled once, for any x86-64 machine since about 2015, or any Arm one.
FROM python:3.11-slim AS for-amd64
ENV NUMBA_CPU_NAME=x86-64-v3
FROM python:3.11-slim AS for-arm64
ENV NUMBA_CPU_NAME=generic

FROM for-${TARGETARCH}
# LightGBM needs libgomp, and pyosmium libexpat.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 libexpat1 && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 quietside && install -d -o quietside /data
COPY --from=build /opt/venv /opt/venv
COPY docker /opt/docker
ARG CPU=$NUMBA_CPU_NAME
ENV PATH=/opt/venv/bin:$PATH QUIETSIDE_DATA_DIR=/data QUIETSIDE_HOST=0.0.0.0 NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=
USER quietside
RUN python /opt/docker/warm_up.py
VOLUME /data
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --start-period=3m CMD ["python", "/opt/docker/health.py"]
ENTRYPOINT ["quietside"]
CMD ["serve"]
