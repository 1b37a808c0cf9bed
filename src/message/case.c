#include "message/case.h"

#include "message/eval.h"

struct nm_step nm_step_build(struct nm_arena *arena, const struct nm_message *message,
                             struct nm_rng *rng)
{
    return (struct nm_step){ .message = message, .root = nm_node_build(arena, message->type, rng) };
}

struct nm_step nm_step_of_act(struct nm_arena *arena, const struct nm_protocol *protocol,
                              unsigned connection, enum nm_act act)
{
    struct nm_step step = nm_step_build(arena, protocol->unknown, NULL);
    step.connection = connection;
    step.act = act;
    return step;
}

size_t nm_case_steps_alone(const struct nm_case *test)
{
    size_t count = 0;
    while (count < test->steps.count && test->steps.items[count].connection == 0 &&
           test->steps.items[count].act == NM_ACT_SEND)
        count++;
    return count;
}

unsigned nm_case_connections(const struct nm_case *test)
{
    unsigned highest = 0;
    for (size_t i = 0; i < test->steps.count; i++)
        highest = NM_MAX(highest, test->steps.items[i].connection);
    return highest + 1;
}

bool nm_case_may_join(const struct nm_case *test, size_t step)
{
    if (step + 1 >= test->steps.count)
        return false;
    const struct nm_step *next = &test->steps.items[step + 1];
    return next->connection == test->steps.items[step].connection &&
           (next->act == NM_ACT_SEND ||
            (nm_act_leaves(next->act) && test->protocol->transport == NM_TCP));
}

struct nm_step nm_step_clone(struct nm_arena *arena, const struct nm_step *step)
{
    struct nm_step clone = *step;
    clone.root = nm_node_clone(arena, step->root);
    return clone;
}

static struct nm_case duplicate(struct nm_arena *arena, const struct nm_case *original,
                                struct nm_node *(*tree)(struct nm_arena *, const struct nm_node *))
{
    struct nm_case copy = *original;
    copy.steps.capacity = copy.steps.count;
    copy.steps.items = NM_NEW(arena, struct nm_step, copy.steps.count + 1);
    for (size_t i = 0; i < copy.steps.count; i++) {
        copy.steps.items[i] = original->steps.items[i];
        copy.steps.items[i].root = tree(arena, original->steps.items[i].root);
    }
    return copy;
}

struct nm_case nm_case_clone(struct nm_arena *arena, const struct nm_case *original)
{
    return duplicate(arena, original, nm_node_clone);
}

struct nm_case nm_case_copy(struct nm_arena *arena, const struct nm_case *original)
{
    return duplicate(arena, original, nm_node_copy);
}

void nm_case_insert(struct nm_arena *arena, struct nm_case *test, size_t index, struct nm_step step)
{
    index = NM_MIN(index, test->steps.count);
    NM_ARENA_PUSH(arena, test->steps, step);
    struct nm_step *place = &test->steps.items[index];
    memmove(place + 1, place, (test->steps.count - 1 - index) * sizeof step);
    *place = step;
}

void nm_case_remove(struct nm_case *test, size_t index)
{
    struct nm_step *place = &test->steps.items[index];
    memmove(place, place + 1, (--test->steps.count - index) * sizeof *place);
}

struct nm_node *nm_step_settle(struct nm_arena *arena, const struct nm_step *step)
{
    struct nm_node *root = nm_node_clone(arena, step->root);
    nm_derive(&(struct nm_scope){ .arena = arena, .node = root }, root);
    return root;
}

uint64_t nm_step_hash(const struct nm_step *step, uint64_t seed)
{
    uint64_t manner = step->delivery | step->act << 8 | step->connection << 16;
    uint64_t hash = nm_mix(nm_mix(seed, step->message->index), manner);
    hash = nm_mix(hash, step->delivery == NM_DELIVER_SPLIT ? step->split_at : 0);
    const struct nm_node *root = step->root;
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        if (node->type->derived != NULL || node->pin != NM_PIN_NONE)
            hash = nm_mix(hash, (uint64_t)node->amount << 8 | node->pin);
        if (node->type->selectors.count > 0)
            hash = nm_span_hash(node->type->selectors.items[0].bytes, hash);
        if (nm_node_is_leaf(node) && node->type->argument == NULL)
            hash = nm_span_hash(node->bytes, nm_mix(hash, node->numeric ? node->number : 0));
    }
    return hash;
}
