#!/usr/bin/env bash
# scripts/test_aarch64.sh BUILD: runs the CPU tests of BUILD/aarch64 under qemu, and compares it with BUILD's own snug.
set -euo pipefail
cd "$(dirname "$0")/.."

native=$(realpath "$1")
arm=$native/aarch64 emulated=$native/aarch64/emulated
unset SNUG_REQUIRE_ENGINES

ctest --test-dir "$arm" --parallel "$(getconf _NPROCESSORS_ONLN)" --output-on-failure --exclude-regex _on_

# The command's tests start `snug` themselves, so they are shown a build in which that is a wrapper.
rm -rf "$emulated"
mkdir "$emulated"
ln -s ../CMakeCache.txt ../drivers "$emulated"
printf '#!/bin/sh\nexec qemu-aarch64 "%s/snug" "$@"\n' "$arm" >"$emulated/snug"
chmod +x "$emulated/snug"
SNUG_BUILD=$emulated /usr/bin/python3 -m pytest -q tests/cli/test_{predicting,runs}.py

for side in "$native" "$emulated"; do
    rm -rf "$side/same_trees"
    "$side/snug" demo --force-cpu --set n_estimators=50 --set subsample=0.8 --out "$side/same_trees" >/dev/null
done
cmp {"$native","$emulated"}/same_trees/model.json
echo "The built-in trees have the same bytes on both."
