#include "crypto/checksums.h"

#include "protocol/expr.h"

#include <openssl/evp.h>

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

static struct nm_span joined(struct nm_arena *arena, const struct nm_value *args, size_t count)
{
    if (count == 1)
        return args[0].bytes;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += args[i].bytes.size;
    uint8_t *bytes = NM_NEW(arena, uint8_t, size + 1), *end = bytes;
    for (size_t i = 0; i < count; i++)
        if (args[i].bytes.size > 0)
            end = mempcpy(end, args[i].bytes.bytes, args[i].bytes.size);
    return nm_span_of(bytes, size);
}

static bool number_of(uint32_t (*checksum)(struct nm_span), struct nm_span bytes,
                      struct nm_arena *arena, struct nm_value *out)
{
    (void)arena;
    *out = (struct nm_value){ .numeric = true, .number = checksum(bytes) };
    return true;
}

static bool digest_of(const EVP_MD *algorithm, struct nm_span bytes, struct nm_arena *arena,
                      struct nm_value *out)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (EVP_Digest(bytes.bytes, bytes.size, digest, &size, algorithm, NULL) != 1)
        return false;
    *out = (struct nm_value){ .bytes = nm_arena_copy(arena, nm_span_of(digest, size)) };
    return true;
}

#define CHECKSUMS(X)                                                                               \
    X(crc32, number_of, crc32)                                                                     \
    X(crc32c, number_of, crc32c)                                                                   \
    X(crc16_modbus, number_of, crc16_modbus)                                                       \
    X(crc16_ccitt, number_of, crc16_ccitt)                                                         \
    X(crc16_xmodem, number_of, crc16_xmodem)                                                       \
    X(internet, number_of, internet)                                                               \
    X(adler32, number_of, adler32)                                                                 \
    X(sum8, number_of, sum8)                                                                       \
    X(xor8, number_of, xor8)                                                                       \
    X(md5, digest_of, EVP_md5())                                                                   \
    X(sha1, digest_of, EVP_sha1())

#define DEFINE_HOOK(name, apply, algorithm)                                                        \
    static bool name##_hook(const struct nm_hook_context *context, const struct nm_node *field,    \
                            const struct nm_value *args, size_t count, struct nm_value *out)       \
    {                                                                                              \
        (void)field;                                                                               \
        return apply(algorithm, joined(context->arena, args, count), context->arena, out);         \
    }
CHECKSUMS(DEFINE_HOOK)

#define HOOK_ROW(name, apply, algorithm)                                                           \
    { #name, 1, NM_MAX_ARGUMENTS, .late = true, .checkable = true, .compute = name##_hook },

static const struct nm_hook hooks[] = { CHECKSUMS(HOOK_ROW){ 0 } };

const struct nm_hook_family nm_checksum_hooks = { .name = "", .hooks = hooks };
