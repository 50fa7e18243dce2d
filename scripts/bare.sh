#!/usr/bin/env bash
# Runs `make demo` and `make test` on the last commit, in a new Debian root that has only git, make
# and a compiler. It needs root. The clone in it has no corpus, so those tests skip.
source "$(dirname "$0")/common.sh"

scripts/install.sh bare
release=$(source /etc/os-release && echo "$VERSION_CODENAME")
base=$CACHE/bare-$release
if [ ! -d "$base" ]; then
    say "Making a Debian $release root in $base"
    rm -rf "$base.partial"
    mkdir -p "$base.partial"
    debootstrap --variant=minbase --include=git,make,gcc,libc6-dev "$release" "$base.partial" \
        >/dev/null
    mv "$base.partial" "$base"
fi

root=$(mktemp -d "$CACHE/bare.XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT
cp -a "$base/." "$root"
git clone --quiet . "$root/root/anekit"
# The root reaches its packages as this machine does.
for file in /etc/resolv.conf /etc/hosts /etc/pip.conf; do
    [ ! -f "$file" ] || install -D -m 644 "$file" "$root$file"
done
# Not under /etc/ssl, which installing ca-certificates rewrites.
[ ! -f "${PIP_CERT:-}" ] || install -m 644 "$PIP_CERT" "$root/etc/pip.pem"

# The mounts are private, and end with the command.
unshare --mount bash -ec '
    mount -t proc proc "$1/proc"
    mount -t devpts -o newinstance,ptmxmode=666 devpts "$1/dev/pts"
    mount -t tmpfs tmpfs "$1/dev/shm"
    exec chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin ${PIP_CERT:+PIP_CERT=/etc/pip.pem} \
        sh -ec "cd /root/anekit; make demo; make test"' bash "$root"
