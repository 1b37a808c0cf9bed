/* Which network is asked, and which of its predictions are followed. */
#include "filter/filter.h"

#include "filter/neuron.h"
#include "filter/paper/paper.h"
#include "filter/paper/samples.h"
#include "plan/yield.h"

enum {
    MOST_INVALID_IN_BATCH = 4,
    /* Refused inputs crash servers too, and the network must go on hearing of them. */
    PASSED_FOR_A_BYPASS = 9,
    MOST_DROPPED_IN_A_ROW = 199,
    AUTO_BYPASSES_ONE_IN = 4,
};

static const double certain = 0.9;

struct nm_filter {
    struct nm_filter_options options;
    struct nm_paper_filter *paper; /* in that mode alone */
    size_t invalid_in_batch;

    struct nm_neuron neuron;
    struct nm_traits traits; /* of the last offer, as are the next two */
    double chance;
    bool is_condemned;
    size_t passed_in_a_row, dropped_in_a_row;
    struct nm_yield yields[2]; /* by is_condemned */
};

struct nm_filter *nm_filter_new(struct nm_filter_options options)
{
    struct nm_filter *filter = nm_alloc(1, sizeof *filter);
    filter->options = options;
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

static bool bypasses(const struct nm_filter *filter)
{
    if (filter->options.mode == NM_FILTER_AUTO)
        return !dropping_pays(filter) || filter->dropped_in_a_row + 1 >= AUTO_BYPASSES_ONE_IN;
    return filter->passed_in_a_row >= PASSED_FOR_A_BYPASS ||
           filter->dropped_in_a_row >= MOST_DROPPED_IN_A_ROW;
}

bool nm_filter_should_drop(struct nm_filter *filter, const struct nm_change *change)
{
    if (filter->paper != NULL)
        return nm_paper_filter_should_drop(filter->paper, change->original, change->mutated);
    nm_traits_of(change, &filter->traits);
    filter->chance = nm_neuron_predict(&filter->neuron, &filter->traits);
    filter->is_condemned = filter->chance > (filter->options.mode == NM_FILTER_ON ? 0.5 : certain);
    if (!filter->is_condemned) {
        filter->passed_in_a_row++;
        return false;
    }
    if (!bypasses(filter)) {
        filter->dropped_in_a_row++;
        return true;
    }
    filter->passed_in_a_row = filter->dropped_in_a_row = 0;
    return false;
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
    nm_neuron_learn(&filter->neuron, &filter->traits, verdict.invalid - filter->chance);
    nm_yield_record(&filter->yields[filter->is_condemned], verdict.cost, verdict.gain);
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
    return filter->paper != NULL ? "filter.bin" : "neuron.bin";
}

void nm_filter_save(const struct nm_filter *filter, struct nm_buffer *out)
{
    if (filter->paper != NULL)
        nm_paper_filter_save(filter->paper, out);
    else
        nm_neuron_save(&filter->neuron, out);
}

enum nm_status nm_filter_load(struct nm_filter *filter, struct nm_span saved, struct nm_error *err)
{
    return filter->paper != NULL ? nm_paper_filter_load(filter->paper, saved, err)
                                 : nm_neuron_load(&filter->neuron, saved, err);
}
