#include "crypto/hooks.h"

#include "crypto/checksums.h"

const struct nm_hook_family *const nm_hook_families[] = {
    &nm_checksum_hooks,
    NULL,
};
