/* Filling in derived fields, and checking them. They are filled in three stages: those that depend
 * on nothing in the message, once; sizes, counts and copies, until none changes; and checksums and
 * other late hooks, those that cover the least first. Transforms are encoded whenever their
 * content has changed, and choices may take another alternative, which is then filled in too. */
#include "message/choices.h"
#include "message/eval.h"
#include "message/integer.h"
#include "message/transforms.h"
#include "message/tree.h"

enum { MAX_ROUNDS = 6, MAX_LATE_ROUNDS = 3 };

struct derived {
    struct nm_node *node;
    size_t covered, order;
};

struct derived_list {
    struct derived *items;
    size_t count, capacity;
};

struct work {
    struct derived_list sizes, late;
    struct derived_list shapers; /* transforms, their arguments, and choices by an expression */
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
    if (value.presence != NM_KNOWN)
        return false;
    convert(scope.arena, out, &value);
    const struct nm_type *type = field->type;
    if (type->head == NM_HEAD_LENGTH && value.numeric && value.bytes.size == 0)
        out->overflows = type->kind == NM_INTEGER
                             ? out->number != value.number
                             : type->extent == NM_EXTENT_FIXED && !type->text &&
                                   type->width < sizeof value.number &&
                                   value.number >> type->width * 8 != 0;
    return true;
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
    field->overflows = fresh.overflows;
    nm_node_distort(scope->arena, &fresh, field->pin, field->amount);
    if (same_value(field, &fresh))
        return false;
    if (nm_type_is_bit_field(field->type))
        nm_node_store_number(scope->arena, field, fresh.number);
    else
        nm_node_store_bytes(field, fresh.bytes);
    return true;
}

/* Inner transforms first. */
static void encode_transforms(const struct nm_scope *scope, const struct work *work)
{
    for (size_t i = work->shapers.count; i-- > 0;) {
        struct nm_node *node = work->shapers.items[i].node;
        if (node->type->argument != NULL)
            nm_transform_bind(scope, node, scope->hooks != NULL);
        else if (node->type->kind == NM_TRANSFORM && !node->flat)
            nm_node_encode(scope->arena, node);
    }
}

/* Every other round runs backwards, which settles nested sizes of varying width in one pass. */
static void settle(const struct nm_scope *scope, const struct work *work, bool first_time)
{
    const struct derived_list *fields = &work->sizes;
    bool changed = true;
    for (size_t round = 0; changed && round < MAX_ROUNDS; round++) {
        changed = false;
        encode_transforms(scope, work);
        for (size_t i = 0; i < fields->count; i++) {
            struct nm_node *field = fields->items[round % 2 == 0 ? i : fields->count - 1 - i].node;
            changed |= refresh(scope, field, first_time && round == 0);
        }
    }
    encode_transforms(scope, work);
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

/* True if any changed. A hook with state, or one that draws, runs the first time only. */
static bool refresh_late(const struct nm_scope *scope, const struct work *work, bool first_time)
{
    bool changed = false;
    for (size_t i = 0; i < work->late.count; i++) {
        struct nm_node *field = work->late.items[i].node;
        if (!first_time && (field->type->derived->uses & (NM_USES_STATE | NM_USES_CHANCE)) != 0)
            continue;
        size_t size = field->bytes.size;
        if (!refresh(scope, field, first_time))
            continue;
        changed = true;
        if (field->bytes.size != size || work->shapers.count > 0)
            settle(scope, work, false);
        if (field->bytes.size != size)
            refresh(scope, field, false);
    }
    settle(scope, work, false);
    return changed;
}

/* What covers the least mostly comes first, but may be computed from one that covers more. */
static void run_late(const struct nm_scope *scope, struct work *work)
{
    struct derived_list *late = &work->late;
    for (size_t i = 0; late->count > 1 && i < late->count; i++) {
        struct nm_scope inner = scope_for(scope, late->items[i].node);
        late->items[i].covered = bytes_covered(&inner, inner.field->type->derived);
    }
    qsort(late->items, late->count, sizeof late->items[0], by_coverage);
    bool changed = refresh_late(scope, work, true);
    for (size_t round = 1; changed && late->count > 1 && round < MAX_LATE_ROUNDS; round++)
        changed = refresh_late(scope, work, false);
}

/* Fills in what depends on nothing in the message, and lists the rest. */
static void gather(const struct nm_scope *scope, struct work *work, struct nm_node *root)
{
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        const struct nm_type *type = node->type;
        const struct nm_expr *expr = type->derived;
        const struct derived item = { .node = node, .order = work->late.count };
        if (type->chooser != NULL && (type->chooser->uses & NM_USES_FIELDS) == 0)
            nm_choice_follow(scope, node);
        else if (type->chooser != NULL || type->argument != NULL ||
                 (type->kind == NM_TRANSFORM && !node->raw && !node->missing))
            NM_ARENA_PUSH(scope->arena, work->shapers, item);
        if (expr == NULL || node->pin == NM_PIN_VALUE || node->missing)
            continue;
        if ((expr->uses & NM_USES_LATE_HOOK) != 0)
            NM_ARENA_PUSH(scope->arena, work->late, item);
        else if ((expr->uses & (NM_USES_FIELDS | NM_USES_CHANCE | NM_USES_STATE)) == NM_USES_FIELDS)
            NM_ARENA_PUSH(scope->arena, work->sizes, item);
        else
            refresh(scope, node, true);
    }
}

/* True if a choice took another alternative. */
static bool reconsider_choices(const struct nm_scope *scope, struct work *work)
{
    bool changed = false;
    size_t shapers = work->shapers.count, sizes = work->sizes.count;
    for (size_t i = 0; i < shapers + sizes; i++) {
        struct nm_node *node =
            i < shapers ? work->shapers.items[i].node : work->sizes.items[i - shapers].node;
        struct nm_node *taken = i >= shapers                  ? nm_choice_widen(scope->arena, node)
                                : node->type->chooser != NULL ? nm_choice_follow(scope, node)
                                                              : NULL;
        if (taken != NULL)
            gather(scope, work, taken);
        changed |= taken != NULL;
    }
    return changed;
}

void nm_derive(const struct nm_scope *scope, struct nm_node *root)
{
    struct work work = { 0 };
    gather(scope, &work, root);
    settle(scope, &work, true);
    for (size_t round = 0; round < MAX_ROUNDS && reconsider_choices(scope, &work); round++)
        settle(scope, &work, false);
    if (work.late.count > 0)
        run_late(scope, &work);
}

void nm_check_derived(const struct nm_scope *scope, struct nm_node *root)
{
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        const struct nm_expr *expr = node->type->derived;
        struct nm_node fresh;
        if (expr != NULL && !node->missing && (expr->uses & NM_USES_CHANCE) == 0 &&
            expected_value(scope, node, &fresh))
            node->agreement =
                same_value(node, &fresh) && !fresh.overflows ? NM_AGREES : NM_DISAGREES;
    }
}
