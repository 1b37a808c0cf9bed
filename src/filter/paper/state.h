/* The inside of a filter, shared by paper.c and saved.c. */
#ifndef NM_FILTER_PAPER_STATE_H
#define NM_FILTER_PAPER_STATE_H

#include "filter/paper/paper.h"
#include "filter/paper/policy.h"

/* A test's cost is held within 1 and this many microseconds. */
#define NM_FILTER_MOST_COST 1e7

struct nm_paper_filter {
    struct nm_rng rng;
    struct nm_qrnn_work *work;
    struct nm_trainer trainer;
    struct nm_policy policy;
    struct nm_paper_filter_stats stats;

    double allowance; /* microseconds that training may still spend */

    /* A test is usually observed right after it was offered, which saves a prediction. */
    struct nm_mask last_mask;
    bool last_prediction;
};

/* Brings the statistics, and the decision whether to drop, up to the trainer's last round. */
void nm_paper_filter_review(struct nm_paper_filter *filter);

#endif
