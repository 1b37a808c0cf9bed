/* A server that compares a word letter by letter, as in its own search through a table of names,
 * opens no new code until the whole word is right. So each letter that matches is followed up. */
#ifndef NM_ENGINE_COMPARE_SPELLING_H
#define NM_ENGINE_COMPARE_SPELLING_H

#include "engine/compare/guesses.h"

/* Spells out the words whose first letters are among the guesses, and adds them to `words`. */
NM_MUST_USE enum nm_status nm_spell_out(const struct nm_guesses *guesses, struct nm_prober *prober,
                                        struct nm_words *words, struct nm_error *err);

#endif
