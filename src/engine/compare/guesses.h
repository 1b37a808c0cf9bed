/* From a log of comparisons to changed cases: each puts what the server wanted in the place of what
 * it had. */
#ifndef NM_ENGINE_COMPARE_GUESSES_H
#define NM_ENGINE_COMPARE_GUESSES_H

#include "engine/compare/prober.h"
#include "mutate/substitute.h"

/* A value may be stored by one message, and compared when a later one comes. */
enum { NM_GUESSED_STEPS = 4 };

struct nm_guess {
    size_t back; /* so many steps before the probed one */
    struct nm_splice splice;
    const struct nm_comparer *comparer; /* NULL for a string */
};

/* The caller fills in the first group. */
struct nm_guesses {
    const struct nm_case *test;
    size_t step;          /* that was probed */
    size_t step_count;    /* to look in, from that one back; at most NM_GUESSED_STEPS */
    size_t most;          /* guesses */
    struct nm_map *tried; /* a guess is made once for each kind of place */

    struct nm_view views[NM_GUESSED_STEPS];
    NM_ARRAY(struct nm_guess) list; /* the likeliest first */
    struct nm_map made;
    struct nm_arena arena;
};

void nm_guesses_make(struct nm_guesses *guesses, const struct nm_prober *prober);
void nm_guesses_free(struct nm_guesses *guesses);

/* False where the guess would change nothing, or what may not be changed. */
NM_MUST_USE bool nm_guess_case(const struct nm_guesses *guesses, const struct nm_guess *guess,
                               struct nm_arena *arena, struct nm_case *out);

/* Runs each guess, with whatever the prober has armed. */
NM_MUST_USE enum nm_status nm_guesses_try(const struct nm_guesses *guesses,
                                          struct nm_prober *prober, struct nm_error *err);

#endif
