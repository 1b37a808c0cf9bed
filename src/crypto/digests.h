/* Digests, and HMAC over each. */
#ifndef NM_CRYPTO_DIGESTS_H
#define NM_CRYPTO_DIGESTS_H

#include "protocol/hook.h"

extern const struct nm_hook_family nm_digest_hooks;

#endif
