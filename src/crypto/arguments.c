#include "crypto/arguments.h"

#include "message/integer.h"
#include "protocol/model.h"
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

static bool read_pair(struct nm_span digits, size_t index, uint64_t *byte)
{
    return nm_span_to_number(nm_span_slice(digits, 2 * index, 2), 16, byte);
}

struct nm_span nm_hex_bytes(struct nm_arena *arena, struct nm_span digits)
{
    uint8_t *bytes = NM_NEW(arena, uint8_t, digits.size / 2 + 1);
    size_t size = 0;
    for (uint64_t byte; size < digits.size / 2 && read_pair(digits, size, &byte); size++)
        bytes[size] = (uint8_t)byte;
    return nm_span_of(bytes, 2 * size == digits.size ? size : 0);
}

bool nm_is_hex_of(struct nm_span digits, struct nm_span bytes)
{
    uint64_t byte;
    for (size_t i = 0; i < bytes.size; i++)
        if (!read_pair(digits, i, &byte) || byte != bytes.bytes[i])
            return false;
    return digits.size == 2 * bytes.size;
}

struct nm_span nm_concatenate(struct nm_arena *arena, struct nm_span a, struct nm_span b)
{
    const struct nm_value parts[] = { { .bytes = a }, { .bytes = b } };
    return nm_arguments_joined(arena, parts, NM_COUNT(parts));
}

struct nm_span nm_pre_shared_key(const struct nm_hook_context *context)
{
    const struct nm_param *psk = nm_protocol_param(context->protocol, "psk");
    struct nm_span text = psk != NULL ? psk->value : NM_SPAN("");
    if (!nm_span_starts_with(text, NM_SPAN("0x")))
        return text;
    struct nm_span spelled = nm_hex_bytes(context->arena, nm_span_slice(text, 2, SIZE_MAX));
    return spelled.size > 0 ? spelled : text;
}

bool nm_give(struct nm_value *out, struct nm_span bytes)
{
    *out = (struct nm_value){ .presence = NM_KNOWN, .bytes = bytes };
    return true;
}

bool nm_give_if_any(struct nm_value *out, struct nm_span bytes)
{
    return bytes.size > 0 && nm_give(out, bytes);
}

bool nm_give_number(struct nm_value *out, uint64_t number)
{
    *out = (struct nm_value){ .presence = NM_KNOWN, .numeric = true, .number = number };
    return true;
}
