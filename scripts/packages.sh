#!/usr/bin/env bash
# Installs the packages that are missing for each named purpose, such as build or test. It keeps to bash 3.2, which is
# what a Mac has.
set -euo pipefail

debian_packages() {
    case $1 in
    build) echo gcc libc6-dev clang cmake ninja-build pkg-config libjansson-dev libsqlite3-dev libutf8proc-dev \
        libjpeg-dev libpng-dev libyaml-dev zlib1g-dev opencl-c-headers libgomp1 python3-pip \
        libprotobuf-c-dev protobuf-c-compiler libonnx-dev libexpat1-dev libminizip-dev tzdata ;;
    test) echo libcmocka-dev locales python3-openpyxl python3-pil python3-pytest python3-pytest-xdist python3-venv ocl-icd-libopencl1 pocl-opencl-icd oclgrind openmpi-bin \
        iproute2 mandoc time zsh ;;
    wheel) echo python3-venv ;;
    lint) echo clang-format clang-tidy python3-venv shellcheck ;;
    deb) echo dpkg-dev file make ;;
    fuzz) echo libclang-rt-dev ;;
    deploy) echo python3-venv docker-compose slurmctld slurmd slurm-client ;;
    aarch64) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user \
        {libcmocka,libexpat1,libjansson,libjpeg,libminizip,libpng,libprotobuf-c,libsqlite3,libutf8proc,libyaml,zlib1g}-dev:arm64 ;;
    bench) echo python3-venv dataset-fashion-mnist iproute2 openmpi-bin time g++ python3-dev ;; # the last two for torch.compile
    esac
}

# Untested: this has never run on a Mac.
if [[ $(uname) == Darwin ]] && command -v brew >/dev/null; then
    for name in cmake ninja pkgconf jansson jpeg-turbo libpng utf8proc libyaml opencl-headers libomp protobuf-c onnx expat minizip; do
        brew list --versions "$name" >/dev/null && continue
        echo "Installing $name through Homebrew. snug's set-up is untested on macOS."
        brew install --quiet "$name"
    done
    exit
fi

wanted=()
for purpose in "$@"; do
    read -ra names <<<"$(debian_packages "$purpose")"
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
[[ ${missing[*]} != *:arm64* ]] || "${as_root[@]}" dpkg --add-architecture arm64
"${as_root[@]}" apt-get update -qq || echo "The package lists could not be updated; trying those at hand." >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
