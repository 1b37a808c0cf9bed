/* The network's inner loops, compiled once for each instruction set. The including file first
 * defines KERNEL (a function's attributes), clamp and square_root, and gets the table `kernels`.
 * Sums run across lanes nowhere, and nothing is fused, so every set rounds alike. */
#ifndef NM_FILTER_KERNEL_BODY_H
#define NM_FILTER_KERNEL_BODY_H

#include "filter/paper/kernels.h"

/* Lambert's continued fraction, cut where it is good to 1e-4. It reaches 1 at the clamp. */
KERNEL nm_lanes hyperbolic_tangent(nm_lanes x)
{
    x = clamp(x, 4.97F);
    nm_lanes s = x * x;
    return x * (135135.0F + s * (17325.0F + s * (378.0F + s))) /
           (135135.0F + s * (62370.0F + s * (3150.0F + s * 28.0F)));
}

KERNEL nm_lanes logistic(nm_lanes x)
{
    return 0.5F + 0.5F * hyperbolic_tangent(0.5F * x);
}

/* Rounds a vanishing value to zero before it turns subnormal, which is many times slower. */
KERNEL nm_lanes flush(nm_lanes x)
{
    return (x + 1e-9F) - 1e-9F;
}

/* The row of a direction's nth step, and of the step before a row. */
KERNEL size_t row_at(size_t way, size_t step, size_t length)
{
    return way == 0 ? 1 + step : length - step;
}

KERNEL size_t row_before(size_t way, size_t row)
{
    return way == 0 ? row - 1 : row + 1;
}

KERNEL void compute_gates(const struct nm_qrnn_filters *filters, size_t width,
                          const nm_lanes *const inputs[NM_QRNN_TAPS], nm_lanes *gates)
{
    nm_lanes candidate = filters->bias[NM_GATE_CANDIDATE];
    nm_lanes forget = filters->bias[NM_GATE_FORGET];
    nm_lanes output = filters->bias[NM_GATE_OUTPUT];
    for (size_t tap = 0; tap < NM_QRNN_TAPS; tap++) {
        for (size_t unit = 0; unit < width; unit++) {
            const nm_lanes *left = filters->taps[tap][0][unit];
            const nm_lanes *right = filters->taps[tap][1][unit];
            float x = inputs[tap][0][unit];
            float y = inputs[tap][1][unit];
            candidate += x * left[NM_GATE_CANDIDATE] + y * right[NM_GATE_CANDIDATE];
            forget += x * left[NM_GATE_FORGET] + y * right[NM_GATE_FORGET];
            output += x * left[NM_GATE_OUTPUT] + y * right[NM_GATE_OUTPUT];
        }
    }
    gates[NM_GATE_CANDIDATE] = hyperbolic_tangent(candidate);
    gates[NM_GATE_FORGET] = logistic(forget);
    gates[NM_GATE_OUTPUT] = logistic(output);
}

KERNEL void forward(const struct nm_qrnn *network, size_t layer, struct nm_qrnn_work *work)
{
    size_t width = nm_qrnn_input_width(network->hidden, layer);
    for (size_t way = 0; way < NM_QRNN_WAYS; way++) {
        nm_lanes cell = { 0 };
        work->cells[layer][way][row_before(way, row_at(way, 0, work->length))] = cell;
        for (size_t step = 0; step < work->length; step++) {
            size_t row = row_at(way, step, work->length);
            const nm_lanes *const inputs[] = { work->values[layer][row],
                                               work->values[layer][row_before(way, row)] };
            nm_lanes *gates = work->gates[layer][way][row];
            compute_gates(&network->weights.layers[layer][way], width, inputs, gates);
            cell = gates[NM_GATE_FORGET] * cell +
                   (1.0F - gates[NM_GATE_FORGET]) * gates[NM_GATE_CANDIDATE];
            work->cells[layer][way][row] = cell;
            work->values[layer + 1][row][way] = gates[NM_GATE_OUTPUT] * cell;
        }
    }
}

/* Back through the cells. Each gate's value gives way to the loss's slope by that gate's sum. */
KERNEL void unwind_cells(size_t layer, size_t way, struct nm_qrnn_work *work)
{
    nm_lanes by_cell = { 0 };
    for (size_t step = work->length; step-- > 0;) {
        size_t row = row_at(way, step, work->length);
        nm_lanes *gates = work->gates[layer][way][row];
        nm_lanes candidate = gates[NM_GATE_CANDIDATE];
        nm_lanes forget = gates[NM_GATE_FORGET];
        nm_lanes output = gates[NM_GATE_OUTPUT];
        nm_lanes by_hidden = work->slopes[layer][row][way];
        nm_lanes previous = work->cells[layer][way][row_before(way, row)];

        by_cell = flush(by_cell + by_hidden * output);
        gates[NM_GATE_CANDIDATE] = by_cell * (1.0F - forget) * (1.0F - candidate * candidate);
        gates[NM_GATE_FORGET] = by_cell * (previous - candidate) * forget * (1.0F - forget);
        gates[NM_GATE_OUTPUT] = by_hidden * work->cells[layer][way][row] * output * (1.0F - output);
        by_cell *= forget;
    }
}

/* Adds up, over all positions, the gradient of the weights on one input unit. */
KERNEL void add_unit_gradient(const struct nm_qrnn_work *work, size_t layer, size_t way, size_t tap,
                              size_t half, size_t unit, nm_lanes *gradient)
{
    nm_lanes candidate = { 0 }, forget = { 0 }, output = { 0 };
    for (size_t row = 1; row <= work->length; row++) {
        const nm_lanes *by_gate = work->gates[layer][way][row];
        float input = work->values[layer][tap == 0 ? row : row_before(way, row)][half][unit];
        candidate += input * by_gate[NM_GATE_CANDIDATE];
        forget += input * by_gate[NM_GATE_FORGET];
        output += input * by_gate[NM_GATE_OUTPUT];
    }
    gradient[NM_GATE_CANDIDATE] += candidate;
    gradient[NM_GATE_FORGET] += forget;
    gradient[NM_GATE_OUTPUT] += output;
}

/* Hands the slopes down to one half of the input, through one tap's weights, transposed. */
KERNEL void pass_down(const struct nm_qrnn *network, size_t layer, size_t way, size_t tap,
                      size_t half, struct nm_qrnn_work *work)
{
    const struct nm_qrnn_filters *filters = &network->weights.layers[layer][way];
    nm_lanes transposed[NM_QRNN_MOST_HIDDEN][NM_QRNN_GATES] = { 0 };
    for (size_t unit = 0; unit < network->hidden; unit++)
        for (size_t gate = 0; gate < NM_QRNN_GATES; gate++)
            for (size_t lane = 0; lane < network->hidden; lane++)
                transposed[lane][gate][unit] = filters->taps[tap][half][unit][gate][lane];

    for (size_t row = 1; row <= work->length; row++) {
        const nm_lanes *by_gate = work->gates[layer][way][row];
        nm_lanes sum = { 0 };
        for (size_t lane = 0; lane < network->hidden; lane++)
            sum += by_gate[0][lane] * transposed[lane][0] + by_gate[1][lane] * transposed[lane][1] +
                   by_gate[2][lane] * transposed[lane][2];
        work->slopes[layer - 1][tap == 0 ? row : row_before(way, row)][half] += sum;
    }
}

KERNEL void backward(const struct nm_qrnn *network, size_t layer, struct nm_qrnn_weights *gradient,
                     struct nm_qrnn_work *work)
{
    size_t width = nm_qrnn_input_width(network->hidden, layer);
    for (size_t way = 0; way < NM_QRNN_WAYS; way++) {
        struct nm_qrnn_filters *sums = &gradient->layers[layer][way];
        unwind_cells(layer, way, work);
        for (size_t row = 1; row <= work->length; row++)
            for (size_t gate = 0; gate < NM_QRNN_GATES; gate++)
                sums->bias[gate] += work->gates[layer][way][row][gate];
        for (size_t tap = 0; tap < NM_QRNN_TAPS; tap++) {
            for (size_t half = 0; half < NM_QRNN_WAYS; half++) {
                for (size_t unit = 0; unit < width; unit++)
                    add_unit_gradient(work, layer, way, tap, half, unit,
                                      sums->taps[tap][half][unit]);
                if (layer > 0)
                    pass_down(network, layer, way, tap, half, work);
            }
        }
    }
}

KERNEL void draw_dropout(struct nm_rng *rng, struct nm_qrnn_work *work)
{
    /* Each lane takes a byte of one random word, and is kept when that is past the cut. */
    typedef int32_t integers __attribute__((vector_size(sizeof(nm_lanes))));
    const int32_t cut = (int32_t)(NM_QRNN_DROPOUT * 256);
    const integers shifts = { 0, 8, 16, 24, 0, 8, 16, 24 };
    for (size_t row = 1; row <= work->length; row++) {
        for (size_t way = 0; way < NM_QRNN_WAYS; way++) {
            uint64_t word = nm_rng_next(rng);
            int32_t low = (int32_t)word, high = (int32_t)(word >> 32);
            integers bytes = (integers){ low, low, low, low, high, high, high, high } >> shifts;
            integers keep = ((bytes & 255) + (256 - cut)) >> 8;
            work->kept[row][way] =
                __builtin_convertvector(keep, nm_lanes) * (256.0F / (float)(256 - cut));
        }
    }
}

KERNEL void apply_dropout(nm_lanes (*rows)[NM_QRNN_WAYS], const struct nm_qrnn_work *work)
{
    for (size_t row = 1; row <= work->length; row++)
        for (size_t way = 0; way < NM_QRNN_WAYS; way++)
            rows[row][way] *= work->kept[row][way];
}

/* Updates `count` vectors from `first`, and the optimizer's vectors at the same place. */
KERNEL void adam_run(struct nm_qrnn *network, struct nm_qrnn_optimizer *optimizer, nm_lanes *first,
                     size_t count, float rate)
{
    ptrdiff_t place = first - (nm_lanes *)&network->weights;
    nm_lanes *gradient = (nm_lanes *)&optimizer->gradient + place;
    nm_lanes *mean = (nm_lanes *)&optimizer->mean + place;
    nm_lanes *square = (nm_lanes *)&optimizer->square + place;
    for (size_t i = 0; i < count; i++) {
        nm_lanes slope = flush(gradient[i]);
        mean[i] = flush(NM_ADAM_MEAN_DECAY * mean[i] + (1 - NM_ADAM_MEAN_DECAY) * slope);
        /* The constant is Adam's epsilon, squared: inside the average, it also keeps that normal.
         */
        square[i] = NM_ADAM_SQUARE_DECAY * square[i] +
                    (1 - NM_ADAM_SQUARE_DECAY) * (slope * slope + 1e-16F);
        first[i] -= rate * mean[i] / square_root(square[i]);
        gradient[i] = (nm_lanes){ 0 };
    }
}

KERNEL void adam(struct nm_qrnn *network, struct nm_qrnn_optimizer *optimizer, float rate)
{
    struct nm_qrnn_weights *weights = &network->weights;
    for (size_t layer = 0; layer < NM_QRNN_LAYERS; layer++) {
        size_t used = nm_qrnn_input_width(network->hidden, layer) * NM_QRNN_GATES;
        for (size_t way = 0; way < NM_QRNN_WAYS; way++) {
            struct nm_qrnn_filters *filters = &weights->layers[layer][way];
            for (size_t tap = 0; tap < NM_QRNN_TAPS; tap++)
                for (size_t half = 0; half < NM_QRNN_WAYS; half++)
                    adam_run(network, optimizer, (nm_lanes *)filters->taps[tap][half], used, rate);
            adam_run(network, optimizer, filters->bias, NM_QRNN_GATES, rate);
        }
    }
    for (size_t kind = 0; kind < NM_QRNN_CLASSES; kind++)
        adam_run(network, optimizer, weights->classes[kind], NM_QRNN_WAYS, rate);
    adam_run(network, optimizer, &weights->class_bias, 1, rate);
}

static const struct nm_qrnn_kernels kernels = {
    .forward = forward,
    .backward = backward,
    .draw_dropout = draw_dropout,
    .apply_dropout = apply_dropout,
    .adam = adam,
};

#endif
