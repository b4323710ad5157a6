# Build from the repository's root: docker build -f docker/Dockerfile -t coassoc .
# The CUDA libraries come from wheels, so the smallest CUDA base image is enough.
FROM nvidia/cuda:13.0.2-base-ubuntu24.04 AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends "python3=3.12.*" \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends "python3-venv=3.12.*" \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY kernels kernels
COPY src src
RUN python3 -m venv /opt/coassoc \
    && /opt/coassoc/bin/pip install --no-cache-dir \
        ".[anndata,balanced,cuda13,plot]" "cuda-toolkit==13.0.*"

FROM python
COPY --from=build /opt/coassoc /opt/coassoc
# Open to every user, so that `docker run --user "$(id -u)"` can write here too.
RUN install -d -m 1777 /cache /data
ENV PATH=/opt/coassoc/bin:$PATH \
    HOME=/cache \
    CUPY_CACHE_DIR=/cache/cupy \
    MPLCONFIGDIR=/cache/matplotlib \
    NUMBA_CACHE_DIR=/cache/numba
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["coassoc"]
CMD ["--help"]
