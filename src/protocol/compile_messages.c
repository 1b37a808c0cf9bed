/* Messages. */
#include "base/text.h"
#include "protocol/compiler.h"

enum { MAX_MESSAGES = 4096, MAX_WEIGHT = 1000000 };

static bool is_unknown(const struct nm_declaration *declaration)
{
    return strcmp(declaration->symbol->name.text, "unknown") == 0;
}

static bool is_message(const struct nm_declaration *declaration)
{
    return declaration->kind == NM_DECLARE_MESSAGE && !declaration->removed;
}

void nm_number_messages(struct nm_compiler *c)
{
    size_t count = 0;
    for (size_t i = 0; i < c->declarations.count; i++) {
        struct nm_declaration *declaration = c->declarations.items[i];
        if (!is_message(declaration) || is_unknown(declaration))
            continue;
        if (count == MAX_MESSAGES)
            nm_refuse(c, &c->tokens.items[declaration->keyword],
                      "a protocol may have at most %d messages", MAX_MESSAGES);
        declaration->index = count++;
    }
    c->protocol->messages = c->messages = NM_NEW(c->arena, struct nm_message, count + 1);
    c->protocol->message_count = count;
    c->protocol->unknown = &c->messages[count];
    for (size_t i = 0; i <= count; i++)
        c->messages[i] =
            (struct nm_message){ .name = "unknown", .index = i, .weight = 1, .enabled = i < count };
}

static void read_needs(struct nm_compiler *c, struct nm_message *message)
{
    do {
        const bool *set = nm_read_message_set(c);
        for (size_t i = 0; i < c->protocol->message_count; i++)
            if (set[i])
                NM_ARENA_PUSH(c->arena, message->needs, &c->messages[i]);
    } while (nm_accept(c, ","));
}

static void read_with(struct nm_compiler *c, struct nm_message *message)
{
    do {
        const struct nm_name *name = nm_path_name_of(c, nm_expect_name(c, "a field's name"));
        NM_ARENA_PUSH(c->arena, message->with, name);
    } while (nm_accept(c, ","));
}

static void read_sealed(struct nm_compiler *c, struct nm_message *message)
{
    message->sealed = true;
    if (!nm_accept(c, "by"))
        return;
    nm_expect(c, "hook");
    nm_use_layer(c, nm_advance(c));
    if (nm_accept(c, "."))
        nm_expect_name(c, "a name");
}

static void read_port(struct nm_compiler *c, struct nm_message *message)
{
    bool opens = nm_token_is(&c->tokens.items[c->at - 1], "opens");
    message->channel = opens ? NM_CHANNEL_OPENS : NM_CHANNEL_ACCEPTS;
    nm_expect(c, "port");
    c->operators = 0;
    message->port = nm_read_expr(c);
}

static void read_condition(struct nm_compiler *c, struct nm_message *message)
{
    const struct nm_token *start = nm_peek(c, 0);
    c->operators = 0;
    message->condition = nm_read_expr(c);
    if (message->condition->operation != NM_EXPR_FIELD ||
        message->condition->path->origin != NM_FROM_REPLY)
        nm_refuse(c, start, "a message's 'if' takes a field of a reply, such as reply.cookie");
    if (nm_accept(c, "!="))
        message->unwanted = nm_read_expr(c);
}

static void read_weight(struct nm_compiler *c, struct nm_message *message)
{
    message->weight = (unsigned)nm_read_number(c, 0, MAX_WEIGHT);
}

static void read_starts(struct nm_compiler *c, struct nm_message *message)
{
    nm_expect(c, "tls");
    message->starts_tls = true;
}

static void read_answers(struct nm_compiler *c, struct nm_message *message)
{
    if (nm_accept(c, "greeting"))
        NM_ARENA_PUSH(c->arena, message->answers, "greeting");
    else
        nm_read_patterns(c, &message->answers);
}

static void read_patience(struct nm_compiler *c, struct nm_message *message)
{
    enum { MOST_SECONDS = 60 };
    const struct nm_token *start = nm_peek(c, 0);
    if (c->protocol->plays_server || message->answers.count == 0)
        nm_refuse(c, start, "'within' follows the 'answers' of a client's message");
    if (start->kind != NM_TOKEN_NAME) {
        message->patience = (unsigned)nm_read_number(c, 0, MOST_SECONDS);
        return;
    }
    const struct nm_param *param =
        nm_protocol_param(c->protocol, nm_expect_name(c, "a param")->name.text);
    uint64_t seconds;
    if (param == NULL || !nm_span_to_number(param->value, 10, &seconds) || seconds > MOST_SECONDS)
        nm_refuse(c, start, "'within' takes up to %d whole seconds, or a param that holds them",
                  MOST_SECONDS);
    message->patience = (unsigned)seconds;
}

static void read_follows(struct nm_compiler *c, struct nm_message *message)
{
    message->follows = nm_read_message_set(c);
}

static void read_guards(struct nm_compiler *c, struct nm_message *message)
{
    const struct nm_token *start = nm_peek(c, 0);
    message->guarded = nm_protocol_param(c->protocol, nm_expect_name(c, "a param")->name.text);
    if (message->guarded == NULL)
        nm_refuse(c, start, "'guards' takes a param, and then what the client gave for it");
    c->operators = 0;
    message->offered = nm_read_expr(c);
}

static void read_silent(struct nm_compiler *c, struct nm_message *message)
{
    (void)c;
    message->silent = true;
}

static void read_transfers(struct nm_compiler *c, struct nm_message *message)
{
    (void)c;
    message->channel = NM_CHANNEL_USES;
}

static const struct {
    const char *word;
    void (*read)(struct nm_compiler *c, struct nm_message *message); /* called just past the word */
} message_options[] = {
    { "weight", read_weight }, { "with", read_with },       { "needs", read_needs },
    { "silent", read_silent }, { "sealed", read_sealed },   { "starts", read_starts },
    { "opens", read_port },    { "accepts", read_port },    { "transfers", read_transfers },
    { "if", read_condition },  { "answers", read_answers }, { "follows", read_follows },
    { "guards", read_guards }, { "within", read_patience },
};

static void read_option(struct nm_compiler *c, struct nm_message *message)
{
    if (nm_peek(c, 0)->kind != NM_TOKEN_NAME)
        nm_refuse_unexpected(c, "'{' or '='");
    struct nm_suggestion suggestion = { .typed = nm_token_text(c, nm_peek(c, 0)) };
    for (size_t i = 0; i < NM_COUNT(message_options); i++) {
        if (nm_accept(c, message_options[i].word)) {
            message_options[i].read(c, message);
            return;
        }
        nm_suggestion_offer(&suggestion, message_options[i].word);
    }
    nm_refuse_unknown(c, nm_peek(c, 0), "message option", suggestion.best);
}

const struct nm_type *nm_finish_root(struct nm_compiler *c, struct nm_draft *root)
{
    if (root->type.kind == NM_INTEGER && root->type.encoding == NM_BITS)
        nm_refuse(c, root->token, "a bit field must be a field of a record");
    if (root->type.aside)
        nm_refuse(c, root->token, "only a part of a message can be aside");
    return nm_finish_draft(c, root);
}

static void read_message(struct nm_compiler *c, struct nm_declaration *declaration)
{
    if (is_unknown(declaration))
        declaration->index = c->protocol->message_count;
    struct nm_message *message = &c->messages[declaration->index];
    struct nm_bookmark back = nm_enter(c, declaration);
    message->name = c->owner;
    while (!nm_at(c, "{") && !nm_accept(c, "="))
        read_option(c, message);
    message->type = nm_finish_root(c, nm_read_unnamed_field(c, NULL));
    nm_leave(c, declaration, back);
}

struct nm_draft *nm_add_field(struct nm_compiler *c, struct nm_draft *record, const char *name,
                              enum nm_kind kind)
{
    struct nm_draft *field = nm_new_draft(c, kind);
    struct nm_symbol *symbol = nm_intern(c, nm_span_of_text(name));
    symbol->is_field = true;
    field->type.field = &symbol->name;
    NM_ARENA_PUSH(c->arena, record->type.children, nm_finish_draft(c, field));
    return field;
}

static const struct nm_type *default_unknown_type(struct nm_compiler *c)
{
    struct nm_draft *record = nm_new_draft(c, NM_RECORD);
    struct nm_draft *content = nm_add_field(c, record, "unrecognised", NM_BYTES);
    if (c->protocol->textual && c->protocol->transport == NM_TCP) {
        content->type.text = true;
        const struct nm_type *eol = nm_finish_draft(c, nm_eol_draft(c));
        NM_ARENA_PUSH(c->arena, record->type.children, eol);
    }
    return nm_finish_draft(c, record);
}

static void index_message(struct nm_compiler *c, struct nm_message_index *index,
                          const struct nm_message *message)
{
    const struct nm_type *opener = nm_type_opener(message->type);
    bool by_word = opener->kind == NM_BYTES && opener->whole_word && opener->keys > 0;
    if (!by_word) {
        NM_ARENA_PUSH(c->arena, index->others, message);
        return;
    }
    for (size_t i = 0; i < opener->values.count; i++) {
        struct nm_message_list *list =
            &index->by_word[nm_index_bucket(opener->values.items[i].bytes)];
        if (list->count == 0 || list->items[list->count - 1] != message)
            NM_ARENA_PUSH(c->arena, *list, message);
    }
}

static struct nm_message *message_named(struct nm_compiler *c, const char *option, const char *name)
{
    struct nm_suggestion suggestion = { .typed = name };
    for (size_t i = 0; i < c->protocol->message_count; i++) {
        if (strcasecmp(c->messages[i].name, name) == 0)
            return &c->messages[i];
        nm_suggestion_offer(&suggestion, c->messages[i].name);
    }
    if (suggestion.best != NULL)
        nm_refuse(c, NULL, "%s: unknown message '%s'; did you mean '%s'?", option, name,
                  suggestion.best);
    nm_refuse(c, NULL, "%s: unknown message '%s'; 'nearmiss describe' lists them", option, name);
}

static void choose_messages(struct nm_compiler *c)
{
    const struct nm_names *only = &c->options->only, *skip = &c->options->skip;
    for (size_t i = 0; i < c->protocol->message_count; i++)
        c->messages[i].enabled = only->count == 0;
    for (size_t i = 0; i < only->count; i++)
        message_named(c, "--only", only->items[i])->enabled = true;
    for (size_t i = 0; i < skip->count; i++)
        message_named(c, "--skip", skip->items[i])->enabled = false;
    size_t enabled = 0;
    for (size_t i = 0; i < c->protocol->message_count; i++)
        enabled += c->messages[i].enabled;
    if (enabled == 0 && skip->count > 0)
        nm_refuse(c, NULL, "--skip leaves no message to send");
}

void nm_compile_messages(struct nm_compiler *c)
{
    for (size_t i = 0; i < c->declarations.count; i++) {
        struct nm_declaration *declaration = c->declarations.items[i];
        if (declaration->kind == NM_DECLARE_TYPE && !declaration->is_of_other_side)
            nm_declared_type(c, declaration);
        else if (is_message(declaration))
            read_message(c, declaration);
    }
    struct nm_message_index *index = NM_NEW(c->arena, struct nm_message_index, 1);
    size_t count = c->protocol->message_count, lines = 0;
    for (size_t i = 0; i < count; i++) {
        index_message(c, index, &c->messages[i]);
        lines += c->messages[i].type->has_lines;
    }
    if (count == 0 && c->has_server_part && !c->protocol->plays_server)
        nm_refuse(c, NULL, "this describes only what a server sends; give --play server");
    bool *answers =
        c->protocol->plays_server ? &c->protocol->has_answers : &c->protocol->answers_server;
    for (size_t i = 0; i < count; i++)
        *answers |= c->messages[i].answers.count > 0;
    c->protocol->index = index;
    c->protocol->textual = lines * 2 > count;
    if (c->messages[count].type == NULL)
        c->messages[count].type = default_unknown_type(c);
    choose_messages(c);
}
