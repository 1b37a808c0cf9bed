/* SATFuzz's filter as its paper has it: a QRNN that sees only where a message changed. filter.h
 * says how each of these is used. Its own costs are counted, in rough microseconds. */
#ifndef NM_FILTER_PAPER_PAPER_H
#define NM_FILTER_PAPER_PAPER_H

#include "base/buffer.h"

struct nm_paper_filter_stats {
    uint64_t observed, observed_invalid;
    uint64_t offered;    /* calls of nm_paper_filter_should_drop */
    uint64_t dropped;    /* of those */
    uint64_t bypassed;   /* predicted invalid, and run all the same */
    uint64_t rounds;     /* of training and choosing a hidden size */
    unsigned hidden;     /* the chosen size; 0 before the first round ends */
    bool dropping;       /* whether predictions are being made and followed now */
    double f1;           /* held out, classes balanced, invalid as positive */
    double spent, saved; /* counted microseconds: predicting and training; tests not run */
};

struct nm_paper_filter;

NM_NEVER_NULL struct nm_paper_filter *nm_paper_filter_new(uint64_t seed);
void nm_paper_filter_free(struct nm_paper_filter *filter);

bool nm_paper_filter_should_drop(struct nm_paper_filter *filter, struct nm_span original,
                                 struct nm_span mutated);

/* Also does a bounded piece of training. */
void nm_paper_filter_observe(struct nm_paper_filter *filter, struct nm_span original,
                             struct nm_span mutated, bool invalid, double cost);

struct nm_paper_filter_stats nm_paper_filter_stats(const struct nm_paper_filter *filter);

void nm_paper_filter_save(const struct nm_paper_filter *filter, struct nm_buffer *out);
NM_MUST_USE enum nm_status nm_paper_filter_load(struct nm_paper_filter *filter,
                                                struct nm_span saved, struct nm_error *err);

#endif
