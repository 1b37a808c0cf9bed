#include "base/rng.h"
#include "filter/filter.h"
#include "filter/paper/samples.h"
#include "unit/check.h"

#define ORIGINAL NM_SPAN("CWD abcd\r\n")

typedef bool refuses_fn(const struct nm_change *change, size_t at);

static bool by_place(const struct nm_change *change, size_t at)
{
    (void)change;
    return at < 4 || at > 5;
}

static bool by_new_byte(const struct nm_change *change, size_t at)
{
    return change->mutated.bytes[at] >= 0x40;
}

static bool by_type(const struct nm_change *change, size_t at)
{
    (void)at;
    return change->type != 0;
}

static bool by_state(const struct nm_change *change, size_t at)
{
    (void)at;
    return change->state != 0;
}

struct campaign {
    struct nm_filter *filter;
    refuses_fn *refuses;
    bool opens_code[2]; /* a valid test, and an invalid one */
    struct nm_rng rng;
    uint64_t lucky_type; /* not 0: its tests open code */
    size_t dropped, run_by_type[4];
};

static struct campaign start(enum nm_filter_mode mode, refuses_fn *refuses)
{
    return (struct campaign){ nm_filter_new((struct nm_filter_options){ mode }), refuses };
}

/* Returns the invalid rate of so many tests. */
static double run(struct campaign *campaign, size_t tests)
{
    size_t invalid_tests = 0;
    for (size_t done = 0; done < tests;) {
        uint8_t bytes[10];
        size_t at = nm_rng_below(&campaign->rng, sizeof bytes);
        memcpy(bytes, ORIGINAL.bytes, sizeof bytes);
        bytes[at] ^= (uint8_t)nm_rng_between(&campaign->rng, 1, 255);
        struct nm_change change = { ORIGINAL, nm_span_of(bytes, sizeof bytes) };
        change.type = nm_rng_below(&campaign->rng, 4);
        change.state = nm_rng_below(&campaign->rng, 4);
        if (nm_filter_should_drop(campaign->filter, &change)) {
            campaign->dropped++;
            continue;
        }
        bool invalid = campaign->refuses(&change, at);
        nm_filter_observe(campaign->filter, &change,
                          (struct nm_filter_verdict){ invalid, 100,
                                                      campaign->opens_code[invalid] ||
                                                          (campaign->lucky_type != 0 &&
                                                           change.type == campaign->lucky_type) });
        campaign->run_by_type[change.type]++;
        invalid_tests += invalid;
        done++;
    }
    return (double)invalid_tests / (double)tests;
}

TEST(refusals_are_learned_by_place_bytes_type_and_state)
{
    refuses_fn *const servers[] = { by_place, by_new_byte, by_type, by_state };
    for (size_t i = 0; i < NM_COUNT(servers); i++) {
        struct campaign campaign = start(NM_FILTER_ON, servers[i]);
        run(&campaign, 2000);
        double rate = run(&campaign, 1000);
        CHECK(rate > 0.35 && rate < 0.45);
        nm_filter_free(campaign.filter);
    }
}

TEST(the_refusals_that_still_run_are_those_that_open_code)
{
    struct campaign campaign = start(NM_FILTER_ON, by_type);
    campaign.lucky_type = 2;
    run(&campaign, 3000);
    CHECK(campaign.run_by_type[2] > 5 * (campaign.run_by_type[1] + campaign.run_by_type[3]));
    nm_filter_free(campaign.filter);
}

TEST(auto_drops_only_while_refused_tests_find_less_than_the_others)
{
    const bool gains[][2] = { { true, false }, { true, true }, { false, false } };
    for (size_t i = 0; i < NM_COUNT(gains); i++) {
        struct campaign campaign = start(NM_FILTER_AUTO, by_place);
        memcpy(campaign.opens_code, gains[i], sizeof campaign.opens_code);
        double rate = run(&campaign, 3000);
        CHECK(i == 0 ? rate > 0.4 && rate < 0.6 : campaign.dropped == 0);
        nm_filter_free(campaign.filter);
    }
}

TEST(only_the_papers_filter_ends_a_batch_and_only_for_invalid_tests)
{
    const struct nm_change change = { ORIGINAL, NM_SPAN("CWD xbcd\r\n") };
    for (enum nm_filter_mode mode = NM_FILTER_AUTO; mode <= NM_FILTER_PAPER; mode++) {
        struct nm_filter *filter = start(mode, NULL).filter;
        for (size_t i = 0; i < 24; i++) {
            CHECK(!nm_filter_ends_batch(filter));
            nm_filter_observe(filter, &change, (struct nm_filter_verdict){ i >= 20, 20 });
        }
        CHECK(nm_filter_ends_batch(filter) == (mode == NM_FILTER_PAPER));
        nm_filter_begin_batch(filter);
        CHECK(!nm_filter_ends_batch(filter));
        nm_filter_free(filter);
    }
}

TEST(a_loaded_filter_drops_at_once_and_damaged_bytes_are_refused)
{
    struct campaign first = start(NM_FILTER_ON, by_new_byte);
    struct campaign second = start(NM_FILTER_ON, by_new_byte);
    struct nm_buffer saved = { 0 }, again = { 0 };
    run(&first, 3000);
    nm_filter_save(first.filter, &saved);
    CHECK_FAILS(nm_filter_load(second.filter, NM_SPAN("hello"), &err), "not a filter");
    CHECK_FAILS(nm_filter_load(second.filter, nm_span_of(saved.bytes, 100), &err), "has 100 bytes");
    CHECK_OK(nm_filter_load(second.filter, nm_buffer_span(&saved), &err));
    nm_filter_save(second.filter, &again);
    CHECK(nm_span_equal(nm_buffer_span(&saved), nm_buffer_span(&again)));
    CHECK(run(&second, 50) < 0.5);
    nm_buffer_free(&again);
    nm_buffer_free(&saved);
    nm_filter_free(first.filter);
    nm_filter_free(second.filter);
}

TEST(a_change_of_any_shape_has_traits_within_the_limit)
{
    struct nm_rng rng = { 1 };
    uint8_t old[300], new[300];
    for (size_t i = 0; i < 2000; i++) {
        nm_rng_fill(&rng, old, sizeof old);
        memcpy(new, old, sizeof new);
        nm_rng_fill(&rng, new, nm_rng_below(&rng, 40));
        size_t size = nm_rng_below(&rng, i % 2 ? 3 : sizeof old);
        struct nm_change change = { nm_span_of(old, size),
                                    nm_span_of(new, i % 3 ? size : nm_rng_below(&rng, 300)) };
        struct nm_traits traits;
        nm_traits_of(&change, &traits);
        CHECK(traits.count > 0 && traits.count < NM_MOST_TRAITS);
    }
}

TEST(observed_samples_are_written_as_lines_that_read_back)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    struct nm_filter *filter = nm_filter_new((struct nm_filter_options){ .samples = file });
    struct nm_test_sample sample;
    nm_filter_observe(filter, &(struct nm_change){ NM_SPAN("abc"), NM_SPAN("aXc") },
                      (struct nm_filter_verdict){ true, 70 });
    fclose(file);
    assert_string_equal(text, "invalid 70 010\n");
    CHECK(nm_sample_parse(nm_span_of(text, size), &sample) && sample.invalid &&
          sample.mask.bits[0] == 2);
    CHECK(!nm_sample_parse(NM_SPAN("valid 70 012"), &sample));
    free(text);
    nm_filter_free(filter);
}

RUN_TESTS(CASE(refusals_are_learned_by_place_bytes_type_and_state),
          CASE(the_refusals_that_still_run_are_those_that_open_code),
          CASE(auto_drops_only_while_refused_tests_find_less_than_the_others),
          CASE(only_the_papers_filter_ends_a_batch_and_only_for_invalid_tests),
          CASE(a_loaded_filter_drops_at_once_and_damaged_bytes_are_refused),
          CASE(a_change_of_any_shape_has_traits_within_the_limit),
          CASE(observed_samples_are_written_as_lines_that_read_back))
