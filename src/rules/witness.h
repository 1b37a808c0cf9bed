/* Directed cases. A witness of a rule satisfies its guard, breaks its target and keeps every other
 * rule true; the judge confirms that from its bytes. These functions restart the composer. */
#ifndef NM_RULES_WITNESS_H
#define NM_RULES_WITNESS_H

#include "rules/valid.h"

struct nm_witness {
    const struct nm_rule *rule;
    struct nm_case test; /* a valid prefix, the wrong step, a valid suffix */
    size_t step;         /* the wrong one */
    const char *how;     /* in a few words: "just past the limit" */
    bool confirmed;      /* false for a live rule that only a server's replies can settle */
};

struct nm_witnesses {
    struct nm_witness *items;
    size_t count, capacity;
};

/* Appends a rule's different witnesses, the plainest first: about `wanted` of them, or for a rule
 * on order, one for each message in each state that forbids it. They stand alone in the arena. */
void nm_witnesses_find(struct nm_composer *composer, const struct nm_rule *rule, size_t wanted,
                       uint64_t seed, struct nm_arena *arena, struct nm_witnesses *out);

/* Those of every rule, ordered so that each rule has had one before any has two. Past about
 * that effort of the composer, rules are left with fewer or none. */
void nm_witnesses_find_all(struct nm_composer *composer, size_t wanted, uint64_t effort,
                           uint64_t seed, struct nm_arena *arena, struct nm_witnesses *out);

/* One more at random, with varied valid parts, for a rule that has paid. It makes a few attempts,
 * whose remains stay in the arena, so give one that is reset often. */
NM_MUST_USE bool nm_witness_draw(struct nm_composer *composer, const struct nm_rule *rule,
                                 struct nm_rng *rng, struct nm_arena *arena,
                                 struct nm_witness *out);

/* Does it still violate its rule alone when its bytes are read back as a recording, with no keys
 * and no boundaries between the messages of a stream? Its suffix is cut off if that helps. */
NM_MUST_USE bool nm_witness_make_standalone(struct nm_composer *composer,
                                            struct nm_witness *witness, struct nm_arena *arena);

#endif
