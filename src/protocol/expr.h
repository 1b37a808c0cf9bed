/* Values that are computed: what follows ":=", and the operands of rules. message/eval.h runs them.
 */
#ifndef NM_PROTOCOL_EXPR_H
#define NM_PROTOCOL_EXPR_H

#include "base/memory.h"
#include "base/span.h"

struct nm_abnf_syntax;
struct nm_hook;

/* There is one of these for each spelling, so pointers may be compared. */
struct nm_name {
    const char *text;
    size_t id; /* its place in a type's sets; 0, which is in no set, when no path uses it */
};

/* A number has its decimal digits as bytes; a string of digits also has its number. */
struct nm_constant {
    struct nm_span bytes;
    bool numeric;
    bool quoted;   /* written as a string */
    bool negative; /* `number` is below zero, in two's complement */
    uint64_t number;
    uint64_t last; /* of a range, which starts at `number`; otherwise the same */
    const struct nm_versions *versions; /* NULL unless it is made from a param */
};

/* A constant itself is what trees and cases hold. These are its other forms. */
struct nm_versions {
    struct nm_constant sent;   /* with the value of a secret, where the constant has its default */
    struct nm_constant former; /* as a case with other settings has stored it */
    const char *secret;        /* the secret param that it is made from, or NULL */
};

static inline const struct nm_constant *nm_constant_sent(const struct nm_constant *constant)
{
    return constant->versions != NULL ? &constant->versions->sent : constant;
}

static inline const struct nm_constant *nm_constant_former(const struct nm_constant *constant)
{
    return constant->versions != NULL ? &constant->versions->former : constant;
}

static inline const char *nm_constant_secret(const struct nm_constant *constant)
{
    return constant->versions != NULL ? constant->versions->secret : NULL;
}

struct nm_constants {
    struct nm_constant *items;
    size_t count, capacity;
};

enum nm_origin {
    NM_FROM_SCOPE,     /* name: the nearest field or type of that name */
    NM_FROM_THIS,      /* this: a rule's subject, or the record that holds a derived field */
    NM_FROM_MESSAGE,   /* message */
    NM_FROM_REST,      /* rest: the fields after this one, in its record */
    NM_FROM_FOLLOWING, /* following: the next item of the nearest list */
    NM_FROM_SENT,      /* sent(a | b): the latest such message that has the field */
    NM_FROM_REPLY,     /* reply(a | b): the latest reply to one that has the field */
};

struct nm_path {
    enum nm_origin origin;
    NM_ARRAY(const struct nm_name *) names; /* each lies somewhere inside the one before */
    const bool *messages;                   /* SENT, REPLY: by message index; NULL for any */
    size_t slot;                            /* SENT, REPLY */
};

enum nm_operation {
    NM_EXPR_CONSTANT,
    NM_EXPR_FIELD,  /* path, or the fields from path to last */
    NM_EXPR_SIZE,   /* of args[0] */
    NM_EXPR_COUNT,  /* path: a list's items, or else the fields that it matches */
    NM_EXPR_KIND,   /* path: the value that selects its alternative */
    NM_EXPR_TIMES,  /* how often `messages` were sent, since the last of `since` (may be NULL) */
    NM_EXPR_RANDOM, /* args[0] bytes */
    NM_EXPR_HOOK,
    NM_EXPR_ELSE, /* args[0], or args[1] where that is absent */
    NM_EXPR_ADD,  /* numbers; joins anything else */
    NM_EXPR_SUBTRACT,
    NM_EXPR_MULTIPLY,
    NM_EXPR_DIVIDE,
    NM_EXPR_REMAINDER,
    NM_EXPR_MASK,
    NM_EXPR_BETWEEN, /* between(text, before, after) */
    NM_EXPR_SLICE,   /* slice(bytes, offset, size) */
    NM_EXPR_NUMBER,  /* number(text, n): its nth run of digits, from 1, or from the end if negative
                      */
    NM_EXPR_INTEGER, /* integer(bytes): big-endian */
    NM_EXPR_BASE64,
    NM_EXPR_OFFSET, /* path: the bytes before it, in the message or the nearest transform */
    NM_EXPR_REPEAT, /* args[0], args[1] times */
};

/* What an expression depends on, its operands included. */
enum {
    NM_USES_FIELDS = 1 << 0,
    NM_USES_SENT = 1 << 1,
    NM_USES_REPLY = 1 << 2,
    NM_USES_CHANCE = 1 << 3, /* random bytes, or a hook that cannot be checked */
    NM_USES_STATE = 1 << 4,  /* a hook with state */
    NM_USES_LATE_HOOK = 1 << 5,
    NM_USES_SETTING = 1 << 6, /* a param whose value is not the one in a stored case */
    NM_USES_SESSION = NM_USES_SENT | NM_USES_REPLY | NM_USES_CHANCE | NM_USES_STATE,
};

enum { NM_MAX_ARGUMENTS = 12 };

struct nm_expr {
    enum nm_operation operation;
    unsigned uses;
    struct nm_span source; /* as it was written */
    struct nm_constant constant;
    const struct nm_path *path, *last;
    const bool *messages, *since;
    const struct nm_hook *hook;
    const struct nm_expr *args[NM_MAX_ARGUMENTS];
    size_t arg_count;
};

#endif
