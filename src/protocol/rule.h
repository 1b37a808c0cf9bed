/* Rules, as the compiler resolves them. src/rules judges and breaks them.
 *
 *     rule ID "SOURCE" "SENTENCE" when MESSAGES for SUBJECTS if CONDITION: TARGET
 *
 * With `answering` for `when` it is a rule on replies, and `reply` is the one being judged. */
#ifndef NM_PROTOCOL_RULE_H
#define NM_PROTOCOL_RULE_H

#include "protocol/expr.h"

/* Patterns for the names of reply classes. A "?" stands for one character, and a "*" for any. */
struct nm_patterns {
    const char **items;
    size_t count, capacity;
};

bool nm_patterns_match(const struct nm_patterns *patterns, const char *class_name);

enum nm_test {
    NM_TEST_AND, /* operands[0] and [1]; "a implies b" is compiled as "not a or b" */
    NM_TEST_OR,
    NM_TEST_NOT,

    NM_TEST_EQUAL, /* left and right */
    NM_TEST_UNEQUAL,
    NM_TEST_LESS,
    NM_TEST_AT_MOST,
    NM_TEST_GREATER,
    NM_TEST_AT_LEAST,
    NM_TEST_IN,       /* left in {set} */
    NM_TEST_AMONG,    /* left in path: equal to one of the fields that it matches */
    NM_TEST_MATCHES,  /* left matches syntax */
    NM_TEST_CONTAINS, /* left contains right */

    NM_TEST_HAS,        /* has(path): there is one, and it is not missing */
    NM_TEST_WELLFORMED, /* wellformed(path): nothing in it is missing, cut short or stray */
    NM_TEST_UNIQUE,     /* unique(path): no two that it matches are equal */
    NM_TEST_BEFORE,     /* path before other: where there are both, each path precedes each other */
    NM_TEST_FIRST,      /* first(path): it is, or lies in, the first item of the nearest list */
    NM_TEST_LAST,
    NM_TEST_DERIVED, /* derived: the subject's agreement is not NM_DISAGREES */

    NM_TEST_STATE,   /* state in {states} */
    NM_TEST_ALLOWED, /* allowed: the state machine lets this message be sent here */
    NM_TEST_SEEN,    /* seen(messages since others) */
    NM_TEST_AFTER,   /* after(messages): the message just before is one of them */
    NM_TEST_REPLIED, /* replied(messages, patterns): the latest of them drew such a reply; with
                        no patterns, written accepted(messages), one that accepts */
};

struct nm_predicate {
    enum nm_test test;
    const struct nm_predicate *operands[2];
    const struct nm_expr *left, *right;
    const struct nm_path *path, *other;
    struct nm_constants set;
    const struct nm_abnf_syntax *syntax;
    const bool *states;           /* by state index */
    const bool *messages, *since; /* by message index; `since` may be NULL */
    struct nm_patterns patterns;
};

/* Does it have a test from `first` to `last`? NULL has none. */
bool nm_predicate_uses(const struct nm_predicate *predicate, enum nm_test first, enum nm_test last);

enum nm_rule_origin { NM_RULE_WRITTEN, NM_RULE_FROM_FIELD, NM_RULE_FROM_STATES };

struct nm_rule {
    const char *id, *source, *text;
    size_t index;
    enum nm_rule_origin origin;

    /* By message index, the unknown one included, and never NULL: those that `when` names, or
     * all the known ones, less those that cannot hold a subject. */
    const bool *messages;
    /* The rule is judged once for each field that one of these matches (nm_select from the
     * message's root), with that field as `this`. With none, once, for the root. */
    NM_ARRAY(const struct nm_path *) subjects;
    const struct nm_predicate *condition; /* or NULL */
    const struct nm_predicate *target;

    bool must_reject;
    const struct nm_predicate *excuse; /* "must reject unless ...", for the oracle alone; or NULL */
    bool reads_server; /* it is live, or in places reads a reply or a hook's state */
    bool live;         /* it says so, or cannot be broken without reading those */
    bool on_replies;
    bool always; /* on replies: also on those to a message that is wrong */
    NM_ARRAY(const struct nm_rule *) implied_by;
    struct nm_constants tries; /* the author's hints: values for the subject that break it */
};

#endif
