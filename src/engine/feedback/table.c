#include "engine/feedback/feedback.h"
#include "engine/method.h"

/* From the least merit to the most. */
static const struct nm_feedback *const rows[] = {
    &nm_transition_feedback,
    &nm_rule_feedback,
    &nm_path_feedback,
    &nm_code_feedback,
};

void nm_seen_init(struct nm_seen *seen, const struct nm_protocol *protocol, unsigned parts,
                  struct nm_machine *machine)
{
    *seen = (struct nm_seen){ parts, nm_coverage_new() };
    seen->frontier.coverage = seen->coverage;
    nm_coverage_refine(seen->coverage, parts & NM_PART_EDGES, parts & NM_PART_LOOPS);
    nm_replies_seen_init(&seen->replies, protocol, machine);
    nm_svcov_init(&seen->svcov, protocol);
    seen->svcov.landed_only = true;
}

void nm_seen_free(struct nm_seen *seen)
{
    nm_frontier_free(&seen->frontier);
    nm_coverage_free(seen->coverage);
    nm_replies_seen_free(&seen->replies);
    nm_svcov_free(&seen->svcov);
    nm_map_free(&seen->kept_transitions);
    nm_map_free(&seen->kept_rules);
}

double nm_feedback_weigh(struct nm_seen *seen, const struct nm_trial *trial,
                         const struct nm_run *run, struct nm_novelty *novelty)
{
    double gain = 0;
    *novelty = (struct nm_novelty){ *trial->test, trial->focus };
    for (size_t i = 0; i < NM_COUNT(rows); i++) {
        /* What was enough for a lesser find may not be for this one. */
        struct nm_novelty whole = { *trial->test, trial->focus, rows[i]->merit,
                                    .rule = novelty->rule };
        if (rows[i]->weigh(seen, trial, run, &whole)) {
            *novelty = whole;
            gain += rows[i]->gain;
        }
    }
    return gain;
}

void nm_feedback_adopt(struct nm_seen *seen, const struct nm_kept *kept, struct nm_novelty *novelty)
{
    for (size_t i = 0; i < NM_COUNT(rows); i++)
        if (rows[i]->adopt(seen, kept, novelty))
            novelty->merit = rows[i]->merit;
}
