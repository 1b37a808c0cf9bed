#include "store/stats.h"

uint64_t nm_bitmap_count(struct nm_span bitmap)
{
    uint64_t count = 0;
    for (size_t i = 0; i < bitmap.size; i++)
        count += (uint64_t)__builtin_popcount(bitmap.bytes[i]);
    return count;
}

struct nm_stats_point nm_stats_point_of(const struct nm_stats *stats)
{
    struct nm_stats_point sample = {
        .seconds = stats->seconds,
        .tests = stats->tests,
        .states = stats->classes.count,
    };
    sample.coverage = nm_bitmap_count(stats->coverage.bitmap);
    for (size_t i = 0; i < stats->coverage.files.count; i++)
        sample.coverage += nm_bitmap_count(stats->coverage.files.items[i].reached);
    for (size_t i = 0; i < stats->rules.count; i++) {
        const struct nm_rule_stats *rule = &stats->rules.items[i];
        sample.rules_covered += rule->covered > 0;
        sample.rules_violated += rule->covered > 0 || rule->violated > 0;
    }
    return sample;
}
