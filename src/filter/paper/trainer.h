/* Trains a network of each hidden size, a little at a time, and chooses among them.
 *
 * In a round, each entrant trains for some steps and is then scored on the held-out samples; the
 * best F1 wins. Every size enters the opening rounds. After those, the last winner meets one other
 * size, in turn. */
#ifndef NM_FILTER_PAPER_TRAINER_H
#define NM_FILTER_PAPER_TRAINER_H

#include "filter/paper/qrnn.h"
#include "filter/paper/samples.h"

enum { NM_HIDDEN_SIZES = NM_QRNN_MOST_HIDDEN - NM_QRNN_LEAST_HIDDEN + 1, NM_OPENING_ROUNDS = 6 };

/* A network is scored at several cuts: log odds past which a test is called invalid. Cut 0 is even
 * odds, and decides F1. Each further one lets fewer tests by. */
enum { NM_CUTS = 16 };

static inline float nm_cut_odds(size_t cut)
{
    return -0.25F * (float)cut;
}

/* What a network did on the held-out samples. */
struct nm_paper_filter_trial {
    struct nm_confusion tests[NM_CUTS];
    struct nm_confusion costs[NM_CUTS]; /* the same cells, as sums of the tests' costs */
    double predicting[2];               /* the cost of predicting each class's samples */
};

struct nm_trainer {
    struct nm_samples samples;
    struct nm_qrnn networks[NM_HIDDEN_SIZES];
    struct nm_qrnn_optimizer optimizers[NM_HIDDEN_SIZES];
    uint64_t rounds;

    /* The last round's winner, frozen as it was scored. Its hidden size is 0 before that. */
    struct nm_qrnn chosen;
    struct nm_paper_filter_trial chosen_trial;

    /* The round under way. */
    size_t entrant, steps, scored;
    struct nm_paper_filter_trial trials[NM_HIDDEN_SIZES];
};

/* The trainer must be all zeroes. */
void nm_trainer_init(struct nm_trainer *trainer, struct nm_rng *rng);

/* Whether there are enough samples of both classes to begin. */
bool nm_trainer_ready(const struct nm_trainer *trainer);

/* One step of training, or a few predictions of scoring. Returns the counted cost. */
double nm_trainer_advance(struct nm_trainer *trainer, struct nm_rng *rng,
                          struct nm_qrnn_work *work);

#endif
