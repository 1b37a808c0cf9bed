/* Every family of hooks that descriptions may call. */
#ifndef NM_CRYPTO_HOOKS_H
#define NM_CRYPTO_HOOKS_H

#include "protocol/hook.h"

/* Ends with NULL. */
extern const struct nm_hook_family *const nm_hook_families[];

#endif
