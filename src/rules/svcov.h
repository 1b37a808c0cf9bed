/* Semi-valid coverage: the share of the rules that some test, a whole session, violates alone. */
#ifndef NM_RULES_SVCOV_H
#define NM_RULES_SVCOV_H

#include "rules/judge.h"

enum { NM_SVCOV_COMPANIONS = 4 };

/* Two tallies merge by adding `covered` and `violated`, rule id by rule id. */
struct nm_rule_tally {
    uint64_t covered;  /* tests that violated it, and at most k rules in all */
    uint64_t violated; /* tests that violated it at all */
    bool held_in_valid_test;

    /* The fewest other rules that one test violated with it, and the first of them. */
    size_t companion_count;
    const struct nm_rule *companions[NM_SVCOV_COMPANIONS];
};

struct nm_svcov {
    const struct nm_protocol *protocol;

    /* These may be changed before the first test. */
    size_t most_violations; /* the paper's k; 1 at first */
    uint64_t least_tests;   /* the paper's j; 1 at first */
    bool landed_only;       /* for a campaign: see NM_RULE_LANDED */

    uint64_t tests, valid_tests;
    size_t covered, violated;      /* rules */
    struct nm_rule_tally *tallies; /* by rule index */
};

void nm_svcov_init(struct nm_svcov *svcov, const struct nm_protocol *protocol);
void nm_svcov_free(struct nm_svcov *svcov);

/* Counts a judged session. True when it covers a rule that was not covered before. */
bool nm_svcov_add(struct nm_svcov *svcov, const struct nm_judge *judge);

/* The paper's four reasons for a gap. */
enum nm_gap {
    NM_GAP_NONE,
    NM_GAP_TOGETHER,
    NM_GAP_IMPLIED,
    NM_GAP_VACUOUS,
    NM_GAP_NOT_REACHED,
};

enum nm_gap nm_svcov_gap(const struct nm_svcov *svcov, const struct nm_rule *rule);

/* The likely cause in words, in the arena, with the other rules named. "" for a covered rule. */
NM_NEVER_NULL const char *nm_svcov_cause(const struct nm_svcov *svcov, const struct nm_rule *rule,
                                         struct nm_arena *arena);

#endif
