/* The predicates of rules. */
#include "base/text.h"
#include "protocol/compiler.h"

struct test_word {
    const char *word;
    enum nm_test test;
};

static const struct test_word comparisons[] = {
    { "==", NM_TEST_EQUAL },          { "!=", NM_TEST_UNEQUAL }, { "<", NM_TEST_LESS },
    { "<=", NM_TEST_AT_MOST },        { ">", NM_TEST_GREATER },  { ">=", NM_TEST_AT_LEAST },
    { "contains", NM_TEST_CONTAINS },
};

static const struct test_word path_tests[] = {
    { "has", NM_TEST_HAS },       { "wellformed", NM_TEST_WELLFORMED },
    { "unique", NM_TEST_UNIQUE }, { "first", NM_TEST_FIRST },
    { "last", NM_TEST_LAST },
};

static const struct test_word history_tests[] = {
    { "seen", NM_TEST_SEEN },
    { "after", NM_TEST_AFTER },
    { "accepted", NM_TEST_REPLIED },
    { "replied", NM_TEST_REPLIED },
};

static struct nm_predicate *new_predicate(struct nm_compiler *c, enum nm_test test)
{
    nm_count_operator(c);
    struct nm_predicate *predicate = NM_NEW(c->arena, struct nm_predicate, 1);
    predicate->test = test;
    return predicate;
}

static const struct nm_predicate *combine(struct nm_compiler *c, enum nm_test test,
                                          const struct nm_predicate *a,
                                          const struct nm_predicate *b)
{
    struct nm_predicate *predicate = new_predicate(c, test);
    predicate->operands[0] = a;
    predicate->operands[1] = b;
    return predicate;
}

static void mark_state(struct nm_compiler *c, bool *states)
{
    const struct nm_token *token = nm_peek(c, 0);
    const struct nm_symbol *symbol = nm_expect_name(c, "a state");
    if (symbol->state == 0) {
        struct nm_suggestion suggestion = { .typed = symbol->name.text };
        for (size_t i = 0; i < c->protocol->state_count; i++)
            nm_suggestion_offer(&suggestion, c->protocol->states[i].name);
        nm_refuse_unknown(c, token, "state", suggestion.best);
    }
    states[symbol->state - 1] = true;
}

/* "state not in" is compiled as the other states, so that it too stands for the machine's rule. */
static const struct nm_predicate *read_state_test(struct nm_compiler *c)
{
    struct nm_predicate *predicate = new_predicate(c, NM_TEST_STATE);
    bool *states = NM_NEW(c->arena, bool, c->protocol->state_count);
    nm_charge(c, nm_peek(c, 0), c->protocol->state_count / 4);
    bool negated = nm_accept(c, "not");
    nm_expect(c, "in");
    nm_expect(c, "{");
    do
        mark_state(c, states);
    while (nm_accept(c, ",") || nm_accept(c, "|"));
    nm_expect(c, "}");
    for (size_t i = 0; negated && i < c->protocol->state_count; i++)
        states[i] = !states[i];
    predicate->states = states;
    return predicate;
}

static const struct nm_predicate *read_history_test(struct nm_compiler *c, enum nm_test test)
{
    struct nm_predicate *predicate = new_predicate(c, test);
    bool has_patterns = nm_token_is(nm_advance(c), "replied");
    nm_expect(c, "(");
    predicate->messages = nm_read_message_set(c);
    if (test == NM_TEST_SEEN && nm_accept(c, "since"))
        predicate->since = nm_read_message_set(c);
    if (has_patterns) {
        nm_expect(c, ",");
        nm_read_patterns(c, &predicate->patterns);
    }
    nm_expect(c, ")");
    return predicate;
}

static void read_membership(struct nm_compiler *c, struct nm_predicate *predicate)
{
    const struct nm_token *token = nm_peek(c, 0);
    predicate->test = NM_TEST_IN;
    if (token->kind == NM_TOKEN_NAME &&
        nm_intern(c, token->text)->declared[NM_DECLARE_CONSTANT] == NULL) {
        predicate->test = NM_TEST_AMONG;
        predicate->path = nm_read_path(c);
        return;
    }
    bool braces = nm_accept(c, "{");
    do {
        struct nm_constant member = nm_read_constant_or_range(c);
        NM_ARENA_PUSH(c->arena, predicate->set, member);
    } while (braces && nm_accept(c, ",") && !nm_at(c, "}"));
    if (braces)
        nm_expect(c, "}");
}

static void read_relation(struct nm_compiler *c, struct nm_predicate *predicate)
{
    for (size_t i = 0; i < NM_COUNT(comparisons); i++)
        if (nm_accept(c, comparisons[i].word)) {
            predicate->test = comparisons[i].test;
            predicate->right = nm_read_expr(c);
            return;
        }
    if (nm_accept(c, "in")) {
        read_membership(c, predicate);
    } else if (nm_accept(c, "matches")) {
        predicate->test = NM_TEST_MATCHES;
        predicate->syntax = nm_read_abnf_name(c);
    } else if (predicate->left->operation == NM_EXPR_FIELD && nm_accept(c, "before")) {
        predicate->test = NM_TEST_BEFORE;
        predicate->path = predicate->left->path;
        predicate->other = nm_read_path(c);
        predicate->left = NULL;
    } else {
        nm_refuse_unexpected(c, "a comparison, 'in', 'matches', 'contains' or 'before'");
    }
}

/* Does the "(" here group a predicate, or only start an operand, as in "(a + b) < 3"? */
static bool at_grouped_predicate(struct nm_compiler *c)
{
    size_t ahead = 1;
    for (size_t open = 1; open > 0 && nm_peek(c, ahead)->kind != NM_TOKEN_END; ahead++) {
        open += nm_token_is(nm_peek(c, ahead), "(");
        open -= nm_token_is(nm_peek(c, ahead), ")");
    }
    nm_charge(c, nm_peek(c, 0), ahead);
    return !nm_token_among(nm_peek(c, ahead),
                           "== != < <= > >= + - * / % & in not matches contains else");
}

static const struct nm_predicate *read_call(struct nm_compiler *c)
{
    for (size_t i = 0; i < NM_COUNT(history_tests); i++)
        if (nm_at(c, history_tests[i].word))
            return read_history_test(c, history_tests[i].test);
    for (size_t i = 0; i < NM_COUNT(path_tests); i++)
        if (nm_accept(c, path_tests[i].word)) {
            struct nm_predicate *predicate = new_predicate(c, path_tests[i].test);
            nm_expect(c, "(");
            predicate->path = nm_read_path(c);
            nm_expect(c, ")");
            return predicate;
        }
    return NULL;
}

static const struct nm_predicate *read_simple(struct nm_compiler *c)
{
    if (nm_accept(c, "not")) {
        nm_count_operator(c);
        return combine(c, NM_TEST_NOT, read_simple(c), NULL);
    }
    if (nm_at(c, "(") && at_grouped_predicate(c)) {
        c->at++;
        const struct nm_predicate *inner = nm_read_predicate(c);
        nm_expect(c, ")");
        return inner;
    }
    if (nm_accept(c, "derived"))
        return new_predicate(c, NM_TEST_DERIVED);
    if (nm_accept(c, "allowed"))
        return new_predicate(c, NM_TEST_ALLOWED);
    if (nm_accept(c, "state"))
        return read_state_test(c);
    const struct nm_predicate *call = nm_at_call(c) ? read_call(c) : NULL;
    if (call != NULL)
        return call;

    struct nm_predicate *predicate = new_predicate(c, NM_TEST_EQUAL);
    predicate->left = nm_read_expr(c);
    bool negated = nm_accept(c, "not");
    read_relation(c, predicate);
    return negated ? combine(c, NM_TEST_NOT, predicate, NULL) : predicate;
}

static const struct nm_predicate *read_conjunction(struct nm_compiler *c)
{
    const struct nm_predicate *left = read_simple(c);
    while (nm_accept(c, "and"))
        left = combine(c, NM_TEST_AND, left, read_simple(c));
    return left;
}

const struct nm_predicate *nm_read_predicate(struct nm_compiler *c)
{
    nm_descend(c);
    const struct nm_predicate *left = read_conjunction(c);
    while (nm_accept(c, "or"))
        left = combine(c, NM_TEST_OR, left, read_conjunction(c));
    if (nm_accept(c, "implies")) {
        const struct nm_predicate *consequence = nm_read_predicate(c);
        left = combine(c, NM_TEST_OR, combine(c, NM_TEST_NOT, left, NULL), consequence);
    }
    c->depth--;
    return left;
}

bool nm_predicate_uses(const struct nm_predicate *predicate, enum nm_test first, enum nm_test last)
{
    return predicate != NULL && ((predicate->test >= first && predicate->test <= last) ||
                                 nm_predicate_uses(predicate->operands[0], first, last) ||
                                 nm_predicate_uses(predicate->operands[1], first, last));
}
