/* Filling in derived fields, and checking them. They are filled in three stages: those that depend
 * on nothing in the message, once; sizes, counts and copies, until none changes; and checksums and
 * other late hooks, those that cover the least first. */
#include "message/eval.h"
#include "message/integer.h"
#include "message/tree.h"

enum { MAX_ROUNDS = 6 };

struct derived {
    struct nm_node *node;
    size_t covered, order;
};

struct derived_list {
    struct derived *items;
    size_t count, capacity;
};

static struct nm_scope scope_for(const struct nm_scope *outer, const struct nm_node *field)
{
    struct nm_scope scope = *outer;
    scope.field = field;
    scope.node = field->parent != NULL ? field->parent : field;
    return scope;
}

/* Sets a lone leaf to the value, in the form that its type takes. */
static void convert(struct nm_arena *arena, struct nm_node *leaf, const struct nm_value *value)
{
    const struct nm_type *type = leaf->type;
    bool has_bytes = !value->numeric || value->bytes.size > 0;
    bool is_integer = value->node != NULL && value->node->type->kind == NM_INTEGER;
    uint64_t number = value->number;
    if (type->kind == NM_INTEGER) {
        bool fits = !type->text && !value->numeric && value->bytes.size == type->width;
        if (!fits && (value->numeric || nm_span_to_number(value->bytes, 10, &number)))
            nm_node_store_number(arena, leaf, number);
        else
            nm_node_store_bytes(leaf, value->bytes);
    } else if (has_bytes && !(is_integer && value->numeric && type->text)) {
        nm_node_store_bytes(leaf, value->bytes);
    } else if (type->extent == NM_EXTENT_FIXED && !type->text && type->width <= sizeof number) {
        const struct nm_type as_integer = { .width = type->width };
        nm_node_store_bytes(leaf, nm_integer_encode(arena, &as_integer, number));
    } else {
        nm_node_store_number(arena, leaf, number);
    }
}

static bool same_value(const struct nm_node *a, const struct nm_node *b)
{
    if (a->numeric && b->numeric)
        return a->number == b->number;
    return a->type->any_case ? nm_span_equal_any_case(a->bytes, b->bytes)
                             : nm_span_equal(a->bytes, b->bytes);
}

static bool expected_value(const struct nm_scope *outer, const struct nm_node *field,
                           struct nm_node *out)
{
    struct nm_scope scope = scope_for(outer, field);
    struct nm_value value = nm_eval(&scope, field->type->derived);
    *out = (struct nm_node){ .type = field->type };
    if (value.presence == NM_KNOWN)
        convert(scope.arena, out, &value);
    return value.presence == NM_KNOWN;
}

/* True if the field changed. A pin's distortion must happen once, even where no value can be had.
 */
static bool refresh(const struct nm_scope *scope, struct nm_node *field, bool first_time)
{
    struct nm_node fresh;
    if (!expected_value(scope, field, &fresh)) {
        if (first_time)
            nm_node_distort(scope->arena, field, field->pin, field->amount);
        return first_time && field->pin != NM_PIN_NONE;
    }
    nm_node_distort(scope->arena, &fresh, field->pin, field->amount);
    if (same_value(field, &fresh))
        return false;
    if (nm_type_is_bit_field(field->type))
        nm_node_store_number(scope->arena, field, fresh.number);
    else
        nm_node_store_bytes(field, fresh.bytes);
    return true;
}

static void settle(const struct nm_scope *scope, const struct derived_list *fields, bool first_time)
{
    bool changed = true;
    for (size_t round = 0; changed && round < MAX_ROUNDS; round++) {
        changed = false;
        for (size_t i = 0; i < fields->count; i++)
            changed |= refresh(scope, fields->items[i].node, first_time && round == 0);
    }
}

static size_t bytes_covered(const struct nm_scope *scope, const struct nm_expr *expr)
{
    if (expr->operation == NM_EXPR_FIELD) {
        const struct nm_expr size = { .operation = NM_EXPR_SIZE, .args = { expr }, .arg_count = 1 };
        return nm_eval(scope, &size).number;
    }
    size_t covered = 0;
    for (size_t i = 0; i < expr->arg_count; i++)
        covered += bytes_covered(scope, expr->args[i]);
    return covered;
}

static int by_coverage(const void *left, const void *right)
{
    const struct derived *a = left, *b = right;
    if (a->covered != b->covered)
        return a->covered < b->covered ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void run_late(const struct nm_scope *scope, struct derived_list *late,
                     const struct derived_list *sizes)
{
    for (size_t i = 0; late->count > 1 && i < late->count; i++) {
        struct nm_scope inner = scope_for(scope, late->items[i].node);
        late->items[i].covered = bytes_covered(&inner, inner.field->type->derived);
    }
    qsort(late->items, late->count, sizeof late->items[0], by_coverage);
    for (size_t i = 0; i < late->count; i++) {
        struct nm_node *field = late->items[i].node;
        size_t size = field->bytes.size;
        refresh(scope, field, true);
        if (field->bytes.size != size) {
            settle(scope, sizes, false);
            refresh(scope, field, false);
        }
    }
    settle(scope, sizes, false);
}

void nm_derive(const struct nm_scope *scope, struct nm_node *root)
{
    struct derived_list sizes = { 0 }, late = { 0 };
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        const struct nm_expr *expr = node->type->derived;
        if (expr == NULL || node->pin == NM_PIN_VALUE || node->missing)
            continue;
        if ((expr->uses & NM_USES_LATE_HOOK) != 0)
            NM_ARENA_PUSH(scope->arena, late,
                          (struct derived){ .node = node, .order = late.count });
        else if ((expr->uses & (NM_USES_FIELDS | NM_USES_CHANCE | NM_USES_STATE)) == NM_USES_FIELDS)
            NM_ARENA_PUSH(scope->arena, sizes, (struct derived){ .node = node });
        else
            refresh(scope, node, true);
    }
    settle(scope, &sizes, true);
    if (late.count > 0)
        run_late(scope, &late, &sizes);
}

void nm_check_derived(const struct nm_scope *scope, struct nm_node *root)
{
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        const struct nm_expr *expr = node->type->derived;
        struct nm_node fresh;
        if (expr != NULL && !node->missing && (expr->uses & NM_USES_CHANCE) == 0 &&
            expected_value(scope, node, &fresh))
            node->agreement = same_value(node, &fresh) ? NM_AGREES : NM_DISAGREES;
    }
}
