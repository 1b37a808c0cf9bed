/* Names, limits and statements. */
#include "formats/boofuzz/python_machine.h"

enum {
    FUEL = 1 << 24,
    FUEL_FOR_A_BYTE = 256, /* so that a script with no loop or repetition always fits */
    STEP_COST = 32,
    MOST_DEPTH = 3 * NM_PY_MOST_NESTING,
};

bool nm_py_spend(struct nm_py_machine *machine, size_t amount)
{
    if (amount > machine->fuel && machine->exhausted == NULL)
        machine->exhausted = "the script's loops, calls and repetitions expand too far";
    machine->fuel -= NM_MIN(amount, machine->fuel);
    return machine->exhausted == NULL;
}

bool nm_py_descend(struct nm_py_machine *machine)
{
    if (machine->depth == MOST_DEPTH)
        machine->exhausted = "the script nests too deeply";
    if (!nm_py_spend(machine, STEP_COST))
        return false;
    machine->depth++;
    return true;
}

static const struct nm_py_token *token_at(const struct nm_py_machine *machine, size_t at)
{
    return &machine->source.tokens.items[at];
}

size_t nm_py_find(struct nm_py_machine *machine, struct nm_py_range range, const char *text)
{
    for (size_t at = range.at; at < range.end && nm_py_spend(machine, 1);
         at = token_at(machine, at)->after)
        if (nm_py_token_is(token_at(machine, at), text))
            return at;
    return range.end;
}

const struct nm_py_value *nm_py_argument(const struct nm_py_call *call, size_t position,
                                         struct nm_span keyword)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->keywords[i].size == 0 ? i == position : nm_span_equal(call->keywords[i], keyword))
            return &call->values[i];
    return NULL;
}

struct nm_py_value nm_py_look_up(struct nm_py_machine *machine, struct nm_span name)
{
    const uint64_t *index = nm_map_find(&machine->names, nm_span_hash(name, machine->frame.scope));
    if (index == NULL)
        index = nm_map_find(&machine->names, nm_span_hash(name, 0));
    nm_py_spend(machine, name.size);
    return index != NULL ? machine->values.items[*index] : (struct nm_py_value){ .text = name };
}

static void bind(struct nm_py_machine *machine, struct nm_span name, struct nm_py_value value)
{
    nm_py_spend(machine, sizeof value + name.size);
    *nm_map_at(&machine->names, nm_span_hash(name, machine->frame.scope)) = machine->values.count;
    NM_PUSH(machine->values, value);
}

bool nm_py_matters(struct nm_py_machine *machine, struct nm_py_range range)
{
    for (size_t at = range.at; at + 1 < range.end && nm_py_spend(machine, 1); at++) {
        const struct nm_py_token *token = token_at(machine, at);
        if (token->kind != NM_PY_WORD || !nm_py_token_is(token + 1, "("))
            continue;
        struct nm_py_value callee = nm_py_look_up(machine, token->text);
        if (callee.kind == NM_PY_FUNCTION ? ((struct nm_py_function *)callee.object)->matters
                                          : machine->host->matters(token->text))
            return true;
    }
    return false;
}

/* A compound statement, split at its colon. */
struct statement {
    size_t line;
    struct nm_py_range head; /* after the keyword */
    struct nm_py_range rest; /* of the same line */
    struct nm_py_range all;  /* every token, the body's too */
};

static struct statement statement_at(struct nm_py_machine *machine, size_t index)
{
    const struct nm_py_line *lines = machine->source.lines.items;
    struct nm_py_range tokens = lines[index].tokens;
    size_t colon = nm_py_find(machine, tokens, ":");
    return (struct statement){ index,
                               { tokens.at + 1, colon },
                               { colon + 1, tokens.end },
                               { tokens.at, lines[lines[index].after - 1].tokens.end } };
}

static void report(struct nm_py_machine *machine, const struct statement *statement,
                   const char *text)
{
    if (nm_py_matters(machine, statement->all))
        machine->host->report(machine->host->context, token_at(machine, statement->all.at)->line,
                              text);
}

/* `a = v`, `a: T = v` or `a, b = v`. Attributes and items are not tracked. */
static void assign(struct nm_py_machine *machine, struct nm_py_range target,
                   struct nm_py_value value)
{
    if (target.at < target.end && token_at(machine, target.at)->after == target.end &&
        target.end > target.at + 1)
        target = (struct nm_py_range){ target.at + 1, target.end - 1 };
    target.end = nm_py_find(machine, target, ":");
    bool unpacks = nm_py_find(machine, target, ",") < target.end;
    for (size_t i = 0; target.at < target.end; i++) {
        size_t comma = nm_py_find(machine, target, ",");
        struct nm_py_value item =
            value.kind == NM_PY_LIST && i < value.count ? value.items[i] : NM_PY_NOT_KNOWN;
        if (comma == target.at + 1)
            bind(machine, token_at(machine, target.at)->text, unpacks ? item : value);
        target.at = comma + 1;
    }
}

static bool is_update(const struct nm_py_token *token)
{
    return token->kind == NM_PY_SIGN && token->text.size > 1 &&
           nm_span_ends_with(token->text, NM_SPAN("=")) &&
           strchr("+-*/%&|^", token->text.bytes[0]) != NULL;
}

/* Whether the tokens from here are `name.append` or the like, and the name is a list's. */
static bool changes_list(struct nm_py_machine *machine, struct nm_py_range range)
{
    return range.end > range.at + 2 && nm_py_token_is(token_at(machine, range.at + 1), ".") &&
           nm_py_look_up(machine, token_at(machine, range.at)->text).kind == NM_PY_LIST;
}

/* Code that is passed over, or taken on a guess, leaves what it assigns and returns unknown. */
static void doubt(struct nm_py_machine *machine, const struct statement *statement)
{
    const struct nm_py_line *lines = machine->source.lines.items;
    for (size_t i = statement->line;
         i < lines[statement->line].after && nm_py_spend(machine, STEP_COST); i++) {
        struct nm_py_range range = i == statement->line ? statement->rest : lines[i].tokens;
        if (range.at >= range.end)
            continue;
        const struct nm_py_token *token = token_at(machine, range.at);
        machine->frame.unsure |= nm_py_token_is(token, "return");
        if (range.end > range.at + 1 &&
            (nm_py_token_is(token + 1, "=") || is_update(token + 1) ||
             changes_list(machine, range)) &&
            nm_py_look_up(machine, token->text).kind != NM_PY_OBJECT)
            bind(machine, token->text, NM_PY_NOT_KNOWN);
    }
}

static void run_list_method(struct nm_py_machine *machine, struct nm_py_range range)
{
    const struct nm_py_token *token = token_at(machine, range.at);
    struct nm_py_value item =
        nm_py_evaluate(machine, (struct nm_py_range){ range.at + 3, range.end });
    struct nm_py_value more = { .kind = NM_PY_LIST, .items = &item, .count = 1 };
    if (!nm_py_token_is(token + 2, "append"))
        more = nm_py_token_is(token + 2, "extend") ? item : NM_PY_NOT_KNOWN;
    bind(machine, token->text,
         nm_py_operate(machine, NM_SPAN("+"), nm_py_look_up(machine, token->text), more));
}

static void run_simple(struct nm_py_machine *machine, struct nm_py_range range)
{
    const struct nm_py_token *token = token_at(machine, range.at);
    size_t equals = nm_py_find(machine, range, "=");
    if (nm_py_token_is(token, "return")) {
        machine->frame.result =
            nm_py_evaluate(machine, (struct nm_py_range){ range.at + 1, range.end });
        machine->frame.returned = true;
    } else if (range.end > range.at + 1 && is_update(token + 1)) {
        struct nm_span sign = nm_span_slice(token[1].text, 0, token[1].text.size - 1);
        struct nm_py_value right =
            nm_py_evaluate(machine, (struct nm_py_range){ range.at + 2, range.end });
        bind(machine, token->text,
             nm_py_operate(machine, sign, nm_py_look_up(machine, token->text), right));
    } else if (equals < range.end) {
        assign(machine, (struct nm_py_range){ range.at, equals },
               nm_py_evaluate(machine, (struct nm_py_range){ equals + 1, range.end }));
    } else if (changes_list(machine, range)) {
        run_list_method(machine, range);
    } else {
        nm_py_evaluate(machine, range);
    }
}

static void run_simple_line(struct nm_py_machine *machine, struct nm_py_range range)
{
    while (range.at < range.end && !machine->frame.returned) {
        size_t end = nm_py_find(machine, range, ";");
        if (end > range.at)
            run_simple(machine, (struct nm_py_range){ range.at, end });
        range.at = end + 1;
    }
}

static void run_lines(struct nm_py_machine *machine, size_t from, size_t to);

static void run_body(struct nm_py_machine *machine, const struct statement *statement)
{
    run_simple_line(machine, statement->rest);
    run_lines(machine, statement->line + 1, machine->source.lines.items[statement->line].after);
}

struct nm_py_value nm_py_call_function(struct nm_py_machine *machine,
                                       struct nm_py_function *function,
                                       const struct nm_py_call *call)
{
    struct statement statement = statement_at(machine, function->line);
    struct nm_py_frame caller = machine->frame;
    struct nm_py_range rest = { statement.head.at + 2,
                                token_at(machine, statement.head.at + 1)->after - 1 };
    if (function->running) {
        report(machine, &statement, "a function that calls itself is followed once");
        return NM_PY_NOT_KNOWN;
    }
    function->called = function->running = true;
    machine->frame = (struct nm_py_frame){ .scope = ++machine->scopes };
    for (size_t position = 0; rest.at < rest.end && nm_py_spend(machine, call->count); position++) {
        struct nm_py_range parameter = { rest.at, nm_py_find(machine, rest, ",") };
        struct nm_span name = token_at(machine, rest.at)->text;
        const struct nm_py_value *given = nm_py_argument(call, position, name);
        parameter.at = nm_py_find(machine, parameter, "=") + 1;
        bind(machine, name, given != NULL ? *given : nm_py_evaluate(machine, parameter));
        rest.at = parameter.end + 1;
    }
    run_body(machine, &statement);
    struct nm_py_value result = machine->frame.unsure ? NM_PY_NOT_KNOWN : machine->frame.result;
    machine->frame = caller;
    function->running = false;
    return result;
}

struct nm_py_value nm_py_apply(const struct nm_py_call *call, const struct nm_py_value *function,
                               int64_t number)
{
    struct nm_py_machine *machine = call->machine;
    struct nm_py_value argument = nm_py_integer((uint64_t)number);
    struct nm_span keyword = { 0 };
    if (function->kind == NM_PY_FUNCTION && !((struct nm_py_function *)function->object)->matters)
        return nm_py_call_function(
            machine, function->object,
            &(struct nm_py_call){ .count = 1, .values = &argument, .keywords = &keyword });
    if (function->kind != NM_PY_LAMBDA)
        return NM_PY_NOT_KNOWN;
    struct nm_py_frame caller = machine->frame;
    machine->frame = (struct nm_py_frame){ .scope = ++machine->scopes };
    bind(machine, function->text, argument);
    struct nm_py_value result = nm_py_evaluate(machine, *(struct nm_py_range *)function->object);
    machine->frame = caller;
    return result;
}

/* Where a chain of if, elif and else stands. */
enum branch { BRANCH_OPEN, BRANCH_TAKEN, BRANCH_GUESSED };

static enum branch run_def(struct nm_py_machine *machine, const struct statement *statement)
{
    if (statement->head.end < statement->head.at + 3 ||
        !nm_py_token_is(token_at(machine, statement->head.at + 1), "("))
        return BRANCH_TAKEN;
    struct nm_py_function *function = NM_NEW(machine->arena, struct nm_py_function, 1);
    *function = (struct nm_py_function){ .line = statement->line,
                                         .matters = nm_py_matters(machine, statement->all) };
    NM_PUSH(machine->functions, function);
    bind(machine, token_at(machine, statement->head.at)->text,
         (struct nm_py_value){ .kind = NM_PY_FUNCTION, .object = function });
    return BRANCH_TAKEN;
}

static enum branch run_if(struct nm_py_machine *machine, const struct statement *statement)
{
    struct nm_py_value value = nm_py_evaluate(machine, statement->head);
    bool is_sequence = nm_py_is_string(&value) || value.kind == NM_PY_LIST;
    if (value.kind == NM_PY_NONE || (value.kind == NM_PY_INTEGER && value.integer == 0) ||
        (is_sequence && value.text.size + value.count == 0))
        return BRANCH_OPEN;
    if (value.kind != NM_PY_UNKNOWN) {
        run_body(machine, statement);
        return BRANCH_TAKEN;
    }
    report(machine, statement, "this condition is not constant, and is taken as true");
    run_body(machine, statement);
    machine->frame.returned = false;
    doubt(machine, statement);
    return BRANCH_GUESSED;
}

static enum branch run_with(struct nm_py_machine *machine, const struct statement *statement)
{
    struct nm_py_range head = statement->head;
    size_t as = nm_py_find(machine, head, "as");
    struct nm_py_value value = nm_py_evaluate(machine, (struct nm_py_range){ head.at, as });
    assign(machine, (struct nm_py_range){ as + 1, head.end }, value);
    run_body(machine, statement);
    if (value.kind == NM_PY_OBJECT)
        machine->host->leave(machine->host->context, value.object);
    return BRANCH_TAKEN;
}

static enum branch skip_loop(struct nm_py_machine *machine, const struct statement *statement)
{
    report(machine, statement, "this loop is not followed, and what it defines is left out");
    doubt(machine, statement);
    return BRANCH_OPEN;
}

static bool has_jump(struct nm_py_machine *machine, struct nm_py_range range)
{
    for (size_t at = range.at; at < range.end && nm_py_spend(machine, 1); at++)
        if (nm_py_token_is(token_at(machine, at), "break") ||
            nm_py_token_is(token_at(machine, at), "continue"))
            return true;
    return false;
}

static enum branch run_for(struct nm_py_machine *machine, const struct statement *statement)
{
    struct nm_py_range head = statement->head;
    size_t in = nm_py_find(machine, head, "in");
    struct nm_py_value list = nm_py_evaluate(machine, (struct nm_py_range){ in + 1, head.end });
    if (list.kind != NM_PY_LIST || has_jump(machine, statement->all))
        return skip_loop(machine, statement);
    report(machine, statement, "this loop is written out, once for each of its values");
    for (size_t i = 0; i < list.count && nm_py_spend(machine, STEP_COST); i++) {
        assign(machine, (struct nm_py_range){ head.at, in }, list.items[i]);
        run_body(machine, statement);
    }
    return BRANCH_OPEN;
}

static enum branch run_plainly(struct nm_py_machine *machine, const struct statement *statement)
{
    run_body(machine, statement);
    return BRANCH_TAKEN;
}

static enum branch skip_handler(struct nm_py_machine *machine, const struct statement *statement)
{
    report(machine, statement, "this handler is left out");
    return BRANCH_OPEN;
}

static enum branch run_statement(struct nm_py_machine *machine, size_t index, enum branch branch)
{
    static const struct {
        const char *keyword;
        enum branch (*run)(struct nm_py_machine *machine, const struct statement *statement);
        bool is_alternative;
    } compounds[] = {
        { "def", run_def },         { "if", run_if },
        { "elif", run_if, true },   { "else", run_plainly, true },
        { "with", run_with },       { "for", run_for },
        { "while", skip_loop },     { "try", run_plainly },
        { "except", skip_handler }, { "finally", run_plainly },
        { "class", run_plainly },
    };
    struct statement statement = statement_at(machine, index);
    const struct nm_py_token *first = token_at(machine, statement.all.at);
    machine->line = first->line;
    for (size_t i = 0; i < NM_COUNT(compounds); i++) {
        if (!nm_py_token_is(first, compounds[i].keyword))
            continue;
        if (!compounds[i].is_alternative || branch == BRANCH_OPEN)
            return compounds[i].run(machine, &statement);
        if (branch == BRANCH_GUESSED) {
            report(machine, &statement, "this branch is left out");
            doubt(machine, &statement);
        }
        return branch;
    }
    if (machine->source.lines.items[index].after > index + 1)
        report(machine, &statement, "this statement is not followed");
    else
        run_simple_line(machine, machine->source.lines.items[index].tokens);
    return BRANCH_TAKEN;
}

static void run_lines(struct nm_py_machine *machine, size_t from, size_t to)
{
    enum branch branch = BRANCH_TAKEN;
    if (!nm_py_descend(machine))
        return;
    for (size_t i = from; i < to && !machine->frame.returned && nm_py_spend(machine, STEP_COST);
         i = machine->source.lines.items[i].after)
        branch = run_statement(machine, i, branch);
    machine->depth--;
}

/* Those that no other code names come first, so that they hand their arguments to the helpers. */
static void run_uncalled(struct nm_py_machine *machine)
{
    struct nm_map mentions = { 0 };
    for (size_t at = 0; at < machine->source.tokens.count; at++)
        if (token_at(machine, at)->kind == NM_PY_WORD)
            ++*nm_map_at(&mentions, nm_span_hash(token_at(machine, at)->text, 0));
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < machine->functions.count && machine->exhausted == NULL; i++) {
            struct nm_py_function *function = machine->functions.items[i];
            struct statement statement = statement_at(machine, function->line);
            uint64_t count =
                *nm_map_at(&mentions, nm_span_hash(token_at(machine, statement.head.at)->text, 0));
            if (!function->called && (pass == 1 || count == 1) &&
                nm_py_matters(machine, statement.all))
                nm_py_call_function(machine, function, &(struct nm_py_call){ 0 });
        }
    }
    nm_map_free(&mentions);
}

enum nm_status nm_py_read(struct nm_script script, const struct nm_py_host *host,
                          struct nm_arena *arena, struct nm_error *err)
{
    struct nm_py_machine machine = { .host = host,
                                     .arena = arena,
                                     .fuel = FUEL + FUEL_FOR_A_BYTE * script.text.size };
    NM_TRY(nm_py_tokenize(script, arena, &machine.source, err));
    bind(&machine, NM_SPAN("__name__"),
         (struct nm_py_value){ .kind = NM_PY_TEXT, .text = NM_SPAN("__main__") });
    run_lines(&machine, 0, machine.source.lines.count);
    run_uncalled(&machine);
    nm_map_free(&machine.names);
    free(machine.values.items);
    free(machine.functions.items);
    if (machine.exhausted != NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s:%u: %s", script.path, machine.line,
                       machine.exhausted);
    return NM_OK;
}
