/* SecFuzz's ten operators. A payload is an item of any list. */
#include "mutate/fields.h"

static bool insert_well_formed(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    const struct nm_message *message = nm_mutation_any_message(mutation);
    return message != NULL &&
           nm_mutation_insert(mutation, mutation->focus,
                              nm_step_build(mutation->arena, message, mutation->mutator->rng));
}

static double weigh_list(const struct nm_node *node, const void *context)
{
    (void)context;
    return node->type->kind == NM_LIST && !node->raw && nm_node_count(node) < node->type->most;
}

static double weigh_item(const struct nm_node *node, const void *context)
{
    (void)context;
    return node->parent != NULL && node->parent->type->kind == NM_LIST;
}

static bool insert_payload(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_rng *rng = mutation->mutator->rng;
    struct nm_node *list = nm_mutation_pick(mutation, weigh_list, NULL);
    if (list != NULL)
        nm_node_insert(list, nm_rng_below(rng, nm_node_count(list) + 1),
                       nm_node_build_item(mutation->arena, list->type, rng));
    return list != NULL;
}

static bool duplicate_payload(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_node *item = nm_mutation_pick(mutation, weigh_item, NULL);
    if (item == NULL || nm_node_size(item->parent) > NM_MAX_VALUE_SIZE)
        return false;
    nm_node_insert(item->parent, nm_node_index(item), nm_node_clone(mutation->arena, item));
    return true;
}

static bool remove_payload(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_node *item = nm_mutation_pick(mutation, weigh_item, NULL);
    if (item != NULL)
        nm_node_remove(item);
    return item != NULL;
}

static bool change_field(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    struct nm_node *field = nm_mutation_pick(mutation, nm_weigh_leaf, NULL);
    if (field == NULL)
        return false;
    if (strategy->change_field != NULL) {
        strategy->change_field(mutation, field);
        return true;
    }
    if (field->type->kind == NM_INTEGER && field->type->encoding == NM_BITS)
        return false;
    struct nm_bytes_edit edit = nm_mutation_edit(mutation, field);
    strategy->change_bytes(&edit);
    nm_mutation_set(mutation, field);
    return true;
}

static void append_random(struct nm_bytes_edit *edit)
{
    uint8_t bytes[512];
    size_t size = nm_rng_between(edit->rng, 1, nm_rng_one_in(edit->rng, 4) ? sizeof bytes : 8);
    nm_rng_fill(edit->rng, bytes, size);
    nm_bytes_put(edit, SIZE_MAX, 0, nm_span_of(bytes, size));
}

static void modify_byte(struct nm_bytes_edit *edit)
{
    if (edit->value->size == 0)
        nm_buffer_add_byte(edit->value, 0);
    edit->value->bytes[nm_rng_below(edit->rng, edit->value->size)] ^=
        (uint8_t)nm_rng_between(edit->rng, 1, 255);
}

static void terminate_string(struct nm_bytes_edit *edit)
{
    nm_bytes_put(edit, nm_rng_below(edit->rng, edit->value->size + 1), 0, NM_SPAN("\0"));
}

const struct nm_strategy nm_secfuzz_strategies[] = {
    { "insert-well-formed", NM_LEVEL_SECFUZZ, 1, insert_well_formed },
    { "insert-payload", NM_LEVEL_SECFUZZ, 1, insert_payload },
    { "duplicate-payload", NM_LEVEL_SECFUZZ, 1, duplicate_payload },
    { "remove-payload", NM_LEVEL_SECFUZZ, 1, remove_payload },
    { "field-random", NM_LEVEL_SECFUZZ, 1, change_field, .change_field = nm_field_randomise },
    { "field-zero", NM_LEVEL_SECFUZZ, 1, change_field, .change_field = nm_field_zero },
    { "field-append", NM_LEVEL_SECFUZZ, 1, change_field, .change_bytes = append_random },
    { "field-modify-byte", NM_LEVEL_SECFUZZ, 1, change_field, .change_bytes = modify_byte },
    { "field-empty", NM_LEVEL_SECFUZZ, 1, change_field, .change_field = nm_field_empty },
    { "field-terminate", NM_LEVEL_SECFUZZ, 1, change_field, .change_bytes = terminate_string },
    { 0 },
};
