#!/usr/bin/env bash
# scripts/fuzz.sh BUILD [NAME...]: runs BUILD's fuzzers, or those named, from their seeds. It is a short pass with a fixed
# seed, unless SECONDS_EACH is set. An input that fails is saved in BUILD, and `BUILD/fuzz_NAME FILE` replays it.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$(realpath "$1")
shift
names=("$@")
if ((${#names[@]} == 0)); then
    for source in tests/fuzz/fuzz_*.c; do
        source=${source##*/fuzz_}
        names+=("${source%.c}")
    done
fi

# Where the tests already keep a file of the format, that is the seed.
seeds_of() {
    case $1 in
    table) echo tests/saved_runs/{rows,slate}.csv ;;
    config) echo examples/{own_layers,trees,xgboost_default}.yaml ;;
    trees) echo tests/saved_runs/v1_{trees,trees_classes,xgboost,lightgbm}/model.* tests/saved_runs/v2_derived_bags/*.bin ;;
    linear) echo tests/saved_runs/v2_linear*/linear.json ;;
    run) echo tests/saved_runs/*/{run.json,model.safetensors,history.csv,ensemble.json} ;;
    checkpoint) echo tests/saved_checkpoints/*/checkpoint.snug ;;
    image) echo tests/pytorch/photos/*.png ;;
    esac
}

# A few seconds' worth. Some run a whole job for each input.
runs_of() {
    case $1 in
    archive | checkpoint | features | market | run) echo 300 ;;
    backbone | config | limits | machine | study | table) echo 1000 ;;
    *) echo 10000 ;;
    esac
}

# Runs are synced to disk, which would take most of the time.
[[ ! -w /dev/shm ]] || export TMPDIR=/dev/shm
failed=0
for name in "${names[@]}"; do
    corpus=$build/corpus/$name log=$build/$name.log
    if [[ ${SECONDS_EACH:-} ]]; then
        effort=(-max_total_time="$SECONDS_EACH")
    else
        effort=(-seed=1 -runs="$(runs_of "$name")")
        rm -rf "$corpus"
    fi
    mkdir -p "$corpus"
    [[ ! -d tests/fuzz/seeds/$name ]] || cp "tests/fuzz/seeds/$name"/* "$corpus"
    for seed in $(seeds_of "$name"); do
        { [[ $name != run ]] || echo "${seed#tests/saved_runs/}"; cat "$seed"; } >"$corpus/${seed//\//_}"
    done
    if "$build/fuzz_$name" "${effort[@]}" -timeout=60 -artifact_prefix="$build/$name-" "$corpus" </dev/null 2>"$log"; then
        echo "$name: $(tail -n 1 "$log")"
    else
        tail -n 60 "$log"
        failed=$((failed + 1))
    fi
done
echo "fuzzers: $((${#names[@]} - failed)) passed, $failed failed"
((failed == 0))
