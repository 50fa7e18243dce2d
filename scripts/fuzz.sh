#!/usr/bin/env bash
# Fuzzes each target, or those named, for SECONDS with libFuzzer, ASan and UBSan. It stops at the
# first finding. docs/robustness.md has the details.
# Usage: scripts/fuzz.sh SECONDS [TARGET]...
source "$(dirname "$0")/common.sh"

[[ ${1:-} =~ ^[1-9][0-9]*$ ]] || die "usage: $0 SECONDS [TARGET]..."
seconds=$1
shift
known=$(basename -s .c tests/fuzz/fuzz_*.c | sed 's/^fuzz_//' | xargs)
read -r -a targets <<<"${*:-$known}"
for target in "${targets[@]}"; do
    [ -f "tests/fuzz/fuzz_$target.c" ] || die "there is no target '$target'; there are: $known"
done

folder=$BUILD-fuzz
scripts/install.sh sanitize
scripts/venv.sh test
scripts/build.sh anekit_cli
CC=clang ANEKIT_BUILD=$folder scripts/build.sh -DANEKIT_FUZZ=ON \
    -DANEKIT_SANITIZE=address,undefined "${targets[@]/#/fuzz_}"
PYTHONPATH=tests/python "$VENV/bin/python" -m tests.fuzz.seeds "$folder/seeds"

# The targets write a few files for every input.
if [ -w /dev/shm ]; then
    export TMPDIR=/dev/shm
fi
export UBSAN_OPTIONS=print_stacktrace=1
for target in "${targets[@]}"; do
    say "Fuzzing $target for $seconds s"
    log=$folder/$target.log
    mkdir -p "$folder/corpus/$target" "$folder/findings"
    if ! "$folder/fuzz/fuzz_$target" -max_total_time="$seconds" -timeout=20 -malloc_limit_mb=256 \
        -dict="$folder/seeds/$target.dict" -artifact_prefix="$folder/findings/$target-" \
        "$folder/corpus/$target" "$folder/seeds/$target" 2>"$log"; then
        tail -n 80 "$log" >&2
        die "$target has a finding; the input is in $folder/findings, and the report in $log"
    fi
    grep DONE "$log"
done
