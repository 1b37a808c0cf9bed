#include "filter/neuron.h"

#include <math.h>

#define TAG "nearmiss neuron 1\n"

/* The bound on a surprise keeps the steps from shrinking to nothing. */
static const double weight_unit = 1.0 / 2048, surprise_unit = 1.0 / 1024;
static const double first_step = 0.25, least_surprise = 0.25;

double nm_neuron_predict(const struct nm_neuron *neuron, const struct nm_traits *traits)
{
    int sum = 0;
    for (size_t i = 0; i < traits->count; i++)
        sum += neuron->inputs[traits->items[i] % NM_NEURON_INPUTS].weight;
    return 1 / (1 + exp(-sum * weight_unit));
}

/* AdaGrad: a trait that is seldom seen takes long steps. */
void nm_neuron_learn(struct nm_neuron *neuron, const struct nm_traits *traits, double error)
{
    int added = (int)(error * error / surprise_unit);
    for (size_t i = 0; i < traits->count; i++) {
        struct nm_neuron_input *input = &neuron->inputs[traits->items[i] % NM_NEURON_INPUTS];
        input->surprise = (uint16_t)NM_MIN(input->surprise + added, UINT16_MAX);
        double step = first_step * error / sqrt(least_surprise + input->surprise * surprise_unit);
        int weight = input->weight + (int)(step / weight_unit);
        input->weight = (int16_t)NM_MAX(NM_MIN(weight, INT16_MAX), INT16_MIN);
    }
}

void nm_neurons_save(const struct nm_neuron *neurons, size_t count, struct nm_buffer *out)
{
    nm_buffer_add_text(out, TAG);
    nm_buffer_add(out, nm_span_of(neurons, count * sizeof *neurons));
}

enum nm_status nm_neurons_load(struct nm_neuron *neurons, size_t count, struct nm_span saved,
                               struct nm_error *err)
{
    if (!nm_span_starts_with(saved, NM_SPAN(TAG)))
        return nm_fail(err, NM_BAD_INPUT, "not a filter saved by this version of nearmiss");
    if (saved.size != strlen(TAG) + count * sizeof *neurons)
        return nm_fail(err, NM_BAD_INPUT, "the saved filter has %zu bytes, and should have %zu",
                       saved.size, strlen(TAG) + count * sizeof *neurons);
    memcpy(neurons, saved.bytes + strlen(TAG), count * sizeof *neurons);
    return NM_OK;
}
