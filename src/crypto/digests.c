#include "crypto/digests.h"

#include "crypto/arguments.h"
#include "protocol/expr.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

static const struct {
    const char *name;
    const EVP_MD *(*get)(void);
} algorithms[] = {
    { "md5", EVP_md5 },       { "sha1", EVP_sha1 },     { "sha224", EVP_sha224 },
    { "sha256", EVP_sha256 }, { "sha384", EVP_sha384 }, { "sha512", EVP_sha512 },
};

/* A hook's name says what it does: [hmac_]ALGORITHM[_hex]. */
static bool digest(const struct nm_hook_context *context, const struct nm_node *field,
                   const struct nm_value *args, size_t count, struct nm_value *out)
{
    (void)field;
    const char *name = context->hook->name;
    const EVP_MD *algorithm = NULL;
    for (size_t i = 0; i < NM_COUNT(algorithms); i++)
        if (strstr(name, algorithms[i].name) != NULL)
            algorithm = algorithms[i].get();
    bool keyed = strstr(name, "hmac_") != NULL;
    struct nm_span key = nm_arguments_joined(context->arena, args, keyed);
    struct nm_span data = nm_arguments_joined(context->arena, args + keyed, count - keyed);
    uint8_t *result = NM_NEW(context->arena, uint8_t, EVP_MAX_MD_SIZE);
    unsigned size = 0;
    bool done = keyed ? HMAC(algorithm, key.size > 0 ? key.bytes : result, (int)key.size,
                             data.bytes, data.size, result, &size) != NULL
                      : EVP_Digest(data.bytes, data.size, result, &size, algorithm, NULL) == 1;
    out->bytes = nm_span_of(result, size);
    if (strstr(name, "_hex") != NULL)
        out->bytes = nm_hex_digits(context->arena, out->bytes);
    return done;
}

#define ROW(name, least)                                                                           \
    {                                                                                              \
        name, least, NM_MAX_ARGUMENTS, .late = true, .checkable = true, .compute = digest          \
    }
#define ROWS(name) ROW(name, 1), ROW(name "_hex", 1), ROW("hmac_" name, 2)

static const struct nm_hook hooks[] = {
    ROWS("md5"),    ROWS("sha1"),   ROWS("sha224"), ROWS("sha256"),
    ROWS("sha384"), ROWS("sha512"), { 0 },
};

const struct nm_hook_family nm_digest_hooks = { .name = "", .hooks = hooks };
