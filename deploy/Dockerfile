# From the top of the source tree:  docker build -f deploy/Dockerfile --build-arg CUDA=12 -t snug .
#
# CUDA=none is small, and still trains nets on an NVIDIA GPU with snug's own kernels. 12 or 13 adds cuBLAS, NCCL and an
# XGBoost built for that CUDA. Each runs on a host without a GPU too.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
ARG CUDA=none
WORKDIR /snug
COPY scripts/packages.sh scripts/
RUN scripts/packages.sh build deb
COPY deploy/cuda_libraries.sh deploy/
RUN deploy/cuda_libraries.sh "$CUDA" /cuda
COPY . .
# make goes on without a wheel that it cannot fetch, and an image should not.
RUN SNUG_CUDA=$CUDA make deb && ls .deps/engines/xgboost.wheel .deps/engines/lightgbm.wheel .deps/engines/carquet.wheel

FROM ${BASE}
# The package names its own dependencies, which come at the base's current versions.
# hadolint ignore=DL3008
RUN --mount=from=build,source=/snug/build,target=/build \
    apt-get update && apt-get install -y --no-install-recommends /build/snug_*.deb ocl-icd-libopencl1 && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /cuda /usr/local/lib
RUN ldconfig
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /work
ENTRYPOINT ["snug"]
CMD ["detect"]
