#!/bin/sh
# Mosquitto. Anonymous clients are let in, and so is fuzz/fuzz.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

"$root/usr/bin/mosquitto_passwd" -b -c "$folder/users" fuzz fuzz
chmod 644 "$folder/users"
cat >"$folder/mosquitto.conf" <<TEXT
user nobody
password_file $folder/users
allow_anonymous true
set_tcp_nodelay true
# No statistics published on a timer
sys_interval 0
listener $port 127.0.0.1
TEXT
exec "$root/usr/sbin/mosquitto" --config-file "$folder/mosquitto.conf" "$@"
