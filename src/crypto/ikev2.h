/* IKEv2 with a pre-shared key (RFC 7296), for protocols/ikev2.nm. In plain form, an Encrypted
 * payload has its payloads and its padding, but no IV and no checksum, and lengths do not count
 * those. docs/reference/ikev2.md lists the hooks. */
#ifndef NM_CRYPTO_IKEV2_H
#define NM_CRYPTO_IKEV2_H

#include "protocol/hook.h"

extern const struct nm_hook_family nm_ikev2_hooks;

#endif
