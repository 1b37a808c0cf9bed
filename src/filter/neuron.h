/* One logistic unit with a weight for each trait. It learns from every verdict as it comes, so a
 * few dozen tests tell it of a new message. All zeroes is one that knows nothing. */
#ifndef NM_FILTER_NEURON_H
#define NM_FILTER_NEURON_H

#include "base/buffer.h"
#include "filter/traits.h"

enum { NM_NEURON_INPUTS = 1 << 15 };

/* In fixed point, so that any stored bytes are sound values. */
struct nm_neuron {
    struct nm_neuron_input {
        int16_t weight;
        uint16_t surprise; /* the sum of the squared errors that it had a part in */
    } inputs[NM_NEURON_INPUTS];
};

/* The chance that a test with these traits is invalid. */
double nm_neuron_predict(const struct nm_neuron *neuron, const struct nm_traits *traits);

/* The error is the verdict, 1 for invalid, less the predicted chance. */
void nm_neuron_learn(struct nm_neuron *neuron, const struct nm_traits *traits, double error);

void nm_neuron_save(const struct nm_neuron *neuron, struct nm_buffer *out);
NM_MUST_USE enum nm_status nm_neuron_load(struct nm_neuron *neuron, struct nm_span saved,
                                          struct nm_error *err);

#endif
