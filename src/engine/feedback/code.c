/* Code that no kept case reaches. */
#include "engine/feedback/feedback.h"

static bool weigh(struct nm_seen *seen, const struct nm_trial *trial, const struct nm_run *run,
                  struct nm_novelty *novelty)
{
    (void)seen;
    (void)trial;
    (void)novelty;
    return run->result.new_feature_count > 0;
}

static bool adopt(struct nm_seen *seen, const struct nm_kept *kept, struct nm_novelty *novelty)
{
    for (size_t i = 0; i < kept->feature_count; i++)
        novelty->features.count += nm_coverage_add(seen->coverage, kept->features[i]);
    return novelty->features.count > 0;
}

const struct nm_feedback nm_code_feedback = { NM_MERIT_CODE, 1, weigh, adopt };
