#include "cover/map/modules.h"
#include "unit/check.h"

#include "base/file.h"

static const struct nm_binary *open_binary(struct nm_coverage *coverage, const char *path)
{
    const struct nm_binary *binary;
    CHECK_OK(nm_coverage_binary(coverage, path, &binary, &err));
    return binary;
}

static const struct nm_module *cover(struct nm_coverage *coverage, const char *path)
{
    const struct nm_module *module;
    CHECK_OK(nm_coverage_add_module(coverage, open_binary(coverage, path), &module, &err));
    return module;
}

TEST(a_feature_is_new_once_and_has_one_number_whatever_the_order_of_the_modules)
{
    struct nm_coverage *coverage = nm_coverage_new(), *other = nm_coverage_new();
    CHECK(nm_coverage_source(coverage) == NM_COVERAGE_NONE && !nm_coverage_add(coverage, 0));
    const struct nm_module *first = cover(coverage, "/bin/cat");
    uint32_t feature = first->first_feature + 3;
    CHECK(nm_coverage_add(coverage, feature) && !nm_coverage_add(coverage, feature));
    uint64_t identity = nm_coverage_identity(coverage);

    const struct nm_module *second = cover(coverage, "/bin/sh");
    uint32_t end = second->first_feature + second->feature_count;
    CHECK(nm_coverage_total(coverage) == first->graph.blocks.count + second->graph.blocks.count);
    CHECK(nm_coverage_add(coverage, end - 1) && !nm_coverage_add(coverage, end));
    CHECK(nm_coverage_has(coverage, feature) && nm_coverage_covered(coverage) == 2);

    CHECK(cover(other, "/bin/sh")->first_feature == second->first_feature);
    CHECK(cover(other, "/bin/cat")->first_feature == first->first_feature);
    CHECK(nm_coverage_identity(coverage) != identity);
    CHECK(nm_coverage_identity(coverage) == nm_coverage_identity(other));
    nm_coverage_free(coverage);
    nm_coverage_free(other);
}

TEST(one_build_is_one_module_by_any_path)
{
    struct nm_buffer file = { 0 };
    char *copy = nm_format("%s/copy", scratch_folder());
    CHECK_OK(nm_file_read("/bin/cat", NM_MAX_BINARY_SIZE, &file, &err));
    CHECK_OK(nm_file_write(copy, nm_buffer_span(&file), &err));
    struct nm_coverage *coverage = nm_coverage_new();
    CHECK(cover(coverage, "/bin/cat") == cover(coverage, copy));
    CHECK(nm_coverage_module_count(coverage) == 1);
    nm_coverage_free(coverage);
    nm_buffer_free(&file);
    free(copy);
}

static bool has_word(const struct nm_coverage *coverage, const char *word)
{
    const struct nm_span *words;
    size_t count = nm_coverage_words(coverage, &words);
    for (size_t i = 0; i < count; i++)
        if (nm_span_equal(words[i], nm_span_of_text(word)))
            return true;
    return false;
}

TEST(traits_and_words_come_from_the_file)
{
    struct nm_coverage *coverage = nm_coverage_new();
    const struct nm_binary *self = open_binary(coverage, "/proc/self/exe");
    const struct nm_binary *cat = open_binary(coverage, "/bin/cat");
    CHECK(self->has_asan && !cat->has_asan && !cat->has_afl && !cat->is_static);
    nm_coverage_use_afl(coverage, self, 0);
    CHECK(has_word(coverage, "XYZZY"));
    CHECK(!has_word(coverage, "not a word") && !has_word(coverage, "format%s"));
    nm_coverage_free(coverage);
}

TEST(a_hit_count_is_new_only_in_a_new_class)
{
    struct nm_coverage *coverage = nm_coverage_new();
    static uint8_t map[1 << 16];
    CHECK(nm_coverage_use_afl(coverage, open_binary(coverage, "/bin/cat"), 127) == sizeof map);
    struct nm_features fresh = { 0 }, all = { 0 };
    struct nm_buffer new_at = { 0 };
    for (unsigned hits = 1; hits <= UINT8_MAX; hits++) {
        fresh.count = all.count = 0;
        map[0] = map[65] = 1;
        map[127] = (uint8_t)hits;
        nm_coverage_scan_afl(coverage, map, &fresh, &all);
        CHECK(all.count == 2 && map[65] == 0 && map[127] == 0);
        if (fresh.count > 0)
            nm_buffer_printf(&new_at, "%u ", hits);
    }
    assert_string_equal(nm_buffer_text(&new_at), "1 2 3 4 8 16 32 128 ");
    CHECK(nm_coverage_covered(coverage) == 2);
    nm_buffer_free(&new_at);
    free(fresh.items);
    free(all.items);
    nm_coverage_free(coverage);
}

RUN_TESTS(CASE(a_feature_is_new_once_and_has_one_number_whatever_the_order_of_the_modules),
          CASE(one_build_is_one_module_by_any_path), CASE(traits_and_words_come_from_the_file),
          CASE(a_hit_count_is_new_only_in_a_new_class))
