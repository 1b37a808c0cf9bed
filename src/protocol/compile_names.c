/* Gives each type the sets of names that it is and that it holds, so that following a path compares
 * no text, and then checks that every path can lead somewhere. */
#include "protocol/compiler.h"

enum { MAX_WORD_SIZE = 64 };

/* Calls `visit` once for each type in `type`, inner ones first. c->visits names the walk. */
static void walk(struct nm_compiler *c, const struct nm_type *type, const void *context,
                 void (*visit)(struct nm_compiler *, struct nm_draft *, const void *))
{
    struct nm_draft *draft = nm_draft_of(type);
    nm_charge(c, draft->token, 1);
    if (draft->visit == c->visits)
        return;
    draft->visit = c->visits;
    for (size_t i = 0; i < type->children.count; i++)
        walk(c, type->children.items[i], context, visit);
    for (size_t i = 0; i < type->usual.count; i++)
        walk(c, type->usual.items[i], context, visit);
    for (size_t i = 0; i < type->lists.count; i++)
        for (size_t j = 0; j < type->lists.items[i].count; j++)
            walk(c, type->lists.items[i].items[j].type, context, visit);
    visit(c, draft, context);
}

static size_t set_words(const struct nm_compiler *c)
{
    return c->name_ids / 64 + 1;
}

static uint64_t *made(struct nm_compiler *c, uint64_t **set)
{
    if (*set == NULL) {
        nm_charge(c, NULL, set_words(c) * 2);
        *set = NM_NEW(c->arena, uint64_t, set_words(c));
    }
    return *set;
}

static void add_name(struct nm_compiler *c, uint64_t **set, const struct nm_name *name)
{
    if (name != NULL && name->id != 0)
        made(c, set)[name->id / 64] |= (uint64_t)1 << name->id % 64;
}

static void add_all(struct nm_compiler *c, uint64_t **set, const struct nm_type *inner)
{
    const uint64_t *both[] = { inner->is, inner->holds };
    for (size_t i = 0; i < NM_COUNT(both); i++) {
        nm_charge(c, NULL, both[i] != NULL ? set_words(c) / 4 : 0);
        for (size_t word = 0; both[i] != NULL && word < set_words(c); word++)
            made(c, set)[word] |= both[i][word];
    }
}

static void add_words(struct nm_compiler *c, const struct nm_constants *values)
{
    for (size_t i = 0; i < values->count; i++) {
        struct nm_span word = values->items[i].bytes;
        if (word.size > 0 && word.size <= MAX_WORD_SIZE && values->items[i].quoted &&
            nm_map_add(&c->words_seen, nm_span_hash(word, 0)))
            NM_ARENA_PUSH(c->arena, c->protocol->words, word);
    }
}

static void fill_sets(struct nm_compiler *c, struct nm_draft *draft, const void *unused)
{
    (void)unused;
    struct nm_type *type = &draft->type;
    uint64_t *is = NULL, *holds = NULL;
    add_name(c, &is, type->field);
    for (const struct nm_alias *alias = draft->aliases; alias != NULL; alias = alias->next)
        add_name(c, &is, alias->name);
    if (draft->derivation != NULL) {
        add_name(c, &is, &draft->derivation->name);
        add_name(c, &is, draft->derivation->previous);
    }
    for (size_t i = 0; i < type->children.count; i++)
        add_all(c, &holds, type->children.items[i]);
    type->is = is;
    type->holds = holds;
    nm_note_secret_field(type);
    add_words(c, &type->values);
    add_words(c, &type->tries);
    add_words(c, &type->selectors);
}

const struct nm_name *nm_name_not_held(const struct nm_type *root, const struct nm_path *path)
{
    for (size_t i = 0; i < path->names.count; i++)
        if (!nm_type_holds(root, path->names.items[i]) && !nm_type_is(root, path->names.items[i]))
            return path->names.items[i];
    return NULL;
}

static _Noreturn void refuse_name(struct nm_compiler *c, const struct nm_token *near,
                                  const struct nm_name *name, const char *place)
{
    const struct nm_token *at = near, *end = c->tokens.items + c->tokens.count;
    while (at != NULL && at != &c->end_token && at < end && !nm_token_is(at, name->text))
        at++;
    at = at == end ? near : at;
    const char *suggestion = nm_suggest_field(c, name->text);
    if (suggestion != NULL)
        nm_refuse(c, at, "there is no field '%s' in %s; did you mean '%s'?", name->text, place,
                  suggestion);
    nm_refuse(c, at, "there is no field '%s' in %s", name->text, place);
}

static void check_path_in(struct nm_compiler *c, const struct nm_path *path,
                          const struct nm_type *root, const char *place)
{
    const struct nm_name *absent = nm_name_not_held(root, path);
    if (absent != NULL)
        refuse_name(c, ((const struct nm_located_path *)path)->token, absent, place);
}

/* A layout of replies that has the path, or else the general one. */
static const struct nm_type *reply_holding(struct nm_compiler *c, const struct nm_path *path)
{
    nm_charge(c, NULL, c->protocol->special_replies.count / 4);
    for (size_t i = 0; i < c->protocol->special_replies.count; i++) {
        const struct nm_type *type = c->protocol->special_replies.items[i].type;
        if (type != NULL && nm_name_not_held(type, path) == NULL)
            return type;
    }
    return c->protocol->replies.type;
}

void nm_check_path(struct nm_compiler *c, const struct nm_path *path, const bool *messages)
{
    if (path->origin == NM_FROM_REPLY) {
        check_path_in(c, path, reply_holding(c, path), "a reply");
        return;
    }
    if (path->origin == NM_FROM_SENT)
        messages = path->messages;
    const struct nm_name *absent = NULL;
    const char *place = NULL;
    nm_charge(c, NULL, c->protocol->message_count / 4);
    for (size_t i = 0; i <= c->protocol->message_count; i++) {
        if (messages != NULL && !messages[i])
            continue;
        const struct nm_name *name = nm_name_not_held(c->messages[i].type, path);
        if (name == NULL)
            return;
        if (absent == NULL || absent == path->names.items[0])
            absent = name;
        place = place == NULL ? c->messages[i].name : "";
    }
    if (absent != NULL)
        refuse_name(c, ((const struct nm_located_path *)path)->token, absent,
                    *place != '\0' ? nm_arena_format(c->arena, "message '%s'", place)
                                   : "the messages concerned");
}

void nm_check_expr(struct nm_compiler *c, const struct nm_expr *expr, const bool *messages)
{
    if (expr->path != NULL)
        nm_check_path(c, expr->path, messages);
    if (expr->last != NULL)
        nm_check_path(c, expr->last, messages);
    for (size_t i = 0; i < expr->arg_count; i++)
        nm_check_expr(c, expr->args[i], messages);
}

struct place {
    const struct nm_type *root; /* NULL for any layout of replies */
    const char *name;
};

/* Before an "else", a field may be absent from this message, as long as some message has it. */
static void check_expr_in(struct nm_compiler *c, const struct nm_expr *expr,
                          const struct place *place)
{
    nm_charge(c, NULL, 1);
    const struct nm_path *paths[] = { expr->path, expr->last };
    for (size_t i = 0; i < NM_COUNT(paths); i++) {
        if (paths[i] != NULL && paths[i]->origin >= NM_FROM_SENT)
            nm_check_path(c, paths[i], NULL);
        else if (paths[i] != NULL)
            check_path_in(c, paths[i],
                          place->root != NULL ? place->root : reply_holding(c, paths[i]),
                          place->name);
    }
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (i == 0 && expr->operation == NM_EXPR_ELSE && place->root != NULL)
            nm_check_expr(c, expr->args[i], NULL);
        else
            check_expr_in(c, expr->args[i], place);
    }
}

static void check_type(struct nm_compiler *c, struct nm_draft *draft, const void *context)
{
    const struct place *place = context;
    const struct nm_type *type = &draft->type;
    if (type->derived != NULL)
        check_expr_in(c, type->derived, place);
    if (type->chooser != NULL)
        check_expr_in(c, type->chooser, place);
    if (type->argument != NULL)
        check_expr_in(c, type->argument, place);
    if (type->selector != NULL)
        check_path_in(c, type->selector, place->root, place->name);
    if (type->kind == NM_BYTES && type->extent == NM_EXTENT_LITERAL && type->values.count == 0)
        nm_refuse(c, draft->token, "this word has no value in %s", place->name);
}

static void check_message(struct nm_compiler *c, const struct nm_message *message)
{
    struct place place = { message->type,
                           nm_arena_format(c->arena, "message '%s'", message->name) };
    c->visits++;
    walk(c, message->type, &place, check_type);
    if (message->port != NULL)
        check_expr_in(c, message->port, &place);
    if (message->offered != NULL)
        check_expr_in(c, message->offered, &place);
    for (size_t i = 0; i < message->with.count; i++)
        if (!nm_type_holds(message->type, message->with.items[i]))
            refuse_name(c, nm_draft_of(message->type)->token, message->with.items[i], place.name);
}

static void check_class(struct nm_compiler *c, const struct nm_replies *replies)
{
    const struct place place = { NULL, "a reply" };
    for (size_t i = 0; i < replies->class_parts.count; i++)
        check_expr_in(c, replies->class_parts.items[i], &place);
}

void nm_compile_names(struct nm_compiler *c)
{
    const struct nm_replies *replies = &c->protocol->replies;
    c->visits++;
    for (size_t i = 0; i <= c->protocol->message_count; i++)
        walk(c, c->messages[i].type, NULL, fill_sets);
    size_t client_words = c->protocol->words.count;
    walk(c, replies->type, NULL, fill_sets);
    for (size_t i = 0; i < c->protocol->special_replies.count; i++)
        if (c->protocol->special_replies.items[i].type != NULL)
            walk(c, c->protocol->special_replies.items[i].type, NULL, fill_sets);
    c->protocol->words.count = client_words;

    for (size_t i = 0; i <= c->protocol->message_count; i++)
        check_message(c, &c->messages[i]);
    check_class(c, replies);
    for (size_t i = 0; i < c->protocol->special_replies.count; i++)
        check_class(c, &c->protocol->special_replies.items[i]);
}
