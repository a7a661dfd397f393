#!/usr/bin/env bash
# Puts the makers' XGBoost, LightGBM and carquet (Parquet) wheels in .deps/engines, where the build finds them. snug loads
# only their C libraries. A wheel that cannot be had is reported and is no error: the rest of snug needs none of them.
#
#   scripts/engines.sh           fetch what is missing
#   scripts/engines.sh --which   print the wheels that suit this machine
#
# SNUG_CUDA=none, 12 or 13 chooses for another machine, as when building an image or a package.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=.deps/engines
lightgbm=lightgbm==4.7.0
carquet=carquet==0.7.2

# CUDA 13 needs driver 580 and compute capability 7.5, and CUDA 12 needs driver 525. Current wheels start at
# capability 7.5, while 3.0.5 has code for 5.0 and up, the V100 included.
choose_xgboost() {
    local cards driver capability
    case ${SNUG_CUDA:-} in
    "") cards=$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null) || cards= ;;
    none) cards= ;;
    12) cards="525.0, 7.5" ;;
    13) cards="580.0, 7.5" ;;
    *) echo "SNUG_CUDA must be none, 12 or 13, not $SNUG_CUDA" >&2 && return 2 ;;
    esac
    driver=$(sed -n 's/^\([0-9]\+\)\..*/\1/p' <<<"$cards" | head -n 1)
    capability=$(sed -n 's/.*, *\([0-9]\+\)\.\([0-9]\) *$/\1\2/p' <<<"$cards" | sort -n | head -n 1)
    if [[ $(uname) == Darwin ]]; then
        echo xgboost==3.4.1
    elif [[ -z $driver || -z $capability ]] || ((driver < 525 || capability < 50)); then
        echo xgboost-cpu==3.4.1
    elif ((capability < 75)); then
        echo xgboost==3.0.5
    elif ((driver < 580)); then
        echo xgboost-cu12==3.4.1
    else
        echo xgboost==3.4.1
    fi
}

# Each wheel is unpacked aside and moved into place, so an interrupted download leaves nothing half there.
fetch() {
    local name=$1 wheel=$2 staging=$folder.staging
    [[ $(cat "$folder/$name.wheel" 2>/dev/null) == "$wheel" ]] && return
    echo "Fetching $wheel into $folder"
    rm -rf "$staging"
    # Only the C library is used, so the wheel's Python version is beside the point.
    if PIP_ROOT_USER_ACTION=ignore /usr/bin/python3 -m pip install --quiet --disable-pip-version-check --no-deps \
        --no-compile --only-binary :all: --python-version 3.12 --ignore-requires-python --retries 1 \
        --target "$staging" "$wheel"; then
        rm -rf "${folder:?}/$name"*
        mv "$staging"/* "$folder"
        echo "$wheel" >"$folder/$name.wheel"
    else
        echo "Could not get $wheel. snug works without it, except for ${4:---model $name}." >&2
        echo "To get it, run \`make engines\` with a network, or set $3 to a copy of its library." >&2
    fi
    rm -rf "$staging"
}

xgboost=$(choose_xgboost)
if [[ ${1:-} == --which ]]; then
    echo "$xgboost $lightgbm"
    exit
fi
mkdir -p "$folder"
fetch xgboost "$xgboost" SNUG_XGBOOST_LIBRARY
fetch lightgbm "$lightgbm" SNUG_LIGHTGBM_LIBRARY
fetch carquet "$carquet" SNUG_CARQUET_LIBRARY Parquet
