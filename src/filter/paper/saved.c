/* A filter as bytes: a tag, then little-endian numbers in the order that `transfer` visits them.
 * One walk both writes and reads, so the two cannot drift apart. Adam's averages and the round
 * under way are left out; both start afresh. */
#include "base/cursor.h"
#include "filter/paper/state.h"

#define TAG "nearmiss filter 1\n"
#define MOST_COUNT ((uint64_t)1 << 56)
#define MOST_WEIGHT 1e4
#define MOST_SUM 1e18

struct stream {
    struct nm_buffer *out; /* NULL when reading */
    struct nm_cursor in;
    const char *fault; /* the first, after which reading yields the least values allowed */
    size_t fault_at;
};

static void refuse(struct stream *stream, const char *fault)
{
    if (stream->fault == NULL) {
        stream->fault = fault;
        stream->fault_at = stream->in.at;
    }
}

static uint64_t transfer_number(struct stream *stream, uint64_t value, size_t width, uint64_t least,
                                uint64_t most)
{
    if (stream->out != NULL) {
        nm_buffer_add_little_endian(stream->out, width, value);
        return value;
    }
    if (!nm_cursor_little_endian(&stream->in, width, &value))
        refuse(stream, "it ends early");
    else if (value < least || value > most)
        refuse(stream, "a number is out of range");
    return stream->fault == NULL ? value : least;
}

static void transfer_count(struct stream *stream, uint64_t *count)
{
    *count = transfer_number(stream, *count, 8, 0, MOST_COUNT);
}

static double transfer_real(struct stream *stream, double value, double least, double most)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = transfer_number(stream, bits, 8, 0, UINT64_MAX);
    memcpy(&value, &bits, sizeof bits);
    if (value >= least && value <= most)
        return value;
    refuse(stream, "a number is out of range");
    return least;
}

static void transfer_sum(struct stream *stream, double *sum)
{
    *sum = transfer_real(stream, *sum, 0, MOST_SUM);
}

static void transfer_weight(float *weight, void *stream)
{
    *weight = (float)transfer_real(stream, *weight, -MOST_WEIGHT, MOST_WEIGHT);
}

static void transfer_ring(struct stream *stream, struct nm_sample_ring *ring, bool invalid)
{
    transfer_count(stream, &ring->seen);
    for (size_t i = 0; i < nm_ring_count(ring); i++) {
        struct nm_test_sample *sample = &ring->items[i];
        struct nm_mask *mask = &sample->mask;
        sample->invalid = invalid;
        sample->cost = (float)transfer_real(stream, sample->cost, 1, NM_FILTER_MOST_COST);
        mask->length = (uint32_t)transfer_number(stream, mask->length, 1, 1, NM_MASK_LIMIT);
        for (size_t word = 0; word < NM_COUNT(mask->bits); word++)
            mask->bits[word] = transfer_number(stream, mask->bits[word], 8, 0, UINT64_MAX);
    }
}

static void transfer_chosen(struct stream *stream, struct nm_trainer *trainer)
{
    struct nm_qrnn *chosen = &trainer->chosen;
    struct nm_paper_filter_trial *trial = &trainer->chosen_trial;
    chosen->hidden = (unsigned)transfer_number(stream, chosen->hidden, 1, NM_QRNN_LEAST_HIDDEN,
                                               NM_QRNN_MOST_HIDDEN);
    nm_qrnn_each_weight(&chosen->weights, chosen->hidden, transfer_weight, stream);
    for (int invalid = 0; invalid < 2; invalid++) {
        transfer_sum(stream, &trial->predicting[invalid]);
        for (size_t cut = 0; cut < NM_CUTS; cut++) {
            for (int predicted = 0; predicted < 2; predicted++) {
                transfer_sum(stream, &trial->tests[cut].counts[invalid][predicted]);
                transfer_sum(stream, &trial->costs[cut].counts[invalid][predicted]);
            }
        }
    }
}

static void transfer(struct stream *stream, struct nm_paper_filter *filter)
{
    struct nm_paper_filter_stats *stats = &filter->stats;
    struct nm_trainer *trainer = &filter->trainer;
    uint64_t *const counts[] = { &stats->observed, &stats->observed_invalid, &stats->offered,
                                 &stats->dropped,  &stats->bypassed,         &trainer->rounds };
    for (size_t i = 0; i < NM_COUNT(counts); i++)
        transfer_count(stream, counts[i]);
    transfer_sum(stream, &stats->spent);
    transfer_sum(stream, &stats->saved);

    for (int invalid = 0; invalid < 2; invalid++) {
        transfer_count(stream, &trainer->samples.fair[invalid]);
        transfer_ring(stream, &trainer->samples.held_out[invalid], invalid);
        for (size_t band = 0; band < NM_LENGTH_BANDS; band++)
            transfer_ring(stream, &trainer->samples.training[invalid][band], invalid);
    }
    if (trainer->rounds == 0)
        return;
    transfer_chosen(stream, trainer);
    for (size_t size = 0; size < NM_HIDDEN_SIZES; size++) {
        struct nm_qrnn *network = &trainer->networks[size];
        nm_qrnn_each_weight(&network->weights, network->hidden, transfer_weight, stream);
    }
}

void nm_paper_filter_save(const struct nm_paper_filter *filter, struct nm_buffer *out)
{
    /* The walk stores each value back, so it gets a copy. */
    struct nm_paper_filter *copy = nm_alloc(1, sizeof *copy);
    *copy = *filter;
    nm_buffer_add_text(out, TAG);
    transfer(&(struct stream){ .out = out }, copy);
    free(copy);
}

enum nm_status nm_paper_filter_load(struct nm_paper_filter *filter, struct nm_span saved,
                                    struct nm_error *err)
{
    if (!nm_span_starts_with(saved, NM_SPAN(TAG)))
        return nm_fail(err, NM_BAD_INPUT, "not a filter saved by this version of nearmiss");

    struct stream stream = { .in = { .span = saved, .at = strlen(TAG) } };
    struct nm_paper_filter *loaded = nm_paper_filter_new(filter->rng.state);
    transfer(&stream, loaded);
    if (nm_cursor_left(&stream.in) > 0)
        refuse(&stream, "bytes follow its end");
    if (stream.fault != NULL) {
        nm_paper_filter_free(loaded);
        return nm_fail(err, NM_BAD_INPUT, "the saved filter is damaged near byte %zu: %s",
                       stream.fault_at, stream.fault);
    }
    nm_paper_filter_review(loaded);
    free(filter->work);
    *filter = *loaded;
    free(loaded);
    return NM_OK;
}
