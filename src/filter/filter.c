/* Which network is asked, and which of its predictions are followed. */
#include "filter/filter.h"

#include "filter/neuron.h"
#include "filter/paper/paper.h"
#include "filter/paper/samples.h"
#include "plan/yield.h"

enum { MOST_INVALID_IN_BATCH = 4, BYPASS_AT_LEAST_ONE_IN = 200 };

enum question { IS_INVALID, OPENS_CODE, QUESTIONS };

static const double certain = 0.9, auto_bypass_share = 0.25, wanted_invalid_rate = 0.4;

struct nm_filter {
    struct nm_filter_options options;
    struct nm_paper_filter *paper; /* in that mode alone */
    size_t invalid_in_batch;

    struct nm_neuron neurons[QUESTIONS];
    struct nm_rng rng;
    struct nm_traits traits; /* of the last offer, as are the next two */
    double chances[QUESTIONS];
    bool is_condemned;
    double bar; /* that a condemned test has to clear */
    size_t dropped_in_a_row;
    struct nm_yield yields[2]; /* by is_condemned */
};

struct nm_filter *nm_filter_new(struct nm_filter_options options)
{
    struct nm_filter *filter = nm_alloc(1, sizeof *filter);
    filter->options = options;
    filter->rng.state = options.seed;
    filter->bar = 0.01;
    if (options.mode == NM_FILTER_PAPER)
        filter->paper = nm_paper_filter_new(options.seed);
    return filter;
}

void nm_filter_free(struct nm_filter *filter)
{
    if (filter != NULL)
        nm_paper_filter_free(filter->paper);
    free(filter);
}

/* Whether the condemned tests have lately brought under half of what the others brought in the same
 * time. While nothing brings anything, they are as good as any, and dropping them only costs. */
static bool dropping_pays(const struct nm_filter *filter)
{
    const struct nm_yield *passed = &filter->yields[false], *condemned = &filter->yields[true];
    double expected = passed->recent_gain * condemned->recent_cost / (passed->recent_cost + 1);
    return 2 * (condemned->recent_gain + 1) < expected;
}

/* Up or down, until the wanted share of events counts. */
static void move_bar(struct nm_filter *filter, bool counts, double wanted_share)
{
    static const double step = 0.02, lowest = 1e-9;
    filter->bar = NM_MIN(NM_MAX(filter->bar * (1 + step * (counts - wanted_share)), lowest), 1);
}

bool nm_filter_should_drop(struct nm_filter *filter, const struct nm_change *change)
{
    if (filter->paper != NULL)
        return nm_paper_filter_should_drop(filter->paper, change->original, change->mutated);
    bool is_on = filter->options.mode == NM_FILTER_ON;
    nm_traits_of(change, &filter->traits);
    for (size_t i = 0; i < QUESTIONS; i++)
        filter->chances[i] = nm_neuron_predict(&filter->neurons[i], &filter->traits);
    filter->is_condemned = filter->chances[IS_INVALID] > (is_on ? 0.5 : certain);
    if (!filter->is_condemned || !(is_on || dropping_pays(filter)))
        return false;

    /* Refused inputs open code and crash servers too. The likelier that is, the more run. */
    bool bypasses = filter->chances[OPENS_CODE] * nm_rng_fraction(&filter->rng) >= filter->bar;
    if (!is_on)
        move_bar(filter, bypasses, auto_bypass_share);
    filter->dropped_in_a_row =
        bypasses ? 0 : (filter->dropped_in_a_row + 1) % BYPASS_AT_LEAST_ONE_IN;
    return filter->dropped_in_a_row > 0;
}

void nm_filter_observe(struct nm_filter *filter, const struct nm_change *change,
                       struct nm_filter_verdict verdict)
{
    if (filter->options.samples != NULL)
        nm_sample_print(&(struct nm_test_sample){ nm_mask_of(change->original, change->mutated),
                                                  verdict.invalid, (float)verdict.cost },
                        filter->options.samples);
    if (filter->paper != NULL) {
        filter->invalid_in_batch += verdict.invalid;
        nm_paper_filter_observe(filter->paper, change->original, change->mutated, verdict.invalid,
                                (double)verdict.cost);
        return;
    }
    const bool answers[QUESTIONS] = { verdict.invalid, verdict.opened_code };
    for (size_t i = 0; i < QUESTIONS; i++)
        nm_neuron_learn(&filter->neurons[i], &filter->traits, answers[i] - filter->chances[i]);
    if (filter->options.mode == NM_FILTER_ON)
        move_bar(filter, verdict.invalid, wanted_invalid_rate);
    nm_yield_record(&filter->yields[filter->is_condemned], verdict.cost, verdict.opened_code);
}

void nm_filter_begin_batch(struct nm_filter *filter)
{
    filter->invalid_in_batch = 0;
}

bool nm_filter_ends_batch(const struct nm_filter *filter)
{
    return filter->invalid_in_batch >= MOST_INVALID_IN_BATCH;
}

void nm_filter_age(struct nm_filter *filter)
{
    nm_yield_age(filter->yields, NM_COUNT(filter->yields));
}

const char *nm_filter_file_name(const struct nm_filter *filter)
{
    return filter->paper != NULL ? "filter.bin" : "neurons.bin";
}

void nm_filter_save(const struct nm_filter *filter, struct nm_buffer *out)
{
    if (filter->paper != NULL)
        nm_paper_filter_save(filter->paper, out);
    else
        nm_neurons_save(filter->neurons, QUESTIONS, out);
}

enum nm_status nm_filter_load(struct nm_filter *filter, struct nm_span saved, struct nm_error *err)
{
    return filter->paper != NULL ? nm_paper_filter_load(filter->paper, saved, err)
                                 : nm_neurons_load(filter->neurons, QUESTIONS, saved, err);
}
