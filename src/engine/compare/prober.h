/* Runs tests with probes on the server's comparisons, and keeps the log of the latest. */
#ifndef NM_ENGINE_COMPARE_PROBER_H
#define NM_ENGINE_COMPARE_PROBER_H

#include "engine/work.h"

/* All zeroes, but for the first two members, is one with nothing armed. */
struct nm_prober {
    struct nm_work *work;
    struct nm_yield *source; /* to credit with the tests */
    struct nm_probing probing;

    NM_ARRAY(struct nm_operands) operands;
    NM_ARRAY(struct nm_comparison) strings;
    struct nm_arena arena;
};

void nm_prober_free(struct nm_prober *prober);

void nm_prober_disarm(struct nm_prober *prober);
void nm_prober_arm(struct nm_prober *prober, struct nm_comparer *comparer, uint32_t most_hits);

/* Strings, the whole frontier, and the other comparers that have not proved barren, or even those.
 */
void nm_prober_arm_widely(struct nm_prober *prober, bool even_if_barren);

/* Probes the case from step `from` on. The steps before `focus` are its prefix. Once the campaign
 * is over, nothing is run and the log is empty. */
NM_MUST_USE enum nm_status nm_prober_run(struct nm_prober *prober, const struct nm_case *test,
                                         size_t focus, size_t from, struct nm_error *err);

/* The case with another step in one place. It shares the other trees. */
struct nm_case nm_case_with(struct nm_arena *arena, const struct nm_case *test, size_t at,
                            struct nm_step step);

/* Is it worth sending hundreds of times? */
static inline bool nm_step_is_small(struct nm_step step)
{
    enum { LARGEST = 512 };
    return nm_node_size(step.root) <= LARGEST;
}

/* Where a kept case is worth probing: throughout a valid session; otherwise where it was changed,
 * and just after. All zeroes starts at the first case. */
struct nm_probe_cursor {
    uint32_t entry, steps_done;
};

/* False when there is no such place left, until the corpus grows. */
bool nm_probe_cursor_next(struct nm_probe_cursor *cursor, const struct nm_corpus *corpus,
                          struct nm_place *out);

/* The kept case up to and with the place's message. False if `tried` has its like already. */
bool nm_claim_place(const struct nm_corpus *corpus, struct nm_place place, struct nm_map *tried,
                    struct nm_case *out);

#endif
