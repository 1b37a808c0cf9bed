/* Code that no kept case reaches, and a new path through known code: an edge, or more turns of a
 * loop. */
#include "engine/feedback/feedback.h"

static bool has_new_code(const struct nm_seen *seen, const struct nm_run *run)
{
    for (size_t i = 0; i < run->result.new_feature_count; i++)
        if (nm_coverage_is_code(seen->coverage, run->result.new_features[i]))
            return true;
    return false;
}

static bool weigh_code(struct nm_seen *seen, const struct nm_trial *trial, const struct nm_run *run,
                       struct nm_novelty *novelty)
{
    (void)trial;
    (void)novelty;
    return has_new_code(seen, run);
}

static bool weigh_path(struct nm_seen *seen, const struct nm_trial *trial, const struct nm_run *run,
                       struct nm_novelty *novelty)
{
    (void)trial;
    (void)novelty;
    return run->result.new_feature_count > 0 && !has_new_code(seen, run);
}

/* Those of a binary that has yet to turn up here count too: running the case will bring it. */
static size_t add_features(struct nm_seen *seen, const struct nm_kept *kept, bool of_code)
{
    size_t count = 0;
    for (size_t i = 0; i < kept->feature_count; i++)
        if (nm_coverage_is_code(seen->coverage, kept->features[i]) == of_code)
            count += nm_coverage_add(seen->coverage, kept->features[i]) ||
                     !nm_coverage_expects(seen->coverage, kept->features[i]);
    return count;
}

static bool adopt_code(struct nm_seen *seen, const struct nm_kept *kept, struct nm_novelty *novelty)
{
    novelty->new_code = add_features(seen, kept, true);
    return novelty->new_code > 0;
}

static bool adopt_path(struct nm_seen *seen, const struct nm_kept *kept, struct nm_novelty *novelty)
{
    (void)novelty;
    return add_features(seen, kept, false) > 0;
}

const struct nm_feedback nm_code_feedback = { NM_MERIT_CODE, 1, weigh_code, adopt_code };
const struct nm_feedback nm_path_feedback = { NM_MERIT_CODE, 0.4, weigh_path, adopt_path };
