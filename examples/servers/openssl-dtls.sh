#!/bin/sh
# openssl s_server, with DTLS 1.2. It asks for a client's certificate, and takes any. The pre-shared
# key is fuzz.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

openssl=$root/usr/bin/openssl
export OPENSSL_CONF=/dev/null
cd "$folder"
[ -s certificate.pem ] || "$openssl" req -x509 -subj /CN=example.test -days 365 -nodes \
    -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout key.pem -out certificate.pem 2>/dev/null

# It stops at the end of its input, and a pipe that is open for writing too has none.
[ -p input ] || mkfifo input
exec "$openssl" s_server -dtls -accept "127.0.0.1:$port" -key key.pem -cert certificate.pem \
    -psk 66757a7a -verify 1 -client_renegotiation "$@" <>input
