/* The recent verdicts that the networks train on, and those held out to judge them. */
#ifndef NM_FILTER_PAPER_SAMPLES_H
#define NM_FILTER_PAPER_SAMPLES_H

#include "base/rng.h"
#include "filter/paper/mask.h"

#include <stdio.h>

struct nm_test_sample {
    struct nm_mask mask;
    bool invalid;
    float cost; /* of the test, in microseconds */
};

enum { NM_RING_SIZE = 512, NM_LENGTH_BANDS = 5, NM_HELD_OUT_ONE_IN = 5 };

/* The newest overwrites the oldest. */
struct nm_sample_ring {
    struct nm_test_sample items[NM_RING_SIZE];
    uint64_t seen;
};

/* Indexed by `invalid`. All zeroes is an empty one. */
struct nm_samples {
    struct nm_sample_ring training[2][NM_LENGTH_BANDS];
    struct nm_sample_ring held_out[2];
    uint64_t fair[2]; /* how many were drawn with no regard to a prediction */
};

static inline size_t nm_ring_count(const struct nm_sample_ring *ring)
{
    return ring->seen < NM_RING_SIZE ? (size_t)ring->seen : NM_RING_SIZE;
}

/* Some of the fair samples are held out. The others are only for training. */
void nm_samples_add(struct nm_samples *samples, const struct nm_test_sample *sample, bool is_fair);

bool nm_samples_can_draw(const struct nm_samples *samples, bool invalid);

/* A training sample of a class that has one. Drawing the classes in turn undersamples the larger,
 * and each band of lengths keeps the share that it has in its class. */
const struct nm_test_sample *nm_samples_draw(const struct nm_samples *samples, bool invalid,
                                             struct nm_rng *rng);

/* A line of a samples file: "valid" or "invalid", the cost, and the mask in 0s and 1s. */
void nm_sample_print(const struct nm_test_sample *sample, FILE *file);
bool nm_sample_parse(struct nm_span line, struct nm_test_sample *out);

/* A confusion matrix, as counts[is invalid][predicted invalid]. */
struct nm_confusion {
    double counts[2][2];
};

struct nm_score {
    double precision, recall, f1; /* invalid is positive, and both classes weigh the same */
    double false_alarms;          /* the share of valid samples that were called invalid */
};

struct nm_score nm_confusion_score(const struct nm_confusion *confusion);

#endif
