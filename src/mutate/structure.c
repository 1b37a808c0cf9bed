/* Changes that keep a message well formed, or nearly, and changes to how it is delivered. */
#include "message/parse.h"
#include "mutate/fields.h"
#include "protocol/hook.h"

enum { LEAST_NAME = 3 };

static double weigh_variable(const struct nm_node *node, const void *context)
{
    (void)context;
    const struct nm_type *type = node->type;
    if (!nm_type_is_leaf(type))
        return 1;
    return type->derived == NULL && (type->values.count > 1 || type->like != NULL);
}

static bool vary_field(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_node *field = nm_mutation_pick(mutation, weigh_variable, NULL);
    if (field != NULL)
        nm_node_replace(field, nm_node_build(mutation->arena, field->type, mutation->mutator->rng));
    return field != NULL;
}

static double weigh_tries(const struct nm_node *node, const void *context)
{
    (void)context;
    return (double)node->type->tries.count;
}

static bool try_listed_value(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_node *field = nm_mutation_pick(mutation, weigh_tries, NULL);
    if (field != NULL)
        nm_field_set_one_of(mutation, field, &field->type->tries);
    return field != NULL;
}

static double weigh_choice(const struct nm_node *node, const void *context)
{
    (void)context;
    return node->type->kind == NM_CHOICE && !node->raw && node->first != NULL;
}

/* To any alternative, not only those that valid sessions use. */
static bool switch_choice(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_rng *rng = mutation->mutator->rng;
    struct nm_node *choice = nm_mutation_pick(mutation, weigh_choice, NULL);
    if (choice == NULL)
        return false;
    const struct nm_types *all = &choice->type->children;
    nm_node_replace(choice->first,
                    nm_node_build(mutation->arena, all->items[nm_rng_below(rng, all->count)], rng));
    if (choice->type->chooser != NULL) /* or else it follows its expression again when it is sent */
        nm_node_pin(choice, nm_rng_one_in(rng, 2) ? NM_PIN_VALUE : NM_PIN_NONE, 0);
    return true;
}

static double weigh_part(const struct nm_node *node, const void *context)
{
    (void)context;
    return node->parent != NULL && node->type->head == NM_CONTENT && node->type->derived == NULL;
}

static bool graft_field(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_node *field = nm_mutation_pick(mutation, weigh_part, NULL);
    const struct nm_node *donor = field ? nm_mutation_donor(mutation, field) : NULL;
    if (donor == NULL)
        return false;
    if (donor->type == field->type)
        nm_node_replace(field, nm_node_clone(mutation->arena, donor));
    else if (field->type->recursion != NULL) /* from another level, which is another type */
        nm_node_replace(
            field,
            nm_parse(mutation->arena, field->type,
                     nm_arena_copy(mutation->arena, nm_node_bytes(mutation->arena, donor)), true)
                .root);
    else if (donor->numeric)
        nm_node_set_number(mutation->arena, field, donor->number);
    else
        nm_node_set_bytes(mutation->arena, field, nm_node_bytes(mutation->arena, donor));
    return true;
}

static double weigh_filled_list(const struct nm_node *node, const void *context)
{
    (void)context;
    return node->type->kind == NM_LIST && !node->raw && node->first && node->type->most > 1;
}

/* Empties it, leaves one item, moves an item, or fills it with copies of one. */
static bool reshape_list(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_rng *rng = mutation->mutator->rng;
    struct nm_node *list = nm_mutation_pick(mutation, weigh_filled_list, NULL);
    if (list == NULL)
        return false;
    size_t count = nm_node_count(list);
    struct nm_node *item = nm_node_child(list, nm_rng_below(rng, count));
    size_t way = nm_rng_below(rng, 6);
    if (way == 0 && count < 64) {
        size_t room = 8192 / (nm_node_size(item) + 4);
        size_t copies = (size_t)2 << nm_rng_below(rng, 8);
        for (size_t left = NM_MIN(copies, room); left > 0; left--)
            nm_node_insert(list, 0, nm_node_clone(mutation->arena, item));
        return true;
    }
    nm_node_remove(item);
    while (way > 1 && list->first != NULL)
        nm_node_remove(list->first);
    if (way != 2)
        nm_node_insert(list, nm_rng_below(rng, count), item);
    return true;
}

/* The sizes around it are repaired, so that it ends early and yet is consistent. */
static bool cut_short(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_node *field = nm_mutation_pick(mutation, weigh_part, NULL);
    if (field == NULL)
        return false;
    for (struct nm_node *next; field != NULL && field->type->extent != NM_EXTENT_EOL;
         field = next) {
        next = field->next;
        if (!field->type->fixed &&
            !(field->type->kind == NM_INTEGER && field->type->encoding == NM_BITS))
            nm_field_empty(mutation, field);
    }
    return true;
}

/* Gives an argument to a command that has none, or one more than the layout knows. */
static bool add_stray(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_node *last = nm_mutation_pick(mutation, nm_weigh_leaf, NULL);
    if (last == NULL || last->parent == NULL || last->parent->type->kind != NM_RECORD)
        return false;
    while (last->next != NULL && last->type->extent != NM_EXTENT_EOL)
        last = last->next;
    struct nm_node *stray = nm_node_stray(mutation->arena, NM_SPAN(""));
    struct nm_bytes_edit edit = nm_mutation_edit(mutation, stray);
    nm_bytes_dictionary(&edit);
    if (nm_rng_one_in(edit.rng, 3))
        nm_bytes_havoc(&edit);
    if (mutation->test.protocol->textual)
        nm_bytes_put(&edit, 0, 0, NM_SPAN(" "));
    nm_mutation_set(mutation, stray);
    nm_node_insert(last->parent, nm_node_index(last) + (last->type->extent != NM_EXTENT_EOL),
                   stray);
    return true;
}

static double weigh_name(const struct nm_node *node, const void *context)
{
    (void)context;
    return nm_node_is_leaf(node) && node->type->kind == NM_BYTES &&
           node->type->head == NM_CONTENT && node->type->derived == NULL &&
           node->bytes.size >= LEAST_NAME && !nm_node_is_fixed(node);
}

/* True when the step held the name. */
static bool rename_in(struct nm_mutation *mutation, struct nm_step *step, struct nm_span name,
                      struct nm_span new_name)
{
    bool renamed = false;
    *step = nm_step_clone(mutation->arena, step);
    for (struct nm_node *node = step->root; node != NULL; node = nm_node_walk(step->root, node)) {
        size_t at = weigh_name(node, NULL) > 0 ? nm_span_find(node->bytes, name) : NM_NOT_FOUND;
        if (at == NM_NOT_FOUND)
            continue;
        struct nm_bytes_edit edit = nm_mutation_edit(mutation, node);
        nm_bytes_put(&edit, at, name.size, new_name);
        nm_mutation_set(mutation, node);
        renamed = true;
    }
    return renamed;
}

/* Changes a value here and in the later messages alike, so that a file that is made under an odd
 * name is also read under it. */
static bool rename_throughout(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    static void (*const changes[])(struct nm_bytes_edit *) = {
        nm_bytes_dictionary, nm_bytes_token,    nm_bytes_troublesome,
        nm_bytes_havoc,      nm_bytes_long_run,
    };
    (void)strategy;
    struct nm_node *field = nm_mutation_pick(mutation, weigh_name, NULL);
    if (field == NULL)
        return false;
    size_t focus = mutation->focus;
    if (focus + 1 == mutation->test.steps.count) {
        mutation->focus++;
        nm_mutation_insert_any(mutation);
        mutation->focus = focus;
    }
    struct nm_span name = field->bytes;
    struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
    changes[nm_rng_below(edit.rng, NM_COUNT(changes))](&edit);
    nm_mutation_set(mutation, field);
    bool recurs = false;
    for (size_t i = focus + 1; i < mutation->test.steps.count; i++)
        recurs |= rename_in(mutation, &mutation->test.steps.items[i], name, field->bytes);
    return recurs;
}

static double weigh_transform(const struct nm_node *node, const void *context)
{
    (void)context;
    return node->type->kind == NM_TRANSFORM;
}

/* For the server's decoder, which the other strategies give only what is well encoded. */
static bool break_encoding(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    if (nm_mutation_pick(mutation, weigh_transform, NULL) == NULL)
        return false;
    struct nm_step *step = &mutation->test.steps.items[mutation->focus];
    step->root = nm_step_settle(mutation->arena, step);
    struct nm_node *field = nm_mutation_pick(mutation, weigh_transform, NULL);
    if (field == NULL)
        return false;
    struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
    nm_bytes_havoc(&edit);
    nm_mutation_set(mutation, field);
    return true;
}

static bool change_delivery(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    const struct nm_protocol *protocol = mutation->test.protocol;
    bool has_records = protocol->layer != NULL && protocol->layer->packs_datagrams;
    if (mutation->focus >= mutation->test.steps.count ||
        (protocol->transport != NM_TCP && !has_records))
        return false;
    struct nm_rng *rng = mutation->mutator->rng;
    struct nm_step *step = &mutation->test.steps.items[mutation->focus];
    size_t size = nm_node_size(step->root);
    if (mutation->focus + 1 < mutation->test.steps.count && nm_rng_one_in(rng, 2)) {
        step->delivery = NM_DELIVER_JOINED;
        return true;
    }
    if (size < 2)
        return false;
    step->delivery = NM_DELIVER_SPLIT;
    step->split_at = nm_rng_between(rng, 1, size - 1);
    return true;
}

const struct nm_strategy nm_structure_strategies[] = {
    { "vary-field", NM_LEVEL_STRUCTURE, 4, vary_field },
    { "listed-value", NM_LEVEL_STRUCTURE, 2, try_listed_value },
    { "switch-choice", NM_LEVEL_STRUCTURE, 2, switch_choice },
    { "graft-field", NM_LEVEL_STRUCTURE, 3, graft_field },
    { "reshape-list", NM_LEVEL_STRUCTURE, 1.5, reshape_list },
    { "nesting", NM_LEVEL_STRUCTURE, 2, nm_mutate_nesting },
    { "break-encoding", NM_LEVEL_STRUCTURE, 1, break_encoding },
    { "cut-short", NM_LEVEL_STRUCTURE, 1, cut_short },
    { "extra-argument", NM_LEVEL_STRUCTURE, 1.5, add_stray },
    { "rename-throughout", NM_LEVEL_STRUCTURE, 4, rename_throughout },
    { "split-or-join", NM_LEVEL_STRUCTURE, 0.7, change_delivery },
    { 0 },
};
