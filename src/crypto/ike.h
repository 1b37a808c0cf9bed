/* IKEv1 with a pre-shared key (RFC 2409), for protocols/ikev1.nm. docs/reference/ikev1.md says what
 * the hooks expect of a description. */
#ifndef NM_CRYPTO_IKE_H
#define NM_CRYPTO_IKE_H

#include "protocol/hook.h"

/* The layer `ike`, with ike.public_value and ike.hash(message). */
extern const struct nm_hook_family nm_ike_hooks;

/* oakley.value_size(group). It has no state, so rules may call it. */
extern const struct nm_hook_family nm_oakley_hooks;

#endif
