#!/usr/bin/env bash
# Installs conda-forge's processor build of llama.cpp in the cache, as a peer for the benchmarks,
# and prints the folder of its programs.
source "$(dirname "$0")/common.sh"

VERSION=9222
prefix=$CACHE/llama.cpp

if ! compgen -G "$prefix/conda-meta/llama.cpp-$VERSION-cpu*.json" >/dev/null; then
    has micromamba ||
        die "install micromamba, or set ANEKIT_LLAMA_CPP to a folder that holds llama-bench"
    say "Installing llama.cpp $VERSION from conda-forge into $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "llama.cpp=$VERSION=cpu*" >&2
fi
echo "$prefix/bin"
