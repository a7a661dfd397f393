#!/usr/bin/env bash
# scripts/try_packages.sh BUILD: installs each package that is in BUILD into a scratch folder, and trains with it there.
set -euo pipefail

build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# `make test` compiles the asserts into the same build folder, and a shipped library must never abort.
check_no_asserts() {
    local status=0
    grep -rlF --include='libsnug*' 'snug assertion failed' "$1" || status=$?
    if [ $status != 1 ]; then
        echo "The package in $1 was built with its asserts." >&2
        return 1
    fi
}

# check_notices NOTICES LIBRARY...: each bundled library, such as libgomp-e985bcbb.so.1, has its notice.
check_notices() {
    local notices=$1 library name
    shift
    for library in onnx "$@"; do
        name=$(sed -E 's/(-[0-9]|-[0-9a-f]{8})*\..*//' <<<"${library##*/}")
        grep -qi copyright "$notices/$name.txt" || { echo "The package has no notice for $name." >&2 && return 1; }
    done
}

# check_parquet COMMAND RUN TABLE
check_parquet() {
    "$1" predict "$2" "$3" --keep area_m2 --out "$2.parquet"
    "$1" plan "$2.parquet" --target prediction --model trees >/dev/null
}

# The scratch root borrows this machine's list of packages, so that dpkg checks the dependencies. The package's script
# calls ldconfig, which must not touch this machine.
try_deb() {
    local root=$scratch/root model
    mkdir -p "$root/var/lib/dpkg"/{info,updates}
    dpkg-query --status | awk -v RS= -v ORS='\n\n' '!/^Package: snug\n/' >"$root/var/lib/dpkg/status"
    cp /var/lib/dpkg/info/format "$root/var/lib/dpkg/info"
    ln -s /bin/true "$scratch/ldconfig"
    PATH=$scratch:$PATH:/usr/sbin:/sbin dpkg --root="$root" --log=/dev/null --force-not-root --force-script-chrootless \
        --install "$build"/snug_*.deb 2>&1 | sed '/files list file for package/d'
    check_no_asserts "$root/usr"
    check_notices "$root/usr/share/doc/snug/notices" "$root"/usr/lib/*/snug/engines/*.libs/*
    "$root/usr/bin/snug" demo --out demo
    for model in xgboost lightgbm; do
        "$root/usr/bin/snug" train demo/*.csv --target price --model $model --set n_estimators=20 --out $model --json |
            grep "\"engine\": \"$model" >/dev/null
    done
    check_parquet "$root/usr/bin/snug" lightgbm demo/*.csv
    echo "The .deb installs, trains with the built-in trees, XGBoost and LightGBM, and writes and reads Parquet."
}

# The engines are those that the build fetched, laid where pip would put them.
try_wheel() {
    local model
    /usr/bin/python3 -m venv venv
    venv/bin/pip install --quiet --disable-pip-version-check "$build"/wheels/snug-*.whl
    cp -r "$build"/engines/{xgboost,lightgbm,carquet}* venv/lib/python3*/site-packages
    check_no_asserts venv/lib
    check_notices venv/lib/python3*/site-packages/snug/_native/share/doc/snug/notices venv/lib/python3*/site-packages/snug.libs/*
    venv/bin/snug demo --out wheel_demo
    venv/bin/snug train wheel_demo/*.csv --target price --model xgboost --set n_estimators=20 --out by_command
    check_parquet venv/bin/snug by_command wheel_demo/*.csv
    for model in trees xgboost lightgbm mlp; do
        venv/bin/python - $model wheel_demo/*.csv <<'END'
import sys, snug
run = snug.train(sys.argv[2], "price", model=sys.argv[1], out=f"by_python/{sys.argv[1]}")
assert run["metrics"]["r2"] > 0.5 and len(run.predict(sys.argv[2])) == run["data"]["rows"]
assert snug.detect()["drivers"]["cuda"]["status"] != "broken"
END
    done
    echo "The wheel installs, and trains from Python and from its command."
}

try_deb
try_wheel
