/* Integers as the bytes of a field, and back. */
#ifndef NM_MESSAGE_INTEGER_H
#define NM_MESSAGE_INTEGER_H

#include "base/arena.h"
#include "protocol/type.h"

struct nm_span nm_integer_digits(struct nm_arena *arena, uint64_t number);
struct nm_span nm_integer_encode(struct nm_arena *arena, const struct nm_type *type,
                                 uint64_t number);

/* False unless the bytes are exactly one integer of the type. */
NM_MUST_USE bool nm_integer_decode(const struct nm_type *type, struct nm_span bytes, uint64_t *out);

/* For the binary encodings of no fixed size: how many bytes the integer at the start of these has.
 * That is more than there are, when they end too soon. */
size_t nm_integer_width(const struct nm_type *type, struct nm_span bytes);

static inline bool nm_type_is_bit_field(const struct nm_type *type)
{
    return type->kind == NM_INTEGER && type->encoding == NM_BITS;
}

#endif
