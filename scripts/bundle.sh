#!/usr/bin/env bash
# scripts/bundle.sh BUILD [FOLDER [COSTS]]: gathers a folder that tries snug on a real GPU with nothing installed.
# FOLDER is BUILD/gpu-bundle, and COSTS is what `make gpu-cost` wrote, unless they are given.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$1 bundle=${2:-$1/gpu-bundle} costs=${3:-$1/gpu-cost.json} most_kib=${MOST_KIB:-16384}
rm -rf "$bundle"
mkdir -p "$bundle/build" "$bundle/libraries" "$bundle/bench"
for program in snug snug-probe libsnug.so.0 gpu_ops gpu_options; do
    strip -o "$bundle/build/$program" "$build/$program"
done
gzip -n "$bundle"/build/gpu_{ops,options} # each has its own copy of the kernels' text
# The C library is the target's own, as its driver needs that one. So is C++'s, for XGBoost and OpenCL's compilers.
ldd "$build"/{libsnug.so.0,gpu_ops,gpu_options} |
    awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|pthread|rt|gcc_s|stdc\+\+)\.so/ { print $3 }' | sort -u |
    xargs cp -L -t "$bundle/libraries"
cp bench/{__init__,harness,nets,torch_peer,gpu,gpu_{agreement,nets,speed,stage,torch,xgboost}}.py "$bundle/bench"
cp bench/{adapt_nets,allocator_peak,gpu_adapt,gpu_adapt_trial}.py "$bundle/bench"
find python -name '*.py' -exec cp --parents -t "$bundle" {} +
cp "$costs" "$bundle/gpu-cost.json"
cp scripts/run_on_gpu.sh "$bundle/run.sh"
git describe --always --dirty --abbrev=12 --exclude='*' >"$bundle/commit" 2>/dev/null || echo unknown >"$bundle/commit"

kib=$(du -sk --apparent-size "$bundle" | cut -f1)
if ((kib >= most_kib)); then
    rm -rf "$bundle"
    echo "The bundle would hold $kib KiB, and must stay under $most_kib." >&2
    exit 1
fi
echo "$bundle holds $kib KiB. Copy it to a machine with a GPU, and run its run.sh."
