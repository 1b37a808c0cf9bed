#!/bin/sh
# openssl s_server, with TLS 1.2 and 1.3. It logs its secrets to FOLDER/secrets.log.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

openssl=$root/usr/bin/openssl
export OPENSSL_CONF=/dev/null
cd "$folder"
[ -s certificate.pem ] || "$openssl" req -x509 -subj /CN=example.test -days 365 -nodes \
    -newkey rsa:2048 -keyout key.pem -out certificate.pem 2>/dev/null

# It stops at the end of its input, and a pipe that is open for writing too has none.
[ -p input ] || mkfifo input
exec "$openssl" s_server -accept "127.0.0.1:$port" -key key.pem -cert certificate.pem \
    -min_protocol TLSv1.2 -client_renegotiation -keylogfile secrets.log "$@" <>input
