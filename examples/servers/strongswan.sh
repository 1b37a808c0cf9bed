#!/bin/sh
# strongSwan's charon, with IKEv2 and IKEv1's main and aggressive mode. The pre-shared key is fuzz.
# Use port 500: on any other, it expects four zero bytes before each message.
# shellcheck source=examples/servers/common.sh
. "$(dirname "$0")/common.sh"

# It listens on every address and changes the kernel's IPsec policies.
if grep : /proc/self/net/dev | grep -qvE '^ *(lo|tunl0|sit0|gre.*|erspan0|ip.*0):'; then
    echo "$0: run this under nearmiss, or in a network namespace that has only loopback" >&2
    exit 2
fi

plugins="random nonce aes sha1 sha2 md5 hmac kdf gmp kernel-netlink socket-default vici"
export STRONGSWAN_CONF="$folder/strongswan.conf"
cat >"$STRONGSWAN_CONF" <<TEXT
swanctl {
    load = random
}
charon {
    load = $plugins
    port = $port
    port_nat_t = 0
    plugins {
        socket-default {
            use_ipv6 = no
        }
    }
    install_routes = no
    dos_protection = no
    i_dont_care_about_security_and_use_aggressive_mode_psk = yes
    start-scripts {
        connections = "'$root/usr/sbin/swanctl' --load-all --noprompt -f '$folder/swanctl.conf'"
    }
    filelog {
        stderr {
            default = 1
        }
    }
}
TEXT

cat >"$folder/swanctl.conf" <<TEXT
psk-peer {
    version = 1
    local_addrs = 127.0.0.1
    remote_addrs = 127.0.0.1
    proposals = aes128-sha1-modp1024, aes128-sha1-modp2048
    local {
        auth = psk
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
connections {
    main : psk-peer {
    }
    aggressive : psk-peer {
        aggressive = yes
    }
    second : psk-peer {
        version = 2
    }
}
secrets {
    ike-all {
        secret = fuzz
    }
}
TEXT

# The plug-ins' folder is compiled in, but it first looks among what is loaded already.
preload="${LD_PRELOAD:-} ${root:+libcharon.so.0}"
for plugin in ${root:+$plugins}; do
    preload="$preload libstrongswan-$plugin.so"
done
rm -rf "$(stand_in /run)"
mkdir "$(stand_in /run)"
exec_with_stand_ins /run env LD_PRELOAD="$preload" "$root/usr/lib/ipsec/charon" "$@"
