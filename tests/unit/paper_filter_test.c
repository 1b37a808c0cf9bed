#include "filter/paper/paper.h"
#include "filter/paper/policy.h"
#include "unit/check.h"

#define ORIGINAL NM_SPAN("CWD ab\r\n")

/* A server that refuses a change outside the argument. */
struct campaign {
    struct nm_paper_filter *filter;
    struct nm_rng rng;
    double cost;
};

static struct campaign start(double cost)
{
    return (struct campaign){ .filter = nm_paper_filter_new(1), .cost = cost };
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
        if (nm_paper_filter_should_drop(campaign->filter, ORIGINAL, mutated))
            continue;
        bool invalid = at < 4 || at > 5;
        nm_paper_filter_observe(campaign->filter, ORIGINAL, mutated, invalid, campaign->cost);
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
        struct campaign campaign = start(200);
        run(&campaign, 3500);
        nm_paper_filter_save(campaign.filter, &saved);
        nm_paper_filter_free(campaign.filter);
    }
    return nm_buffer_span(&saved);
}

TEST(a_few_thousand_verdicts_lower_the_invalid_rate_and_some_still_bypass)
{
    struct campaign campaign = start(20);
    CHECK(run(&campaign, 100) > 0.6);
    CHECK_OK(nm_paper_filter_load(campaign.filter, trained(), &err));
    double rate = run(&campaign, 1000);
    struct nm_paper_filter_stats stats = nm_paper_filter_stats(campaign.filter);
    CHECK(rate > 0.05 && rate < 0.2);
    CHECK(stats.dropping && stats.f1 > 0.95 && stats.bypassed > 50);
    assert_int_equal(stats.offered, stats.observed + stats.dropped);
    nm_paper_filter_free(campaign.filter);
}

TEST(a_network_no_better_than_chance_drops_nothing)
{
    static struct nm_trainer trainer = { .rounds = NM_OPENING_ROUNDS };
    trainer.samples.fair[false] = trainer.samples.fair[true] = 100;
    trainer.chosen_trial.tests[0] = (struct nm_confusion){ { { 90, 10 }, { 10, 90 } } };
    CHECK(nm_policy_choose(&trainer).drops);
    trainer.chosen_trial.tests[0] = (struct nm_confusion){ { { 50, 50 }, { 48, 52 } } };
    CHECK(!nm_policy_choose(&trainer).drops);
}

TEST(a_seed_repeats_a_run_and_saving_loses_nothing)
{
    struct nm_buffer saved[2] = { 0 };
    for (size_t i = 0; i < 2; i++) {
        struct campaign campaign = start(200);
        CHECK_OK(nm_paper_filter_load(campaign.filter, trained(), &err));
        nm_paper_filter_save(campaign.filter, &saved[i]);
        CHECK(nm_span_equal(nm_buffer_span(&saved[i]), trained()));
        run(&campaign, 100);
        nm_paper_filter_save(campaign.filter, &saved[i]);
        nm_paper_filter_free(campaign.filter);
    }
    CHECK(nm_span_equal(nm_buffer_span(&saved[0]), nm_buffer_span(&saved[1])));
    nm_buffer_free(&saved[0]);
    nm_buffer_free(&saved[1]);
}

TEST(damaged_bytes_are_refused_and_leave_the_filter_as_it_was)
{
    struct campaign campaign = start(200);
    struct nm_buffer bytes = { 0 };
    CHECK_FAILS(nm_paper_filter_load(campaign.filter, NM_SPAN("hello"), &err), "not a filter");
    nm_buffer_add(&bytes, nm_span_slice(trained(), 0, trained().size - 8));
    CHECK_FAILS(nm_paper_filter_load(campaign.filter, nm_buffer_span(&bytes), &err), "ends early");
    nm_buffer_add_run(&bytes, 0xff, 8);
    CHECK_FAILS(nm_paper_filter_load(campaign.filter, nm_buffer_span(&bytes), &err),
                "out of range");
    assert_int_equal(nm_paper_filter_stats(campaign.filter).observed, 0);
    nm_buffer_free(&bytes);
    nm_paper_filter_free(campaign.filter);
}

RUN_TESTS(CASE(a_few_thousand_verdicts_lower_the_invalid_rate_and_some_still_bypass),
          CASE(a_seed_repeats_a_run_and_saving_loses_nothing),
          CASE(damaged_bytes_are_refused_and_leave_the_filter_as_it_was),
          CASE(a_network_no_better_than_chance_drops_nothing))
