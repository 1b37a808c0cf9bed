/* Cases that brought something are trimmed, stored, and join the corpus. */
#ifndef NM_ENGINE_KEEP_H
#define NM_ENGINE_KEEP_H

#include "engine/runner.h"

struct nm_keeping {
    struct nm_runner *runner;
    struct nm_corpus *corpus;
    struct nm_budget trimming, tracing;
    NM_ARRAY(struct nm_node *) trees; /* of the kept steps, each once */
    struct nm_map tree_places;        /* by a step's hash: an index plus 1 */
    struct nm_map names;              /* of the corpus's cases */
    struct nm_map exits;              /* messages that were seen to end the session */
    struct nm_buffer bytes;
};

void nm_keeping_init(struct nm_keeping *keeping, struct nm_runner *runner,
                     struct nm_corpus *corpus);
void nm_keeping_free(struct nm_keeping *keeping);

/* Empties the runner's list of novelties. */
NM_MUST_USE enum nm_status nm_keep_novelties(struct nm_keeping *keeping, struct nm_error *err);

/* For a case that is in the folder already, and has been run here. */
void nm_keep_import(struct nm_keeping *keeping, const struct nm_novelty *import);

/* A lasting copy. Most steps are a prefix that other cases have too, so equal ones share a tree. */
struct nm_case nm_keep_copy(struct nm_keeping *keeping, const struct nm_case *test);

#endif
