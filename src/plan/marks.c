#include "plan/marks.h"

#include "base/map.h"
#include "base/rng.h"

/* By state, how many distinct transitions of the paths enter it. The caller frees it. */
static size_t *count_prefixes(const struct nm_paths *paths)
{
    size_t *prefixes = nm_alloc(paths->states.count, sizeof *prefixes);
    struct nm_map counted = { 0 };
    for (size_t i = 0; i < paths->all.count; i++) {
        const struct nm_test_path *path = &paths->all.items[i];
        for (size_t at = 0; at < path->count; at++)
            prefixes[path->items[at].to] +=
                nm_map_add(&counted, nm_path_step_key(&path->items[at]));
    }
    nm_map_free(&counted);
    return prefixes;
}

struct nm_mark_counts nm_paths_mark(struct nm_paths *paths, enum nm_marking marking)
{
    struct nm_mark_counts counts = { 0 };
    struct nm_map tested = { 0 };
    size_t *prefixes = count_prefixes(paths);
    for (size_t i = 0; i < paths->all.count; i++) {
        const struct nm_test_path *path = &paths->all.items[i];
        for (size_t at = 0; at < path->count; at++) {
            struct nm_path_step *step = &path->items[at];
            uint64_t key = nm_path_step_key(step);
            if (marking == NM_MARKING_PAIR && at > 0)
                key = nm_mix(key, nm_path_step_key(step - 1));
            step->fuzz = nm_map_add(&tested, key) || marking == NM_MARKING_NONE ||
                         (marking == NM_MARKING_PAPER && prefixes[step->from] > 1);
            counts.steps++;
            counts.fuzzed += step->fuzz;
        }
    }
    nm_map_free(&tested);
    free(prefixes);
    return counts;
}
