/* What the ABNF parser, compiler and generator share. Others use abnf.h. */
#ifndef NM_PROTOCOL_ABNF_TREE_H
#define NM_PROTOCOL_ABNF_TREE_H

#include "protocol/abnf.h"

#define NM_ABNF_UNBOUNDED UINT32_MAX

enum nm_abnf_kind {
    NM_ABNF_BYTE, /* any one of a set */
    NM_ABNF_SEQUENCE,
    NM_ABNF_CHOICE,
    NM_ABNF_REPEAT,
    NM_ABNF_NAME,
};

struct nm_abnf_bytes {
    uint64_t bits[4];
};

struct nm_abnf_node {
    enum nm_abnf_kind kind;
    NM_ARRAY(const struct nm_abnf_node *) parts; /* a repeat has one */
    struct nm_abnf_bytes bytes;
    uint8_t spelling; /* the byte as a quoted string has it, or 0 */
    uint32_t least, most;
    struct nm_abnf_rule *rule;
};

struct nm_abnf_rule {
    const char *name;
    const struct nm_abnf_node *body; /* NULL while it has only been mentioned */
    const uint8_t *place;            /* of its definition, or else of its first mention */
    unsigned text_number;            /* which nm_abnf_add defined it */
    unsigned nesting;                /* while compiling: how often it encloses this point */
    const struct nm_abnf_syntax *syntax;
    struct nm_abnf_rule *next, *next_in_bucket;
};

enum { NM_ABNF_BUCKETS = 1024 };

struct nm_abnf {
    struct nm_arena *arena;
    struct nm_abnf_rule *rules, *buckets[NM_ABNF_BUCKETS];
    unsigned texts;
};

/* A deterministic automaton over classes of bytes that the rule does not tell apart. */
enum { NM_ABNF_DEAD, NM_ABNF_START };

struct nm_abnf_syntax {
    const struct nm_abnf_rule *rule;
    uint8_t class_of[256];
    size_t class_count, state_count;
    const uint16_t *next; /* [state * class_count + class] */
    /* By state, the fewest and the most bytes that lead on to a match. A state accepts when the
     * fewest is 0, and leads nowhere when it is NM_ABNF_UNBOUNDED. */
    const uint32_t *fewest, *most;
};

static inline bool nm_abnf_has_byte(const struct nm_abnf_bytes *set, unsigned byte)
{
    return (set->bits[byte / 64] >> byte % 64 & 1) != 0;
}

static inline size_t nm_abnf_step(const struct nm_abnf_syntax *syntax, size_t state, uint8_t byte)
{
    return syntax->next[state * syntax->class_count + syntax->class_of[byte]];
}

/* A defined rule, or NULL with the error set. */
struct nm_abnf_rule *nm_abnf_lookup(const struct nm_abnf *grammar, struct nm_span name,
                                    struct nm_abnf_error *error);

/* Always false. */
bool nm_abnf_fail(struct nm_abnf_error *error, const uint8_t *at, const char *format, ...)
    NM_PRINTF(3, 4);

#endif
