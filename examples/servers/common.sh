# shellcheck shell=sh
# Shared by the scripts here, each run as: NAME.sh FOLDER PORT [SERVER-OPTION...]
# FOLDER receives the configuration and the server's files. UNPACKED may name a tree of unpacked
# Debian packages to use in place of installed ones.
set -eu
[ $# -ge 2 ] || {
    echo "usage: $0 FOLDER PORT [SERVER-OPTION...]" >&2
    exit 2
}
mkdir -p "$1"
folder=$(realpath "$1")
# shellcheck disable=SC2034
port=$2
shift 2
chmod 755 "$folder" # most servers give up root
root=${UNPACKED:-}
if [ -n "$root" ]; then
    LD_LIBRARY_PATH=$root/usr/lib/x86_64-linux-gnu:$root/lib/x86_64-linux-gnu:$root/usr/lib/ipsec
    export LD_LIBRARY_PATH="$LD_LIBRARY_PATH:$root/usr/lib/ipsec/plugins"
fi

# stand_in PATH: names the place in FOLDER that exec_with_stand_ins will put at PATH.
stand_in() {
    mkdir -p "$(dirname "$folder/stand-ins$1")"
    printf '%s\n' "$folder/stand-ins$1"
}

# accounts NAME...: stand-ins for the account files, with those users and groups from id 64001.
accounts() {
    passwd=$(stand_in /etc/passwd) group=$(stand_in /etc/group) id=64000
    printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/sh >"$passwd"
    printf '%s\n' root:x:0: nogroup:x:65534: >"$group"
    for name; do
        id=$((id + 1))
        echo "$name:x:$id:$id::/var/lib/opensmtpd/empty:/bin/false" >>"$passwd"
        echo "$name:x:$id:" >>"$group"
    done
}

# exec_with_stand_ins "PATH..." COMMAND...: for servers whose paths and accounts are compiled in.
# The mounts are private to the server, so the system is left as it is.
exec_with_stand_ins() {
    # shellcheck disable=SC2016
    exec unshare --mount sh -ec '
        for path in $1; do mount --bind "$0$path" "$path"; done
        shift
        exec "$@"' "$folder/stand-ins" "$@"
}
