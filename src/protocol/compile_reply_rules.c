/* What sets a rule on replies apart from the others, which compile_rules.c reads. */
#include "protocol/compiler.h"

void nm_read_answering(struct nm_compiler *c, struct nm_rule *rule)
{
    /* A predicate may start with a field of that name. */
    const struct nm_token *next = nm_peek(c, 1);
    bool any = nm_token_is(next, "*");
    bool is_relation = nm_token_among(next, "in not matches contains before else");
    if ((!any && (next->kind != NM_TOKEN_NAME || is_relation)) || !nm_accept(c, "answering"))
        return;
    bool *messages = (bool *)nm_read_message_set(c);
    messages[c->protocol->message_count] |= any;
    rule->messages = messages;
    rule->on_replies = true;
}

static bool leads_into_judged_reply(const struct nm_path *path)
{
    return path->origin == NM_FROM_REPLY && path->messages == NULL;
}

void nm_end_reply_rule(struct nm_compiler *c, struct nm_rule *rule, size_t memories)
{
    rule->always = nm_accept(c, "always");
    if (c->at < c->end)
        nm_refuse_unexpected(c, "'always' or a declaration");

    /* Every event is searched for every memory, and these need no searching. */
    struct nm_protocol *protocol = c->protocol;
    size_t end = protocol->memories.count;
    protocol->memories.count = memories;
    for (size_t i = memories; i < end; i++) {
        struct nm_path *path = (struct nm_path *)protocol->memories.items[i];
        if (leads_into_judged_reply(path))
            continue;
        path->slot = protocol->memories.count++;
        protocol->memories.items[path->slot] = path;
    }
}

struct resolver {
    struct nm_compiler *c;
    const struct nm_rule *rule;
    bool within_reply; /* the subjects are fields of the reply, so plain names are too */
    bool reads_reply;
};

static void resolve_path(struct resolver *resolver, const struct nm_path *path)
{
    if (path == NULL)
        return;
    if (leads_into_judged_reply(path)) {
        ((struct nm_path *)path)->slot = resolver->c->protocol->memories.count;
        resolver->reads_reply = true;
    }
    struct nm_located_path checked = *(const struct nm_located_path *)path;
    if (resolver->within_reply && path->origin != NM_FROM_SENT)
        checked.path.origin = NM_FROM_REPLY;
    nm_check_path(resolver->c, &checked.path, resolver->rule->messages);
}

static void resolve_expr(struct resolver *resolver, const struct nm_expr *expr)
{
    if (expr == NULL)
        return;
    resolve_path(resolver, expr->path);
    resolve_path(resolver, expr->last);
    for (size_t i = 0; i < expr->arg_count; i++)
        resolve_expr(resolver, expr->args[i]);
}

static void resolve_predicate(struct resolver *resolver, const struct nm_predicate *predicate)
{
    if (predicate == NULL)
        return;
    resolve_predicate(resolver, predicate->operands[0]);
    resolve_predicate(resolver, predicate->operands[1]);
    resolve_expr(resolver, predicate->left);
    resolve_expr(resolver, predicate->right);
    resolve_path(resolver, predicate->path);
    resolve_path(resolver, predicate->other);
}

void nm_finish_reply_rule(struct nm_compiler *c, const struct nm_declaration *declaration)
{
    struct nm_rule *rule = declaration->rule;
    const struct nm_token *id = &c->tokens.items[declaration->keyword + 1];
    if (memchr(rule->messages, true, c->protocol->message_count + 1) == NULL)
        return; /* it is inherited, and its messages are removed */

    struct resolver resolver = { .c = c, .rule = rule };
    size_t in_reply = 0;
    for (size_t i = 0; i < rule->subjects.count; i++) {
        resolve_path(&resolver, rule->subjects.items[i]);
        in_reply += rule->subjects.items[i]->origin == NM_FROM_REPLY;
    }
    if (in_reply > 0 && in_reply < rule->subjects.count)
        nm_refuse(c, id, "'for' names fields of the reply or of the message, not of both");
    resolver.within_reply = in_reply > 0;
    resolve_predicate(&resolver, rule->condition);
    resolve_predicate(&resolver, rule->target);
    if (!resolver.reads_reply)
        nm_refuse(c, id, "a rule with 'answering' must read the reply, as in 'reply.code'");
    if (nm_predicate_uses(rule->target, NM_TEST_DERIVED, NM_TEST_DERIVED))
        nm_refuse(c, id, "'derived' does not judge replies; compare the field with its value");
    rule->index = c->protocol->reply_rules.count;
    NM_ARENA_PUSH(c->arena, c->protocol->reply_rules, *rule);
}
