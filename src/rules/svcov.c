#include "rules/svcov.h"

void nm_svcov_init(struct nm_svcov *svcov, const struct nm_protocol *protocol)
{
    *svcov = (struct nm_svcov){ .protocol = protocol, .most_violations = 1, .least_tests = 1 };
    svcov->tallies = nm_alloc(protocol->rule_count + 1, sizeof *svcov->tallies);
}

void nm_svcov_free(struct nm_svcov *svcov)
{
    free(svcov->tallies);
}

static void note_companions(struct nm_rule_tally *tally, const struct nm_rule *rule,
                            const struct nm_rule_list *violated)
{
    if (tally->violated > 0 && violated->count - 1 >= tally->companion_count)
        return;
    tally->companion_count = violated->count - 1;
    for (size_t i = 0, kept = 0; i < violated->count && kept < NM_SVCOV_COMPANIONS; i++)
        if (violated->items[i] != rule)
            tally->companions[kept++] = violated->items[i];
}

bool nm_svcov_add(struct nm_svcov *svcov, const struct nm_judge *judge)
{
    size_t covered_before = svcov->covered;
    svcov->tests++;
    if (nm_judge_is_valid(judge)) {
        svcov->valid_tests++;
        for (size_t i = 0; i < judge->applied.count; i++) {
            size_t index = judge->applied.items[i]->index;
            svcov->tallies[index].held_in_valid_test |= judge->outcomes[index] & NM_RULE_HELD;
        }
    }
    bool earns_credit = !judge->obscured && judge->violated.count <= svcov->most_violations;
    for (size_t i = 0; i < judge->violated.count; i++) {
        const struct nm_rule *rule = judge->violated.items[i];
        struct nm_rule_tally *tally = &svcov->tallies[rule->index];
        if (svcov->landed_only && (judge->outcomes[rule->index] & NM_RULE_LANDED) == 0)
            continue;
        note_companions(tally, rule, &judge->violated);
        svcov->violated += ++tally->violated == 1;
        if (earns_credit)
            svcov->covered += ++tally->covered == svcov->least_tests;
    }
    return svcov->covered > covered_before;
}

enum nm_gap nm_svcov_gap(const struct nm_svcov *svcov, const struct nm_rule *rule)
{
    const struct nm_rule_tally *tally = &svcov->tallies[rule->index];
    if (tally->covered >= svcov->least_tests)
        return NM_GAP_NONE;
    if (tally->covered > 0)
        return NM_GAP_NOT_REACHED;
    if (rule->implied_by.count > 0)
        return NM_GAP_IMPLIED;
    if (tally->violated > 0)
        return NM_GAP_TOGETHER;
    return svcov->valid_tests > 0 && !tally->held_in_valid_test ? NM_GAP_VACUOUS
                                                                : NM_GAP_NOT_REACHED;
}

static const char *name_rules(struct nm_arena *arena, const char *words,
                              const struct nm_rule *const *rules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words = nm_arena_format(arena, "%s%s %s", words, i == 0 ? "" : ",", rules[i]->id);
    return words;
}

static const char *name_companions(const struct nm_rule_tally *tally, struct nm_arena *arena)
{
    size_t named = NM_MIN(tally->companion_count, (size_t)NM_SVCOV_COMPANIONS);
    if (named == 0)
        return "violated only together with a fault of layout that blocks other rules";
    const char *words = name_rules(arena, "violated only together with", tally->companions, named);
    if (named == tally->companion_count)
        return words;
    return nm_arena_format(arena, "%s and %zu more", words, tally->companion_count - named);
}

const char *nm_svcov_cause(const struct nm_svcov *svcov, const struct nm_rule *rule,
                           struct nm_arena *arena)
{
    const struct nm_rule_tally *tally = &svcov->tallies[rule->index];
    switch (nm_svcov_gap(svcov, rule)) {
    case NM_GAP_NONE:
        return "";
    case NM_GAP_TOGETHER:
        return name_companions(tally, arena);
    case NM_GAP_IMPLIED:
        return name_rules(arena, "implied by", rule->implied_by.items, rule->implied_by.count);
    case NM_GAP_VACUOUS:
        return "vacuous in every valid input";
    case NM_GAP_NOT_REACHED:
        break;
    }
    if (tally->covered == 0)
        return "not reached yet";
    return nm_arena_format(arena, "not reached yet by enough tests: %llu of %llu",
                           (unsigned long long)tally->covered,
                           (unsigned long long)svcov->least_tests);
}
