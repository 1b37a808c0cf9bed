#include "filter/paper/qrnn.h"
#include "filter/paper/samples.h"
#include "unit/check.h"

#include <math.h>

static struct nm_mask random_mask(struct nm_rng *rng, size_t length)
{
    struct nm_mask mask = { .length = (uint32_t)length };
    for (size_t position = 0; position < length; position++)
        if (nm_rng_one_in(rng, 3))
            nm_mask_set(&mask, position);
    return mask;
}

TEST(a_mask_marks_changes_and_pads_the_shorter_message_with_zeroes)
{
    struct nm_mask mask = nm_mask_of(NM_SPAN("abc"), NM_SPAN("aXc\0e"));
    assert_int_equal(mask.length, 5);
    assert_int_equal(mask.bits[0], 0x12);
    assert_int_equal(nm_mask_of(NM_SPAN(""), NM_SPAN("")).length, 1);
}

TEST(a_long_message_folds_with_no_change_lost_and_both_ends_exact)
{
    static uint8_t original[700], mutated[700];
    for (size_t at = 0; at < sizeof mutated; at++) {
        mutated[at] = 1;
        struct nm_mask mask =
            nm_mask_of(nm_span_of(original, sizeof original), nm_span_of(mutated, sizeof mutated));
        mutated[at] = 0;
        assert_int_equal(mask.length, NM_MASK_LIMIT);
        assert_int_equal(__builtin_popcountll(mask.bits[0]) + __builtin_popcountll(mask.bits[1]),
                         1);
        if (at < NM_MASK_HEAD)
            CHECK(nm_mask_changed(&mask, at));
        if (at >= sizeof mutated - NM_MASK_TAIL)
            CHECK(nm_mask_changed(&mask, NM_MASK_LIMIT - (sizeof mutated - at)));
    }
}

struct probe {
    struct nm_qrnn network;
    struct nm_qrnn_weights gradient, ignored;
    struct nm_qrnn_work *work;
    struct nm_mask mask;
    bool invalid;
    size_t significant;
};

/* The same seed each time, so that dropout is the same function of the weights. */
static float loss(struct probe *probe, struct nm_qrnn_weights *gradient)
{
    return nm_qrnn_learn(&probe->network, &probe->mask, probe->invalid, &(struct nm_rng){ 7 },
                         gradient, probe->work);
}

static void compare_slope(float *weight, void *context)
{
    struct probe *probe = context;
    const float step = 0.01F, kept = *weight;
    float analytic = ((float *)&probe->gradient)[weight - (float *)&probe->network.weights];
    *weight = kept + step;
    float above = loss(probe, &probe->ignored);
    *weight = kept - step;
    float numeric = (above - loss(probe, &probe->ignored)) / (2 * step);
    *weight = kept;
    if (fabsf(numeric - analytic) > 1e-4F + 0.01F * fabsf(analytic))
        fail_msg("gradient %g, finite difference %g", analytic, numeric);
    probe->significant += fabsf(analytic) > 2e-3F;
}

TEST(every_gradient_matches_finite_differences)
{
    static const unsigned sizes[] = { 2, 5, 8 };
    for (size_t i = 0; i < NM_COUNT(sizes); i++) {
        struct nm_rng rng = { i };
        struct probe probe = { .work = nm_qrnn_work_new(NM_QRNN_FASTEST),
                               .mask = random_mask(&rng, 7),
                               .invalid = i % 2 };
        nm_qrnn_init(&probe.network, sizes[i], &rng);
        loss(&probe, &probe.gradient);
        nm_qrnn_each_weight(&probe.network.weights, sizes[i], compare_slope, &probe);
        CHECK(probe.significant > 10 * (size_t)sizes[i]);
        free(probe.work);
    }
}

static float train_briefly(enum nm_qrnn_path path, struct nm_qrnn *network)
{
    struct nm_rng rng = { 3 };
    struct nm_qrnn_optimizer optimizer = { 0 };
    struct nm_qrnn_work *work = nm_qrnn_work_new(path);
    float total = 0;
    nm_qrnn_init(network, 5, &rng);
    for (size_t step = 0; step < 40; step++) {
        struct nm_mask mask = random_mask(&rng, step == 0 ? NM_MASK_LIMIT : step);
        total += nm_qrnn_learn(network, &mask, step % 2, &rng, &optimizer.gradient, work);
        nm_qrnn_step(network, &optimizer, work);
    }
    free(work);
    return total;
}

TEST(both_paths_train_to_the_same_bits_and_leave_unused_lanes_zero)
{
    struct nm_qrnn fast, portable;
    CHECK(train_briefly(NM_QRNN_FASTEST, &fast) == train_briefly(NM_QRNN_PORTABLE, &portable));
    assert_memory_equal(&fast.weights, &portable.weights, sizeof fast.weights);
    CHECK(fast.weights.classes[0][0][5] == 0 && fast.weights.layers[1][0].bias[0][7] == 0);
}

TEST(drawing_keeps_each_length_s_share_of_its_class)
{
    static struct nm_samples samples;
    struct nm_rng rng = { 1 };
    size_t long_ones = 0;
    for (int i = 0; i < 20000; i++)
        nm_samples_add(&samples,
                       &(struct nm_test_sample){ .mask.length = nm_rng_one_in(&rng, 10) ? 100 : 6,
                                                 .invalid = true },
                       true);
    for (int i = 0; i < 2000; i++)
        long_ones += nm_samples_draw(&samples, true, &rng)->mask.length == 100;
    assert_in_range(long_ones, 150, 250);
}

TEST(scores_weigh_both_classes_alike)
{
    struct nm_score score =
        nm_confusion_score(&(struct nm_confusion){ { { 8, 2 }, { 400, 600 } } });
    CHECK(fabs(score.recall - 0.6) < 1e-9 && fabs(score.precision - 0.75) < 1e-9);
    CHECK(fabs(score.f1 - 2.0 / 3) < 1e-9);
}

RUN_TESTS(CASE(a_mask_marks_changes_and_pads_the_shorter_message_with_zeroes),
          CASE(a_long_message_folds_with_no_change_lost_and_both_ends_exact),
          CASE(every_gradient_matches_finite_differences),
          CASE(both_paths_train_to_the_same_bits_and_leave_unused_lanes_zero),
          CASE(drawing_keeps_each_length_s_share_of_its_class),
          CASE(scores_weigh_both_classes_alike))
