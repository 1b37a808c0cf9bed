/* Written rules, and those that follow from derived fields and from the state machine. */
#include "protocol/compiler.h"

static bool is_rule(const struct nm_declaration *declaration)
{
    return declaration->kind == NM_DECLARE_RULE && !declaration->removed;
}

static bool *new_message_set(struct nm_compiler *c)
{
    nm_charge(c, NULL, c->protocol->message_count / 4);
    return NM_NEW(c->arena, bool, c->protocol->message_count + 1);
}

static const char *read_sentence(struct nm_compiler *c, const char *what)
{
    return nm_arena_text(c->arena, nm_read_string(c, what));
}

static void add_subject(struct nm_compiler *c, struct nm_rule *rule, struct nm_path *path)
{
    if (path->origin == NM_FROM_SCOPE)
        path->origin = NM_FROM_MESSAGE;
    if (path->origin != NM_FROM_MESSAGE && !(rule->on_replies && path->origin == NM_FROM_REPLY))
        nm_refuse(c, ((struct nm_located_path *)path)->token, "expected a field or a type");
    NM_ARENA_PUSH(c->arena, rule->subjects, path);
}

/* The path that a predicate starts with, and whether it is about that field's own value. */
static const struct nm_path *leading_path(const struct nm_predicate *predicate, bool *as_value)
{
    while (predicate->operands[0] != NULL)
        predicate = predicate->operands[0];
    const struct nm_expr *expr = predicate->left;
    while (expr != NULL && expr->path == NULL)
        expr = expr->args[0];
    *as_value = expr != NULL
                    ? expr->operation == NM_EXPR_FIELD && expr->last == NULL
                    : predicate->test == NM_TEST_WELLFORMED || predicate->test == NM_TEST_FIRST ||
                          predicate->test == NM_TEST_LAST;
    const struct nm_path *path = expr != NULL ? expr->path : predicate->path;
    return path != NULL && path->origin == NM_FROM_SCOPE ? path : NULL;
}

static void infer_subject(struct nm_compiler *c, struct nm_rule *rule)
{
    bool as_value = false;
    struct nm_located_path *leading =
        (struct nm_located_path *)leading_path(rule->target, &as_value);
    if (leading == NULL || !as_value)
        return;
    struct nm_located_path *subject = nm_new_path(c, NM_FROM_SCOPE);
    *subject = *leading;
    add_subject(c, rule, &subject->path);
    leading->path = (struct nm_path){ .origin = NM_FROM_THIS };
}

static void read_implied_by(struct nm_compiler *c, struct nm_rule *rule)
{
    nm_expect(c, "by");
    do {
        const struct nm_token *name = nm_peek(c, 0);
        struct nm_symbol *symbol = nm_expect_name(c, "a rule's id");
        if (strcmp(symbol->name.text, rule->id) == 0)
            nm_refuse(c, name, "a rule cannot be implied by itself");

        /* Implicit rules have no ids yet, so this stands in until resolve_implied_by. */
        struct nm_rule *wanted = NM_NEW(c->arena, struct nm_rule, 1);
        *wanted = (struct nm_rule){ .id = symbol->name.text, .index = c->at - 1 };
        NM_ARENA_PUSH(c->arena, rule->implied_by, wanted);
    } while (nm_accept(c, ","));
}

static void read_options(struct nm_compiler *c, struct nm_rule *rule)
{
    while (c->at < c->end) {
        if (nm_accept(c, "must")) {
            nm_expect(c, "reject");
            rule->must_reject = true;
            if (nm_accept(c, "unless"))
                rule->excuse = nm_read_predicate(c);
        } else if (nm_accept(c, "live")) {
            rule->live = true;
        } else if (nm_accept(c, "implied")) {
            read_implied_by(c, rule);
        } else if (nm_accept(c, "try")) {
            rule->tries = nm_read_constants(c);
        } else {
            nm_refuse_unexpected(c, "'must reject', 'implied by', 'live', 'try' or a declaration");
        }
    }
}

static void read_rule(struct nm_compiler *c, struct nm_declaration *declaration)
{
    struct nm_bookmark back = nm_enter(c, declaration);
    struct nm_rule *rule = declaration->rule = NM_NEW(c->arena, struct nm_rule, 1);
    rule->id = c->owner;
    rule->source = read_sentence(c, "the rule's source in quotes, such as \"RFC 959 4.1\"");
    if (nm_peek(c, 0)->kind == NM_TOKEN_STRING)
        rule->text = read_sentence(c, "a sentence");
    const uint8_t *start = nm_peek(c, 0)->text.bytes;
    c->operators = 0;
    size_t memories = c->protocol->memories.count;
    if (nm_accept(c, "when"))
        rule->messages = nm_read_message_set(c);
    else
        nm_read_answering(c, rule);
    if (nm_accept(c, "for")) {
        do
            add_subject(c, rule, nm_read_path(c));
        while (nm_accept(c, "|"));
    }
    if (nm_accept(c, "if"))
        rule->condition = nm_read_predicate(c);
    nm_accept(c, ":");
    rule->target = nm_read_predicate(c);
    struct nm_span last = c->tokens.items[c->at - 1].text;
    if (rule->text == NULL)
        rule->text =
            nm_arena_text(c->arena, nm_span_of(start, (size_t)(last.bytes + last.size - start)));
    if (rule->messages == NULL && rule->subjects.count == 0)
        infer_subject(c, rule);
    if (rule->on_replies)
        nm_end_reply_rule(c, rule, memories);
    else
        read_options(c, rule);
    nm_leave(c, declaration, back);
}

void nm_compile_rules(struct nm_compiler *c)
{
    for (size_t i = 0; i < c->declarations.count; i++)
        if (is_rule(c->declarations.items[i]))
            read_rule(c, c->declarations.items[i]);
}

/* Checks every path, and returns what the predicate depends on. */
static unsigned check_predicate(struct nm_compiler *c, const struct nm_predicate *predicate,
                                const bool *messages)
{
    if (predicate == NULL)
        return 0;
    unsigned uses = predicate->test == NM_TEST_REPLIED ? NM_USES_REPLY : 0;
    const struct nm_expr *exprs[] = { predicate->left, predicate->right };
    const struct nm_path *paths[] = { predicate->path, predicate->other };
    for (size_t i = 0; i < 2; i++) {
        uses |= check_predicate(c, predicate->operands[i], messages);
        if (exprs[i] != NULL) {
            nm_check_expr(c, exprs[i], messages);
            uses |= exprs[i]->uses;
        }
        if (paths[i] != NULL) {
            nm_check_path(c, paths[i], messages);
            uses |= paths[i]->origin == NM_FROM_REPLY ? NM_USES_REPLY : 0;
        }
    }
    return uses;
}

static bool is_live(unsigned uses)
{
    return (uses & (NM_USES_REPLY | NM_USES_STATE)) != 0;
}

/* Can the predicate come out as wanted only by reading the server? One side of an "or" that is to
 * hold, or of an "and" that is to fail, is enough. */
static bool needs_server(struct nm_compiler *c, const struct nm_predicate *predicate, bool wanted,
                         const bool *messages)
{
    if (predicate == NULL || predicate->operands[0] == NULL)
        return is_live(check_predicate(c, predicate, messages));
    if (predicate->test == NM_TEST_NOT)
        return needs_server(c, predicate->operands[0], !wanted, messages);
    bool first = needs_server(c, predicate->operands[0], wanted, messages);
    bool second = needs_server(c, predicate->operands[1], wanted, messages);
    return (predicate->test == NM_TEST_OR) == wanted ? first && second : first || second;
}

/* Marks the derivations that the path reaches in a message as covered by the rule, and returns how
 * many fields those are. */
static size_t claim(struct nm_compiler *c, struct nm_rule *rule, size_t message,
                    const struct nm_type *type, const struct nm_path *path, size_t matched)
{
    nm_charge(c, NULL, type->children.count + 1);
    size_t last = path->names.count - 1, claimed = 0;
    bool named = nm_type_is(type, path->names.items[matched]);
    struct nm_derivation *derivation = nm_draft_of(type)->derivation;
    if (named && matched == last && type->derived != NULL) {
        rule->live |= is_live(type->derived->uses);
        if (derivation != NULL && derivation->claimed == NULL)
            derivation->claimed = new_message_set(c);
        if (derivation != NULL)
            derivation->claimed[message] = true;
        claimed++;
    }
    if (nm_type_holds(type, path->names.items[last]))
        for (size_t i = 0; i < type->children.count; i++)
            claimed += claim(c, rule, message, type->children.items[i], path,
                             matched + (named && matched < last));
    return claimed;
}

static void claim_derivations(struct nm_compiler *c, const struct nm_declaration *declaration)
{
    struct nm_rule *rule = declaration->rule;
    size_t claimed = 0;
    for (size_t m = 0; m <= c->protocol->message_count; m++)
        for (size_t i = 0; rule->messages[m] && i < rule->subjects.count; i++)
            if (rule->subjects.items[i]->names.count > 0)
                claimed += claim(c, rule, m, c->messages[m].type, rule->subjects.items[i], 0);
    if (claimed == 0)
        nm_refuse(c, &c->tokens.items[declaration->keyword + 1],
                  "'derived' needs a 'for' that names a field with ':='");
}

static bool concerns(const struct nm_rule *rule, const struct nm_type *root)
{
    for (size_t i = 0; i < rule->subjects.count; i++)
        if (nm_name_not_held(root, rule->subjects.items[i]) == NULL)
            return true;
    bool as_value = false;
    const struct nm_path *leading = leading_path(rule->target, &as_value);
    return rule->subjects.count == 0 &&
           (rule->messages != NULL || leading == NULL || nm_name_not_held(root, leading) == NULL);
}

/* False for an inherited rule whose messages or fields are all gone. */
static bool finish_written(struct nm_compiler *c, const struct nm_declaration *declaration,
                           bool *ordered)
{
    struct nm_rule *rule = declaration->rule;
    size_t count = c->protocol->message_count;
    bool *named = new_message_set(c), *messages = new_message_set(c), any = false;
    bool is_order = rule->messages != NULL &&
                    (rule->target->test == NM_TEST_STATE || rule->target->test == NM_TEST_ALLOWED);
    nm_charge(c, NULL, count * rule->subjects.count / 4);
    for (size_t i = 0; i <= count; i++) {
        named[i] = rule->messages != NULL ? rule->messages[i] : i < count;
        messages[i] = named[i] && concerns(rule, c->messages[i].type);
        ordered[i] |= messages[i] && is_order;
        any |= messages[i];
    }
    if (!any && declaration->generation < c->generation)
        return false;
    for (size_t i = 0; i < rule->subjects.count; i++)
        if (declaration->generation == c->generation)
            nm_check_path(c, rule->subjects.items[i], named);
    rule->messages = messages;
    const bool *concerned = any ? messages : named;
    rule->reads_server = is_live(check_predicate(c, rule->condition, concerned) |
                                 check_predicate(c, rule->target, concerned));
    rule->live |= needs_server(c, rule->condition, true, concerned) ||
                  needs_server(c, rule->target, false, concerned);
    check_predicate(c, rule->excuse, concerned);
    if (nm_predicate_uses(rule->target, NM_TEST_DERIVED, NM_TEST_DERIVED))
        claim_derivations(c, declaration);
    return true;
}

/* Gives the rule an id that no other has, and records it under that id. */
static void add_implicit(struct nm_compiler *c, struct nm_rule rule, enum nm_test test)
{
    struct nm_symbol *symbol = nm_intern(c, nm_span_of_text(rule.id));
    for (size_t n = 2; symbol->declared[NM_DECLARE_RULE] != NULL; n++) {
        nm_charge(c, NULL, 16);
        symbol = nm_intern(c, nm_span_of_text(nm_arena_format(c->arena, "%s-%zu", rule.id, n)));
    }
    struct nm_predicate *target = NM_NEW(c->arena, struct nm_predicate, 1);
    target->test = test;
    rule.target = target;
    rule.id = symbol->name.text;
    rule.index = c->rules.count;
    symbol->declared[NM_DECLARE_RULE] = NM_NEW(c->arena, struct nm_declaration, 1);
    symbol->declared[NM_DECLARE_RULE]->index = rule.index;
    NM_ARENA_PUSH(c->arena, c->rules, rule);
}

static void add_field_rule(struct nm_compiler *c, const struct nm_derivation *derivation)
{
    struct nm_path *subject = &nm_new_path(c, NM_FROM_MESSAGE)->path;
    NM_ARENA_PUSH(c->arena, subject->names, &derivation->name);
    bool *messages = new_message_set(c), any = false;
    for (size_t i = 0; i < c->protocol->message_count; i++) {
        messages[i] = nm_name_not_held(c->messages[i].type, subject) == NULL &&
                      (derivation->claimed == NULL || !derivation->claimed[i]);
        any |= messages[i];
    }
    if (!any)
        return;
    struct nm_span formula = derivation->expr->source;
    struct nm_rule rule = {
        .id = derivation->owner == derivation->field
                  ? derivation->field
                  : nm_arena_format(c->arena, "%s-%s", derivation->owner, derivation->field),
        .source = "derived field",
        .text = nm_arena_format(c->arena, "The value of %s is %.*s.", derivation->field,
                                (int)formula.size, (const char *)formula.bytes),
        .origin = NM_RULE_FROM_FIELD,
        .messages = messages,
        .live = is_live(derivation->expr->uses),
    };
    NM_ARENA_PUSH(c->arena, rule.subjects, subject);
    add_implicit(c, rule, NM_TEST_DERIVED);
}

static void add_order_rule(struct nm_compiler *c, const struct nm_message *message)
{
    bool forbidden = false;
    for (size_t i = 0; i < c->protocol->state_count; i++) {
        const struct nm_state *state = &c->protocol->states[i];
        forbidden |= !state->captive && !state->final && state->next[message->index] == NM_NO_STATE;
    }
    if (!forbidden || message->captive)
        return;
    bool *messages = new_message_set(c);
    messages[message->index] = true;
    struct nm_rule rule = {
        .id = nm_arena_format(c->arena, "%s-order", message->name),
        .source = "state machine",
        .text =
            nm_arena_format(c->arena, "Only a state that allows it may send %s.", message->name),
        .origin = NM_RULE_FROM_STATES,
        .messages = messages,
    };
    add_implicit(c, rule, NM_TEST_ALLOWED);
}

static void resolve_implied_by(struct nm_compiler *c, struct nm_rule *rule)
{
    size_t kept = 0;
    for (size_t i = 0; i < rule->implied_by.count; i++) {
        const struct nm_token *name = &c->tokens.items[rule->implied_by.items[i]->index];
        const struct nm_declaration *other = nm_intern(c, name->text)->declared[NM_DECLARE_RULE];
        if (other == NULL)
            nm_refuse_unknown(c, name, "rule", nm_suggest_declared(c, name, NM_DECLARE_RULE));
        if (other->rule != NULL && other->rule->on_replies)
            nm_refuse(c, name, "a rule on replies implies no other");
        if (!other->removed)
            rule->implied_by.items[kept++] = &c->rules.items[other->index];
    }
    rule->implied_by.count = kept;
}

/* Keys come only from a handshake with a server. */
static bool is_always_sealed(const struct nm_compiler *c, const struct nm_rule *rule)
{
    size_t sealed = 0, plain = 0;
    for (size_t i = 0; i <= c->protocol->message_count; i++)
        *(c->messages[i].sealed ? &sealed : &plain) += rule->messages[i];
    return sealed > 0 && plain == 0 && !c->seals_offline;
}

void nm_finish_rules(struct nm_compiler *c)
{
    bool *ordered = new_message_set(c);
    for (size_t i = 0; i < c->declarations.count; i++) {
        struct nm_declaration *declaration = c->declarations.items[i];
        if (!is_rule(declaration))
            continue;
        if (declaration->rule->on_replies) {
            nm_finish_reply_rule(c, declaration);
            continue;
        }
        declaration->removed = !finish_written(c, declaration, ordered);
        declaration->rule->index = declaration->index = c->rules.count;
        if (!declaration->removed)
            NM_ARENA_PUSH(c->arena, c->rules, *declaration->rule);
    }
    for (size_t i = 0; i < c->derivations.count; i++)
        if (c->derivations.items[i]->name.id != 0)
            add_field_rule(c, c->derivations.items[i]);
    for (size_t i = 0; i < c->protocol->message_count; i++)
        if (!ordered[i])
            add_order_rule(c, &c->messages[i]);
    for (size_t i = 0; i < c->rules.count; i++) {
        resolve_implied_by(c, &c->rules.items[i]);
        c->rules.items[i].live |= is_always_sealed(c, &c->rules.items[i]);
        c->rules.items[i].reads_server |= c->rules.items[i].live;
    }
    c->protocol->rules = c->rules.items;
    c->protocol->rule_count = c->rules.count;
}
