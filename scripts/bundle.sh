#!/usr/bin/env bash
# scripts/bundle.sh BUILD: gathers BUILD/gpu-bundle, a folder that tries snug on a real GPU with nothing installed.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$1 bundle=$1/gpu-bundle
rm -rf "$bundle"
mkdir -p "$bundle/build" "$bundle/libraries" "$bundle/bench"
cp -L "$build"/{snug,snug-probe,libsnug.so.0,gpu_ops} "$bundle/build"
strip "$bundle"/build/*
# The C library is the target's own, as its driver needs that one.
ldd "$build"/{libsnug.so.0,gpu_ops} | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|pthread|rt)\.so/ { print $3 }' | sort -u |
    xargs cp -L -t "$bundle/libraries"
cp bench/{__init__,gpu,harness,nets,torch_peer}.py "$bundle/bench"
cp scripts/run_on_gpu.sh "$bundle/run.sh"
echo "$bundle holds $(du -sk "$bundle" | cut -f1) KiB. Copy it to a machine with a GPU, and run its run.sh."
