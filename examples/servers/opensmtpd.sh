#!/bin/sh
# OpenSMTPD. No login; all mail is accepted and thrown away.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

accounts opensmtpd opensmtpq
mkdir -p "$(stand_in /run)" "$(stand_in /var/spool)" "$(stand_in /var/lib)/opensmtpd/empty"
ln -sfn "$root/usr/libexec" "$(stand_in /usr/libexec)"
echo "127.0.0.1 localhost $(uname -n)" >"$(stand_in /etc/hosts)" # it looks up its own name
cat >"$folder/smtpd.conf" <<TEXT
table anyone { "@" = "nobody" }
action "drop" mda "cat >/dev/null" virtual <anyone>
listen on 127.0.0.1 port $port hostname "mail.example.test"
match from any for any action "drop"
TEXT
exec_with_stand_ins "/etc/passwd /etc/group /etc/hosts /usr/libexec /run /var/spool /var/lib" \
    "$root/usr/sbin/smtpd" -d -f "$folder/smtpd.conf" "$@"
