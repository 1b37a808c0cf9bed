#!/bin/sh
# Exim. AUTH PLAIN and LOGIN take fuzz/fuzz; all mail is accepted and thrown away.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

accounts Debian-exim
mkdir -p "$folder/spool"
chmod 777 "$folder/spool"
cat >"$folder/exim.conf" <<TEXT
daemon_smtp_ports = $port
local_interfaces = 127.0.0.1
disable_ipv6 = true
primary_hostname = mail.example.test
exim_path = $root/usr/sbin/exim4
spool_directory = $folder/spool
pid_file_path = $folder/spool/exim.pid
log_file_path = $folder/spool/%s.log
keep_environment = LD_LIBRARY_PATH

# No look-ups, no delivery, and no objection to a client that does not wait its turn
host_lookup =
rfc1413_hosts =
tls_advertise_hosts =
queue_only = true
smtp_accept_max = 0
smtp_enforce_sync = false
acl_smtp_vrfy = accept
acl_smtp_rcpt = accept
acl_smtp_data = discard

begin routers
everything:
  driver = redirect
  data = :blackhole:

begin authenticators
PLAIN:
  driver = plaintext
  server_prompts = :
  server_condition = \${if and{{eq{\$auth2}{fuzz}}{eq{\$auth3}{fuzz}}}}
LOGIN:
  driver = plaintext
  server_prompts = Username:: : Password::
  server_condition = \${if and{{eq{\$auth1}{fuzz}}{eq{\$auth2}{fuzz}}}}
TEXT
chmod 644 "$folder/exim.conf"
exec_with_stand_ins "/etc/passwd /etc/group" "$root/usr/sbin/exim4" -bdf -C "$folder/exim.conf" "$@"
