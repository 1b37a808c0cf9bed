#include "crypto/hooks.h"

#include "crypto/checksums.h"
#include "crypto/conversions.h"
#include "crypto/digests.h"
#include "crypto/dtls.h"
#include "crypto/ike.h"
#include "crypto/ikev2.h"
#include "crypto/ssh.h"
#include "crypto/tls.h"

const struct nm_hook_family *const nm_hook_families[] = {
    &nm_checksum_hooks, &nm_digest_hooks, &nm_conversion_hooks, &nm_ike_hooks, &nm_oakley_hooks,
    &nm_tls_hooks,      &nm_dtls_hooks,   &nm_ikev2_hooks,      &nm_ssh_hooks, NULL,
};
