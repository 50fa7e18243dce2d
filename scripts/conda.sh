#!/usr/bin/env bash
# Installs a program from conda-forge in the cache, and prints the folder of its commands.
# Usage: scripts/conda.sh NAME VERSION [BUILD]
source "$(dirname "$0")/common.sh"

prefix=$CACHE/$1
if ! compgen -G "$prefix/conda-meta/$1-$2-${3:-}*.json" >/dev/null; then
    has micromamba || die "$1 comes from conda-forge; install micromamba"
    say "Installing $1 $2 from conda-forge into $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "$1=$2=${3:-}*" >&2
fi
echo "$prefix/bin"
