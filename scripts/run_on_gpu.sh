#!/bin/sh
# The GPU bundle's script: the op table, `snug check`, and the net benchmarks. PyTorch joins in if python3 has it.
# An argument, such as opencl:0, names the device.
cd "$(dirname "$0")" || exit
device=${1:-gpu}
status=0

# Python must not see the bundled libraries, so only snug's own programs are told of them.
bundled() {
    LD_LIBRARY_PATH="$PWD/libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$@"
}

# PyTorch's wheels bring a cuBLAS, and snug should race with the same one.
if [ -z "${SNUG_CUBLAS_LIBRARY:-}" ]; then
    SNUG_CUBLAS_LIBRARY=$(python3 -c 'import glob, site
folders = [*site.getsitepackages(), site.getusersitepackages()]
print(max([""] + [path for folder in folders for path in glob.glob(folder + "/nvidia/*/lib/libcublas.so.*")]))' 2>/dev/null)
    export SNUG_CUBLAS_LIBRARY
fi

bundled build/snug detect --device "$device" || exit
api=$(bundled build/snug detect --device "$device" | sed -n 's/^device *\([a-z]*\).*/\1/p')
bundled build/gpu_ops "$api" "" 12 || status=1
if [ "$api" = cuda ]; then
    SNUG_CUBLAS_LIBRARY=none bundled build/gpu_ops cuda "" 12 || status=1
fi
bundled build/snug check --device "$device" || status=1
if command -v python3 >/dev/null; then
    python3 -B -m bench.gpu "$device" || status=1
else
    echo "There is no python3, so the benchmarks were skipped."
fi
exit $status
