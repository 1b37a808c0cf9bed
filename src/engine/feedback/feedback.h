/* Says whether a case is worth keeping. Each source of feedback is a file here, and a row in
 * table.c. */
#ifndef NM_ENGINE_FEEDBACK_FEEDBACK_H
#define NM_ENGINE_FEEDBACK_FEEDBACK_H

#include "cover/frontier/frontier.h"
#include "engine/feedback/replies.h"
#include "engine/trial.h"
#include "rules/svcov.h"
#include "store/worker.h"

/* What this worker has seen, and what any worker has kept a case for. */
struct nm_seen {
    unsigned parts; /* of the method */
    struct nm_coverage *coverage;
    struct nm_frontier frontier;
    struct nm_replies_seen replies;
    struct nm_svcov svcov;
    struct nm_map kept_transitions, kept_rules;
    uint32_t kept_transition_count;
};

/* A case that brought something. */
struct nm_novelty {
    struct nm_case test;
    size_t focus;
    enum nm_merit merit;
    struct nm_features features;   /* the new ones */
    size_t new_code;               /* those of them that are no mere edge or loop count */
    const struct nm_rule *rule;    /* newly covered, or NULL */
    const char *name;              /* of its file, if it has one already */
    const struct nm_visit *visits; /* one for each step; NULL until it has been run here */
    uint64_t cost;
    enum nm_outcome outcome;
    bool
        has_past; /* it ran on a server that had served others, and may have drawn what they left */
};

struct nm_feedback {
    enum nm_merit merit;
    double gain; /* what such a find is worth to the choices that led to it */

    /* Takes in a run. True when it brought something; the novelty may then be narrowed to that. */
    bool (*weigh)(struct nm_seen *seen, const struct nm_trial *trial, const struct nm_run *run,
                  struct nm_novelty *novelty);
    /* The same for a case that another worker kept, on the same binaries. */
    bool (*adopt)(struct nm_seen *seen, const struct nm_kept *kept, struct nm_novelty *novelty);
};

extern const struct nm_feedback nm_transition_feedback, nm_rule_feedback, nm_path_feedback,
    nm_code_feedback;

void nm_seen_init(struct nm_seen *seen, const struct nm_protocol *protocol, unsigned parts,
                  struct nm_machine *machine);
void nm_seen_free(struct nm_seen *seen);

/* These ask every row. The novelty gets the highest merit among them, or none. */
double nm_feedback_weigh(struct nm_seen *seen, const struct nm_trial *trial,
                         const struct nm_run *run, struct nm_novelty *novelty);
void nm_feedback_adopt(struct nm_seen *seen, const struct nm_kept *kept,
                       struct nm_novelty *novelty);

#endif
