#include "store/stats.h"

struct nm_stats_point nm_stats_point_of(const struct nm_stats *stats)
{
    struct nm_stats_point sample = {
        .seconds = stats->seconds,
        .tests = stats->tests,
        .states = stats->classes.count,
    };
    for (size_t i = 0; i < stats->coverage.bitmap.size; i++)
        sample.coverage += (uint64_t)__builtin_popcount(stats->coverage.bitmap.bytes[i]);
    for (size_t i = 0; i < stats->rules.count; i++) {
        const struct nm_rule_stats *rule = &stats->rules.items[i];
        sample.rules_covered += rule->covered > 0;
        sample.rules_violated += rule->covered > 0 || rule->violated > 0;
    }
    return sample;
}
