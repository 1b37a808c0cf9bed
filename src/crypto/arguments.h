/* What hooks share, to read their arguments and params and to give their values. */
#ifndef NM_CRYPTO_ARGUMENTS_H
#define NM_CRYPTO_ARGUMENTS_H

#include "protocol/hook.h"

/* Their bytes, one after another. A computed number gives its decimal digits. */
struct nm_span nm_arguments_joined(struct nm_arena *arena, const struct nm_value *args,
                                   size_t count);

/* In lower case. */
struct nm_span nm_hex_digits(struct nm_arena *arena, struct nm_span bytes);

/* Empty unless they are pairs of hexadecimal digits. */
struct nm_span nm_hex_bytes(struct nm_arena *arena, struct nm_span digits);
bool nm_is_hex_of(struct nm_span digits, struct nm_span bytes);

struct nm_span nm_concatenate(struct nm_arena *arena, struct nm_span a, struct nm_span b);

/* The param `psk`: its own bytes, or those that it spells after "0x". */
struct nm_span nm_pre_shared_key(const struct nm_hook_context *context);

/* Each returns what the hook is to return. */
bool nm_give(struct nm_value *out, struct nm_span bytes);
bool nm_give_if_any(struct nm_value *out, struct nm_span bytes);
bool nm_give_number(struct nm_value *out, uint64_t number);

#endif
