#include "filter/paper/samples.h"

#include "base/cursor.h"

/* Up to 8 positions, up to 16, and so on. */
static size_t band_of(size_t length)
{
    size_t band = 0;
    while (band + 1 < NM_LENGTH_BANDS && length > (size_t)8 << band)
        band++;
    return band;
}

bool nm_samples_can_draw(const struct nm_samples *samples, bool invalid)
{
    for (size_t band = 0; band < NM_LENGTH_BANDS; band++)
        if (samples->training[invalid][band].seen > 0)
            return true;
    return false;
}

void nm_samples_add(struct nm_samples *samples, const struct nm_test_sample *sample, bool is_fair)
{
    bool hold_out = is_fair && ++samples->fair[sample->invalid] % NM_HELD_OUT_ONE_IN == 0;
    struct nm_sample_ring *ring =
        hold_out ? &samples->held_out[sample->invalid]
                 : &samples->training[sample->invalid][band_of(sample->mask.length)];
    ring->items[ring->seen++ % NM_RING_SIZE] = *sample;
}

const struct nm_test_sample *nm_samples_draw(const struct nm_samples *samples, bool invalid,
                                             struct nm_rng *rng)
{
    double shares[NM_LENGTH_BANDS];
    for (size_t band = 0; band < NM_LENGTH_BANDS; band++)
        shares[band] = (double)samples->training[invalid][band].seen;
    size_t band = nm_rng_weighted(rng, shares, NM_LENGTH_BANDS) % NM_LENGTH_BANDS;
    const struct nm_sample_ring *ring = &samples->training[invalid][band];
    return &ring->items[nm_rng_below(rng, nm_ring_count(ring))];
}

void nm_sample_print(const struct nm_test_sample *sample, FILE *file)
{
    char digits[NM_MASK_LIMIT + 1] = { 0 };
    for (size_t position = 0; position < sample->mask.length; position++)
        digits[position] = nm_mask_changed(&sample->mask, position) ? '1' : '0';
    fprintf(file, "%s %.0f %s\n", sample->invalid ? "invalid" : "valid", sample->cost, digits);
}

bool nm_sample_parse(struct nm_span line, struct nm_test_sample *out)
{
    struct nm_cursor cursor = nm_cursor_over(line);
    struct nm_span verdict, cost, digits, extra;
    uint64_t microseconds;
    if (!nm_cursor_word(&cursor, &verdict) || !nm_cursor_word(&cursor, &cost) ||
        !nm_cursor_word(&cursor, &digits) || nm_cursor_word(&cursor, &extra) ||
        !nm_span_to_number(cost, 10, &microseconds) || digits.size > NM_MASK_LIMIT)
        return false;

    *out = (struct nm_test_sample){ .mask.length = (uint32_t)digits.size,
                                    .invalid = nm_span_equal(verdict, NM_SPAN("invalid")),
                                    .cost = (float)microseconds };
    for (size_t position = 0; position < digits.size; position++) {
        if (digits.bytes[position] == '1')
            nm_mask_set(&out->mask, position);
        else if (digits.bytes[position] != '0')
            return false;
    }
    return out->invalid || nm_span_equal(verdict, NM_SPAN("valid"));
}

static double share(double part, double rest)
{
    return part > 0 ? part / (part + rest) : 0;
}

struct nm_score nm_confusion_score(const struct nm_confusion *confusion)
{
    struct nm_score score = {
        .recall = share(confusion->counts[true][true], confusion->counts[true][false]),
        .false_alarms = share(confusion->counts[false][true], confusion->counts[false][false]),
    };
    score.precision = share(score.recall, score.false_alarms);
    score.f1 = 2 * score.precision * share(score.recall, score.precision);
    return score;
}
