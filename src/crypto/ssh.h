/* The transport of SSH (RFC 4253), for protocols/ssh.nm. In plain form, a packet has its lengths
 * and its padding, but no MAC. docs/reference/ssh.md lists the hooks. */
#ifndef NM_CRYPTO_SSH_H
#define NM_CRYPTO_SSH_H

#include "protocol/hook.h"

extern const struct nm_hook_family nm_ssh_hooks;

#endif
