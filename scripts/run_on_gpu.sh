#!/bin/sh
# The GPU bundle's script. It needs only a shell's usual tools; python3 adds the trainings and the timings.
#
# A stage is a command. Its figures are JSON in $stages/NAME.json or on its last line of output, or that line sums it up.
# It exits with 0 if it passed, or with 77 if it cannot run here, and then that line says why.
usage="usage: run.sh [DEVICE] [--out FILE] [--seconds N] [--each N] [--only PATTERN] [--tiny]
  DEVICE           such as cuda:1 or opencl:0 [gpu]
  --out FILE       the report [snug-gpu-report.json]
  --seconds N      the time for all stages together [460]
  --each N         the seconds for a stage, in place of its own 30 to 120
  --only PATTERN   the stages to run, as a regular expression such as 'ops|.*_lstm'
  --tiny           small nets and fewer cases of ops, for a simulated device"

refuse() {
    printf 'run.sh: %s\n%s\n' "$1" "$usage" >&2
    exit 2
}

device=gpu report=snug-gpu-report.json budget=460 each='' only='.*' is_tiny=false tiny='' rounds=12
while [ $# -gt 0 ]; do
    case $1 in --out | --seconds | --each | --only) [ -n "${2:-}" ] || refuse "$1 needs a value" ;; esac
    case $1 in --seconds | --each) case $2 in 0* | *[!0-9]*) refuse "$1 needs a whole number above 0" ;; esac ;; esac
    case $1 in
    --out) report=$2 && shift ;;
    --seconds) budget=$2 && shift ;;
    --each) each=$2 && shift ;;
    --only) only=$2 && shift ;;
    --tiny) is_tiny=true tiny=--tiny rounds=2 ;;
    -h | --help) echo "$usage" && exit ;;
    -*) refuse "there is no option $1" ;;
    cpu) refuse "name a GPU; the CPU is what it is compared with" ;;
    *) device=$1 ;;
    esac
    shift
done
case $report in /*) ;; *) report=$PWD/$report ;; esac
if [ -d "$report" ] || ! touch "$report.draft" 2>/dev/null; then
    refuse "$report cannot be written"
fi

cd "$(dirname "$0")" || exit
scratch=$(mktemp -d) || exit
stages=$scratch/stages
mkdir "$stages"
trap 'rm -rf "$scratch" "$report.draft"' EXIT
trap '[ -z "$running" ] || kill -s KILL -- "-$running" 2>/dev/null; exit 130' HUP INT TERM

# The test programs look for snug-probe beside themselves.
cp build/snug-probe "$scratch" || exit
for program in gpu_ops gpu_options; do
    gzip -dc "build/$program.gz" >"$scratch/$program" && chmod +x "$scratch/$program" || exit
done
[ -x "$scratch/gpu_ops" ] || refuse "no program can run from $scratch; set TMPDIR to another folder"

# Every run starts from nothing. The driver's cache must be writable, or each process would compile the kernels again.
export SNUG_BENCH_WORK="$scratch/work" XDG_CACHE_HOME="$scratch/cache" CUDA_CACHE_PATH="$scratch/compiled"
unset SNUG_GPU_PROFILE
# Python must not see the bundled libraries, so only snug's own programs are told of them.
libraries="LD_LIBRARY_PATH=$PWD/libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
started=$(date +%s) running='' entries='' chosen=0 failures=0 finished=false is_gpu=false caveat='no device was found'

as_pattern() {
    printf '%s' "$1" | sed 's/[][\\.*^$|]/\\&/g'
}

# This takes out whose machine it is: folders, and the cards' serial numbers.
home=${HOME:-/}
[ "$home" != / ] || home=/root
anonymise="s|$(as_pattern "$scratch")|SCRATCH|g
s|$(as_pattern "$PWD")/|BUNDLE/|g
s|$(as_pattern "$home")/|~/|g
s|/home/[^/\" ]*|~|g
s|/$(as_pattern "$(id -un 2>/dev/null || echo root)")/|/USER/|g
s|\"uuid\": \"[^\"]*\"|\"uuid\": null|g"

# Its input as a JSON string, in ASCII.
quoted() {
    printf '"'
    LC_ALL=C sed -e "$anonymise" -e 's/[^ -~]/?/g; s/[\\"]/\\&/g; $!s/$/\\n/' | tr -d '\n'
    printf '"'
}

quoted_tail() {
    if [ -s "$1" ]; then tail -n 30 "$1" | cut -c -600 | quoted; else printf '""'; fi
}

python_version=$(timeout 20 python3 -c 'import sys; print(sys.version.split()[0]); sys.exit(sys.version_info < (3, 10))' \
    2>/dev/null) && no_python='' || no_python='there is no python3 of 3.10 or later'
versions="\"commit\": $(quoted <commit), \"version\": $(env "$libraries" build/snug --version 2>&1 | quoted),
\"system\": $(uname -srm | quoted), \"libc\": $(getconf GNU_LIBC_VERSION 2>/dev/null | quoted),
\"python\": $(echo "$python_version" | quoted), \"date\": \"$(date -u +%F)\""

write_report() {
    cat >"$report.draft" <<END && mv "$report.draft" "$report"
{"format": 1, $versions,
"device": "${api:+$device}", "is_gpu": $is_gpu, "caveat": "$caveat", "tiny": $is_tiny,
"finished": $finished, "failures": $failures, "seconds": $(($(date +%s) - started)), "budget_seconds": $budget,
"stages": {
$entries
}}
END
}

# conclude STATUS SECONDS SUMMARY, for the stage $name
conclude() {
    case $1 in passed | skipped) ;; *) failures=$((failures + 1)) ;; esac
    figures=null
    [ ! -s "$stages/$name.json" ] || figures=$(sed "$anonymise" "$stages/$name.json")
    entries="${entries:+$entries,
}\"$name\": {\"status\": \"$1\", \"seconds\": $2, \"summary\": $(printf '%s\n' "$3" | quoted),
  \"output\": $(quoted_tail "$stages/$name.output"), \"errors\": $(quoted_tail "$stages/$name.errors"),
  \"figures\": $figures}"
    printf '%-26s %-9s %4s s  %.160s\n' "$name" "$1" "$2" "$3"
    write_report
}

# stage NAME MOST_SECONDS OBSTACLE COMMAND...: runs the command, unless OBSTACLE gives a reason not to.
stage() {
    name=$1 limit=${each:-$2} obstacle=${no_device:-$3}
    shift 3
    echo "$name" | grep -Eqx -e "$only" || return 0
    chosen=$((chosen + 1))
    left=$((started + budget - $(date +%s)))
    if [ -n "$obstacle" ]; then
        conclude skipped 0 "$obstacle"
    elif [ "$left" -le 0 ]; then
        conclude "not run" 0 "the $budget seconds were spent"
    else
        limit=$((limit < left ? limit : left))
        run_stage "$@"
    fi
}

# Runs a command as the stage $name, for at most $limit seconds. `timeout` makes a process group, and ends all of it.
run_stage() {
    begun=$(date +%s)
    timeout -s KILL "$limit" "$@" </dev/null >"$stages/$name.output" 2>"$stages/$name.errors" &
    running=$!
    wait "$running" 2>/dev/null
    code=$? running=''
    seconds=$(($(date +%s) - begun))
    said=$(grep -v '^\[' "$stages/$name.output" | tail -n 1)
    case $said in '{'*'}') printf '%s\n' "$said" >"$stages/$name.json" && said='' && rm "$stages/$name.output" ;; esac
    case $name in
    ops* | options) complaint=$(head -n 1 "$stages/$name.errors") ;; # cmocka's own lines follow the cause
    *) complaint=$(grep . "$stages/$name.errors" | tail -n 1) ;;
    esac
    if [ "$code" = 0 ]; then
        [ "$name" != detect ] || learn_device
        conclude passed "$seconds" "$said"
    elif [ "$code" = 77 ]; then
        conclude skipped "$seconds" "$said"
    elif [ "$code" = 137 ] && [ "$seconds" -ge "$limit" ]; then
        conclude "timed out" "$seconds" "it was ended after $limit seconds"
    elif [ "$code" -gt 128 ]; then
        conclude crashed "$seconds" "signal $((code - 128))${complaint:+: $complaint}"
    else
        conclude failed "$seconds" "${complaint:-exit status $code}"
    fi
}

uses_test_driver() {
    echo "${LD_LIBRARY_PATH:-}" | tr : '\n' | while read -r folder; do
        grep -ls FAKE_CUDA_CARDS "$folder/libcuda.so.1"
    done | grep -q .
}

learn_device() {
    device=$(sed 's/.*"selected": "\([^"]*\)".*/\1/' "$stages/detect.json")
    card=$(sed -n "s/.*{\"id\": \"$device\", \"name\": \"\([^\"]*\)\".*/\1/p" "$stages/detect.json")
    api=${device%:*} said="$device is $card" no_device=''
    if [ "$device" = cpu ]; then
        said='the device is the CPU' no_device=$said caveat=$said
    elif grep -q "{\"id\": \"$device\", [^}]*\"is_cpu\": true" "$stages/detect.json"; then
        caveat="$device is a CPU that poses as a device, so no figure here is a GPU's"
    elif [ "$api" = cuda ] && uses_test_driver; then
        caveat="$device is snug's test driver, so no figure here is a GPU's"
    else
        is_gpu=true caveat=''
    fi
}

# The stage `check` has the check on first use. Without it here, a card that fails it can still be examined.
python_stage() {
    stage "$1" "$2" "$no_python" env SNUG_GPU_CHECK=off python3 -B -m bench.gpu "$1" "$stages" ${tiny:+"$tiny"}
}

no_device=$caveat api='' card=''
nets='mlp lstm transformer cnn large_mlp large_lstm large_transformer large_cnn'

# The most valuable come first. The first to use the card waits for the driver to compile the kernels.
name=detect limit=30
run_stage env "$libraries" build/snug detect --device "$device" --json
stage ops 120 '' env "$libraries" "$scratch/gpu_ops" "$api" "$card" "$rounds"
stage check 90 '' env "$libraries" build/snug check --device "$device" --json
stage options 30 '' env "$libraries" "$scratch/gpu_options" "$api" "$card" "$rounds"
for net in mlp lstm transformer cnn; do
    python_stage "train_$net" 60
done
for net in $nets; do
    python_stage "speed_$net" 45
done
stage ops_without_cublas 90 "$([ "$api" = cuda ] || echo 'only CUDA has cuBLAS')" \
    env "$libraries" SNUG_CUBLAS_LIBRARY=none "$scratch/gpu_ops" "$api" "$card" "$rounds"
stage adapt 60 "$no_python" env "$libraries" PYTHONPATH="python${PYTHONPATH:+:$PYTHONPATH}" \
    SNUG_LIBRARY="$PWD/build/libsnug.so.0" python3 -B -m bench.gpu adapt "$stages" ${tiny:+"$tiny"}
for net in $nets; do
    python_stage "pytorch_$net" 60
done
python_stage xgboost 45

[ "$chosen" -gt 0 ] || refuse "no stage's name matches \"$only\""
finished=true
write_report || exit
[ -z "$caveat" ] || echo "Note: $caveat."
echo "Stages that went wrong: $failures. The report to send in is $report"
[ "$failures" = 0 ]
