/* Computing expressions. */
#include "message/eval.h"

#include "message/integer.h"
#include "message/session.h"
#include "message/tree.h"
#include "protocol/base64.h"
#include "protocol/transform.h"

#include <ctype.h>

enum { MAX_RANDOM_SIZE = 1 << 16, MAX_REPEATED_SIZE = 1 << 16, MAX_EVENTS_COUNTED = 8192 };

static const struct nm_value unknowable = { .presence = NM_UNKNOWABLE };
static const struct nm_value absent = { .presence = NM_ABSENT };

static struct nm_value number_value(uint64_t number)
{
    return (struct nm_value){ .numeric = true, .number = number };
}

static struct nm_value text_value(struct nm_span text)
{
    struct nm_value value = { .bytes = text };
    value.numeric =
        text.size > 0 && isdigit(text.bytes[0]) && nm_span_to_number(text, 10, &value.number);
    return value;
}

struct nm_scope nm_scope_of(struct nm_arena *arena, const struct nm_event *event,
                            const struct nm_node *node)
{
    return (struct nm_scope){ .arena = arena, .node = node, .before = event->previous };
}

static bool is_quoted(const struct nm_node *node)
{
    return node->type->kind == NM_TRANSFORM && node->type->transform->quotes && node->first != NULL;
}

struct nm_value nm_value_of(struct nm_arena *arena, const struct nm_node *node)
{
    /* A choice of integers is as good as the integer, and a quoted string as what it says. */
    const struct nm_node *inner = node;
    while (is_quoted(inner) ||
           (inner->type->kind == NM_CHOICE && inner->first != NULL && inner->first->next == NULL))
        inner = inner->first;
    struct nm_value value = { .bytes = inner->bytes };
    if (!nm_node_is_leaf(inner))
        value.bytes = nm_node_bytes(arena, inner);
    if (inner->type->kind == NM_INTEGER) {
        value.numeric = inner->numeric;
        value.number = inner->number;
        value.is_signed = inner->type->is_signed;
    } else if (inner->type->text) {
        value = text_value(value.bytes);
    }
    value.node = nm_node_is_leaf(inner) ? inner : node;
    value.presence = node->missing ? NM_UNKNOWABLE : NM_KNOWN;
    return value;
}

static bool is_text_field(const struct nm_value *value)
{
    return value->node != NULL && value->node->type->kind != NM_INTEGER;
}

static bool ignores_case(const struct nm_value *value)
{
    const struct nm_node *node = value->node;
    if (node != NULL && node->parent != NULL && is_quoted(node->parent) &&
        node->parent->type->any_case)
        return true;
    return node != NULL && node->type->any_case;
}

static bool as_number(const struct nm_value *value, uint64_t *out)
{
    *out = value->number;
    return value->numeric || (value->node == NULL && nm_span_to_number(value->bytes, 10, out));
}

bool nm_value_equal(const struct nm_value *a, const struct nm_value *b)
{
    /* As text, "007" is not "7". */
    bool wants_numbers = (a->numeric && !is_text_field(a)) || (b->numeric && !is_text_field(b));
    uint64_t x, y;
    if (wants_numbers && as_number(a, &x) && as_number(b, &y))
        return x == y;
    if ((a->numeric && a->bytes.size == 0) || (b->numeric && b->bytes.size == 0))
        return false;
    return ignores_case(a) || ignores_case(b) ? nm_span_equal_any_case(a->bytes, b->bytes)
                                              : nm_span_equal(a->bytes, b->bytes);
}

static bool is_negative(const struct nm_value *value)
{
    return value->is_signed && value->number > INT64_MAX;
}

int nm_value_order(const struct nm_value *a, const struct nm_value *b)
{
    if (is_negative(a) != is_negative(b))
        return is_negative(a) ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

bool nm_value_is_integer(const struct nm_value *value, const struct nm_expr *expr)
{
    bool cut_from_text = expr->operation == NM_EXPR_BETWEEN;
    return value->numeric && !is_text_field(value) && !cut_from_text;
}

static struct nm_value constant_value(const struct nm_constant *constant)
{
    constant = nm_constant_sent(constant);
    return (struct nm_value){ .numeric = constant->numeric && !constant->quoted,
                              .number = constant->number,
                              .bytes = constant->bytes,
                              .is_signed = constant->negative };
}

bool nm_value_in(const struct nm_value *value, const struct nm_constants *set)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct nm_constant *member = &set->items[i];
        struct nm_value other = constant_value(member);
        if (value->numeric && (other.numeric || member->last != member->number)
                ? value->number - member->number <= member->last - member->number
                : nm_value_equal(value, &other))
            return true;
    }
    return false;
}

bool nm_alternative_is_selected(const struct nm_type *alternative, const struct nm_node *by)
{
    struct nm_value value = nm_value_of(NULL, by); /* a leaf needs no arena */
    return nm_value_in(&value, &alternative->selectors);
}

/* The siblings that a FIELD expression means. `last` is NULL for all the rest. */
struct run {
    const struct nm_node *first, *last;
    enum nm_presence presence;
};

static struct run find_run(const struct nm_scope *scope, const struct nm_expr *expr)
{
    struct nm_matches matches = nm_select(scope, expr->path);
    struct run run = { .first = nm_matches_best(&matches) };
    if (expr->path->origin == NM_FROM_REST)
        return run;
    run.last = expr->last != NULL ? nm_resolve(scope, expr->last) : run.first;
    if (run.first == NULL || run.last == NULL)
        run.presence = matches.presence == NM_UNKNOWABLE ? NM_UNKNOWABLE : NM_ABSENT;
    else if (run.first->parent != run.last->parent)
        run.presence = NM_UNKNOWABLE;
    return run;
}

static struct nm_value field_value(const struct nm_scope *scope, const struct nm_expr *expr,
                                   const struct nm_node *blank)
{
    struct run run = find_run(scope, expr);
    if (run.presence != NM_KNOWN)
        return (struct nm_value){ .presence = run.presence };
    bool is_one = run.first != NULL && run.first == run.last;
    if (is_one && (blank == NULL || is_quoted(run.first) ||
                   (nm_node_is_leaf(run.first) && run.first != blank)))
        return nm_value_of(scope->arena, run.first);
    return (struct nm_value){ .bytes = nm_nodes_bytes(scope->arena, run.first, run.last, blank),
                              .node = is_one ? run.first : NULL };
}

static struct nm_span bytes_of(const struct nm_scope *scope, const struct nm_value *value)
{
    if (value->numeric && value->bytes.size == 0)
        return nm_integer_digits(scope->arena, value->number);
    return value->bytes;
}

static struct nm_value size_value(const struct nm_scope *scope, const struct nm_expr *of)
{
    if (of->operation != NM_EXPR_FIELD) {
        struct nm_value value = nm_eval(scope, of);
        return value.presence != NM_KNOWN ? value : number_value(bytes_of(scope, &value).size);
    }
    struct run run = find_run(scope, of);
    if (run.presence != NM_KNOWN)
        return (struct nm_value){ .presence = run.presence };

    /* A size field counts what is there. A rule on a missing field's size is blocked. */
    if (scope->field == NULL && run.first != NULL && run.first == run.last && run.first->missing)
        return unknowable;
    return number_value(nm_nodes_size(run.first, run.last));
}

static struct nm_value count_value(const struct nm_scope *scope, const struct nm_path *path)
{
    struct nm_matches matches = nm_select(scope, path);
    const struct nm_node *node = nm_matches_next(&matches);
    uint64_t count = 0;
    if (node != NULL && node->type->most > 1) {
        node = nm_resolve(scope, path);
        for (const struct nm_node *item = node->first; item != NULL; item = item->next)
            count += !nm_node_is_stray(item);
        return node->raw ? unknowable : number_value(count);
    }
    for (; node != NULL; node = nm_matches_next(&matches))
        count += !node->missing;
    return matches.presence == NM_UNKNOWABLE ? unknowable : number_value(count);
}

static bool is_keyed_choice(const struct nm_node *node)
{
    return node->type->kind == NM_CHOICE && node->type->selection != NM_SELECT_BY_TRIAL;
}

static struct nm_value kind_value(const struct nm_scope *scope, const struct nm_path *path)
{
    struct nm_matches matches = nm_select(scope, path);
    const struct nm_node *holder = nm_matches_best(&matches);
    if (holder != NULL && holder->type->kind == NM_LIST && !holder->raw)
        for (holder = holder->first; holder != NULL && nm_node_is_stray(holder);)
            holder = holder->next;
    if (holder == NULL)
        return matches.presence == NM_UNKNOWABLE ? unknowable : absent;

    const struct nm_node *choice = holder;
    while (choice != NULL && !is_keyed_choice(choice))
        choice = nm_node_walk(holder, choice);
    if (choice == NULL || choice->first == NULL)
        return unknowable;
    const struct nm_type *alternative = choice->first->type;
    if (scope->field != NULL && nm_alternative_is_selected(alternative, scope->field))
        return nm_value_of(scope->arena, scope->field);
    if (alternative->selectors.count > 0)
        return constant_value(&alternative->selectors.items[0]);
    return choice->numeric ? number_value(choice->number) : unknowable;
}

static struct nm_value times_value(const struct nm_scope *scope, const struct nm_expr *expr)
{
    uint64_t times = 0;
    const struct nm_event *event = scope->before;
    for (size_t i = 0; event != NULL && i < MAX_EVENTS_COUNTED; event = event->previous, i++) {
        if (event->from != NM_CLIENT)
            continue;
        if (expr->since != NULL && expr->since[event->message->index])
            break;
        times += expr->messages[event->message->index];
    }
    return number_value(times);
}

static struct nm_value hook_value(const struct nm_scope *scope, const struct nm_expr *expr)
{
    struct nm_hook_context context =
        scope->hooks != NULL ? *scope->hooks : (struct nm_hook_context){ .arena = scope->arena };
    context.hook = expr->hook;
    if (scope->hooks == NULL && (expr->uses & (NM_USES_STATE | NM_USES_CHANCE)) != 0)
        return unknowable;
    struct nm_value args[NM_MAX_ARGUMENTS], value = { 0 };
    for (size_t i = 0; i < expr->arg_count; i++) {
        args[i] = expr->args[i]->operation == NM_EXPR_FIELD
                      ? field_value(scope, expr->args[i], scope->field)
                      : nm_eval(scope, expr->args[i]);
        if (args[i].presence != NM_KNOWN)
            return (struct nm_value){ .presence = args[i].presence };
        if (expr->hook->lua != NULL && nm_value_is_integer(&args[i], expr->args[i]))
            args[i].bytes.size = 0;
    }
    bool computed = expr->hook->compute(&context, scope->field != NULL ? scope->field : scope->node,
                                        args, expr->arg_count, &value);
    return computed ? value : unknowable;
}

static struct nm_value random_value(const struct nm_scope *scope, const struct nm_value *size)
{
    if (scope->hooks == NULL || !size->numeric || size->number > MAX_RANDOM_SIZE)
        return unknowable;
    uint8_t *bytes = NM_NEW(scope->arena, uint8_t, size->number + 1);
    nm_session_draw(scope->hooks, bytes, size->number);
    return (struct nm_value){ .bytes = nm_span_of(bytes, size->number) };
}

static struct nm_value offset_value(const struct nm_scope *scope, const struct nm_path *path)
{
    struct nm_matches matches = nm_select(scope, path);
    const struct nm_node *node = nm_matches_best(&matches);
    if (node == NULL)
        return matches.presence == NM_UNKNOWABLE ? unknowable : absent;
    return node->missing ? unknowable : number_value(nm_node_offset(node));
}

static struct nm_value repeated(const struct nm_scope *scope, const struct nm_value *args)
{
    struct nm_span unit = bytes_of(scope, &args[0]);
    uint64_t times = 0;
    if (!as_number(&args[1], &times) || times > MAX_REPEATED_SIZE / NM_MAX(unit.size, 1))
        return unknowable;
    size_t size = unit.size * times;
    uint8_t *bytes = NM_NEW(scope->arena, uint8_t, size + 1);
    for (size_t at = 0; at < size; at += unit.size)
        memcpy(bytes + at, unit.bytes, unit.size);
    return (struct nm_value){ .bytes = nm_span_of(bytes, size) };
}

static struct nm_value joined(const struct nm_scope *scope, const struct nm_value *args)
{
    struct nm_span a = bytes_of(scope, &args[0]), b = bytes_of(scope, &args[1]);
    if (a.size == 0 || b.size == 0)
        return (struct nm_value){ .bytes = a.size == 0 ? b : a };
    if (a.size + b.size > NM_MAX_MESSAGE_SIZE)
        return unknowable;
    uint8_t *bytes = NM_NEW(scope->arena, uint8_t, a.size + b.size);
    memcpy(bytes, a.bytes, a.size);
    memcpy(bytes + a.size, b.bytes, b.size);
    return (struct nm_value){ .bytes = nm_span_of(bytes, a.size + b.size) };
}

/* Rounds down, so that -size(x) % 4 is what pads x to a multiple of 4. */
static struct nm_value divided(enum nm_operation operation, uint64_t a, uint64_t b,
                               const struct nm_value *args)
{
    uint64_t top = is_negative(&args[0]) ? -a : a, bottom = is_negative(&args[1]) ? -b : b;
    uint64_t quotient = top / bottom;
    if (is_negative(&args[0]) != is_negative(&args[1]))
        quotient = -quotient - (top % bottom != 0);
    return number_value(operation == NM_EXPR_DIVIDE ? quotient : a - quotient * b);
}

static struct nm_value arithmetic(enum nm_operation operation, const struct nm_value *args)
{
    uint64_t a, b;
    if (!as_number(&args[0], &a) || !as_number(&args[1], &b))
        return unknowable;
    switch (operation) {
    case NM_EXPR_ADD:
        return number_value(a + b);
    case NM_EXPR_SUBTRACT:
        return number_value(a - b);
    case NM_EXPR_MULTIPLY:
        return number_value(a * b);
    case NM_EXPR_MASK:
        return number_value(a & b);
    default:
        return b == 0 ? unknowable : divided(operation, a, b, args);
    }
}

static struct nm_value text_between(struct nm_span text, struct nm_span before,
                                    struct nm_span after)
{
    size_t start = before.size > 0 ? nm_span_find(text, before) : 0;
    if (start == NM_NOT_FOUND)
        return absent;
    text = nm_span_slice(text, start + before.size, SIZE_MAX);
    size_t size = after.size > 0 ? nm_span_find(text, after) : text.size;
    return size == NM_NOT_FOUND ? absent : text_value(nm_span_slice(text, 0, size));
}

static struct nm_value nth_number(struct nm_span text, uint64_t place)
{
    bool backwards = place > INT64_MAX;
    uint64_t left = backwards ? -place : place;
    for (size_t i = 0, run = 0; i <= text.size; i++) {
        if (i < text.size && isdigit(text.bytes[backwards ? text.size - 1 - i : i])) {
            run++;
            continue;
        }
        if (run > 0 && --left == 0)
            return text_value(nm_span_slice(text, backwards ? text.size - i : i - run, run));
        run = 0;
    }
    return absent;
}

static struct nm_value sliced(struct nm_span bytes, uint64_t offset, uint64_t size)
{
    if (offset > bytes.size || size > bytes.size - offset)
        return absent;
    return (struct nm_value){ .bytes = nm_span_slice(bytes, offset, size) };
}

static struct nm_value big_endian(struct nm_span bytes)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | bytes.bytes[i];
    return bytes.size <= sizeof number ? number_value(number) : unknowable;
}

static struct nm_value apply(const struct nm_scope *scope, enum nm_operation operation,
                             const struct nm_value *args)
{
    switch (operation) {
    case NM_EXPR_RANDOM:
        return random_value(scope, &args[0]);
    case NM_EXPR_BETWEEN:
        return text_between(args[0].bytes, args[1].bytes, args[2].bytes);
    case NM_EXPR_SLICE:
        return sliced(args[0].bytes, args[1].number, args[2].number);
    case NM_EXPR_NUMBER:
        return nth_number(args[0].bytes, args[1].number);
    case NM_EXPR_INTEGER:
        return big_endian(args[0].bytes);
    case NM_EXPR_BASE64:
        return (struct nm_value){ .bytes = nm_base64_encode(scope->arena, bytes_of(scope, args)) };
    case NM_EXPR_REPEAT:
        return repeated(scope, args);
    default:
        break;
    }
    if (operation == NM_EXPR_ADD && !(args[0].numeric && args[1].numeric))
        return joined(scope, args);
    struct nm_value result = arithmetic(operation, args);
    result.is_signed = args[0].is_signed || args[1].is_signed;
    return result;
}

struct nm_value nm_eval(const struct nm_scope *scope, const struct nm_expr *expr)
{
    struct nm_value args[3] = { 0 };
    switch (expr->operation) {
    case NM_EXPR_CONSTANT:
        /* Outside of a session, a field keeps what it has, so that no case holds a secret. */
        if ((expr->uses & NM_USES_SETTING) != 0 && scope->field != NULL && scope->hooks == NULL)
            return unknowable;
        return constant_value(&expr->constant);
    case NM_EXPR_FIELD:
        return field_value(scope, expr, NULL);
    case NM_EXPR_SIZE:
        return size_value(scope, expr->args[0]);
    case NM_EXPR_COUNT:
        return count_value(scope, expr->path);
    case NM_EXPR_KIND:
        return kind_value(scope, expr->path);
    case NM_EXPR_OFFSET:
        return offset_value(scope, expr->path);
    case NM_EXPR_TIMES:
        return times_value(scope, expr);
    case NM_EXPR_HOOK:
        return hook_value(scope, expr);
    case NM_EXPR_ELSE:
        args[0] = nm_eval(scope, expr->args[0]);
        return args[0].presence == NM_ABSENT ? nm_eval(scope, expr->args[1]) : args[0];
    default:
        for (size_t i = 0; i < expr->arg_count; i++) {
            args[i] = nm_eval(scope, expr->args[i]);
            if (args[i].presence != NM_KNOWN)
                return (struct nm_value){ .presence = args[i].presence };
        }
        return apply(scope, expr->operation, args);
    }
}
