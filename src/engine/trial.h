/* One case to run, and what came of it. */
#ifndef NM_ENGINE_TRIAL_H
#define NM_ENGINE_TRIAL_H

#include "plan/yield.h"
#include "play/player.h"

struct nm_trial {
    const struct nm_case *test;
    size_t prefix;       /* so many steps are shared with other cases, and worth a snapshot */
    size_t focus;        /* the step that was changed */
    size_t more_to_come; /* tests with the same prefix, where the number is known */
    bool gives_up;       /* ends after the focus if that is rejected */
    bool is_one_of_many; /* others are much like it, so they may share the testing of a hang-up */
    bool is_valid;
    bool is_spare; /* valid, but kept only if it brings something */
    bool on_shared_server;
    const struct nm_probing *probing; /* or NULL */
    struct nm_yield *source; /* to credit; NULL for what is no test, and is not counted as one */

    /* If not NULL, sees the run, which is gone by the time that the result is given. */
    void (*look)(void *context, const struct nm_run *run);
    void *context;
};

struct nm_trial_result {
    enum nm_outcome outcome;
    uint64_t cost;
    double gain;
    uint32_t message; /* the focus's type */
    bool invalid;     /* the focus drew a rejection, no reply or a close */
};

#endif
