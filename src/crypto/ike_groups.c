/* Diffie-Hellman in the Oakley groups. Inside the sandbox there is nothing to hide, so our private
 * exponent is short and fixed: a session costs 17 multiplications, and our own captures open
 * without a key log. */
#include "base/memory.h"
#include "crypto/ike.h"
#include "crypto/ike_keys.h"

#include <openssl/bn.h>

static const struct nm_span fixed_exponent = NM_SPAN_INIT("\x01\x00\x01");

static const struct {
    uint64_t number;
    size_t size;
    BIGNUM *(*prime)(BIGNUM *); /* NULL for an elliptic curve */
} groups[] = {
    { 1, 96, BN_get_rfc2409_prime_768 },
    { 2, 128, BN_get_rfc2409_prime_1024 },
    { 5, 192, BN_get_rfc3526_prime_1536 },
    { 14, 256, BN_get_rfc3526_prime_2048 },
    { 15, 384, BN_get_rfc3526_prime_3072 },
    { 16, 512, BN_get_rfc3526_prime_4096 },
    { 17, 768, BN_get_rfc3526_prime_6144 },
    { 18, 1024, BN_get_rfc3526_prime_8192 },
    { 19, 64, NULL },
    { 20, 96, NULL },
    { 21, 132, NULL },
};

struct prepared_group {
    size_t size;
    BIGNUM *prime;
    BN_MONT_CTX *montgomery;
    BN_CTX *scratch;
    uint8_t public_value[NM_IKE_MAX_GROUP_SIZE];
    bool usable;
};

static size_t group_index(uint64_t number)
{
    size_t i = 0;
    while (i < NM_COUNT(groups) && groups[i].number != number)
        i++;
    return i;
}

static bool raise_to_exponent(const struct prepared_group *group, struct nm_span base,
                              struct nm_span own, uint8_t *out)
{
    own = own.size > 0 ? own : fixed_exponent;
    BN_CTX_start(group->scratch);
    BIGNUM *number = BN_CTX_get(group->scratch), *exponent = BN_CTX_get(group->scratch);
    BIGNUM *power = BN_CTX_get(group->scratch);
    bool done =
        power != NULL && BN_bin2bn(base.bytes, (int)base.size, number) != NULL &&
        BN_bin2bn(own.bytes, (int)own.size, exponent) != NULL &&
        BN_mod_exp_mont(power, number, exponent, group->prime, group->scratch, group->montgomery) &&
        BN_bn2binpad(power, out, (int)group->size) > 0;
    BN_CTX_end(group->scratch);
    return done;
}

/* NULL for a group in which we cannot compute. */
static const struct prepared_group *prepare(uint64_t number)
{
    static _Thread_local struct prepared_group prepared[NM_COUNT(groups)];
    size_t i = group_index(number);
    if (i == NM_COUNT(groups) || groups[i].prime == NULL)
        return NULL;
    struct prepared_group *group = &prepared[i];
    if (group->size == 0) {
        group->size = groups[i].size;
        group->prime = groups[i].prime(NULL);
        group->montgomery = BN_MONT_CTX_new();
        group->scratch = BN_CTX_new();
        group->usable =
            group->prime != NULL && group->montgomery != NULL && group->scratch != NULL &&
            BN_MONT_CTX_set(group->montgomery, group->prime, group->scratch) &&
            raise_to_exponent(group, NM_SPAN("\x02"), fixed_exponent, group->public_value);
    }
    return group->usable ? group : NULL;
}

size_t nm_ike_group_size(uint64_t group)
{
    size_t i = group_index(group);
    return i < NM_COUNT(groups) ? groups[i].size : 0;
}

struct nm_span nm_ike_public_value(uint64_t group)
{
    const struct prepared_group *ours = prepare(group);
    return ours != NULL ? nm_span_of(ours->public_value, ours->size) : NM_SPAN("");
}

struct nm_span nm_ike_shared_secret(uint64_t group, struct nm_span theirs, struct nm_span exponent,
                                    uint8_t room[static NM_IKE_MAX_GROUP_SIZE])
{
    const struct prepared_group *ours = prepare(group);
    bool done = ours != NULL && theirs.size <= ours->size &&
                raise_to_exponent(ours, theirs, exponent, room);
    return nm_span_of(room, done ? ours->size : 0);
}

static bool value_size(const struct nm_hook_context *context, const struct nm_node *field,
                       const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)context, (void)field, (void)arg_count;
    *out = (struct nm_value){ .numeric = true, .number = nm_ike_group_size(args[0].number) };
    return out->number > 0;
}

const struct nm_hook_family nm_oakley_hooks = {
    .name = "oakley",
    .hooks =
        (const struct nm_hook[]){
            { "value_size", 1, 1, .checkable = true, .compute = value_size },
            { 0 },
        },
};
