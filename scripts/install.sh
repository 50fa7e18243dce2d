#!/usr/bin/env bash
# Installs what the machine lacks, through apt or Homebrew, saying so first.
# Usage: scripts/install.sh GROUP...
source "$(dirname "$0")/common.sh"

# Group, how to tell that it is there, Debian's package, Homebrew's formula.
PACKAGES='
build    program:cmake                 cmake                  cmake
build    header:jansson.h              libjansson-dev         jansson
build    header:pcre2.h                libpcre2-dev           pcre2
build    header:utf8proc.h             libutf8proc-dev        utf8proc
test     header:cmocka.h               libcmocka-dev          cmocka
test     program:pkg-config            pkg-config             pkgconf
mpi      program:mpirun                openmpi-bin            open-mpi
mpi      program:ps                    procps                 -
mpi      debian:libopenmpi-dev         libopenmpi-dev         -
python   python:                       python3-venv           python@3.12
long     program:valgrind              valgrind               -
long     program:chromium              chromium               -
format   program:clang-format          clang-format           clang-format
tidy     program:clang-tidy            clang-tidy             llvm
package  program:mandoc                mandoc                 mandoc
package  program:rubocop               rubocop                -
package  program:zsh                   zsh                    zsh
package  program:fish                  fish                   fish
bare     program:debootstrap           debootstrap            -
fast     program:ninja                 ninja-build            ninja
fast     program:ccache                ccache                 ccache
sanitize program:clang                 clang                  llvm
sanitize debian:libclang-rt-dev        libclang-rt-dev        -
arm64    program:aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu  -
arm64    debian:libc6-dev-arm64-cross  libc6-dev-arm64-cross  -
arm64    program:qemu-aarch64          qemu-user              -
'

has_header() {
    local flags=(-E -x c -DPCRE2_CODE_UNIT_WIDTH=8 -)
    if has brew; then
        flags+=(-I "$(brew --prefix)/include")
    fi
    echo "#include <$1>" | "${CC:-cc}" "${flags[@]}" >/dev/null 2>&1
}

is_present() {
    local name=${1#*:}
    case $1 in
        program:*) has "$name" ;;
        header:*) has_header "$name" ;;
        python:*) find_python >/dev/null ;;
        debian:*) ! has dpkg-query || [[ $(dpkg-query -Wf '${Status}' "$name" 2>&1) == *" ok installed" ]] ;;
    esac
}

apt_install() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    if [ "$(id -u)" != 0 ]; then
        has sudo || die "as root, run: apt-get install $*"
        as_root=(sudo "${as_root[@]}")
    fi
    say "Installing with apt: $*"
    # One unreachable source must not stop an install from the others.
    "${as_root[@]}" apt-get -qq update || say "apt could not refresh every source"
    "${as_root[@]}" apt-get -qq -y --no-install-recommends install "$@"
}

debian=""
homebrew=""
while read -r group probe package formula; do
    if [[ -n $group && " $* " == *" $group "* ]] && ! is_present "$probe"; then
        debian+=" $package"
        [ "$formula" = - ] || homebrew+=" $formula"
    fi
done <<<"$PACKAGES"

if [ -z "$debian" ]; then
    exit 0
elif has apt-get; then
    apt_install $debian
elif has brew && [ -n "$homebrew" ]; then
    say "Installing with Homebrew:$homebrew"
    brew install $homebrew
else
    die "install what Debian calls$debian, then try again"
fi
