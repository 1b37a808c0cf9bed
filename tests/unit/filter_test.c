#include "filter/filter.h"
#include "filter/policy.h"
#include "filter/samples.h"
#include "unit/check.h"

#define ORIGINAL NM_SPAN("CWD ab\r\n")

/* A server that refuses a change outside the argument, or else one that refuses at random. */
struct campaign {
    struct nm_filter *filter;
    struct nm_rng rng;
    double cost;
    bool is_random;
};

static struct campaign start(enum nm_filter_mode mode, double cost)
{
    return (struct campaign){
        .filter = nm_filter_new((struct nm_filter_options){ .mode = mode, .seed = 1 }), .cost = cost
    };
}

/* Returns the invalid rate of so many tests. */
static double run(struct campaign *campaign, size_t tests)
{
    size_t invalid_tests = 0;
    for (size_t done = 0; done < tests;) {
        uint8_t bytes[8];
        size_t at = nm_rng_below(&campaign->rng, sizeof bytes);
        memcpy(bytes, ORIGINAL.bytes, sizeof bytes);
        bytes[at] ^= 1;
        struct nm_span mutated = nm_span_of(bytes, sizeof bytes);
        if (nm_filter_should_drop(campaign->filter, ORIGINAL, mutated))
            continue;
        bool invalid = campaign->is_random ? nm_rng_one_in(&campaign->rng, 2) : at < 4 || at > 5;
        nm_filter_observe(campaign->filter, ORIGINAL, mutated, invalid, campaign->cost);
        invalid_tests += invalid;
        done++;
    }
    return (double)invalid_tests / (double)tests;
}

/* Training is slow under the sanitizers, so it is done once. */
static struct nm_span trained(void)
{
    static struct nm_buffer saved;
    if (saved.size == 0) {
        struct campaign campaign = start(NM_FILTER_ON, 200);
        run(&campaign, 3500);
        nm_filter_save(campaign.filter, &saved);
        nm_filter_free(campaign.filter);
    }
    return nm_buffer_span(&saved);
}

TEST(a_few_thousand_verdicts_lower_the_invalid_rate_and_some_still_bypass)
{
    struct campaign campaign = start(NM_FILTER_ON, 20);
    CHECK(run(&campaign, 100) > 0.6);
    CHECK_OK(nm_filter_load(campaign.filter, trained(), &err));
    double rate = run(&campaign, 1000);
    struct nm_filter_stats stats = nm_filter_stats(campaign.filter);
    CHECK(rate > 0.05 && rate < 0.2);
    CHECK(stats.dropping && stats.f1 > 0.95 && stats.bypassed > 50);
    assert_int_equal(stats.offered, stats.observed + stats.dropped);
    nm_filter_free(campaign.filter);
}

TEST(only_mode_on_ends_a_batch_and_only_for_invalid_tests)
{
    for (enum nm_filter_mode mode = NM_FILTER_AUTO; mode <= NM_FILTER_ON; mode++) {
        struct nm_filter *filter = start(mode, 20).filter;
        for (size_t i = 0; i < 24; i++) {
            CHECK(!nm_filter_ends_batch(filter));
            nm_filter_observe(filter, ORIGINAL, NM_SPAN("CWD xb\r\n"), i >= 20, 20);
        }
        CHECK(nm_filter_ends_batch(filter) == (mode == NM_FILTER_ON));
        nm_filter_begin_batch(filter);
        CHECK(!nm_filter_ends_batch(filter));
        nm_filter_free(filter);
    }
}

TEST(auto_drops_only_where_tests_cost_more_than_predicting)
{
    struct campaign campaign = start(NM_FILTER_AUTO, 1);
    CHECK_OK(nm_filter_load(campaign.filter, trained(), &err));
    CHECK(nm_filter_stats(campaign.filter).dropping);
    nm_filter_free(campaign.filter);

    static struct nm_trainer trainer = { .rounds = NM_OPENING_ROUNDS };
    trainer.samples.fair[false] = trainer.samples.fair[true] = 100;
    trainer.chosen_trial.tests[0] = (struct nm_confusion){ { { 90, 10 }, { 10, 90 } } };
    trainer.chosen_trial.predicting[false] = trainer.chosen_trial.predicting[true] = 1000;
    trainer.chosen_trial.costs[0] = (struct nm_confusion){ { { 9000, 1000 }, { 1000, 9000 } } };
    CHECK(nm_policy_choose(&trainer, NM_FILTER_AUTO).drops);
    trainer.chosen_trial.costs[0] = (struct nm_confusion){ { { 900, 100 }, { 100, 900 } } };
    CHECK(!nm_policy_choose(&trainer, NM_FILTER_AUTO).drops);
    CHECK(nm_policy_choose(&trainer, NM_FILTER_ON).drops);
    trainer.chosen_trial.tests[0] = (struct nm_confusion){ { { 50, 50 }, { 48, 52 } } };
    CHECK(!nm_policy_choose(&trainer, NM_FILTER_ON).drops);
}

TEST(auto_spends_a_fiftieth_at_most_before_it_pays)
{
    struct campaign campaign = start(NM_FILTER_AUTO, 100);
    campaign.is_random = true;
    run(&campaign, 3000);
    struct nm_filter_stats stats = nm_filter_stats(campaign.filter);
    CHECK(stats.dropped == 0 && stats.spent > 0 && stats.spent <= 3000 * 100 / 50.0);
    nm_filter_free(campaign.filter);
}

TEST(a_seed_repeats_a_run_and_saving_loses_nothing)
{
    struct nm_buffer saved[2] = { 0 };
    for (size_t i = 0; i < 2; i++) {
        struct campaign campaign = start(NM_FILTER_ON, 200);
        CHECK_OK(nm_filter_load(campaign.filter, trained(), &err));
        nm_filter_save(campaign.filter, &saved[i]);
        CHECK(nm_span_equal(nm_buffer_span(&saved[i]), trained()));
        run(&campaign, 100);
        nm_filter_save(campaign.filter, &saved[i]);
        nm_filter_free(campaign.filter);
    }
    CHECK(nm_span_equal(nm_buffer_span(&saved[0]), nm_buffer_span(&saved[1])));
    nm_buffer_free(&saved[0]);
    nm_buffer_free(&saved[1]);
}

TEST(damaged_bytes_are_refused_and_leave_the_filter_as_it_was)
{
    struct campaign campaign = start(NM_FILTER_ON, 200);
    struct nm_buffer bytes = { 0 };
    CHECK_FAILS(nm_filter_load(campaign.filter, NM_SPAN("hello"), &err), "not a filter");
    nm_buffer_add(&bytes, nm_span_slice(trained(), 0, trained().size - 8));
    CHECK_FAILS(nm_filter_load(campaign.filter, nm_buffer_span(&bytes), &err), "ends early");
    nm_buffer_add_run(&bytes, 0xff, 8);
    CHECK_FAILS(nm_filter_load(campaign.filter, nm_buffer_span(&bytes), &err), "out of range");
    assert_int_equal(nm_filter_stats(campaign.filter).observed, 0);
    nm_buffer_free(&bytes);
    nm_filter_free(campaign.filter);
}

TEST(observed_samples_are_written_as_lines_that_read_back)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    struct nm_filter *filter = nm_filter_new((struct nm_filter_options){ .samples = file });
    struct nm_test_sample sample;
    nm_filter_observe(filter, NM_SPAN("abc"), NM_SPAN("aXc"), true, 70);
    fclose(file);
    assert_string_equal(text, "invalid 70 010\n");
    CHECK(nm_sample_parse(nm_span_of(text, size), &sample) && sample.invalid &&
          sample.mask.bits[0] == 2);
    CHECK(!nm_sample_parse(NM_SPAN("valid 70 012"), &sample));
    free(text);
    nm_filter_free(filter);
}

RUN_TESTS(CASE(a_few_thousand_verdicts_lower_the_invalid_rate_and_some_still_bypass),
          CASE(only_mode_on_ends_a_batch_and_only_for_invalid_tests),
          CASE(auto_drops_only_where_tests_cost_more_than_predicting),
          CASE(auto_spends_a_fiftieth_at_most_before_it_pays),
          CASE(a_seed_repeats_a_run_and_saving_loses_nothing),
          CASE(damaged_bytes_are_refused_and_leave_the_filter_as_it_was),
          CASE(observed_samples_are_written_as_lines_that_read_back))
