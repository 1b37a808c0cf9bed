/* What the hooks that take any number of values share. */
#ifndef NM_CRYPTO_ARGUMENTS_H
#define NM_CRYPTO_ARGUMENTS_H

#include "protocol/hook.h"

/* Their bytes, one after another. A computed number gives its decimal digits. */
struct nm_span nm_arguments_joined(struct nm_arena *arena, const struct nm_value *args,
                                   size_t count);

/* In lower case. */
struct nm_span nm_hex_digits(struct nm_arena *arena, struct nm_span bytes);

#endif
