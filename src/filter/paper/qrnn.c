#include "filter/paper/qrnn.h"

#include "base/memory.h"
#include "filter/paper/kernels.h"

#include <math.h>

struct nm_qrnn_work *nm_qrnn_work_new(enum nm_qrnn_path path)
{
    struct nm_qrnn_work *work = nm_alloc(1, sizeof *work);
    if (path == NM_QRNN_FASTEST)
        work->kernels = nm_qrnn_avx2_kernels();
    if (work->kernels == NULL)
        work->kernels = nm_qrnn_portable_kernels();
    return work;
}

struct visitor {
    void (*visit)(float *weight, void *context);
    void *context;
};

static void visit_vectors(struct visitor visitor, nm_lanes *vectors, size_t count, size_t lanes)
{
    for (size_t i = 0; i < count; i++)
        for (size_t lane = 0; lane < lanes; lane++)
            visitor.visit((float *)&vectors[i] + lane, visitor.context);
}

static void visit_filters(struct visitor visitor, struct nm_qrnn_filters *filters, size_t width,
                          unsigned hidden)
{
    for (size_t tap = 0; tap < NM_QRNN_TAPS; tap++)
        for (size_t half = 0; half < NM_QRNN_WAYS; half++)
            for (size_t unit = 0; unit < width; unit++)
                visit_vectors(visitor, filters->taps[tap][half][unit], NM_QRNN_GATES, hidden);
    visit_vectors(visitor, filters->bias, NM_QRNN_GATES, hidden);
}

void nm_qrnn_each_weight(struct nm_qrnn_weights *weights, unsigned hidden,
                         void (*visit)(float *weight, void *context), void *context)
{
    struct visitor visitor = { visit, context };
    for (size_t layer = 0; layer < NM_QRNN_LAYERS; layer++)
        for (size_t way = 0; way < NM_QRNN_WAYS; way++)
            visit_filters(visitor, &weights->layers[layer][way], nm_qrnn_input_width(hidden, layer),
                          hidden);
    for (size_t kind = 0; kind < NM_QRNN_CLASSES; kind++)
        visit_vectors(visitor, weights->classes[kind], NM_QRNN_WAYS, hidden);
    visit_vectors(visitor, &weights->class_bias, 1, NM_QRNN_CLASSES);
}

static void draw_weight(float *weight, void *rng)
{
    *weight = (float)(2 * nm_rng_fraction(rng) - 1);
}

/* At this learning rate a weight needs thousands of steps to move by 1, so where it starts
 * matters. Units begin with memories from a couple of positions to a whole mask. */
static void spread_memories(struct nm_qrnn_filters *filters, unsigned hidden)
{
    for (size_t lane = 0; lane < hidden; lane++)
        filters->bias[NM_GATE_FORGET][lane] = 0.5F + 4.0F * (float)lane / (float)(hidden - 1);
}

/* Likewise, the first layer begins by drifting over unchanged positions and jumping at a change,
 * so that its state tells how far back the last change was. */
static void attend_to_changes(struct nm_qrnn_filters *filters, unsigned hidden)
{
    for (size_t lane = 0; lane < hidden; lane++) {
        float sign = lane % 2 == 0 ? 1.0F : -1.0F;
        filters->taps[0][1][0][NM_GATE_CANDIDATE][lane] += 2 * sign;
        filters->taps[0][0][0][NM_GATE_CANDIDATE][lane] -= sign;
        filters->taps[0][1][0][NM_GATE_FORGET][lane] -= filters->bias[NM_GATE_FORGET][lane];
        filters->bias[NM_GATE_OUTPUT][lane] += 2;
    }
}

void nm_qrnn_init(struct nm_qrnn *network, unsigned hidden, struct nm_rng *rng)
{
    *network = (struct nm_qrnn){ .hidden = hidden };
    nm_qrnn_each_weight(&network->weights, hidden, draw_weight, rng);
    for (size_t way = 0; way < NM_QRNN_WAYS; way++) {
        for (size_t layer = 0; layer < NM_QRNN_LAYERS; layer++)
            spread_memories(&network->weights.layers[layer][way], hidden);
        attend_to_changes(&network->weights.layers[0][way], hidden);
    }
    network->weights.class_bias = (nm_lanes){ 0 };
}

static void load_input(const struct nm_mask *mask, struct nm_qrnn_work *work)
{
    work->length = mask->length;
    for (size_t position = 0; position < mask->length; position++) {
        bool changed = nm_mask_changed(mask, position);
        work->values[0][position + 1][0][0] = (float)!changed;
        work->values[0][position + 1][1][0] = (float)changed;
    }
    for (size_t layer = 0; layer < NM_QRNN_LAYERS; layer++)
        memset(work->values[layer][mask->length + 1], 0, sizeof work->values[0][0]);
}

static size_t last_row(const struct nm_qrnn_work *work, size_t way)
{
    return way == 0 ? work->length : 1;
}

/* The invalid class's score less the valid one's, which is all that a softmax of two depends on. */
static float log_odds(const struct nm_qrnn *network, const struct nm_qrnn_work *work)
{
    const struct nm_qrnn_weights *weights = &network->weights;
    float odds = weights->class_bias[1] - weights->class_bias[0];
    for (size_t way = 0; way < NM_QRNN_WAYS; way++)
        for (size_t lane = 0; lane < network->hidden; lane++)
            odds += (weights->classes[1][way][lane] - weights->classes[0][way][lane]) *
                    work->values[NM_QRNN_LAYERS][last_row(work, way)][way][lane];
    return odds;
}

float nm_qrnn_predict(const struct nm_qrnn *network, const struct nm_mask *mask,
                      struct nm_qrnn_work *work)
{
    load_input(mask, work);
    for (size_t layer = 0; layer < NM_QRNN_LAYERS; layer++)
        work->kernels->forward(network, layer, work);
    return log_odds(network, work);
}

/* Starts the backward pass, given the loss's slope by the log odds. */
static void unwind_classes(const struct nm_qrnn *network, float slope,
                           struct nm_qrnn_weights *gradient, struct nm_qrnn_work *work)
{
    for (size_t layer = 0; layer < NM_QRNN_LAYERS; layer++)
        memset(work->slopes[layer], 0, (work->length + 2) * sizeof work->slopes[0][0]);
    for (size_t kind = 0; kind < NM_QRNN_CLASSES; kind++) {
        float by_score = kind == 1 ? slope : -slope;
        gradient->class_bias[kind] += by_score;
        for (size_t way = 0; way < NM_QRNN_WAYS; way++) {
            size_t row = last_row(work, way);
            gradient->classes[kind][way] += by_score * work->values[NM_QRNN_LAYERS][row][way];
            work->slopes[NM_QRNN_LAYERS - 1][row][way] +=
                by_score * network->weights.classes[kind][way];
        }
    }
}

float nm_qrnn_learn(const struct nm_qrnn *network, const struct nm_mask *mask, bool invalid,
                    struct nm_rng *rng, struct nm_qrnn_weights *gradient, struct nm_qrnn_work *work)
{
    const struct nm_qrnn_kernels *kernels = work->kernels;
    load_input(mask, work);
    kernels->draw_dropout(rng, work);
    kernels->forward(network, 0, work);
    kernels->apply_dropout(work->values[1], work);
    kernels->forward(network, 1, work);

    float odds = log_odds(network, work);
    unwind_classes(network, 1 / (1 + expf(-odds)) - (float)invalid, gradient, work);
    kernels->backward(network, 1, gradient, work);
    kernels->apply_dropout(work->slopes[0], work);
    kernels->backward(network, 0, gradient, work);

    float against = invalid ? -odds : odds;
    return fmaxf(against, 0) + log1pf(expf(-fabsf(against)));
}

void nm_qrnn_step(struct nm_qrnn *network, struct nm_qrnn_optimizer *optimizer,
                  const struct nm_qrnn_work *work)
{
    /* Both of Adam's averages start from zero, and this makes up for it. */
    float steps = (float)++optimizer->steps;
    float correction =
        sqrtf(1 - powf(NM_ADAM_SQUARE_DECAY, steps)) / (1 - powf(NM_ADAM_MEAN_DECAY, steps));
    work->kernels->adam(network, optimizer, NM_QRNN_LEARNING_RATE * correction);
}

/* Fitted to the AVX2 path; bench/filter.c prints these beside what it measures. */

double nm_qrnn_predict_cost(unsigned hidden, double length)
{
    return 0.1 + length * (0.05 + 0.006 * hidden);
}

double nm_qrnn_learn_cost(unsigned hidden, double length)
{
    return 0.2 * hidden + 2.5 * nm_qrnn_predict_cost(hidden, length);
}

double nm_qrnn_step_cost(unsigned hidden)
{
    return 0.3 + 0.1 * hidden;
}
