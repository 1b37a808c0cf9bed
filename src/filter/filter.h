/* The test case filter. It learns which changes to a message the server refuses, and tells the
 * engine to skip those tests. It suits mutations of bytes; a case built on purpose to be refused
 * should be neither offered nor observed.
 *
 * It never reads a clock, so a seed repeats a run. Offering and observing allocate nothing. */
#ifndef NM_FILTER_FILTER_H
#define NM_FILTER_FILTER_H

#include "base/buffer.h"
#include "filter/traits.h"

#include <stdio.h>

enum nm_filter_mode {
    NM_FILTER_AUTO,  /* drops only certain refusals, and only while they find less than others */
    NM_FILTER_ON,    /* drops likely refusals, until they are under half of the tests */
    NM_FILTER_PAPER, /* SATFuzz's own network */
};

struct nm_filter_options {
    enum nm_filter_mode mode;
    uint64_t seed;
    FILE *samples; /* NULL, or gets a line for each observed test; the caller closes it */
};

struct nm_filter_verdict {
    bool invalid; /* the mutated message drew a rejection, no reply or a close */
    uint64_t cost;
    bool opened_code;
};

struct nm_filter;

NM_NEVER_NULL struct nm_filter *nm_filter_new(struct nm_filter_options options);
void nm_filter_free(struct nm_filter *filter);

/* Ask before running a mutated message. A share of those predicted invalid is always let by, so a
 * loop that mutates until this says false does end. */
bool nm_filter_should_drop(struct nm_filter *filter, const struct nm_change *change);

/* Tell it of the change that it last let by. */
void nm_filter_observe(struct nm_filter *filter, const struct nm_change *change,
                       struct nm_filter_verdict verdict);

/* A batch is a run of tests of one message in one state. The paper's network cannot see that a
 * message is refused wherever it is changed, so its batches end after a few invalid tests. */
void nm_filter_begin_batch(struct nm_filter *filter);
bool nm_filter_ends_batch(const struct nm_filter *filter);

/* Makes what tests have brought so far count half. */
void nm_filter_age(struct nm_filter *filter);

/* The file that holds what has been learned. Each kind of network has its own. */
const char *nm_filter_file_name(const struct nm_filter *filter);
void nm_filter_save(const struct nm_filter *filter, struct nm_buffer *out);

/* Takes untrusted bytes. On NM_BAD_INPUT the filter is as it was. */
NM_MUST_USE enum nm_status nm_filter_load(struct nm_filter *filter, struct nm_span saved,
                                          struct nm_error *err);

#endif
