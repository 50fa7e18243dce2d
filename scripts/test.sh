#!/usr/bin/env bash
# Runs tests that are already built, then lists what was skipped.
# With ANEKIT_NO_SKIPS=1 a skip is a failure.
# Usage: scripts/test.sh unit [CTEST OPTION]... | python [PYTEST OPTION]...
source "$(dirname "$0")/common.sh"

report_skips() {
    say "SKIPPED: $1"
    [ -z "${ANEKIT_NO_SKIPS:-}" ] || die "nothing may be skipped here"
}

unit() {
    (cd "$BUILD" && ctest --parallel "$JOBS" --output-on-failure --no-tests=error "$@")
    # CTest counts a program as passed when cmocka skipped some of its tests.
    if grep -a -F '[  SKIPPED ]' "$BUILD/Testing/Temporary/LastTest.log" |
        grep -v 'listed below' | sort -u | grep .; then
        report_skips "the unit tests above; docs/testing.md says what they need"
    fi
}

python() {
    if ! scripts/venv.sh test; then
        report_skips "every Python test, for want of pytest and NumPy"
        return
    fi
    # Each worker loads PyTorch, whose threads would only spin while the other workers ran.
    OMP_NUM_THREADS=1 "$VENV/bin/python" -m pytest -q --junitxml="$BUILD/pytest.xml" \
        --numprocesses="$JOBS" --maxprocesses=4 --dist=worksteal "$@"
    if grep -q '<skipped' "$BUILD/pytest.xml"; then
        report_skips "the Python tests above; docs/testing.md says what they need"
    fi
}

case ${1:-} in
    unit | python) "$@" ;;
    *) die "usage: $0 unit|python [OPTION]..." ;;
esac
