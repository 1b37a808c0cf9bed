#!/bin/sh
# usage: ike_initiator.sh UNPACKED FOLDER
# A second strongSwan, which opens main mode and quick mode with 127.0.0.1 and logs its keys.
set -eu
root=$1
mkdir -p "$2/run"
cd "$2"
plugins="random nonce aes sha1 sha2 hmac kdf gmp kernel-netlink socket-default vici"
cat >strongswan.conf <<TEXT
swanctl {
    load = random
}
charon {
    load = $plugins
    port = 5500
    port_nat_t = 0
    install_routes = no
    filelog {
        stderr {
            ike = 4
        }
    }
}
TEXT
cat >swanctl.conf <<TEXT
connections {
    peer {
        version = 1
        local_addrs = 127.0.0.1
        remote_addrs = 127.0.0.1
        proposals = aes128-sha1-modp1024
        local {
            auth = psk
            id = second.example.test
        }
        remote {
            auth = psk
        }
        children {
            host {
                mode = transport
                esp_proposals = aes128-sha1
            }
        }
    }
}
secrets {
    ike-all {
        secret = fuzz
    }
}
TEXT

export STRONGSWAN_CONF="$PWD/strongswan.conf"
export LD_LIBRARY_PATH="$root/usr/lib/x86_64-linux-gnu:$root/usr/lib/ipsec:$root/usr/lib/ipsec/plugins"
preload="${LD_PRELOAD:-} libcharon.so.0"
for plugin in $plugins; do
    preload="$preload libstrongswan-$plugin.so"
done
mount --bind run /run # the sandbox gives each command its own mounts
LD_PRELOAD=$preload "$root/usr/lib/ipsec/charon" &
until "$root/usr/sbin/swanctl" --load-all --noprompt -f "$PWD/swanctl.conf" >/dev/null 2>&1; do
    sleep 0.05
done
# A kernel without IPsec refuses the child, but only once its messages have been exchanged.
"$root/usr/sbin/swanctl" --initiate --child host >/dev/null || true
