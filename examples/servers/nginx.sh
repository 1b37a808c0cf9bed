#!/bin/sh
# nginx, with one worker. It serves FOLDER/files, and lets a client change them.
# With LISTEN=http2 in the environment, it speaks that.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

mkdir -p "$folder/files/dir" "$folder/spool"
echo hello >"$folder/files/index.html"
chmod -R a+rwX "$folder/files" "$folder/spool"

{
    echo "daemon off; pid \"$folder/nginx.pid\"; events {}"
    echo "http { access_log off;"
    for kind in client_body proxy fastcgi uwsgi scgi; do
        echo "${kind}_temp_path \"$folder/spool/$kind\";"
    done
    echo "server { listen 127.0.0.1:$port ${LISTEN:-}; root \"$folder/files\";"
    echo "autoindex on; gzip on; dav_methods PUT DELETE MKCOL COPY MOVE; } }"
} >"$folder/nginx.conf"
exec "$root/usr/sbin/nginx" -e stderr -c "$folder/nginx.conf" "$@"
