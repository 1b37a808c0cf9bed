#!/bin/sh
# ProFTPD. The login is fuzz/fuzz, confined to FOLDER/files.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

mkdir -p "$folder/files/dir"
echo hello >"$folder/files/hello.txt"
chmod -R a+rwX "$folder/files"
umask 077 # it refuses a password file that others can read
# The hash is from: openssl passwd -1 -salt nearmiss fuzz
echo "fuzz:\$1\$nearmiss\$shjsAWAty/CLHcZaGXu1U1:65534:65534::$folder/files:/bin/sh" >"$folder/users"
echo "fuzz:x:65534:" >"$folder/groups"
umask 022

cat >"$folder/proftpd.conf" <<TEXT
Port $port
DefaultAddress 127.0.0.1
SocketBindTight on
UseIPv6 off
User nobody
Group nogroup
PidFile "$folder/proftpd.pid"
ScoreboardFile "$folder/scoreboard"

# Accounts of its own
AuthOrder mod_auth_file.c
AuthUserFile "$folder/users"
AuthGroupFile "$folder/groups"
RequireValidShell off
UseFtpUsers off
DefaultRoot ~
AllowOverwrite on

# Nothing that waits, or writes outside the folder
UseReverseDNS off
DelayEngine off
DelayTable none
ControlsEngine off
TransferLog none
WtmpLog off
TEXT
exec "$root/usr/sbin/proftpd" --nodaemon --config "$folder/proftpd.conf" "$@"
