#!/bin/sh
# Net-SNMP's agent, on UDP and TCP. The community fuzz reads and writes the system group.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

mkdir -p "$folder/state"
cat >"$folder/snmpd.conf" <<TEXT
rwcommunity fuzz 127.0.0.1 .1.3.6.1.2.1.1
dontLogTCPWrappersConnects yes
TEXT
export MIBS='' SNMP_PERSISTENT_DIR="$folder/state"
exec "$root/usr/sbin/snmpd" -f -Le -C -c "$folder/snmpd.conf" -I -smux "$@" \
    "udp:127.0.0.1:$port,tcp:127.0.0.1:$port"
