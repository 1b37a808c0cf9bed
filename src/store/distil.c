/* Set cover in two passes. The first takes, smallest case first, each that brings anything new. The
 * second drops, largest first, each whose every goal another chosen case reaches too. */
#include "store/distil.h"

#include "base/map.h"
#include "base/rng.h"
#include "store/journal.h"

struct distiller {
    struct nm_map reached_by; /* for each goal, how many chosen cases reach it */
    NM_ARRAY(uint64_t) goals; /* of the case in hand, each once */
    struct nm_map listed;
    struct nm_arena arena;
};

static void load_goals(struct distiller *distiller, const struct nm_distil_case *candidate)
{
    distiller->goals.count = 0;
    nm_map_clear(&distiller->listed);
    nm_arena_reset(&distiller->arena);
    struct nm_journal_note note;
    if (!nm_journal_decode(candidate->note, &distiller->arena, &note))
        return;
    const struct nm_kept *kept = &note.kept;
    for (size_t i = 0; i < kept->feature_count; i++)
        NM_PUSH(distiller->goals, nm_mix(nm_scramble(kept->identity), kept->features[i]));
    for (size_t i = 0; i < kept->transition_count; i++)
        if (nm_map_add(&distiller->listed, kept->transitions[i]))
            NM_PUSH(distiller->goals, kept->transitions[i]);
    if (*kept->rule != '\0')
        NM_PUSH(distiller->goals, nm_span_hash(nm_span_of_text(kept->rule), 0));
}

static bool has_goal_reached_by(struct distiller *distiller, uint64_t cases)
{
    for (size_t i = 0; i < distiller->goals.count; i++)
        if (*nm_map_at(&distiller->reached_by, distiller->goals.items[i]) == cases)
            return true;
    return false;
}

static void set_chosen(struct distiller *distiller, struct nm_distil_case *candidate, bool chosen)
{
    candidate->chosen = chosen;
    for (size_t i = 0; i < distiller->goals.count; i++)
        *nm_map_at(&distiller->reached_by, distiller->goals.items[i]) += chosen ? 1 : UINT64_MAX;
}

static int by_size(const void *a, const void *b)
{
    const struct nm_distil_case *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->size != right->size)
        return left->size < right->size ? -1 : 1;
    return (left > right) - (left < right);
}

void nm_distil(struct nm_distil_case *cases, size_t count)
{
    struct distiller distiller = { 0 };
    void **order = nm_alloc(count + 1, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = &cases[i];
    qsort(order, count, sizeof *order, by_size);
    for (size_t i = 0; i < count; i++) {
        load_goals(&distiller, order[i]);
        if (has_goal_reached_by(&distiller, 0))
            set_chosen(&distiller, order[i], true);
    }
    for (size_t i = count; i-- > 0;) {
        struct nm_distil_case *candidate = order[i];
        if (!candidate->chosen)
            continue;
        load_goals(&distiller, candidate);
        if (!has_goal_reached_by(&distiller, 1))
            set_chosen(&distiller, candidate, false);
    }
    free(order);
    free(distiller.goals.items);
    nm_map_free(&distiller.reached_by);
    nm_map_free(&distiller.listed);
    nm_arena_free(&distiller.arena);
}
