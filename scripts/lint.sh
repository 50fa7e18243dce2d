#!/usr/bin/env bash
# Static checks, on the files given or else on every file that Git does not ignore.
# Usage: scripts/lint.sh [format|python|layers|objc|tidy [FILE]...]
source "$(dirname "$0")/common.sh"

CHECK=${1:-}
FILES=$(git ls-files --cached --others --exclude-standard -- "${@:2}" | while read -r file; do
    [ ! -f "$file" ] || echo "$file"
done)

# Runs the rest of the arguments on the files that match $1, if there are any.
on_files() {
    local matches
    if matches=$(grep -E "$1" <<<"$FILES"); then
        tr '\n' '\0' <<<"$matches" | xargs -0 "${@:2}"
    fi
}

format() {
    scripts/install.sh format
    on_files '\.(c|h|inc)$' clang-format --dry-run -Werror
}

python() {
    scripts/venv.sh lint
    on_files '\.py$' "$VENV/bin/ruff" check
    on_files '\.py$' "$VENV/bin/ruff" format --check
    # Tests themselves need no annotations.
    FILES=$(grep -v '/test_[^/]*\.py$' <<<"$FILES" || true) on_files '\.py$' "$VENV/bin/mypy"
}

layers() {
    scripts/venv.sh test
    on_files '\.(c|h|inc)$' "$VENV/bin/python" scripts/layers.py
}

objc() {
    scripts/venv.sh test
    on_files '\.(c|h|inc|def)$' "$VENV/bin/python" -m scripts.objc_calls
}

tidy() {
    scripts/install.sh tidy test
    scripts/build.sh --configure-only -DANEKIT_TESTS=ON
    scripts/venv.sh test
    if [ "$(uname -m)" = x86_64 ] && grep -q '_neon\.c$' <<<"$FILES"; then
        scripts/install.sh arm64
    fi
    on_files '\.c$' "$VENV/bin/python" scripts/tidy.py "$CACHE/tidy" "$JOBS" "$BUILD"
}

[ -n "$FILES" ] || die "no files to check"
case $CHECK in
    format | python | layers | objc | tidy) "$CHECK" ;;
    "")
        format
        python
        layers
        objc
        tidy
        ;;
    *) die "usage: $0 [format|python|layers|objc|tidy [FILE]...]" ;;
esac
