#include "triage/scrutiny.h"

#include "triage/fillings.h"
#include "triage/leak_row.h"

enum {
    QUICK_FILLINGS = 4,
    SURE_FILLINGS = 8, /* where the byte is the filling itself */
    /* Any other byte may follow one random bit, such as the number of digits in a port before it.
     * That passes 8 runs once in 128 times, and these once in 2^27. */
    WARY_FILLINGS = 28,
    MOST_HALVINGS = 48, /* twice what some millions of sites would need */
    PROLONGED_SECONDS = 10,
};

struct scrutiny {
    const struct nm_scenario *scenario;
    struct nm_player_config config;
    bool is_quick;
    struct nm_showing *showing;
};

static enum nm_status play_watched(struct scrutiny *scrutiny, struct nm_heap_watch watch,
                                   struct nm_error *err)
{
    watch.is_thorough = true;
    scrutiny->config.target.heap = (struct nm_heap_config){ .is_required = true, .watch = watch };
    return nm_scenario_play(scrutiny->scenario, &scrutiny->config, scrutiny->showing, err);
}

static const struct nm_heap_link *heap_of(const struct scrutiny *scrutiny)
{
    return nm_target_heap(nm_player_target(scrutiny->showing->player));
}

static enum nm_status show_end_fenced(struct scrutiny *scrutiny, struct nm_error *err)
{
    return play_watched(scrutiny, (struct nm_heap_watch){ NM_FENCE_AT_END }, err);
}

static enum nm_status show_start_fenced(struct scrutiny *scrutiny, struct nm_error *err)
{
    return play_watched(scrutiny, (struct nm_heap_watch){ NM_FENCE_AT_START }, err);
}

/* Replies */

/* Gives the other filling to ever fewer sites, until one alone moves the byte. */
static enum nm_status find_block(struct scrutiny *scrutiny, const struct nm_filled_place *place,
                                 struct nm_fault *block, struct nm_error *err)
{
    uint32_t from = 1, to = UINT32_MAX, tried_to = to;
    for (int halvings = 0; halvings < MOST_HALVINGS && from <= tried_to; halvings++) {
        NM_TRY(play_watched(
            scrutiny, (struct nm_heap_watch){ .other_from = from, .other_to = tried_to }, err));
        const struct nm_heap_link *heap = heap_of(scrutiny);
        if (nm_filled_place_moved(place, &scrutiny->showing->run)) {
            from = heap->shared->lowest_other;
            to = heap->shared->highest_other;
            if (from == to) {
                *block = heap->other_block;
                break;
            }
            tried_to = from + (to - from) / 2;
        } else if (tried_to == to) {
            break;
        } else {
            from = tried_to + 1;
            tried_to = to;
        }
    }
    return NM_OK;
}

static size_t runs_to_believe(const struct scrutiny *scrutiny, const struct nm_filled_place *place)
{
    if (scrutiny->is_quick)
        return QUICK_FILLINGS;
    return place->usual == NM_HEAP_FILLING ? SURE_FILLINGS : WARY_FILLINGS;
}

static enum nm_status show_fillings(struct scrutiny *scrutiny, struct nm_error *err)
{
    struct nm_showing *showing = scrutiny->showing;
    struct nm_filled_runs runs = { 0 };
    struct nm_filled_place place = { 0 };
    enum nm_status status = NM_OK;
    bool differs = true;
    scrutiny->config.target.plain = false;
    for (size_t i = 0; differs && i < runs_to_believe(scrutiny, &place); i++) {
        struct nm_heap_watch watch = { .other_to = nm_has_other_filling(i) ? UINT32_MAX : 0 };
        status = play_watched(scrutiny, watch, err);
        if (status == NM_OK)
            nm_filled_runs_add(&runs, &showing->run);
        differs = status == NM_OK && (i == 0 || nm_filled_runs_differ(&runs, &place));
    }
    nm_filled_runs_free(&runs);
    if (!differs)
        return status;
    struct nm_fault block = { 0 };
    if (!scrutiny->is_quick)
        NM_TRY(find_block(scrutiny, &place, &block, err));
    nm_add_filling_fault(&showing->run, &place, block, &showing->arena);
    nm_symptoms_of(&showing->run, &showing->symptoms);
    return NM_OK;
}

/* Leaks */

static enum nm_status play_again(void *context, enum nm_leak_step step,
                                 const struct nm_result **result, struct nm_error *err)
{
    struct scrutiny *scrutiny = context;
    struct nm_showing *showing = scrutiny->showing;
    struct nm_heap_request request = { { .is_thorough = true }, step };
    struct nm_play_options options = { .recording = &showing->recording,
                                       .arena = &showing->arena,
                                       .heap = &request };
    nm_arena_reset(&showing->arena);
    *result = &showing->run.result;
    NM_TRY(nm_player_play(showing->player, &scrutiny->scenario->items[showing->played - 1],
                          &options, &showing->run, err));
    nm_symptoms_of(&showing->run, &showing->symptoms);
    return NM_OK;
}

static enum nm_status show_leaks(struct scrutiny *scrutiny, struct nm_error *err)
{
    const struct nm_symptoms *symptoms = &scrutiny->showing->symptoms;
    scrutiny->config.target.plain = false;
    NM_TRY(play_watched(scrutiny, (struct nm_heap_watch){ 0 }, err));
    if (scrutiny->showing->run.result.outcome != NM_OUTCOME_FINISHED)
        return NM_OK;
    NM_TRY(nm_leak_row_finish(play_again, scrutiny, 0, err));
    for (size_t i = 0; i < symptoms->count && !scrutiny->is_quick; i++)
        if (symptoms->items[i].fault != NULL && nm_is_descriptor_leak(symptoms->items[i].fault))
            return nm_leak_row_prolong(play_again, scrutiny, PROLONGED_SECONDS, err);
    return NM_OK;
}

static const struct {
    enum nm_way way;
    enum nm_status (*show)(struct scrutiny *scrutiny, struct nm_error *err);
} guarded_ways[] = {
    { NM_WAY_END_FENCED, show_end_fenced },
    { NM_WAY_START_FENCED, show_start_fenced },
    { NM_WAY_FILLINGS, show_fillings },
    { NM_WAY_LEAKS, show_leaks },
};

enum nm_status nm_scenario_scrutinise(const struct nm_scenario *scenario,
                                      const struct nm_player_config *config, unsigned ways,
                                      struct nm_showing *showing, struct nm_error *err)
{
    bool is_remote = nm_executor_traits(config->target.executor)->is_remote;
    if (ways == 0 || (ways & NM_WAY_PLAIN) || is_remote) {
        NM_TRY(nm_scenario_play(scenario, config, showing, err));
        if (showing->symptoms.count > 0 || is_remote)
            return NM_OK;
    }
    for (size_t i = 0; i < NM_COUNT(guarded_ways); i++) {
        if (!(ways & guarded_ways[i].way))
            continue;
        struct scrutiny scrutiny = { scenario, *config, !config->target.plain, showing };
        /* The wait for a late fault has been had. */
        scrutiny.config.target.plain &= !(ways & NM_WAY_PLAIN);
        NM_TRY(guarded_ways[i].show(&scrutiny, err));
        showing->way = guarded_ways[i].way;
        const struct nm_heap_link *heap = heap_of(&scrutiny);
        if (showing->symptoms.count > 0 || heap->shared->allocator != NM_ALLOCATOR_GUARDED)
            break;
    }
    return NM_OK;
}

unsigned nm_ways_for_cause(const char *cause)
{
    struct nm_span text = nm_span_of_text(cause);
    if (nm_span_starts_with(text, NM_SPAN(NM_CAUSE_MEMORY_LEAK)) ||
        nm_span_starts_with(text, NM_SPAN(NM_CAUSE_DESCRIPTOR_LEAK)))
        return NM_WAY_LEAKS;
    return nm_span_starts_with(text, NM_SPAN(NM_CAUSE_HEAP_IN_REPLY)) ? NM_WAY_FILLINGS
                                                                      : NM_WAYS_OF_MISUSE;
}

unsigned nm_ways_for_finding(const struct nm_finding *finding)
{
    return finding->cause != NULL && nm_is_heap_description(finding->cause)
               ? nm_ways_for_cause(finding->title)
               : 0;
}
