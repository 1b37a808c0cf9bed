#include "crypto/checksums.h"

#include "crypto/arguments.h"
#include "protocol/expr.h"

/* The polynomial is given in the order in which the bits are taken. */
static uint32_t reflected_crc(struct nm_span bytes, uint32_t polynomial, uint32_t crc)
{
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= bytes.bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (polynomial & -(crc & 1));
    }
    return crc;
}

static uint32_t ccitt_crc(struct nm_span bytes, uint32_t crc)
{
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= (uint32_t)bytes.bytes[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc << 1 ^ (0x1021 & -(crc >> 15 & 1))) & 0xffff;
    }
    return crc;
}

static uint32_t crc32(struct nm_span bytes)
{
    return ~reflected_crc(bytes, 0xedb88320, UINT32_MAX);
}

static uint32_t crc32c(struct nm_span bytes)
{
    return ~reflected_crc(bytes, 0x82f63b78, UINT32_MAX);
}

static uint32_t crc16_modbus(struct nm_span bytes)
{
    return reflected_crc(bytes, 0xa001, 0xffff);
}

static uint32_t crc16_ccitt(struct nm_span bytes)
{
    return ccitt_crc(bytes, 0xffff);
}

static uint32_t crc16_xmodem(struct nm_span bytes)
{
    return ccitt_crc(bytes, 0);
}

/* RFC 1071. */
static uint32_t internet(struct nm_span bytes)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes.size; i++)
        sum += (uint64_t)bytes.bytes[i] << (i % 2 == 0 ? 8 : 0);
    while (sum > 0xffff)
        sum = (sum & 0xffff) + (sum >> 16);
    return ~sum & 0xffff;
}

/* RFC 1950. */
static uint32_t adler32(struct nm_span bytes)
{
    enum { MODULUS = 65521 };
    uint32_t low = 1, high = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        low = (low + bytes.bytes[i]) % MODULUS;
        high = (high + low) % MODULUS;
    }
    return high << 16 | low;
}

static uint32_t sum8(struct nm_span bytes)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < bytes.size; i++)
        sum += bytes.bytes[i];
    return sum;
}

static uint32_t xor8(struct nm_span bytes)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < bytes.size; i++)
        sum ^= bytes.bytes[i];
    return sum;
}

static struct nm_value number(uint32_t checksum)
{
    return (struct nm_value){ .numeric = true, .number = checksum };
}

/* Each name, with its value for `bytes`. */
#define CHECKSUMS(X)                                                                               \
    X(crc32, number(crc32(bytes)))                                                                 \
    X(crc32c, number(crc32c(bytes)))                                                               \
    X(crc16_modbus, number(crc16_modbus(bytes)))                                                   \
    X(crc16_ccitt, number(crc16_ccitt(bytes)))                                                     \
    X(crc16_xmodem, number(crc16_xmodem(bytes)))                                                   \
    X(internet, number(internet(bytes)))                                                           \
    X(adler32, number(adler32(bytes)))                                                             \
    X(sum8, number(sum8(bytes)))                                                                   \
    X(xor8, number(xor8(bytes)))

#define DEFINE_HOOK(name, value)                                                                   \
    static bool name##_hook(const struct nm_hook_context *context, const struct nm_node *field,    \
                            const struct nm_value *args, size_t count, struct nm_value *out)       \
    {                                                                                              \
        struct nm_arena *arena = context->arena;                                                   \
        struct nm_span bytes = nm_arguments_joined(arena, args, count);                            \
        (void)field;                                                                               \
        *out = (value);                                                                            \
        return out->presence == NM_KNOWN;                                                          \
    }
CHECKSUMS(DEFINE_HOOK)

#define HOOK_ROW(name, value)                                                                      \
    { #name, 1, NM_MAX_ARGUMENTS, .late = true, .checkable = true, .compute = name##_hook },

static const struct nm_hook hooks[] = { CHECKSUMS(HOOK_ROW){ 0 } };

const struct nm_hook_family nm_checksum_hooks = { .name = "", .hooks = hooks };
