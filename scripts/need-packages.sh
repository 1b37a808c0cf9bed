#!/bin/sh
# usage: need-packages.sh GROUP...
# Installs the missing Debian packages among those listed in scripts/packages/GROUP/*.
# None of them runs a service: the servers that tests need are unpacked, not installed.
set -eu
cd "$(dirname "$0")/packages"
wanted=$(for group; do cat "$group"/*; done | sort -u | tr '\n' ' ')

if ! command -v apt-get > /dev/null; then
    echo "This step needs your system's equivalents of these Debian packages: $wanted" >&2
    exit 0
fi

# Each name on a line, with those that a package provides: NodeSource's nodejs is npm too.
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides}\n' |
    sed -n 's/^installed //p' | tr -s ', ' '\n')
missing=
for package in $wanted; do
    echo "$installed" | grep -qxF "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing missing packages:$missing" >&2
sudo=
if [ "$(id -u)" != 0 ]; then
    command -v sudo > /dev/null || { echo "As root, run: apt-get install$missing" >&2; exit 1; }
    sudo=sudo
fi
$sudo apt-get -qq update
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
    install --no-install-recommends $missing > /dev/null
