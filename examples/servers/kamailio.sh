#!/bin/sh
# Kamailio as a registrar for fuzz/fuzz, on UDP. It answers calls itself, and relays nothing.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

{
    printf '%s\n' debug=-1 log_stderror=yes children=1 disable_tcp=yes auto_aliases=no dns=no \
        rev_dns=no "listen=udp:127.0.0.1:$port"
    printf 'loadmodule "%s.so"\n' tm sl pv maxfwd textops siputils sanity usrloc registrar auth sdpops
    cat <<'TEXT'
request_route {
    force_rport();
    if (!mf_process_maxfwd_header("10")) { sl_send_reply("483", "Too Many Hops"); exit; }
    if (!sanity_check("17895", "7") || is_method("ACK")) exit;
    if (is_method("REGISTER")) {
        if (!pv_www_authenticate("fuzz", "fuzz", "0")) www_challenge("fuzz", "1");
        else if (!save("location")) sl_reply_error();
    } else if (is_method("INVITE|UPDATE") && !sdp_with_media("audio")) {
        sl_send_reply("488", "Not Acceptable Here");
    } else if (is_method("BYE|INFO|UPDATE|PRACK") && !has_totag()) {
        sl_send_reply("481", "No Such Call");
    } else {
        sl_send_reply("200", "OK");
    }
}
TEXT
} >"$folder/kamailio.cfg"
libraries=$(echo "$root"/usr/lib/*/kamailio)
[ -z "$root" ] || LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$libraries
exec "$root/usr/sbin/kamailio" -DD -E -m 16 -M 4 -f "$folder/kamailio.cfg" -Y "$folder" -w "$folder" \
    -L "$libraries/modules" -P "$folder/kamailio.pid" "$@"
