#!/usr/bin/env bash
# Makes .deps/pytorch a Python environment with PyTorch and tests/python/with_pytorch/requirements.txt.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$PWD/.deps/pytorch tests=tests/python/with_pytorch
conda=$tests/environment.yml requirements=$tests/requirements.txt
cat "$conda" "$requirements" | cmp -s - "$folder/installed.txt" && exit
if command -v micromamba >/dev/null; then
    echo "Installing conda-forge's CPU build of PyTorch into .deps/pytorch"
    action=create
    [[ -d $folder/conda-meta ]] && action=install
    micromamba "$action" --yes --quiet --no-pyc --prefix "$folder" --file "$conda"
else
    echo "There is no micromamba, so .deps/pytorch gets PyPI's PyTorch, which on Linux takes several GB"
    scripts/packages.sh bench
    /usr/bin/python3 -m venv "$folder"
fi
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-compile \
    --requirement "$requirements"
cat "$conda" "$requirements" >"$folder/installed.txt"
