#!/usr/bin/env bash
# Installs the Debian packages that are missing for each named purpose: build, test, lint or bench.
set -euo pipefail

declare -A packages=(
    [build]="gcc libc6-dev cmake ninja-build pkg-config libjansson-dev libsqlite3-dev libutf8proc-dev libyaml-dev zlib1g-dev libgomp1 python3-pip"
    [test]="libcmocka-dev locales python3-pytest"
    [lint]="clang-format clang-tidy python3-venv"
    [bench]="python3-venv"
)

wanted=()
for purpose in "$@"; do
    read -ra names <<<"${packages[$purpose]}"
    wanted+=("${names[@]}")
done

if ! command -v dpkg-query >/dev/null; then
    echo "This is not a Debian system, so snug assumes that it has the equivalents of: ${wanted[*]}"
    exit
fi

missing=()
for name in "${wanted[@]}"; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$name" 2>/dev/null | grep -qx installed || missing+=("$name")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
if (($(id -u) != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "snug needs packages that are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi
echo "Installing Debian packages${as_root:+ through sudo}: ${missing[*]}"
"${as_root[@]}" apt-get update -qq || echo "The package lists could not be updated; trying those at hand." >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
