#!/usr/bin/env bash
# Builds for arm64 on an x86-64 Debian machine.
# Usage: scripts/cross.sh linux | macos
#   linux  builds the kernel tests and runs them under qemu-user
#   macos  compiles and links the library, the tool and the examples; nothing is run
source "$(dirname "$0")/common.sh"

# What the library links to: Debian's packages for it, and its headers.
LIBRARIES=(jansson pcre2-8 utf8proc)
DEBIAN_PACKAGES=(libjansson4 libjansson-dev libpcre2-8-0 libpcre2-dev libutf8proc-dev
    libcmocka0 libcmocka-dev)
HEADERS=(jansson.h jansson_config.h pcre2.h utf8proc.h)

# Unpacks Debian's arm64 packages into $1. apt works on private lists, so the system is unchanged.
unpack_arm64_packages() (
    say "Unpacking for arm64 into $1: ${DEBIAN_PACKAGES[*]}"
    mkdir -p "$CACHE"
    work=$(mktemp -d "$CACHE/unpack.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    mkdir -p "$work/lists/partial"
    cd "$work"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "APT::Sandbox::User=$(id -un)" -o "Dir::State::Lists=$work/lists"
        -o Dir::State::status=/dev/null -o "Dir::Cache=$work")
    "${apt[@]}" update || say "apt could not refresh every source"
    # The name of utf8proc's run-time package changes between releases.
    utf8proc=$(dpkg-query -Wf '${Depends}' libutf8proc-dev | grep -o 'libutf8proc[0-9]\+')
    "${apt[@]}" download "${DEBIAN_PACKAGES[@]}" "$utf8proc"
    for package in ./*.deb; do
        dpkg-deb --extract "$package" root
    done
    mv root "$1"
)

linux() {
    scripts/install.sh build arm64
    local root tests
    root=$CACHE/arm64-$(cksum <<<"${DEBIAN_PACKAGES[*]}" | cut -d ' ' -f 1)
    [ -d "$root" ] || unpack_arm64_packages "$root"
    tests=$(basename -s .c tests/unit/test_kernel_*.c)

    export ANEKIT_BUILD=$BUILD-arm64 ANEKIT_SYSROOT=$root
    scripts/build.sh -DCMAKE_TOOLCHAIN_FILE=cmake/arm64_linux.cmake -DANEKIT_TESTS=ON \
        anekit_cli $tests
    scripts/test.sh unit -R '^test_kernel_'
}

# A library with the real one's names and no code, so that any other missing symbol is an error.
build_stub() {
    local stub=$ANEKIT_SYSROOT/lib/lib$1
    nm -D --defined-only --without-symbol-versions "$(cc -print-file-name="lib$1.so")" |
        awk '$2 == "T" { print "void " $3 "(void) {}" }
             $2 ~ /^[RDB]$/ { print "char " $3 " = 1;" }' >"$stub.c"
    "$ANEKIT_SYSROOT/bin/cc" -shared -o "$stub.dylib" "$stub.c"
}

macos() {
    scripts/install.sh build
    scripts/venv.sh cross
    export ANEKIT_BUILD=$BUILD-macos
    mkdir -p "$ANEKIT_BUILD/sysroot/"{bin,include,lib}
    ANEKIT_SYSROOT=$(cd "$ANEKIT_BUILD/sysroot" && pwd)
    export ANEKIT_SYSROOT ZIG_GLOBAL_CACHE_DIR=$CACHE/zig

    local name zig
    for name in "${HEADERS[@]}"; do
        cp -p "/usr/include/$name" "$ANEKIT_SYSROOT/include"
    done
    zig=$("$VENV/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')/zig
    printf '#!/bin/sh\nexec "%s" cc -target aarch64-macos.14.0 "$@"\n' "$zig" >"$ANEKIT_SYSROOT/bin/cc"
    printf '#!/bin/sh\nexec "%s" ar "$@"\n' "$zig" >"$ANEKIT_SYSROOT/bin/ar"
    chmod +x "$ANEKIT_SYSROOT"/bin/*
    for name in "${LIBRARIES[@]}"; do
        build_stub "$name"
    done

    CCACHE_DISABLE=1 scripts/build.sh -DCMAKE_TOOLCHAIN_FILE=cmake/arm64_macos.cmake
    for name in anekit libanekit.dylib; do
        # The magic number of a 64-bit Mach-O file, then the code for arm64.
        [ "$(od -A n -t x4 -N 8 "$ANEKIT_BUILD/$name")" = " feedfacf 0100000c" ] ||
            die "$ANEKIT_BUILD/$name is not for arm64 macOS"
    done
}

case ${1:-} in
    linux | macos) "$1" ;;
    *) die "usage: $0 linux|macos" ;;
esac
