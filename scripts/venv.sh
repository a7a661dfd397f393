#!/usr/bin/env bash
# Makes .deps/NAME a Python environment that holds a requirements file's packages: scripts/venv.sh NAME REQUIREMENTS
set -euo pipefail
cd "$(dirname "$0")/.."

folder=.deps/$1
cmp -s "$2" "$folder/requirements.txt" && exit
echo "Installing $(xargs <"$2") into $folder"
/usr/bin/python3 -m venv "$folder"
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$2"
cp "$2" "$folder/requirements.txt"
