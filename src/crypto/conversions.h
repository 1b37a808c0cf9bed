/* Functions that turn one value into another, and the time. */
#ifndef NM_CRYPTO_CONVERSIONS_H
#define NM_CRYPTO_CONVERSIONS_H

#include "protocol/hook.h"

extern const struct nm_hook_family nm_conversion_hooks;

#endif
