/* Checksums, as functions that a description may call by name. */
#ifndef NM_CRYPTO_CHECKSUMS_H
#define NM_CRYPTO_CHECKSUMS_H

#include "protocol/hook.h"

extern const struct nm_hook_family nm_checksum_hooks;

#endif
