#include "rules/predicate.h"

#include "protocol/abnf.h"

#include <ctype.h>

static enum nm_truth truth_of(bool holds)
{
    return holds ? NM_TRUE : NM_FALSE;
}

static enum nm_truth truth_without(enum nm_presence presence)
{
    return presence == NM_ABSENT ? NM_MOOT : NM_UNDECIDED;
}

struct nm_node *nm_enclosing_item(const struct nm_node *node)
{
    while (node != NULL && (node->parent == NULL || node->parent->type->kind != NM_LIST))
        node = node->parent;
    return (struct nm_node *)node;
}

/* "and" and "or": one operand that is `decisive` settles it, whatever is known of the other. */
static enum nm_truth test_both(const struct nm_situation *situation,
                               const struct nm_predicate *predicate, enum nm_truth decisive)
{
    enum nm_truth first = nm_predicate_truth(situation, predicate->operands[0]);
    if (first == decisive)
        return decisive;
    enum nm_truth second = nm_predicate_truth(situation, predicate->operands[1]);
    return second == decisive ? decisive : NM_MAX(first, second);
}

static enum nm_truth test_pair(enum nm_test test, const struct nm_value *left,
                               const struct nm_value *right)
{
    if (right->presence != NM_KNOWN)
        return truth_without(right->presence);
    if (test == NM_TEST_CONTAINS)
        return truth_of(nm_span_find(left->bytes, right->bytes) != NM_NOT_FOUND);
    if (test == NM_TEST_EQUAL || test == NM_TEST_UNEQUAL)
        return truth_of(nm_value_equal(left, right) == (test == NM_TEST_EQUAL));
    if (!left->numeric || !right->numeric)
        return NM_UNDECIDED;
    int order = nm_value_order(left, right);
    if (order == 0)
        return truth_of(test == NM_TEST_AT_MOST || test == NM_TEST_AT_LEAST);
    bool wants_less = test == NM_TEST_LESS || test == NM_TEST_AT_MOST;
    return truth_of((order < 0) == wants_less);
}

static enum nm_truth test_among(const struct nm_scope *scope, const struct nm_path *path,
                                const struct nm_value *value)
{
    struct nm_matches matches = nm_select(scope, path);
    enum nm_truth truth = matches.presence == NM_KNOWN ? NM_FALSE : truth_without(matches.presence);
    for (struct nm_node *node; (node = nm_matches_next(&matches)) != NULL;) {
        struct nm_value candidate = nm_value_of(scope->arena, node);
        if (candidate.presence != NM_KNOWN)
            truth = NM_UNDECIDED;
        else if (nm_value_equal(value, &candidate))
            return NM_TRUE;
    }
    return truth;
}

enum nm_truth nm_truth_given(const struct nm_scope *scope, const struct nm_predicate *predicate,
                             const struct nm_value *left, const struct nm_value *right)
{
    if (left->presence != NM_KNOWN)
        return truth_without(left->presence);
    if (predicate->test == NM_TEST_IN)
        return truth_of(nm_value_in(left, &predicate->set));
    if (predicate->test == NM_TEST_MATCHES)
        return truth_of(nm_abnf_matches(predicate->syntax, left->bytes));
    if (predicate->test == NM_TEST_AMONG)
        return test_among(scope, predicate->path, left);
    return test_pair(predicate->test, left, right);
}

/* Most tests are of the subject itself, which needs no search. */
static bool is_subject(const struct nm_path *path)
{
    return path->origin == NM_FROM_THIS && path->names.count == 0;
}

static struct nm_value evaluate(const struct nm_scope *scope, const struct nm_expr *expr)
{
    if (expr->operation == NM_EXPR_FIELD && expr->last == NULL && is_subject(expr->path))
        return nm_value_of(scope->arena, scope->node);
    return nm_eval(scope, expr);
}

static enum nm_truth test_values(const struct nm_scope *scope, const struct nm_predicate *predicate)
{
    struct nm_value left = evaluate(scope, predicate->left), right = { .presence = NM_ABSENT };
    if (predicate->right != NULL && left.presence == NM_KNOWN)
        right = nm_eval(scope, predicate->right);
    return nm_truth_given(scope, predicate, &left, &right);
}

static enum nm_truth test_has(const struct nm_situation *situation, const struct nm_path *path)
{
    if (is_subject(path) && !situation->scope.node->missing)
        return NM_TRUE;
    struct nm_matches matches = nm_select(&situation->scope, path);
    for (struct nm_node *node; (node = nm_matches_next(&matches)) != NULL;)
        if (!node->missing)
            return NM_TRUE;
    return situation->opaque || matches.presence == NM_UNKNOWABLE ? NM_UNDECIDED : NM_FALSE;
}

static enum nm_truth test_wellformed(const struct nm_situation *situation,
                                     const struct nm_path *path)
{
    struct nm_matches matches = nm_select(&situation->scope, path);
    enum nm_truth truth = matches.presence == NM_UNKNOWABLE ? NM_UNDECIDED : NM_MOOT;
    for (struct nm_node *node; (node = nm_matches_next(&matches)) != NULL; truth = NM_TRUE)
        if (node->flawed || node->missing || node->cut)
            return situation->opaque ? NM_UNDECIDED : NM_FALSE;
    return truth;
}

/* Equal for values that are equal in any sense of nm_value_equal. */
static uint64_t hash_value(const struct nm_value *value)
{
    if (value->numeric)
        return nm_scramble(value->number);
    uint64_t hash = 0;
    for (size_t i = 0; i < value->bytes.size; i++)
        hash = hash * 131 + (uint64_t)tolower(value->bytes.bytes[i]);
    return nm_scramble(hash);
}

static enum nm_truth test_unique(const struct nm_scope *scope, const struct nm_path *path)
{
    struct nm_matches matches = nm_select(scope, path), counting = matches;
    size_t count = 0;
    while (nm_matches_next(&counting) != NULL)
        count++;
    if (count == 0)
        return matches.presence == NM_UNKNOWABLE ? NM_UNDECIDED : NM_MOOT;

    size_t slots = 2 * count;
    struct nm_value *table = NM_NEW(scope->arena, struct nm_value, slots);
    enum nm_truth truth = NM_TRUE;
    for (struct nm_node *node; (node = nm_matches_next(&matches)) != NULL;) {
        struct nm_value value = nm_value_of(scope->arena, node);
        if (value.presence != NM_KNOWN) {
            truth = NM_UNDECIDED;
            continue;
        }
        size_t slot = hash_value(&value) % slots;
        for (; table[slot].node != NULL; slot = (slot + 1) % slots)
            if (nm_value_equal(&table[slot], &value))
                return NM_FALSE;
        table[slot] = value;
        table[slot].node = node;
    }
    return truth;
}

static enum nm_truth test_before(const struct nm_scope *scope, const struct nm_predicate *predicate)
{
    struct nm_matches earlier = nm_select(scope, predicate->path);
    struct nm_matches later = nm_select(scope, predicate->other);
    const struct nm_node *last = NULL, *first = nm_matches_next(&later), *root = first;
    for (struct nm_node *node; (node = nm_matches_next(&earlier)) != NULL;)
        last = node;
    if (last == NULL || first == NULL)
        return NM_MOOT;
    while (root->parent != NULL)
        root = root->parent;
    while (last != NULL && last != first)
        last = nm_node_walk(root, last);
    return truth_of(last != NULL);
}

static enum nm_truth test_place(const struct nm_scope *scope, const struct nm_predicate *predicate)
{
    const struct nm_node *item = nm_enclosing_item(nm_resolve(scope, predicate->path));
    if (item == NULL)
        return NM_MOOT;
    if (predicate->test == NM_TEST_FIRST)
        return truth_of(item->parent->first == item);
    return truth_of(item->next == NULL || nm_node_is_stray(item->next));
}

static enum nm_truth test_derived(const struct nm_node *subject)
{
    enum nm_truth truth = NM_MOOT;
    for (const struct nm_node *node = subject; node != NULL; node = nm_node_walk(subject, node)) {
        const struct nm_expr *derivation = node->type->derived;
        if (derivation == NULL)
            continue;
        if (node->agreement == NM_DISAGREES)
            return NM_FALSE;
        if (node->agreement == NM_AGREES)
            truth = truth == NM_MOOT ? NM_TRUE : truth;
        else if (node->missing || (derivation->uses & (NM_USES_REPLY | NM_USES_STATE)) != 0)
            truth = NM_UNDECIDED;
    }
    return truth;
}

static enum nm_truth test_replied(const struct nm_history *history,
                                  const struct nm_predicate *predicate)
{
    struct nm_sighting latest = nm_history_latest(history, predicate->messages);
    if (latest.turn > 0 && history->presumes_acceptance && predicate->patterns.count == 0)
        return NM_TRUE;
    if (latest.reply == NULL)
        return latest.turn == 0 || history->has_replies ? NM_FALSE : NM_UNDECIDED;
    if (predicate->patterns.count == 0)
        return truth_of(latest.reply->verdict == NM_VERDICT_ACCEPT);
    return truth_of(nm_patterns_match(&predicate->patterns, latest.reply->class_name));
}

static enum nm_truth test_history(const struct nm_situation *situation,
                                  const struct nm_predicate *predicate)
{
    const struct nm_history *history = situation->history;
    if (history->lost)
        return NM_UNDECIDED;
    if (predicate->test == NM_TEST_STATE)
        return truth_of(predicate->states[history->state]);
    if (predicate->test == NM_TEST_ALLOWED)
        return truth_of(nm_protocol_next(history->protocol, history->state, situation->message) !=
                        NM_NO_STATE);
    if (predicate->test == NM_TEST_REPLIED)
        return test_replied(history, predicate);
    if (predicate->test == NM_TEST_AFTER)
        return truth_of(history->turns > 0 && predicate->messages[history->last]);
    size_t turn = nm_history_latest(history, predicate->messages).turn;
    return truth_of(turn > 0 && turn > nm_history_latest(history, predicate->since).turn);
}

enum nm_truth nm_predicate_truth(const struct nm_situation *situation,
                                 const struct nm_predicate *predicate)
{
    static const enum nm_truth opposite[] = { NM_TRUE, NM_FALSE, NM_MOOT, NM_UNDECIDED };
    switch (predicate->test) {
    case NM_TEST_AND:
        return test_both(situation, predicate, NM_FALSE);
    case NM_TEST_OR:
        return test_both(situation, predicate, NM_TRUE);
    case NM_TEST_NOT:
        return opposite[nm_predicate_truth(situation, predicate->operands[0])];
    case NM_TEST_HAS:
        return test_has(situation, predicate->path);
    case NM_TEST_WELLFORMED:
        return test_wellformed(situation, predicate->path);
    case NM_TEST_UNIQUE:
        return test_unique(&situation->scope, predicate->path);
    case NM_TEST_BEFORE:
        return test_before(&situation->scope, predicate);
    case NM_TEST_FIRST:
    case NM_TEST_LAST:
        return test_place(&situation->scope, predicate);
    case NM_TEST_DERIVED:
        return test_derived(situation->scope.node);
    case NM_TEST_STATE:
    case NM_TEST_ALLOWED:
    case NM_TEST_SEEN:
    case NM_TEST_AFTER:
    case NM_TEST_REPLIED:
        return test_history(situation, predicate);
    default:
        return test_values(&situation->scope, predicate);
    }
}

struct nm_situation nm_situation_of(struct nm_arena *arena, const struct nm_event *message,
                                    const struct nm_history *history)
{
    return (struct nm_situation){ .scope = nm_scope_of(arena, message, message->root),
                                  .history = history,
                                  .message = message->message,
                                  .opaque = message->opaque };
}

enum nm_truth nm_rule_truth(const struct nm_situation *situation, const struct nm_rule *rule)
{
    enum nm_truth guard =
        rule->condition == NULL ? NM_TRUE : nm_predicate_truth(situation, rule->condition);
    if (guard == NM_FALSE || guard == NM_MOOT)
        return NM_MOOT;
    enum nm_truth target = nm_predicate_truth(situation, rule->target);
    /* A target that holds is no violation whatever the guard may be. */
    if (guard == NM_UNDECIDED)
        return target == NM_TRUE || target == NM_MOOT ? NM_MOOT : NM_UNDECIDED;
    return target;
}

bool nm_rule_has_subject(const struct nm_rule *rule, const struct nm_type *type)
{
    for (size_t i = 0; i < rule->subjects.count; i++) {
        const struct nm_path *path = rule->subjects.items[i];
        if (path->names.count > 0 && nm_type_is(type, path->names.items[path->names.count - 1]))
            return true;
    }
    return false;
}

struct nm_node *nm_subjects_next(struct nm_subjects *subjects)
{
    const struct nm_rule *rule = subjects->rule;
    if (rule->subjects.count == 0)
        return subjects->paths_begun++ == 0 ? (struct nm_node *)subjects->scope.node : NULL;
    struct nm_node *node = subjects->paths_begun == 0 ? NULL : nm_matches_next(&subjects->matches);
    while (node == NULL && subjects->paths_begun < rule->subjects.count) {
        subjects->matches =
            nm_select(&subjects->scope, rule->subjects.items[subjects->paths_begun++]);
        node = nm_matches_next(&subjects->matches);
    }
    return node;
}

unsigned nm_rule_truths(const struct nm_situation *situation, const struct nm_rule *rule)
{
    if (rule->subjects.count == 0)
        return 1U << nm_rule_truth(situation, rule);
    struct nm_subjects subjects = { .rule = rule, .scope = situation->scope };
    struct nm_situation at_subject = *situation;
    unsigned truths = 0;
    while ((at_subject.scope.node = nm_subjects_next(&subjects)) != NULL)
        truths |= 1U << nm_rule_truth(&at_subject, rule);
    /* What is sealed may well hold a subject. */
    return truths == 0 && situation->opaque ? 1U << NM_UNDECIDED : truths;
}
