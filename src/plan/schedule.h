/* Chooses where the next batch of tests starts. */
#ifndef NM_PLAN_SCHEDULE_H
#define NM_PLAN_SCHEDULE_H

#include "plan/state_selector.h"

enum nm_chooser {
    NM_CHOOSE_VALID_RUN,      /* SecFuzz: anywhere in a valid session */
    NM_CHOOSE_MESSAGE_WEIGHT, /* SPFuzz: a type of message, by its weight */
    NM_CHOOSE_STATE,          /* SATFuzz: a state, then a sequence */
    NM_CHOOSE_YIELD,          /* the cases that have brought most for their cost */
    NM_CHOOSE_BLEND,          /* mostly by yield, and now and then by each of the others */
};

struct nm_schedule {
    struct nm_corpus corpus;
    struct nm_machine machine;
    struct nm_state_selector selector;
    size_t message_count;
    double *message_weights; /* the description's; the caller fills them in */
    double *message_shares;  /* those, scaled by what each type has yielded of late */
    struct nm_yield *message_yields;
    NM_ARRAY(double) entry_weights;
};

NM_NEVER_NULL struct nm_schedule *nm_schedule_new(size_t message_count);
void nm_schedule_free(struct nm_schedule *schedule);

/* The corpus must not be empty. The step may be the case's length: go on from its end. */
struct nm_place nm_schedule_choose(struct nm_schedule *schedule, enum nm_chooser chooser,
                                   struct nm_rng *rng);

/* Credits a test from this place, whose mutated message was of this type. */
void nm_schedule_record(struct nm_schedule *schedule, struct nm_place place, uint32_t message,
                        uint64_t cost, double gain);

void nm_schedule_age(struct nm_schedule *schedule);

#endif
