#!/usr/bin/env bash
# Brings the cached Python environment up to date with requirements/GROUP.txt.
# Usage: scripts/venv.sh GROUP...
source "$(dirname "$0")/common.sh"

if ! "$VENV/bin/python" -c 'import pip' 2>/dev/null; then
    scripts/install.sh python
    python=$(find_python) || die "the tests need Python 3.10 to 3.13, with its venv module"
    say "Making a Python environment in $VENV"
    "$python" -m venv --clear "$VENV"
fi

wanted=$(cat requirements/*.txt | cksum)
for group in "$@"; do
    stamp=$VENV/$group.installed
    if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
        say "Installing requirements/$group.txt into $VENV"
        "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check \
            -r "requirements/$group.txt" -c requirements/constraints.txt
        echo "$wanted" >"$stamp"
    fi
done
