# Build from the repository's root: docker build -f docker/Dockerfile -t coassoc .
# The CUDA libraries come from wheels, so a plain Python image is enough.
FROM python:3.14-slim AS python
# What the NVIDIA Container Toolkit needs to pass the driver in.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM python AS build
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
    CUPY_NVRTC_USE_PCH=1 \
    MPLCONFIGDIR=/cache/matplotlib \
    NUMBA_CACHE_DIR=/cache/numba
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["coassoc"]
CMD ["--help"]
