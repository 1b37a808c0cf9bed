#include "crypto/hooks.h"

#include "crypto/checksums.h"
#include "crypto/conversions.h"
#include "crypto/digests.h"
#include "crypto/ike.h"
#include "crypto/tls.h"

const struct nm_hook_family *const nm_hook_families[] = {
    &nm_checksum_hooks,
    &nm_digest_hooks,
    &nm_conversion_hooks,
    &nm_ike_hooks,
    &nm_oakley_hooks,
    &nm_tls_hooks,
    NULL,
};
