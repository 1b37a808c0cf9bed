/* A rule that no kept case breaks alone. */
#include "engine/feedback/feedback.h"

static bool claim(struct nm_seen *seen, const char *id)
{
    return nm_map_add(&seen->kept_rules, nm_span_hash(nm_span_of_text(id), 1));
}

static bool weigh(struct nm_seen *seen, const struct nm_trial *trial, const struct nm_run *run,
                  struct nm_novelty *novelty)
{
    (void)trial;
    if (!nm_svcov_add(&seen->svcov, run->judge))
        return false;
    novelty->rule = nm_judge_sole_violation(run->judge);
    return novelty->rule != NULL && claim(seen, novelty->rule->id);
}

static bool adopt(struct nm_seen *seen, const struct nm_kept *kept, struct nm_novelty *novelty)
{
    (void)novelty;
    return kept->rule != NULL && kept->rule[0] != '\0' && claim(seen, kept->rule);
}

/* Such a case is wrong in a known way, which makes it a fair start but opens no code. */
const struct nm_feedback nm_rule_feedback = { NM_MERIT_RULE, 0.3, weigh, adopt };
