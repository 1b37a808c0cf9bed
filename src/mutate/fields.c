#include "mutate/fields.h"

struct nm_node *nm_node_at(struct nm_node *root, size_t place)
{
    struct nm_node *node = root;
    for (; node != NULL && place > 0; place--)
        node = nm_node_walk(root, node);
    return node;
}

struct nm_node *nm_pick_node(struct nm_rng *rng, const struct nm_node *root, nm_node_weight *weight,
                             const void *context)
{
    const struct nm_node *picked = NULL;
    double total = 0;
    for (const struct nm_node *node = root; node != NULL;) {
        if (node->type->fixed) {
            node = nm_node_skip(root, node);
            continue;
        }
        double share = weight(node, context);
        total += share;
        if (share > 0 && nm_rng_fraction(rng) * total < share)
            picked = node;
        node = nm_node_walk(root, node);
    }
    return (struct nm_node *)picked;
}

struct nm_node *nm_mutation_pick(struct nm_mutation *mutation, nm_node_weight *weight,
                                 const void *context)
{
    if (mutation->focus >= mutation->test.steps.count)
        return NULL;
    struct nm_step *step = &mutation->test.steps.items[mutation->focus];
    if (!mutation->owns_focus)
        *step = nm_step_clone(mutation->arena, step);
    mutation->owns_focus = true;
    return nm_pick_node(mutation->mutator->rng, step->root, weight, context);
}

double nm_weigh_leaf(const struct nm_node *node, const void *context)
{
    (void)context;
    if (!nm_node_is_leaf(node))
        return 0;
    return node->type->head == NM_CONTENT && node->type->derived == NULL ? 1 : 0.2;
}

/* Each use of a named type is a type of its own, so likeness goes by name. */
static double weigh_likeness(const struct nm_node *node, const void *context)
{
    const struct nm_type *type = node->type, *like = ((const struct nm_node *)context)->type;
    if (type->kind != like->kind || node->missing)
        return 0;
    bool same_name = like->type_name != NULL ? type->type_name == like->type_name
                                             : like->field != NULL && type->field == like->field;
    return type == like || same_name;
}

const struct nm_node *nm_mutation_donor(struct nm_mutation *mutation, const struct nm_node *like)
{
    struct nm_mutator *mutator = mutation->mutator;
    for (size_t tries = nm_rng_below(mutator->rng, 3) + 1; tries-- > 0;) {
        /* The last try is a message of the same type, which surely has such a field. */
        const struct nm_message *message = tries == 0
                                               ? mutation->test.steps.items[mutation->focus].message
                                               : nm_mutation_any_message(mutation);
        size_t step;
        const struct nm_case *donor =
            message ? mutator->find_donor(mutator->context, message, &step) : NULL;
        const struct nm_node *node =
            donor ? nm_pick_node(mutator->rng, donor->steps.items[step].root, weigh_likeness, like)
                  : NULL;
        if (node != NULL)
            return node;
    }
    return NULL;
}

struct nm_bytes_edit nm_mutation_edit(struct nm_mutation *mutation, const struct nm_node *field)
{
    struct nm_mutator *mutator = mutation->mutator;
    nm_buffer_clear(&mutator->value);
    nm_buffer_add(&mutator->value, nm_node_bytes(mutation->arena, field));
    return (struct nm_bytes_edit){ &mutator->value, mutator->rng, mutator->words };
}

void nm_mutation_set(struct nm_mutation *mutation, struct nm_node *field)
{
    nm_node_set_bytes(mutation->arena, field, nm_buffer_span(&mutation->mutator->value));
}

const struct nm_message *nm_mutation_any_message(struct nm_mutation *mutation)
{
    const struct nm_mutator *mutator = mutation->mutator;
    size_t count = mutator->protocol->message_count;
    size_t index = nm_rng_weighted(mutator->rng, mutator->message_shares, count);
    return index < count ? &mutator->protocol->messages[index] : NULL;
}

bool nm_mutation_insert(struct nm_mutation *mutation, size_t at, struct nm_step step)
{
    if (mutation->test.steps.count >=
        NM_MIN(mutation->first + NM_MAX_MUTATED_STEPS, NM_MAX_GROWN_STEPS))
        return false;
    mutation->focus = NM_MIN(at, mutation->test.steps.count);
    mutation->owns_focus = false;
    size_t count = mutation->test.steps.count;
    step.act = NM_ACT_SEND;
    step.connection = count > 0 ? mutation->test.steps.items[NM_MIN(at, count - 1)].connection : 0;
    nm_case_insert(mutation->arena, &mutation->test, at, step);
    return true;
}

void nm_field_randomise(struct nm_mutation *mutation, struct nm_node *field)
{
    struct nm_rng *rng = mutation->mutator->rng;
    if (field->type->kind == NM_INTEGER) {
        /* Of any magnitude: nearly every number of 32 bits is merely huge. */
        unsigned bits = (unsigned)nm_rng_between(rng, 1, NM_MIN(NM_MAX(field->type->bits, 8), 64));
        nm_node_set_number(mutation->arena, field, nm_rng_next(rng) >> (64 - bits));
        return;
    }
    struct nm_buffer *value = nm_mutation_edit(mutation, field).value;
    if (value->size == 0)
        nm_buffer_add_run(value, 0, nm_rng_between(rng, 1, 8));
    nm_rng_fill(rng, value->bytes, value->size);
    for (size_t i = 0; mutation->test.protocol->textual && i < value->size; i++)
        value->bytes[i] = (uint8_t)(' ' + value->bytes[i] % ('~' - ' ' + 1));
    nm_mutation_set(mutation, field);
}

void nm_field_zero(struct nm_mutation *mutation, struct nm_node *field)
{
    if (field->type->kind == NM_INTEGER ||
        (mutation->test.protocol->textual && nm_rng_one_in(mutation->mutator->rng, 2))) {
        nm_node_set_number(mutation->arena, field, 0);
        return;
    }
    struct nm_buffer *value = nm_mutation_edit(mutation, field).value;
    size_t size = NM_MAX(value->size, 1);
    nm_buffer_clear(value);
    nm_buffer_add_run(value, 0, size);
    nm_mutation_set(mutation, field);
}

void nm_field_empty(struct nm_mutation *mutation, struct nm_node *field)
{
    nm_node_set_bytes(mutation->arena, field, NM_SPAN(""));
}

void nm_field_set_one_of(struct nm_mutation *mutation, struct nm_node *field,
                         const struct nm_constants *constants)
{
    struct nm_rng *rng = mutation->mutator->rng;
    const struct nm_constant *constant = &constants->items[nm_rng_below(rng, constants->count)];
    if (constant->numeric && constant->last != constant->number)
        nm_node_set_number(mutation->arena, field,
                           constant->number +
                               nm_rng_between(rng, 0, constant->last - constant->number));
    else
        nm_node_set_constant(mutation->arena, field, constant);
}
