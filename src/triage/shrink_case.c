#include "triage/shrink_case.h"

#include "triage/minimise.h"
#include "triage/scrutiny.h"

struct shrinking {
    struct nm_scenario scenario; /* its last case is the one that shrinks */
    struct nm_player_config server;
    unsigned ways;
    struct nm_showing showing;
    uint64_t wanted;
    size_t runs;
};

/* A case's effect is its finding. Without one, it is its last message's type and reply. */
static enum nm_status effect_of(struct shrinking *shrinking, const struct nm_case *test,
                                uint64_t *effect, struct nm_error *err)
{
    const struct nm_showing *showing = &shrinking->showing;
    shrinking->scenario.items[shrinking->scenario.count - 1] = *test;
    shrinking->runs++;
    NM_TRY(nm_scenario_scrutinise(&shrinking->scenario, &shrinking->server, shrinking->ways,
                                  &shrinking->showing, err));
    *effect = 0;
    if (showing->symptoms.count > 0) {
        *effect = showing->symptoms.items[0].signature;
    } else if (showing->run.turn_count > 0) {
        const struct nm_turn *last = &showing->run.turns[showing->run.turn_count - 1];
        *effect = nm_span_hash(nm_span_of_text(nm_turn_class(last)), last->message->index);
    }
    return NM_OK;
}

static enum nm_status ask(void *context, const struct nm_case *candidate,
                          enum nm_shrink_answer *answer, struct nm_error *err)
{
    struct shrinking *shrinking = context;
    uint64_t effect;
    NM_TRY(effect_of(shrinking, candidate, &effect, err));
    *answer = effect == shrinking->wanted ? NM_SHRINK_SAME : NM_SHRINK_OTHER;
    return NM_OK;
}

static enum nm_status shrink_on(struct shrinking *shrinking, bool plain, struct nm_case *test,
                                struct nm_arena *arena, struct nm_error *err)
{
    shrinking->server.target.plain = plain;
    NM_TRY(effect_of(shrinking, test, &shrinking->wanted, err));
    return nm_minimise(test, (struct nm_shrink_oracle){ ask, shrinking }, arena, err);
}

/* A plain server is slow to give its verdict, so it only checks what a quick one found. */
static enum nm_status shrink(struct shrinking *shrinking, struct nm_case *test,
                             struct nm_arena *arena, struct nm_error *err)
{
    uint64_t before, after;
    struct nm_case smaller = *test;
    NM_TRY(effect_of(shrinking, test, &before, err));
    shrinking->ways = shrinking->showing.symptoms.count > 0 ? shrinking->showing.way : 0;
    NM_TRY(shrink_on(shrinking, false, &smaller, arena, err));
    shrinking->server.target.plain = true;
    NM_TRY(effect_of(shrinking, &smaller, &after, err));
    if (after != before)
        return shrink_on(shrinking, true, test, arena, err);
    *test = smaller;
    return NM_OK;
}

enum nm_status nm_shrink_last_case(struct nm_scenario *scenario,
                                   const struct nm_player_config *server, unsigned ways,
                                   struct nm_arena *arena, size_t *runs, struct nm_error *err)
{
    struct shrinking shrinking = { *scenario, *server, ways };
    struct nm_case test = scenario->items[scenario->count - 1];
    enum nm_status status = shrink(&shrinking, &test, arena, err);
    scenario->items[scenario->count - 1] = test;
    *runs = shrinking.runs;
    nm_showing_free(&shrinking.showing);
    return status;
}
