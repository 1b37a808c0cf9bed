/* A stage makes cases of one kind. Each is a file here, and a row in table.c. It keeps its own
 * state, and knows of no other stage. */
#ifndef NM_ENGINE_STAGES_STAGE_H
#define NM_ENGINE_STAGES_STAGE_H

#include "engine/work.h"

/* One worker's copy of a stage. */
struct nm_stage {
    struct nm_work *work;
    struct nm_budget budget;
    uint64_t entered_at;   /* the runner's cost; what has been added since is the stage's too */
    struct nm_yield yield; /* of its tests */
    struct nm_map tried;   /* for its own use */
    void *state;           /* state_size bytes, which start as zeroes */
};

struct nm_stage_kind {
    const char *name;     /* in the statistics */
    unsigned parts;       /* it runs if the method has all of these */
    unsigned percent;     /* of all cost, at most; 0 for no limit */
    bool must_pay;        /* it gets less than that while it brings less than the other tests */
    unsigned after_tests; /* it waits for so many, since its least piece of work is large */
    unsigned one_in; /* not 0: it runs only once in so many rounds, in the next stage's place */
    size_t state_size;

    /* Each of these may be NULL. */
    void (*open)(struct nm_stage *stage); /* before the server starts */
    enum nm_status (*begin)(struct nm_stage *stage, struct nm_error *err); /* before the rounds */
    enum nm_status (*run)(struct nm_stage *stage, struct nm_error *err);   /* in every round */
    void (*age)(struct nm_stage *stage); /* halves its recent yields */
    enum nm_status (*finish)(struct nm_stage *stage, struct nm_error *err); /* after the tests */
    enum nm_status (*save)(struct nm_stage *stage, struct nm_error *err);   /* for a later run */
    void (*close)(struct nm_stage *stage);
};

/* In their order, up to a NULL. */
extern const struct nm_stage_kind *const nm_stage_kinds[];

/* False once the campaign is over, or the stage has had its share. */
static inline bool nm_stage_may_go_on(const struct nm_stage *stage)
{
    uint64_t cost = stage->work->runner.cost;
    struct nm_budget budget = { stage->budget.percent,
                                stage->budget.spent + cost - stage->entered_at };
    return !nm_work_is_done(stage->work) &&
           (budget.percent == 0 || nm_budget_allows(&budget, cost));
}

#endif
