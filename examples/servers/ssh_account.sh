# shellcheck shell=sh
# For the SSH servers: stand-ins that hold the user fuzz, with its password and its key.
accounts sshd
# The hash is from: openssl passwd -1 -salt fuzz fuzz
# shellcheck disable=SC2016
echo 'fuzz:$1$fuzz$Bvb2b2mAFSB.iGyItG6NE.:64002:65534::/home/fuzz:/bin/sh' >>"$(stand_in /etc/passwd)"
echo "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN9O37hP/dWUxrAuqCbOT2AkddmIrTKhXLwsMDla0YMs" \
    >"$(stand_in /home/fuzz/.ssh/authorized_keys)"
chmod -R a+rX "$(stand_in /home)"
