#!/usr/bin/env bash
# deploy/cuda_libraries.sh none|12|13 FOLDER: puts NVIDIA's cuBLAS and NCCL for that CUDA in FOLDER, from their wheels.
set -euo pipefail

mkdir -p "$2"
case $1 in
none) exit ;;
12) wheels=('nvidia-cublas-cu12==12.*' 'nvidia-nccl-cu12==2.*') ;;
13) wheels=('nvidia-cublas==13.*' 'nvidia-nccl-cu13==2.*') ;;
*) echo "CUDA must be none, 12 or 13, not $1" >&2 && exit 2 ;;
esac

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
PIP_ROOT_USER_ACTION=ignore /usr/bin/python3 -m pip install --quiet --disable-pip-version-check --no-cache-dir \
    --no-deps --no-compile --only-binary :all: --target "$staging" "${wheels[@]}"
mv "$staging"/nvidia/*/lib/lib{cublas,cublasLt,nccl}.so.* "$2"
