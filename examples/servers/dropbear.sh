#!/bin/sh
# Dropbear. The user fuzz logs in with the password fuzz or with nearmiss's built-in key, and gets
# cat, whatever it asks for.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=examples/servers/ssh_account.sh
. "$(dirname "$0")/ssh_account.sh"

[ -s "$folder/host_key" ] || "$root/usr/bin/dropbearkey" -t ed25519 -f "$folder/host_key" >/dev/null
exec_with_stand_ins "/etc/passwd /etc/group /home" "$root/usr/sbin/dropbear" -F -E -c cat \
    -p "127.0.0.1:$port" -r "$folder/host_key" -P "$folder/pid" "$@"
