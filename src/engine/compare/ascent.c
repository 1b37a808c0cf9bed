#include "engine/compare/ascent.h"

#include "mutate/view.h"

enum {
    MOST_VALUES = 32, /* a variable with more is a count or a size, and only closeness tells */
    MOST_FOOTHOLDS = 96,
    FEW = 3,
};

void nm_ascent_free(struct nm_ascent *ascent)
{
    free(ascent->footholds.items);
    nm_map_free(&ascent->values);
}

size_t nm_climb_place(const struct nm_climb_move *move, const struct nm_case *from)
{
    return from->steps.count - move->before_observer;
}

/* For a table that takes each key once. Letters suit text and binary alike. */
static struct nm_step vary(struct nm_step step, size_t which, uint32_t serial,
                           struct nm_arena *arena)
{
    enum { LETTERS = 26, PLACES = 3 };
    struct nm_view view = nm_view_of(arena, &step);
    for (size_t i = 0; i < view.leaves.count; i++) {
        const struct nm_view_leaf *leaf = &view.leaves.items[i];
        if (!nm_view_leaf_is_value(leaf) || leaf->size == 0 || --which > 0)
            continue;
        struct nm_step varied = nm_step_clone(arena, &view.step);
        if (leaf->node->type->kind == NM_INTEGER) {
            nm_node_set_number(arena, nm_node_at(varied.root, leaf->place), serial % UINT16_MAX);
            return varied;
        }
        uint8_t letters[PLACES];
        size_t size = NM_MIN(leaf->size, PLACES);
        for (size_t n = 0; n < size; n++, serial /= size == 1 ? 1 : LETTERS)
            letters[n] = (uint8_t)(size == 1 ? serial : 'a' + serial % LETTERS);
        struct nm_splice splice = { leaf->at + leaf->size - size, size, nm_span_of(letters, size) };
        return nm_view_splice(&view, splice, arena, &varied) ? varied : step;
    }
    return step;
}

bool nm_climb_case(const struct nm_climb_move *move, const struct nm_case *from, uint32_t *serial,
                   struct nm_arena *arena, struct nm_case *out)
{
    size_t count = nm_climb_place(move, from);
    size_t room = count < NM_MAX_GROWN_STEPS ? NM_MAX_GROWN_STEPS - count - 1 : 0;
    size_t times = NM_MIN(move->times, room / move->length);
    struct nm_step *steps = NM_NEW(arena, struct nm_step, count + times * move->length + 1);
    memcpy(steps, from->steps.items, count * sizeof *steps);
    for (size_t i = 0; i < times; i++) {
        ++*serial;
        for (size_t n = 0; n < move->length; n++)
            steps[count++] = move->varied > 0 ? vary(move->unit[n], move->varied, *serial, arena)
                                              : move->unit[n];
    }
    steps[count++] = from->steps.items[from->steps.count - 1];
    *out = (struct nm_case){ from->protocol, { steps, count, count } };
    return times > 0;
}

static void keep(struct nm_ascent *ascent, const struct nm_prober *prober,
                 const struct nm_case *test, const struct nm_climb_move *move,
                 const struct nm_operands *hit)
{
    struct nm_keeping *keeping = &prober->work->keeping;
    if (ascent->footholds.count == MOST_FOOTHOLDS)
        return;
    struct nm_case reached = *test;
    reached.steps.count = NM_MIN(reached.steps.count, (size_t)hit->step + 1);
    struct nm_foothold foothold = { nm_keep_copy(keeping, &reached), nm_operands_distance(hit),
                                    *move };
    struct nm_case unit = { test->protocol, { foothold.move.unit, move->length } };
    memcpy(foothold.move.unit, nm_keep_copy(keeping, &unit).steps.items,
           move->length * sizeof(struct nm_step));
    NM_PUSH(ascent->footholds, foothold);
    ascent->gains++;
}

/* The footholds that were kept for their values lead nowhere in particular. */
static void forget_states(struct nm_ascent *ascent)
{
    ascent->gains = 0;
    for (size_t i = 0; i < ascent->footholds.count; i++)
        ascent->footholds.items[i].is_explored |=
            ascent->footholds.items[i].distance > ascent->closest;
}

/* At this pace, will it get there before the case is too long? */
static bool is_in_reach(uint64_t before, uint64_t now, const struct nm_climb_move *move)
{
    return now / (before - now) < NM_MAX_GROWN_STEPS / (move->times * move->length) + 1;
}

bool nm_ascent_weigh(struct nm_ascent *ascent, const struct nm_prober *prober,
                     const struct nm_case *test, const struct nm_climb_move *move)
{
    const struct nm_operands *closest = NULL, *fresh[FEW];
    size_t fresh_count = 0;
    uint64_t before = ascent->closest;
    for (size_t i = 0; i < prober->operands.count; i++) {
        const struct nm_operands *hit = &prober->operands.items[i];
        if (hit->comparer != ascent->comparer)
            continue;
        if (nm_operands_distance(hit) < ascent->closest) {
            ascent->closest = nm_operands_distance(hit);
            closest = hit;
        }
        if (ascent->values.count == MOST_VALUES ||
            !nm_map_add(&ascent->values, nm_mix(hit->left, hit->right)))
            continue;
        fresh[fresh_count++ % FEW] = hit;
        if (ascent->values.count == MOST_VALUES)
            forget_states(ascent);
    }
    if (move == NULL)
        return false;
    if (closest != NULL && !is_in_reach(before, ascent->closest, move))
        closest = NULL;
    /* What follows a message's bytes has a new value in each. */
    bool is_state = fresh_count <= FEW && move->times == 1 && !ascent->comparer->by_bytes;
    for (size_t i = 0; i < fresh_count && is_state; i++)
        if (fresh[i] != closest)
            keep(ascent, prober, test, move, fresh[i]);
    if (closest != NULL)
        keep(ascent, prober, test, move, closest);
    return closest != NULL;
}

size_t nm_ascent_next(const struct nm_ascent *ascent)
{
    const struct nm_foothold *footholds = ascent->footholds.items;
    size_t best = NM_NOT_FOUND;
    for (size_t i = 0; i < ascent->footholds.count; i++)
        if (!footholds[i].is_explored &&
            (best == NM_NOT_FOUND || footholds[i].distance <= footholds[best].distance))
            best = i;
    return best;
}
