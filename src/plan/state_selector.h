/* SATFuzz's two selectors: which state of the learned machine to test, and by which sequence. */
#ifndef NM_PLAN_STATE_SELECTOR_H
#define NM_PLAN_STATE_SELECTOR_H

#include "plan/corpus.h"
#include "plan/machine.h"

/* The paper's method, and the two groups that it compares itself with. */
enum nm_selector_group {
    NM_GROUP_HIGH_PRIORITY, /* G3 */
    NM_GROUP_NEUTRAL,       /* G2: states in turn, post-ends at random */
    NM_GROUP_LOW_PRIORITY,  /* G1 */
};

/* How good a place is as a way to test the state that it starts in. */
struct nm_sequence_fitness {
    bool refused;               /* its message is, even before a mutation */
    size_t pre_lead;            /* messages before it */
    size_t post_end;            /* messages after it, as far as they count */
    double high_priority_share; /* of the states that those led to */
};

struct nm_state_record {
    struct nm_places places;
    struct nm_places accepted; /* those of the places whose message was not refused */
    struct nm_place optimal;
    const char *remembered; /* the case that was optimal in an earlier run */
    uint64_t selections;
};

/* All zeroes is the paper's method, with nothing seen. */
struct nm_state_selector {
    enum nm_selector_group states_by, sequences_by;
    struct nm_state_record records[NM_MAX_REPLY_STATES];
    struct nm_yield yields[NM_MAX_REPLY_STATES];
    uint64_t selections;
    size_t entries_seen;
};

void nm_state_selector_free(struct nm_state_selector *selector);

/* Takes in the cases kept since the last call. */
void nm_state_selector_update(struct nm_state_selector *selector, const struct nm_corpus *corpus,
                              const struct nm_machine *machine);

/* The corpus must not be empty. */
struct nm_place nm_state_selector_choose(struct nm_state_selector *selector,
                                         const struct nm_corpus *corpus,
                                         const struct nm_machine *machine, struct nm_rng *rng);

struct nm_sequence_fitness nm_sequence_fitness(const struct nm_corpus *corpus,
                                               const struct nm_machine *machine,
                                               struct nm_place place);

#endif
