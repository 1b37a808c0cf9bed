#!/bin/sh
# dnsmasq, on UDP and TCP. It answers for example.test and fuzz.test, and asks nobody else.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

for zone in example.test fuzz.test; do
    set -- --local="/$zone/" --host-record="host.$zone,127.0.0.1,::1" \
        --cname="alias.$zone,host.$zone" --mx-host="$zone,host.$zone" --txt-record="$zone,hello" \
        --srv-host="_ftp._tcp.$zone,host.$zone,21" "$@"
done
exec "$root/usr/sbin/dnsmasq" --keep-in-foreground --conf-file=/dev/null --log-facility=- \
    --pid-file="$folder/dnsmasq.pid" --user=nobody --group=nogroup --no-resolv --no-hosts \
    --no-poll --bind-interfaces --listen-address=127.0.0.1 --port="$port" "$@"
