/* A quasi-recurrent network that classes a mask as valid or invalid: two bidirectional layers with
 * dropout between them, then a softmax over the state in which each direction ends.
 *
 * In each direction, a convolution over this position and the one before gives three gates, and
 *     cell = forget * previous cell + (1 - forget) * candidate,    hidden = output * cell.
 *
 * A gate's units are the lanes of one vector. Lanes past the hidden size hold zero weights, get no
 * gradient, and so stay zero. */
#ifndef NM_FILTER_PAPER_QRNN_H
#define NM_FILTER_PAPER_QRNN_H

#include "base/rng.h"
#include "filter/paper/mask.h"

enum { NM_QRNN_LEAST_HIDDEN = 2, NM_QRNN_MOST_HIDDEN = 8 };
enum { NM_QRNN_LAYERS = 2, NM_QRNN_WAYS = 2, NM_QRNN_TAPS = 2, NM_QRNN_CLASSES = 2 };
enum { NM_GATE_CANDIDATE, NM_GATE_FORGET, NM_GATE_OUTPUT, NM_QRNN_GATES };

#define NM_QRNN_DROPOUT 0.4F
#define NM_QRNN_LEARNING_RATE 0.001F

/* Aligned no more than malloc promises. */
typedef float nm_lanes __attribute__((vector_size(4 * NM_QRNN_MOST_HIDDEN), aligned(16)));

/* One direction of one layer. Its input has two halves: the two directions of the layer below, or
 * the two places of the one-hot mask, each a single unit wide. */
struct nm_qrnn_filters {
    nm_lanes taps[NM_QRNN_TAPS][NM_QRNN_WAYS][NM_QRNN_MOST_HIDDEN][NM_QRNN_GATES];
    nm_lanes bias[NM_QRNN_GATES];
};

struct nm_qrnn_weights {
    struct nm_qrnn_filters layers[NM_QRNN_LAYERS][NM_QRNN_WAYS];
    nm_lanes classes[NM_QRNN_CLASSES][NM_QRNN_WAYS];
    nm_lanes class_bias; /* a lane for each class */
};

struct nm_qrnn {
    unsigned hidden;
    struct nm_qrnn_weights weights;
};

/* Adam's state. All zeroes is a fresh one. */
struct nm_qrnn_optimizer {
    struct nm_qrnn_weights gradient, mean, square;
    uint64_t steps;
};

/* Scratch space for one pass, shared by any number of networks. Release it with free. Both kinds
 * give the same results to the last bit. */
enum nm_qrnn_path { NM_QRNN_FASTEST, NM_QRNN_PORTABLE };
struct nm_qrnn_work *nm_qrnn_work_new(enum nm_qrnn_path path);

void nm_qrnn_init(struct nm_qrnn *network, unsigned hidden, struct nm_rng *rng);

/* Calls visit on each weight that the hidden size uses, in a fixed order. */
void nm_qrnn_each_weight(struct nm_qrnn_weights *weights, unsigned hidden,
                         void (*visit)(float *weight, void *context), void *context);

/* The logarithm of the odds that the test is invalid, were both classes equally common. */
float nm_qrnn_predict(const struct nm_qrnn *network, const struct nm_mask *mask,
                      struct nm_qrnn_work *work);

/* Returns one sample's cross-entropy under dropout, and adds its gradient to *gradient. */
float nm_qrnn_learn(const struct nm_qrnn *network, const struct nm_mask *mask, bool invalid,
                    struct nm_rng *rng, struct nm_qrnn_weights *gradient,
                    struct nm_qrnn_work *work);

/* Moves the weights against the optimizer's gradient, and clears that. */
void nm_qrnn_step(struct nm_qrnn *network, struct nm_qrnn_optimizer *optimizer,
                  const struct nm_qrnn_work *work);

/* Counted microseconds. */
double nm_qrnn_predict_cost(unsigned hidden, double length);
double nm_qrnn_learn_cost(unsigned hidden, double length);
double nm_qrnn_step_cost(unsigned hidden);

#endif
