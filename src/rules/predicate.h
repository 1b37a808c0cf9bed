/* What a rule's predicates mean. */
#ifndef NM_RULES_PREDICATE_H
#define NM_RULES_PREDICATE_H

#include "message/eval.h"
#include "rules/history.h"

enum nm_truth {
    NM_FALSE,
    NM_TRUE,
    NM_MOOT,      /* it speaks of a field that this message need not have, and has not */
    NM_UNDECIDED, /* a field is missing or sealed, or there are no replies */
};

/* One message, and what came before it. scope.node is the subject. */
struct nm_situation {
    struct nm_scope scope;
    const struct nm_history *history;
    const struct nm_message *message;
    bool opaque;
};

struct nm_situation nm_situation_of(struct nm_arena *arena, const struct nm_event *message,
                                    const struct nm_history *history);

enum nm_truth nm_predicate_truth(const struct nm_situation *situation,
                                 const struct nm_predicate *predicate);

/* A test of values (a comparison, a set, a syntax), if its operands had these. */
enum nm_truth nm_truth_given(const struct nm_scope *scope, const struct nm_predicate *predicate,
                             const struct nm_value *left, const struct nm_value *right);

/* The rule's guard and target, for the situation's subject. NM_MOOT where it is vacuous. */
enum nm_truth nm_rule_truth(const struct nm_situation *situation, const struct nm_rule *rule);

/* Over all the rule's subjects in the message whose root is scope.node: bit (1 << truth) is set
 * for each truth that one of them gave. */
unsigned nm_rule_truths(const struct nm_situation *situation, const struct nm_rule *rule);

/* Does one of the rule's `for` paths end in a field of this type? */
bool nm_rule_has_subject(const struct nm_rule *rule, const struct nm_type *type);

/* A rule's subjects, one by one. Start with { .rule = rule, .scope = scope }. */
struct nm_subjects {
    const struct nm_rule *rule;
    struct nm_scope scope; /* at the message's root */
    size_t paths_begun;
    struct nm_matches matches;
};

struct nm_node *nm_subjects_next(struct nm_subjects *subjects);

/* The node, or the one above it, that is an item of a list. NULL when there is none. */
struct nm_node *nm_enclosing_item(const struct nm_node *node);

#endif
