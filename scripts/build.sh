#!/usr/bin/env bash
# Configures and builds the folder that ANEKIT_BUILD names (by default build).
# Usage: scripts/build.sh [--configure-only] [-DSETTING=VALUE]... [TARGET]...
source "$(dirname "$0")/common.sh"

scripts/install.sh build

configure=(-S . -B "$BUILD" --no-warn-unused-cli)
build=(--build "$BUILD" --parallel "$JOBS")
configure_only=false
for argument in "$@"; do
    case $argument in
        --configure-only) configure_only=true ;;
        -*) configure+=("$argument") ;;
        *) build+=(--target "$argument") ;;
    esac
done

# A folder keeps the generator and the launcher that it was made with.
if [ ! -f "$BUILD/CMakeCache.txt" ]; then
    if has ninja; then
        configure+=(-G Ninja)
    fi
    if has ccache; then
        configure+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
    fi
    if has brew; then
        configure+=("-DCMAKE_PREFIX_PATH=$(brew --prefix)")
    fi
fi

# The flags of the make that called us are not meant for the one that CMake starts.
unset MAKEFLAGS MAKELEVEL
cmake "${configure[@]}" >/dev/null
$configure_only || cmake "${build[@]}"
