/* Replies: the general declaration, and those for some messages or states. */
#include "protocol/compiler.h"

static const struct nm_type *plain_reply_type(struct nm_compiler *c, enum nm_framing framing)
{
    struct nm_draft *record = nm_new_draft(c, NM_RECORD);
    if (framing == NM_FRAMING_NUMBERED_LINES) {
        struct nm_draft *code = nm_add_field(c, record, "code", NM_INTEGER);
        code->type.encoding = NM_DECIMAL;
        code->type.bits = 64;
        nm_finish_draft(c, code);
    }
    nm_add_field(c, record, "text", NM_BYTES);
    return nm_finish_draft(c, record);
}

static void read_reply_option(struct nm_compiler *c, struct nm_replies *replies)
{
    if (nm_accept(c, "greets")) {
        replies->greets = true;
    } else if (nm_accept(c, "accept")) {
        nm_read_patterns(c, &replies->accept);
    } else if (nm_accept(c, "reject")) {
        nm_read_patterns(c, &replies->reject);
    } else if (nm_accept(c, "interim")) {
        nm_read_patterns(c, &replies->interim);
    } else if (nm_accept(c, "ignore")) {
        nm_read_patterns(c, &replies->ignore);
    } else if (nm_accept(c, "class")) {
        do {
            c->operators = 0;
            const struct nm_expr *part = nm_read_expr(c);
            NM_ARENA_PUSH(c->arena, replies->class_parts, part);
        } while (nm_accept(c, ","));
    } else {
        nm_refuse_unexpected(c, "'class', 'accept', 'reject', 'interim', 'ignore' or 'greets'");
    }
}

static const struct nm_type *read_reply_layout(struct nm_compiler *c)
{
    /* After a type's name, the braces hold the reply's options and not overrides. */
    size_t end = c->end;
    if (nm_peek(c, 0)->kind == NM_TOKEN_NAME && nm_token_is(nm_peek(c, 1), "{"))
        c->end = c->at + 1;
    const struct nm_type *type = nm_finish_root(c, nm_read_layout(c));
    c->end = end;
    return type;
}

static bool at_reply_options(struct nm_compiler *c)
{
    return nm_at(c, "{") && !nm_token_is(nm_peek(c, 2), ":") &&
           nm_token_among(nm_peek(c, 1), "class accept reject interim ignore greets");
}

static void read_body(struct nm_compiler *c, struct nm_replies *replies)
{
    if (nm_accept(c, "numbered_lines")) {
        replies->framing = NM_FRAMING_NUMBERED_LINES;
        replies->type = plain_reply_type(c, replies->framing);
    } else if (!at_reply_options(c)) {
        replies->framing = NM_FRAMING_LAYOUT;
        replies->type = read_reply_layout(c);
    }
    if (nm_accept(c, "{"))
        while (!nm_accept(c, "}"))
            read_reply_option(c, replies);
}

static const bool *read_states(struct nm_compiler *c)
{
    nm_charge(c, nm_peek(c, 0), c->protocol->state_count / 4);
    bool *states = NM_NEW(c->arena, bool, c->protocol->state_count);
    do {
        const struct nm_token *name = nm_peek(c, 0);
        size_t state = nm_expect_name(c, "a state")->state;
        if (state == 0)
            nm_refuse_unknown(c, name, "state", NULL);
        states[state - 1] = true;
    } while (nm_accept(c, "|"));
    return states;
}

static void read_special(struct nm_compiler *c, struct nm_declaration *declaration)
{
    struct nm_bookmark back = nm_enter(c, declaration);
    nm_expect(c, "to");
    bool to_all = nm_at(c, "*");
    bool *messages = (bool *)nm_read_message_set(c);
    messages[c->protocol->message_count] |= to_all; /* bytes that are no message draw replies too */
    struct nm_replies replies = { .messages = messages };
    if (nm_accept(c, "in"))
        replies.states = read_states(c);
    read_body(c, &replies);
    c->protocol->replies.greets |= replies.greets;
    NM_ARENA_PUSH(c->arena, c->protocol->special_replies, replies);
    nm_leave(c, declaration, back);
}

void nm_compile_replies(struct nm_compiler *c)
{
    struct nm_replies *replies = &c->protocol->replies;
    struct nm_declaration *declaration = nm_last_declared(c, NM_DECLARE_REPLY);
    if (declaration != NULL) {
        struct nm_bookmark back = nm_enter(c, declaration);
        read_body(c, replies);
        nm_leave(c, declaration, back);
    }
    if (replies->type == NULL)
        replies->type = plain_reply_type(c, replies->framing);
    for (size_t i = 0; i < c->declarations.count; i++)
        if (c->declarations.items[i]->kind == NM_DECLARE_SPECIAL_REPLY)
            read_special(c, c->declarations.items[i]);
}
