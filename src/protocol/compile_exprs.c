/* Paths, and expressions that are computed for each message. */
#include "base/text.h"
#include "protocol/compiler.h"
#include "protocol/lua_host.h"

enum { MAX_OPERATORS = 500, MAX_PATH_NAMES = 16, MAX_MEMORIES = 1024 };

static const struct function {
    const char *name;
    enum nm_operation operation;
    size_t arg_count; /* 0: it takes a path */
    unsigned uses;
} functions[] = {
    { "size", NM_EXPR_SIZE, 1 },       { "count", NM_EXPR_COUNT, 0 },
    { "kind", NM_EXPR_KIND, 0 },       { "random", NM_EXPR_RANDOM, 1, NM_USES_CHANCE },
    { "between", NM_EXPR_BETWEEN, 3 }, { "slice", NM_EXPR_SLICE, 3 },
    { "number", NM_EXPR_NUMBER, 2 },   { "integer", NM_EXPR_INTEGER, 1 },
    { "base64", NM_EXPR_BASE64, 1 },   { "offset", NM_EXPR_OFFSET, 0 },
};

static const struct {
    const char *mark;
    enum nm_operation operation;
    unsigned level; /* the higher, the tighter */
} operators[] = {
    { "else", NM_EXPR_ELSE, 0 },   { "&", NM_EXPR_MASK, 1 },     { "+", NM_EXPR_ADD, 2 },
    { "-", NM_EXPR_SUBTRACT, 2 },  { "*", NM_EXPR_MULTIPLY, 3 }, { "/", NM_EXPR_DIVIDE, 3 },
    { "%", NM_EXPR_REMAINDER, 3 },
};

static const struct {
    const char *word;
    enum nm_origin origin;
} origins[] = {
    { "this", NM_FROM_THIS },           { "message", NM_FROM_MESSAGE }, { "rest", NM_FROM_REST },
    { "following", NM_FROM_FOLLOWING }, { "sent", NM_FROM_SENT },       { "reply", NM_FROM_REPLY },
};

static void mark_message(struct nm_compiler *c, bool *set, bool value)
{
    const struct nm_token *name = nm_peek(c, 0);
    struct nm_declaration *message = nm_expect_name(c, "a message")->declared[NM_DECLARE_MESSAGE];
    if (nm_token_is(name, "unknown"))
        set[c->protocol->message_count] = value;
    else if (message == NULL && nm_token_is(name, "greeting"))
        set[c->protocol->message_count + 1] = value;
    else if (message == NULL)
        nm_refuse_unknown(c, name, "message", nm_suggest_declared(c, name, NM_DECLARE_MESSAGE));
    else if (!message->removed)
        set[message->index] = value;
}

const bool *nm_read_message_set(struct nm_compiler *c)
{
    size_t count = c->protocol->message_count;
    nm_charge(c, nm_peek(c, 0), count / 4);
    bool *set = NM_NEW(c->arena, bool, count + 2); /* then "unknown" and "greeting" */
    bool all = nm_accept(c, "*");
    memset(set, all, count);
    if (!all || nm_accept(c, "except")) {
        do
            mark_message(c, set, !all);
        while (nm_accept(c, "|"));
    }
    return set;
}

struct nm_located_path *nm_new_path(struct nm_compiler *c, enum nm_origin origin)
{
    struct nm_located_path *located = NM_NEW(c->arena, struct nm_located_path, 1);
    located->path.origin = origin;
    located->token = nm_peek(c, 0);
    if (origin == NM_FROM_SENT || origin == NM_FROM_REPLY) {
        if (c->protocol->memories.count == MAX_MEMORIES)
            nm_refuse(c, located->token, "at most %d paths may lead into the past", MAX_MEMORIES);
        located->path.slot = c->protocol->memories.count;
        NM_ARENA_PUSH(c->arena, c->protocol->memories, &located->path);
    }
    return located;
}

struct nm_path *nm_read_path(struct nm_compiler *c)
{
    enum nm_origin origin = NM_FROM_SCOPE;
    for (size_t i = 0; i < NM_COUNT(origins); i++)
        if (nm_at(c, origins[i].word))
            origin = origins[i].origin;
    if (c->protocol->plays_server && nm_at(c, "request"))
        origin = NM_FROM_REPLY;
    struct nm_path *path = &nm_new_path(c, origin)->path;
    if (origin != NM_FROM_SCOPE) {
        bool has_messages = (origin == NM_FROM_SENT || origin == NM_FROM_REPLY) && nm_at_call(c);
        c->at += has_messages ? 2 : 1;
        if (has_messages) {
            path->messages = nm_read_message_set(c);
            nm_expect(c, ")");
        }
        if (origin == NM_FROM_REST || !nm_accept(c, "."))
            return path;
    }
    do {
        if (path->names.count == MAX_PATH_NAMES)
            nm_refuse(c, nm_peek(c, 0), "a path may have at most %d names", MAX_PATH_NAMES);
        const struct nm_name *name = nm_path_name_of(c, nm_expect_name(c, "a field's name"));
        NM_ARENA_PUSH(c->arena, path->names, name);
    } while (nm_accept(c, "."));
    return path;
}

void nm_count_operator(struct nm_compiler *c)
{
    if (++c->operators > MAX_OPERATORS)
        nm_refuse(c, nm_peek(c, 0), "an expression may have at most %d parts", MAX_OPERATORS);
}

struct nm_expr *nm_new_expr(struct nm_compiler *c, enum nm_operation operation)
{
    struct nm_expr *expr = NM_NEW(c->arena, struct nm_expr, 1);
    expr->operation = operation;
    return expr;
}

static void add_argument(struct nm_expr *expr, const struct nm_expr *argument)
{
    expr->args[expr->arg_count++] = argument;
    expr->uses |= argument->uses;
}

static void set_path(struct nm_expr *expr, const struct nm_path *path)
{
    expr->path = path;
    expr->uses |= path->origin == NM_FROM_SENT    ? NM_USES_SENT
                  : path->origin == NM_FROM_REPLY ? NM_USES_REPLY
                                                  : NM_USES_FIELDS;
}

static struct nm_expr *constant_expr(struct nm_compiler *c, struct nm_constant constant)
{
    struct nm_expr *expr = nm_new_expr(c, NM_EXPR_CONSTANT);
    expr->constant = constant;
    if (!nm_span_equal(nm_constant_sent(&constant)->bytes, constant.bytes) ||
        !nm_span_equal(nm_constant_former(&constant)->bytes, constant.bytes))
        expr->uses = NM_USES_SETTING;
    return expr;
}

void nm_read_arguments(struct nm_compiler *c, struct nm_expr *expr, const struct nm_token *name,
                       size_t least, size_t most)
{
    bool more = nm_accept(c, "(") && !nm_accept(c, ")");
    while (more && expr->arg_count < NM_MIN(most, NM_MAX_ARGUMENTS)) {
        add_argument(expr, nm_read_expr(c));
        more = nm_accept(c, ",");
        if (!more)
            nm_expect(c, ")");
    }
    if (more || expr->arg_count < least)
        nm_refuse(c, name, "'%s' takes %s%zu argument%s", nm_token_text(c, name),
                  least == most ? ""
                  : more        ? "at most "
                                : "at least ",
                  more ? most : least, (more ? most : least) == 1 ? "" : "s");
}

static const struct nm_hook_family *find_family(struct nm_compiler *c, const struct nm_token *name)
{
    struct nm_suggestion suggestion = { .typed = nm_token_text(c, name) };
    for (const struct nm_hook_family *const *family = c->options->hooks;
         family != NULL && *family != NULL; family++) {
        if (nm_token_is(name, (*family)->name))
            return *family;
        nm_suggestion_offer(&suggestion, (*family)->name);
    }
    nm_refuse_unknown(c, name, "family of hooks", suggestion.best);
}

static bool is_layer(const struct nm_hook_family *family)
{
    return family->state_size > 0 || family->seal != NULL || family->observe != NULL;
}

void nm_use_layer(struct nm_compiler *c, const struct nm_token *name)
{
    const struct nm_hook_family *family = find_family(c, name);
    if (!is_layer(family))
        nm_refuse(c, name, "'%s' is not a layer", family->name);
    if (c->protocol->layer != NULL && c->protocol->layer != family)
        nm_refuse(c, name, "the protocol's layer is already '%s'", c->protocol->layer->name);
    c->protocol->layer = family;
}

static const struct nm_hook *find_hook(const struct nm_hook_family *family,
                                       struct nm_suggestion *wanted)
{
    for (const struct nm_hook *hook = family->hooks; hook != NULL && hook->name != NULL; hook++) {
        if (strcmp(hook->name, wanted->typed) == 0)
            return hook;
        nm_suggestion_offer(wanted, hook->name);
    }
    return NULL;
}

static struct nm_expr *read_hook_call(struct nm_compiler *c, const struct nm_hook *hook)
{
    struct nm_expr *expr = nm_new_expr(c, NM_EXPR_HOOK);
    expr->hook = hook;
    expr->uses = (hook->late ? NM_USES_LATE_HOOK : 0) | (hook->checkable ? 0 : NM_USES_CHANCE);
    bool has_arguments = nm_at_call(c);
    const struct nm_token *name = nm_advance(c);
    if (has_arguments || hook->least_args > 0)
        nm_read_arguments(c, expr, name, hook->least_args, hook->most_args);
    return expr;
}

static struct nm_expr *read_hook(struct nm_compiler *c)
{
    const struct nm_token *family_name = nm_peek(c, 0);
    nm_expect_name(c, "a family of hooks");
    const struct nm_hook_family *family = find_family(c, family_name);
    nm_expect(c, ".");
    struct nm_suggestion wanted = { .typed = nm_token_text(c, nm_peek(c, 0)) };
    const struct nm_hook *hook = find_hook(family, &wanted);
    if (hook == NULL)
        nm_refuse_unknown(c, nm_peek(c, 0), "hook", wanted.best);
    struct nm_expr *expr = read_hook_call(c, hook);
    if (is_layer(family)) {
        nm_use_layer(c, family_name);
        expr->uses |= NM_USES_STATE;
    }
    return expr;
}

static struct nm_expr *read_function(struct nm_compiler *c, const struct function *function)
{
    const struct nm_token *name = nm_advance(c);
    struct nm_expr *expr = nm_new_expr(c, function->operation);
    expr->uses = function->uses;
    if (function->arg_count > 0) {
        nm_read_arguments(c, expr, name, function->arg_count, function->arg_count);
    } else {
        nm_expect(c, "(");
        set_path(expr, nm_read_path(c));
        nm_expect(c, ")");
    }
    return expr;
}

static struct nm_expr *read_times(struct nm_compiler *c)
{
    struct nm_expr *expr = nm_new_expr(c, NM_EXPR_TIMES);
    c->at += 2;
    expr->uses = NM_USES_SENT;
    expr->messages = nm_read_message_set(c);
    if (nm_accept(c, "since"))
        expr->since = nm_read_message_set(c);
    nm_expect(c, ")");
    return expr;
}

static bool is_constant(const struct nm_expr *expr)
{
    if (expr->operation == NM_EXPR_ADD || expr->operation == NM_EXPR_BASE64)
        return is_constant(expr->args[0]) && is_constant(expr->args[expr->arg_count - 1]);
    return expr->operation == NM_EXPR_CONSTANT;
}

/* zeroes(N) and repeat(X, N). */
static struct nm_expr *read_repeat(struct nm_compiler *c)
{
    size_t start = c->at;
    const struct nm_token *name = nm_advance(c);
    struct nm_expr *expr = nm_new_expr(c, NM_EXPR_REPEAT);
    if (nm_token_is(name, "zeroes"))
        add_argument(expr, constant_expr(c, nm_string_constant(NM_SPAN("\0"))));
    nm_read_arguments(c, expr, name, 2, 2);
    if (!is_constant(expr->args[0]) || expr->args[1]->operation != NM_EXPR_CONSTANT)
        return expr;
    size_t end = c->end;
    c->end = c->at;
    c->at = start;
    expr = constant_expr(c, nm_read_constant(c));
    c->end = end;
    return expr;
}

static struct nm_expr *read_call(struct nm_compiler *c)
{
    struct nm_suggestion wanted = { .typed = nm_token_text(c, nm_peek(c, 0)) };
    const struct nm_hook *own =
        c->protocol->lua != NULL && c->at < c->library_start
            ? nm_lua_function(c->protocol->lua, c->arena, wanted.typed, false)
            : NULL;
    if (own != NULL)
        return read_hook_call(c, own);
    if (nm_at(c, "times"))
        return read_times(c);
    if (nm_at(c, "zeroes") || nm_at(c, "repeat"))
        return read_repeat(c);
    if (nm_token_among(nm_peek(c, 0), "oid labels rooted file"))
        return constant_expr(c, nm_read_constant(c));
    for (size_t i = 0; i < NM_COUNT(functions); i++) {
        if (nm_at(c, functions[i].name))
            return read_function(c, &functions[i]);
        nm_suggestion_offer(&wanted, functions[i].name);
    }
    for (const struct nm_hook_family *const *family = c->options->hooks;
         family != NULL && *family != NULL; family++) {
        const struct nm_hook *hook =
            (*family)->name[0] == '\0' ? find_hook(*family, &wanted) : NULL;
        if (hook != NULL)
            return read_hook_call(c, hook);
    }
    nm_refuse_unknown(c, nm_peek(c, 0), "function", wanted.best);
}

/* Fields of one name that count share a hidden name, so that a field called "value" which counts
 * is not taken for another that does not. */
static struct nm_expr *read_previous(struct nm_compiler *c)
{
    const char *hidden = nm_arena_format(c->arena, "previous %s", c->derivation->field);
    c->derivation->previous = nm_path_name_of(c, nm_intern(c, nm_span_of_text(hidden)));
    struct nm_path *path = &nm_new_path(c, NM_FROM_SENT)->path;
    NM_ARENA_PUSH(c->arena, path->names, c->derivation->previous);
    struct nm_expr *previous = nm_new_expr(c, NM_EXPR_FIELD);
    set_path(previous, path);
    if (nm_token_is(nm_advance(c), "previous"))
        return previous;
    struct nm_expr *next = nm_new_expr(c, NM_EXPR_ADD);
    add_argument(next, previous);
    add_argument(next, constant_expr(c, nm_number_constant(c, 1)));
    return next;
}

/* One number or string: "+" between operands is for read_binary. */
static struct nm_expr *read_literal(struct nm_compiler *c)
{
    size_t end = c->end;
    c->end = c->at + 1;
    struct nm_expr *expr = constant_expr(c, nm_read_constant(c));
    c->end = end;
    return expr;
}

static struct nm_expr *read_named(struct nm_compiler *c)
{
    if (c->derivation != NULL && (nm_at(c, "previous") || nm_at(c, "counter")))
        return read_previous(c);
    if (nm_accept(c, "hook"))
        return read_hook(c);
    if (nm_at_call(c) && !nm_at(c, "sent") && !nm_at(c, "reply"))
        return read_call(c);
    const struct nm_symbol *symbol = nm_intern(c, nm_peek(c, 0)->text);
    if (symbol->declared[NM_DECLARE_CONSTANT] != NULL && !symbol->is_field &&
        symbol->declared[NM_DECLARE_TYPE] == NULL && c->at < c->library_start)
        return read_literal(c);

    struct nm_expr *expr = nm_new_expr(c, NM_EXPR_FIELD);
    set_path(expr, nm_read_path(c));
    if (expr->path->origin == NM_FROM_SCOPE && nm_accept(c, ".."))
        expr->last = nm_read_path(c);
    return expr;
}

static struct nm_expr *read_binary(struct nm_compiler *c, unsigned least_level);

static struct nm_expr *read_operand(struct nm_compiler *c)
{
    nm_count_operator(c);
    if (nm_accept(c, "(")) {
        struct nm_expr *inner = read_binary(c, 0);
        nm_expect(c, ")");
        return inner;
    }
    if (nm_accept(c, "-")) {
        struct nm_expr *negated = nm_new_expr(c, NM_EXPR_SUBTRACT);
        struct nm_constant zero = nm_number_constant(c, 0);
        zero.negative = true; /* so that the result has a sign */
        add_argument(negated, constant_expr(c, zero));
        add_argument(negated, read_operand(c));
        return negated;
    }
    if (nm_peek(c, 0)->kind == NM_TOKEN_NAME)
        return read_named(c);
    if (nm_peek(c, 0)->kind != NM_TOKEN_NUMBER && nm_peek(c, 0)->kind != NM_TOKEN_STRING)
        nm_refuse_unexpected(c, "a value");
    return read_literal(c);
}

static struct nm_expr *read_binary(struct nm_compiler *c, unsigned least_level)
{
    nm_descend(c);
    const uint8_t *start = nm_peek(c, 0)->text.bytes;
    struct nm_expr *left = read_operand(c);
    for (;;) {
        struct nm_span last = c->tokens.items[c->at - 1].text;
        left->source = nm_span_of(start, (size_t)(last.bytes + last.size - start));
        size_t i = 0;
        while (i < NM_COUNT(operators) && !nm_at(c, operators[i].mark))
            i++;
        if (i == NM_COUNT(operators) || operators[i].level < least_level)
            break;
        c->at++;
        struct nm_expr *both = nm_new_expr(c, operators[i].operation);
        add_argument(both, left);
        add_argument(both, read_binary(c, operators[i].level + 1));
        left = both;
    }
    c->depth--;
    return left;
}

const struct nm_expr *nm_read_expr(struct nm_compiler *c)
{
    return read_binary(c, 0);
}
