/* SATFuzz's test case filter. It learns which changes to a message the server refuses, and tells
 * the engine to skip those tests. It sees only where a message changed, so it suits mutations of
 * bytes; a case built on purpose to be refused should be neither offered nor observed.
 *
 * Its own costs are counted, in rough microseconds, and never read from a clock, so a seed repeats
 * a run. Offering and observing allocate nothing. */
#ifndef NM_FILTER_FILTER_H
#define NM_FILTER_FILTER_H

#include "base/buffer.h"

#include <stdio.h>

enum nm_filter_mode {
    NM_FILTER_AUTO, /* drops, and trains in earnest, only while that saves more than it costs */
    NM_FILTER_ON,   /* learns at once, and drops whenever it predicts better than chance */
};

struct nm_filter_options {
    enum nm_filter_mode mode;
    uint64_t seed;
    FILE *samples; /* NULL, or gets a line for each observed test; the caller closes it */
};

struct nm_filter_stats {
    uint64_t observed, observed_invalid;
    uint64_t offered;  /* calls of nm_filter_should_drop */
    uint64_t dropped;  /* of those */
    uint64_t bypassed; /* predicted invalid, and run all the same */
    uint64_t rounds;   /* of training and choosing a hidden size */
    unsigned hidden;   /* the chosen size; 0 before the first round ends */
    bool dropping;     /* whether predictions are being made and followed now */
    double precision;  /* these three: held out, classes balanced, invalid as positive */
    double recall;
    double f1;
    double spent, saved; /* counted microseconds: predicting and training; tests not run */
};

struct nm_filter;

NM_NEVER_NULL struct nm_filter *nm_filter_new(struct nm_filter_options options);
void nm_filter_free(struct nm_filter *filter);

/* Ask before running a mutated message. A share of those predicted invalid is always let by, so a
 * loop that mutates until this says false does end. */
bool nm_filter_should_drop(struct nm_filter *filter, struct nm_span original,
                           struct nm_span mutated);

/* Tell it of each test that it let by: whether the mutated message drew a rejection, no reply or a
 * close, and the test's cost. Does a bounded piece of training. */
void nm_filter_observe(struct nm_filter *filter, struct nm_span original, struct nm_span mutated,
                       bool invalid, double cost);

/* A batch is a run of tests of one message in one state. The network cannot see that a message is
 * refused wherever it is changed, so in mode on a batch ends after a few invalid tests. */
void nm_filter_begin_batch(struct nm_filter *filter);
bool nm_filter_ends_batch(const struct nm_filter *filter);

struct nm_filter_stats nm_filter_stats(const struct nm_filter *filter);

/* Appends what has been learned: NM_FILTER_SAVED_LIMIT bytes at most. */
#define NM_FILTER_SAVED_LIMIT ((size_t)1 << 20)
void nm_filter_save(const struct nm_filter *filter, struct nm_buffer *out);

/* Takes untrusted bytes. On NM_BAD_INPUT the filter is as it was. The options stay its own. */
NM_MUST_USE enum nm_status nm_filter_load(struct nm_filter *filter, struct nm_span saved,
                                          struct nm_error *err);

#endif
