#!/bin/sh
# OpenSSH's sshd. The user fuzz logs in with the password fuzz or with nearmiss's built-in key, and
# gets cat, whatever it asks for.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=examples/servers/ssh_account.sh
. "$(dirname "$0")/ssh_account.sh"

[ -s "$folder/host_key" ] || "$root/usr/bin/ssh-keygen" -q -t ed25519 -N '' -f "$folder/host_key"
cat >"$folder/sshd_config" <<TEXT
ListenAddress 127.0.0.1:$port
HostKey $folder/host_key
PidFile none
StrictModes no
UsePAM no
ForceCommand cat
PermitOpen 127.0.0.1:*
Subsystem sftp internal-sftp
TEXT
mkdir -p "$(stand_in /run/sshd)"
exec_with_stand_ins "/etc/passwd /etc/group /run /home" "$root/usr/sbin/sshd" -D -e \
    -f "$folder/sshd_config" "$@"
