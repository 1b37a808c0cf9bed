#include "crypto/arguments.h"

#include "message/integer.h"
#include "protocol/transform.h"

static struct nm_span bytes_of(struct nm_arena *arena, const struct nm_value *value)
{
    bool computed = value->numeric && value->bytes.size == 0 && value->node == NULL;
    return computed ? nm_integer_digits(arena, value->number) : value->bytes;
}

struct nm_span nm_arguments_joined(struct nm_arena *arena, const struct nm_value *args,
                                   size_t count)
{
    if (count == 1)
        return bytes_of(arena, args);
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += bytes_of(arena, &args[i]).size;
    uint8_t *bytes = NM_NEW(arena, uint8_t, size + 1), *end = bytes;
    for (size_t i = 0; i < count; i++) {
        struct nm_span part = bytes_of(arena, &args[i]);
        if (part.size > 0)
            end = mempcpy(end, part.bytes, part.size);
    }
    return nm_span_of(bytes, size);
}

struct nm_span nm_hex_digits(struct nm_arena *arena, struct nm_span bytes)
{
    struct nm_coding coding = { .arena = arena, .in = bytes };
    nm_transform_named("hex")->encode(&coding);
    return coding.out;
}
