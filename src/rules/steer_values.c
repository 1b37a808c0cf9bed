/* The tests of values: pick a value for one operand that has the wanted effect, and then work
 * back through its expression to the field, size or count that gives it. */
#include "rules/steer.h"

#include "rules/candidates.h"

enum { LARGEST_SIZE = 1 << 16, LARGEST_COUNT = 300, LARGEST_TIMES = 120, MOST_TRIED = 6 };

struct assignment {
    struct nm_steering *steering;
    struct nm_node *subject;
};

static struct nm_value evaluate(const struct assignment *job, const struct nm_expr *expr)
{
    struct nm_situation situation = nm_steering_situation(job->steering, job->subject);
    return expr == NULL ? (struct nm_value){ .presence = NM_ABSENT }
                        : nm_eval(&situation.scope, expr);
}

static struct nm_value number_value(uint64_t number)
{
    return (struct nm_value){ .numeric = true, .number = number };
}

/* The part of an expression that can be set: a field, its size, a count. NULL when it has none. */
static const struct nm_expr *handle_of(const struct nm_expr *expr)
{
    if (expr == NULL || expr->operation == NM_EXPR_HOOK || expr->operation == NM_EXPR_RANDOM)
        return NULL;
    if (expr->path != NULL)
        return expr->path->origin == NM_FROM_REPLY ? NULL : expr;
    if (expr->operation == NM_EXPR_TIMES)
        return expr;
    for (size_t i = 0; i < expr->arg_count; i++)
        if (handle_of(expr->args[i]) != NULL)
            return expr->operation == NM_EXPR_SIZE ? expr : handle_of(expr->args[i]);
    return NULL;
}

static struct nm_node *field_of(const struct assignment *job, const struct nm_expr *expr)
{
    if (expr->operation == NM_EXPR_SIZE)
        return field_of(job, handle_of(expr->args[0]));
    return expr->path == NULL ? NULL : nm_steer_locate(job->steering, job->subject, expr->path);
}

/* A field that selects an alternative takes that alternative with it. */
static bool select_by(const struct assignment *job, struct nm_node *selector, uint64_t number)
{
    struct nm_node *record = selector->parent;
    for (struct nm_node *node = record; node != NULL; node = nm_node_walk(record, node)) {
        if (node->type->kind != NM_CHOICE || node->raw || node->type->selector == NULL)
            continue;
        struct nm_situation situation = nm_steering_situation(job->steering, node);
        if (nm_resolve(&situation.scope, node->type->selector) == selector)
            return nm_reshape_select(&job->steering->reshaper, node, number);
    }
    return false;
}

static bool set_field(const struct assignment *job, struct nm_node *field,
                      const struct nm_value *value)
{
    struct nm_arena *arena = job->steering->reshaper.arena;
    if (field == NULL || nm_node_is_fixed(field))
        return false;
    if (value->numeric && (value->bytes.size == 0 || field->type->kind == NM_INTEGER)) {
        select_by(job, field, value->number);
        nm_node_set_number(arena, field, value->number);
    } else {
        nm_node_set_bytes(arena, field, value->bytes);
    }
    return true;
}

static bool set_kind(const struct assignment *job, struct nm_node *field, uint64_t number)
{
    for (struct nm_node *node = field; node != NULL; node = nm_node_walk(field, node))
        if (node->type->kind == NM_CHOICE && !node->raw)
            return nm_reshape_select(&job->steering->reshaper, node, number);
    return false;
}

static bool set_count(const struct assignment *job, const struct nm_expr *expr, uint64_t count)
{
    const struct nm_reshaper *reshaper = &job->steering->reshaper;
    for (size_t edits = 0; edits <= LARGEST_COUNT && expr->path->origin < NM_FROM_SENT; edits++) {
        uint64_t now = evaluate(job, expr).number;
        if (now == count)
            return true;
        struct nm_node *field = field_of(job, expr), *item = nm_enclosing_item(field);
        if (field == NULL)
            return false;
        if (field->type->kind == NM_LIST && !field->raw && now < count)
            nm_reshape_lengthen(reshaper, field);
        else if (field->type->kind == NM_LIST && field->first != NULL)
            nm_node_remove(field->first);
        else if (item == NULL)
            return false;
        else if (now > count)
            nm_node_remove(item);
        else if (now > 0)
            nm_node_insert(item->parent, nm_node_index(item) + 1,
                           nm_node_clone(reshaper->arena, item));
    }
    return false;
}

static bool set_times(const struct assignment *job, const struct nm_expr *expr, uint64_t times)
{
    for (uint64_t now = evaluate(job, expr).number; now < times; now++)
        if (!nm_steer_send(job->steering, expr->messages))
            return false;
    return true;
}

static bool assign(const struct assignment *job, const struct nm_expr *expr,
                   const struct nm_value *value);

static bool assign_arithmetic(const struct assignment *job, const struct nm_expr *expr,
                              uint64_t result)
{
    size_t side = handle_of(expr->args[0]) != NULL ? 0 : 1;
    uint64_t now = evaluate(job, expr->args[side]).number;
    uint64_t other = evaluate(job, expr->args[1 - side]).number, operand;
    switch (expr->operation) {
    case NM_EXPR_ADD:
        operand = result - other;
        break;
    case NM_EXPR_SUBTRACT:
        operand = side == 0 ? result + other : other - result;
        break;
    case NM_EXPR_MULTIPLY:
        operand = other == 0 ? now : (result + other - 1) / other;
        break;
    case NM_EXPR_DIVIDE:
        operand = result * other;
        break;
    case NM_EXPR_REMAINDER:
        operand = other == 0 ? now : now - now % other + result;
        break;
    default:
        operand = (now & ~other) | (result & other);
    }
    struct nm_value value = number_value(operand);
    return assign(job, expr->args[side], &value);
}

/* For an expression that picks out a part of its first argument. */
static bool assign_part(const struct assignment *job, const struct nm_expr *expr,
                        const struct nm_value *value)
{
    struct nm_span whole = evaluate(job, expr->args[0]).bytes, part = evaluate(job, expr).bytes;
    size_t at = expr->operation == NM_EXPR_SLICE ? evaluate(job, expr->args[1]).number
                                                 : nm_span_find(whole, part);
    const struct nm_reshaper *reshaper = &job->steering->reshaper;
    struct nm_span with = value->bytes;
    if (value->numeric && with.size == 0)
        with = nm_span_of_text(
            nm_arena_format(reshaper->arena, "%llu", (unsigned long long)value->number));
    nm_buffer_clear(reshaper->text);
    if (expr->operation == NM_EXPR_INTEGER) {
        nm_buffer_add_big_endian(reshaper->text, NM_MIN(whole.size, sizeof(uint64_t)),
                                 value->number);
    } else {
        nm_buffer_add(reshaper->text, whole);
        nm_buffer_replace(reshaper->text, at, part.size, with);
    }
    struct nm_value edited = { .bytes =
                                   nm_arena_copy(reshaper->arena, nm_buffer_span(reshaper->text)) };
    return assign(job, expr->args[0], &edited);
}

static bool set_size(const struct assignment *job, const struct nm_expr *expr, uint64_t size)
{
    /* The expression may measure more than the one field that is resized, as in "a .. b". */
    struct nm_node *field = field_of(job, expr);
    uint64_t own = field == NULL ? 0 : nm_node_size(field) + size - evaluate(job, expr).number;
    if (field == NULL || own > LARGEST_SIZE || nm_node_is_fixed(field))
        return false;
    nm_reshape_resize(&job->steering->reshaper, field, own);
    return true;
}

static bool assign(const struct assignment *job, const struct nm_expr *expr,
                   const struct nm_value *value)
{
    switch (expr->operation) {
    case NM_EXPR_FIELD:
        return set_field(job, field_of(job, expr), value);
    case NM_EXPR_SIZE:
        return set_size(job, expr, value->number);
    case NM_EXPR_COUNT:
        return set_count(job, expr, value->number);
    case NM_EXPR_KIND:
        return set_kind(job, field_of(job, expr), value->number);
    case NM_EXPR_TIMES:
        return set_times(job, expr, value->number);
    case NM_EXPR_ELSE:
        return assign(job, expr->args[0], value);
    case NM_EXPR_ADD:
    case NM_EXPR_SUBTRACT:
    case NM_EXPR_MULTIPLY:
    case NM_EXPR_DIVIDE:
    case NM_EXPR_REMAINDER:
    case NM_EXPR_MASK:
        return value->numeric && assign_arithmetic(job, expr, value->number);
    case NM_EXPR_BETWEEN:
    case NM_EXPR_SLICE:
    case NM_EXPR_NUMBER:
    case NM_EXPR_INTEGER:
        return assign_part(job, expr, value);
    default:
        return false;
    }
}

static uint64_t largest_for(const struct assignment *job, const struct nm_expr *operand,
                            const struct nm_value *now)
{
    if (operand->operation == NM_EXPR_REMAINDER || operand->operation == NM_EXPR_MASK)
        return evaluate(job, operand->args[1]).number - (operand->operation == NM_EXPR_REMAINDER);
    switch (handle_of(operand)->operation) {
    case NM_EXPR_SIZE:
        return LARGEST_SIZE / 2;
    case NM_EXPR_COUNT:
        return LARGEST_COUNT;
    case NM_EXPR_TIMES:
        return LARGEST_TIMES;
    default:
        break;
    }
    bool is_integer = now->node != NULL && now->node->type->kind == NM_INTEGER;
    return is_integer ? nm_type_largest(now->node->type) : UINT64_MAX;
}

/* The other operand comes from a reply, so all that can be done is to move away from it. */
static bool stray_from_unknown(const struct assignment *job, const struct nm_expr *operand,
                               const struct nm_candidates *candidates)
{
    struct nm_steering *steering = job->steering;
    struct nm_node *field = field_of(job, handle_of(operand));
    steering->how = "not what the server said";
    if (field != NULL && field->type->derived != NULL && operand->operation == NM_EXPR_FIELD) {
        nm_node_pin(field, NM_PIN_FLIP, (int32_t)steering->variant);
        return true;
    }
    return candidates->count > 0 &&
           assign(job, operand, &candidates->items[steering->variant % candidates->count].value);
}

static bool steer_operand(const struct assignment *job, const struct nm_predicate *predicate,
                          bool on_left, enum nm_truth wanted)
{
    struct nm_steering *steering = job->steering;
    const struct nm_expr *operand = on_left ? predicate->left : predicate->right;
    const struct nm_expr *opposite = on_left ? predicate->right : predicate->left;
    if (handle_of(operand) == NULL)
        return false;
    if (evaluate(job, operand).presence == NM_ABSENT)
        field_of(job, handle_of(operand));
    if (handle_of(opposite) != NULL && evaluate(job, opposite).presence == NM_ABSENT)
        field_of(job, handle_of(opposite));
    if (steering->changed_past)
        nm_composer_revise(steering->composer);

    struct nm_value now = evaluate(job, operand), other = evaluate(job, opposite);
    struct nm_situation situation = nm_steering_situation(steering, job->subject);
    struct nm_candidates candidates = nm_candidates_for(
        &situation.scope, predicate, &now, &other, largest_for(job, operand, &now),
        steering->reshaper.rng, steering->reshaper.text);
    size_t suitable = 0, undecided = 0;
    for (size_t i = 0; i < candidates.count; i++) {
        const struct nm_value *value = &candidates.items[i].value;
        enum nm_truth truth = nm_truth_given(&situation.scope, predicate, on_left ? value : &other,
                                             on_left ? &other : value);
        undecided += truth == NM_UNDECIDED;
        if (truth == wanted)
            candidates.items[suitable++] = candidates.items[i];
    }
    if (undecided == candidates.count)
        return stray_from_unknown(job, operand, &candidates);
    for (size_t i = 0; i < NM_MIN(suitable, (size_t)MOST_TRIED); i++) {
        const struct nm_candidate *candidate =
            &candidates.items[(steering->variant + i) % suitable];
        steering->how = candidate->how;
        if (assign(job, operand, &candidate->value))
            return true;
    }
    return false;
}

bool nm_steer_values(struct nm_steering *steering, struct nm_node *subject,
                     const struct nm_predicate *predicate, bool wanted)
{
    const struct assignment job = { steering, subject };
    enum nm_truth truth = wanted ? NM_TRUE : NM_FALSE;
    bool left_first = !nm_rng_one_in(steering->reshaper.rng, 4);
    return steer_operand(&job, predicate, left_first, truth) ||
           steer_operand(&job, predicate, !left_first, truth);
}
