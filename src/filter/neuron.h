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

/* The chance that the answer is yes for a test with these traits. */
double nm_neuron_predict(const struct nm_neuron *neuron, const struct nm_traits *traits);

/* The error is the answer, 1 for yes, less the predicted chance. */
void nm_neuron_learn(struct nm_neuron *neuron, const struct nm_traits *traits, double error);

void nm_neurons_save(const struct nm_neuron *neurons, size_t count, struct nm_buffer *out);
NM_MUST_USE enum nm_status nm_neurons_load(struct nm_neuron *neurons, size_t count,
                                           struct nm_span saved, struct nm_error *err);

#endif
