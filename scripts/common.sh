# Sourced by every script, from any folder. Written for Bash 3.2, which macOS ships.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

BUILD=${ANEKIT_BUILD:-build}
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/anekit
VENV=$CACHE/venv
JOBS=${ANEKIT_JOBS:-$(getconf _NPROCESSORS_ONLN)}

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# Prints a Python that the pinned requirements support and that can make a virtual environment.
find_python() {
    local candidate
    for candidate in python3 python3.11 python3.12 python3.13; do
        if "$candidate" -c 'import ensurepip, sys
sys.exit(not (3, 10) <= sys.version_info < (3, 14))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    return 1
}
