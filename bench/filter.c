/* The quality of the paper's filter, and its cost, on real verdicts.
 *
 *     filter_bench SAMPLES [STEPS]
 *
 * SAMPLES comes from `nearmiss fuzz --filter-samples`. Each hidden size trains on the first four
 * fifths, as it would in a campaign, and is scored on the last fifth. Then the whole file is
 * offered to the filter itself. Times are the processor's. */
#include "base/cursor.h"
#include "base/file.h"
#include "filter/paper/paper.h"
#include "filter/paper/trainer.h"

#include <time.h>

enum { FILE_LIMIT = 1 << 30, LEAST_SAMPLES = 1000, DEFAULT_STEPS = 10000 };

struct data {
    NM_ARRAY(struct nm_test_sample) all;
    size_t first_scored;
    struct nm_samples training;
};

static double processor_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static enum nm_status parse_samples(const char *path, struct nm_span text, struct data *data,
                                    struct nm_error *err)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_skip_bom(text));
    struct nm_span line;
    for (size_t number = 1; nm_cursor_line(&cursor, &line); number++) {
        struct nm_test_sample sample;
        if (nm_sample_parse(line, &sample))
            NM_PUSH(data->all, sample);
        else if (nm_span_trim(line).size > 0)
            return nm_fail(err, NM_BAD_INPUT, "%s:%zu: expected a verdict, a cost and a mask", path,
                           number);
    }
    data->first_scored = data->all.count / 5 * 4;
    for (size_t i = 0; i < data->first_scored; i++)
        nm_samples_add(&data->training, &data->all.items[i], true);
    if (data->all.count < LEAST_SAMPLES || data->training.fair[false] == 0 ||
        data->training.fair[true] == 0)
        return nm_fail(err, NM_BAD_INPUT, "%s: needs %d samples, with both verdicts", path,
                       LEAST_SAMPLES);
    return NM_OK;
}

static void print_score(const char *name, const struct nm_confusion *confusion)
{
    struct nm_score score = nm_confusion_score(confusion);
    printf("| %s | %.3f | %.3f | %.3f |", name, score.precision, score.recall, score.f1);
}

/* Calls a test invalid when any of its first `head` positions changed; with 0, every test. */
static struct nm_confusion try_head_rule(const struct data *data, size_t from, size_t to,
                                         size_t head)
{
    struct nm_confusion confusion = { 0 };
    for (size_t i = from; i < to; i++) {
        const struct nm_test_sample *sample = &data->all.items[i];
        bool predicted = head == 0 || sample->mask.bits[0] << (64 - head) != 0;
        confusion.counts[sample->invalid][predicted]++;
    }
    return confusion;
}

static void print_baselines(const struct data *data)
{
    size_t heads[] = { 0, 1 };
    double best = 0;
    for (size_t head = 1; head <= NM_MASK_HEAD; head++) {
        struct nm_confusion confusion = try_head_rule(data, 0, data->first_scored, head);
        if (nm_confusion_score(&confusion).f1 > best) {
            best = nm_confusion_score(&confusion).f1;
            heads[1] = head;
        }
    }
    for (size_t i = 0; i < NM_COUNT(heads); i++) {
        char name[64] = "always invalid";
        if (heads[i] > 0)
            snprintf(name, sizeof name, "a change in the first %zu bytes", heads[i]);
        struct nm_confusion confusion =
            try_head_rule(data, data->first_scored, data->all.count, heads[i]);
        print_score(name, &confusion);
        puts(" | | |");
    }
}

struct timing {
    double measured, counted; /* microseconds, each */
};

static struct timing train(const struct data *data, struct nm_qrnn *network, uint64_t steps,
                           struct nm_rng *rng)
{
    struct nm_qrnn_work *work = nm_qrnn_work_new(NM_QRNN_FASTEST);
    struct nm_qrnn_optimizer optimizer = { 0 };
    double counted = 0, start = processor_microseconds();
    for (uint64_t step = 0; step < steps; step++) {
        for (int invalid = 0; invalid < 2; invalid++) {
            const struct nm_test_sample *sample = nm_samples_draw(&data->training, invalid, rng);
            nm_qrnn_learn(network, &sample->mask, invalid, rng, &optimizer.gradient, work);
            counted += nm_qrnn_learn_cost(network->hidden, sample->mask.length);
        }
        nm_qrnn_step(network, &optimizer, work);
        counted += nm_qrnn_step_cost(network->hidden);
    }
    free(work);
    return (struct timing){ (processor_microseconds() - start) / (double)steps,
                            counted / (double)steps };
}

static struct timing predict(const struct data *data, const struct nm_qrnn *network,
                             enum nm_qrnn_path path, struct nm_confusion *confusion)
{
    struct nm_qrnn_work *work = nm_qrnn_work_new(path);
    double cases = (double)(data->all.count - data->first_scored);
    double counted = 0, start = processor_microseconds();
    *confusion = (struct nm_confusion){ 0 };
    for (size_t i = data->first_scored; i < data->all.count; i++) {
        const struct nm_test_sample *sample = &data->all.items[i];
        confusion->counts[sample->invalid][nm_qrnn_predict(network, &sample->mask, work) > 0]++;
        counted += nm_qrnn_predict_cost(network->hidden, sample->mask.length);
    }
    free(work);
    return (struct timing){ (processor_microseconds() - start) / cases, counted / cases };
}

static void print_size(const struct data *data, unsigned hidden, uint64_t steps)
{
    struct nm_rng rng = { hidden };
    struct nm_qrnn network;
    struct nm_confusion confusion;
    nm_qrnn_init(&network, hidden, &rng);
    struct timing step = train(data, &network, steps, &rng);
    struct timing portable = predict(data, &network, NM_QRNN_PORTABLE, &confusion);
    struct timing fastest = predict(data, &network, NM_QRNN_FASTEST, &confusion);

    char name[32];
    snprintf(name, sizeof name, "hidden size %u", hidden);
    print_score(name, &confusion);
    printf(" %.1f (%.1f) | %.1f | %.1f (%.1f) |\n", fastest.measured, fastest.counted,
           portable.measured, step.measured, step.counted);
}

/* Each sample becomes a pair of messages with its mask. The second half of the run is reported. */
static void print_whole_filter(const struct data *data)
{
    struct nm_paper_filter *filter = nm_paper_filter_new(1);
    struct nm_confusion dropped = { 0 };
    double start = processor_microseconds();
    for (size_t i = 0; i < data->all.count; i++) {
        const struct nm_test_sample *sample = &data->all.items[i];
        uint8_t bytes[NM_MASK_LIMIT];
        for (size_t position = 0; position < sample->mask.length; position++)
            bytes[position] = nm_mask_changed(&sample->mask, position);
        struct nm_span mutated = nm_span_of(bytes, sample->mask.length);
        bool drop = nm_paper_filter_should_drop(filter, NM_SPAN(""), mutated);
        if (!drop)
            nm_paper_filter_observe(filter, NM_SPAN(""), mutated, sample->invalid, sample->cost);
        dropped.counts[sample->invalid][drop] += i >= data->all.count / 2;
    }
    const double *valid = dropped.counts[false], *invalid = dropped.counts[true];
    printf("| %u | %.1f%% | %.1f%% | %.1f%% | %.1f |\n", nm_paper_filter_stats(filter).hidden,
           100 * (invalid[0] + invalid[1]) / (invalid[0] + invalid[1] + valid[0] + valid[1]),
           100 * invalid[0] / (invalid[0] + valid[0]), 100 * valid[1] / (valid[0] + valid[1]),
           (processor_microseconds() - start) / (double)data->all.count);
    nm_paper_filter_free(filter);
}

static void print_tables(const struct data *data, uint64_t steps)
{
    printf("%zu samples; both classes weigh the same; counted costs in brackets\n\n",
           data->all.count);
    puts("| Classifier | Precision | Recall | F1 | µs a case | portable | µs a training step |\n"
         "|---|---|---|---|---|---|---|");
    print_baselines(data);
    for (unsigned hidden = NM_QRNN_LEAST_HIDDEN; hidden <= NM_QRNN_MOST_HIDDEN; hidden++)
        print_size(data, hidden, steps);
    puts("\n| Hidden size | Invalid, offered | Invalid, run | Valid lost | µs a case |\n"
         "|---|---|---|---|---|");
    print_whole_filter(data);
}

int main(int argc, char **argv)
{
    uint64_t steps = DEFAULT_STEPS;
    if (argc < 2 || argc > 3 ||
        (argc == 3 && (!nm_span_to_number(nm_span_of_text(argv[2]), 10, &steps) || steps == 0))) {
        fprintf(stderr, "usage: %s SAMPLES [STEPS]\n", argv[0]);
        return 2;
    }
    static struct data data;
    struct nm_buffer text = { 0 };
    struct nm_error err;
    enum nm_status status = nm_file_read(argv[1], FILE_LIMIT, &text, &err);
    if (status == NM_OK)
        status = parse_samples(argv[1], nm_buffer_span(&text), &data, &err);
    if (status == NM_OK)
        print_tables(&data, steps);
    else
        fprintf(stderr, "%s\n", err.text);
    nm_buffer_free(&text);
    free(data.all.items);
    return status == NM_OK ? 0 : 2;
}
