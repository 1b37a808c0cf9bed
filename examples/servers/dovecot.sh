#!/bin/sh
# Dovecot's IMAP server, with the login fuzz/fuzz and no TLS.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

mkdir -p "$folder/home"
chown nobody:nogroup "$folder/home"
echo "fuzz:{PLAIN}fuzz:$(id -u nobody):$(id -g nobody)::$folder/home" >"$folder/users"
chmod 644 "$folder/users"
cat >"$folder/dovecot.conf" <<TEXT
protocols = imap
listen = 127.0.0.1
base_dir = $folder/run
state_dir = $folder/state
log_path = /dev/stderr
ssl = no
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {
  driver = passwd-file
  args = $folder/users
}
userdb {
  driver = passwd-file
  args = $folder/users
}
service imap-login {
  inet_listener imap {
    port = $port
  }
}
service anvil {
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
TEXT
accounts dovecot dovenull
[ -n "$root" ] || exec_with_stand_ins "/etc/passwd /etc/group" /usr/sbin/dovecot -F -c "$folder/dovecot.conf" "$@"

# It starts its other programs from paths that are compiled in, so the tree is laid over /usr.
# shellcheck disable=SC2016
exec_with_stand_ins "/etc/passwd /etc/group" sh -ec \
    'mount -t overlay overlay -o "lowerdir=$0/usr:/usr" /usr; exec "$@"' "$root" \
    /usr/sbin/dovecot -F -c "$folder/dovecot.conf" "$@"
