/* Valid sessions, made from the description alone. A composer builds one case at a time, and has
 * the judge confirm each step as it goes. It sends no message that --only or --skip rules out.
 *
 *     nm_composer_begin(composer, arena, rng);
 *     if (nm_compose_message(composer, message)) {
 *         nm_compose_suffix(composer);
 *         play(&composer->test);
 *     } */
#ifndef NM_RULES_VALID_H
#define NM_RULES_VALID_H

#include "rules/judge.h"

/* Read the first group of members freely. */
struct nm_composer {
    const struct nm_protocol *protocol;
    struct nm_case test;       /* lives in the arena given to nm_composer_begin */
    struct nm_session session; /* the case so far, with no replies; session.state is its state */
    struct nm_judge judge;
    struct nm_session trial; /* the case so far and the step last tried */
    struct nm_judge trial_judge;

    struct nm_arena *arena;
    struct nm_rng *rng;
    struct nm_routes *routes;
    struct nm_rng spare_rng;
    struct nm_buffer text; /* for whoever edits its steps */
    unsigned depth;
    uint64_t effort; /* the fields of all the steps that were ever tried */
};

void nm_composer_init(struct nm_composer *composer, const struct nm_protocol *protocol);
void nm_composer_free(struct nm_composer *composer);

/* Starts an empty case. With no rng, routes are the shortest, by the messages declared first, and
 * values are the defaults: that is what a server most likely accepts. With one, both vary. */
void nm_composer_begin(struct nm_composer *composer, struct nm_arena *arena, struct nm_rng *rng);

/* Appends a step as it is, valid or not: to go on from another case, append its steps. */
void nm_compose_step(struct nm_composer *composer, struct nm_step step);

/* Judges the case anew, after one of its steps was edited. */
void nm_composer_revise(struct nm_composer *composer);

/* Keeps only so many steps. */
void nm_composer_truncate(struct nm_composer *composer, size_t steps);

/* Judges a step into `trial` and `trial_judge` without keeping it. */
void nm_compose_trial(struct nm_composer *composer, const struct nm_step *step);

/* The rest append steps that add no violation. On false, those that were added stay. */

/* One message, in the present state. */
bool nm_compose_here(struct nm_composer *composer, const struct nm_message *message);

/* The way to a state. */
bool nm_compose_reach(struct nm_composer *composer, size_t state);

/* What the message needs first: its `needs`, and a second connection if it uses one. */
void nm_compose_needs(struct nm_composer *composer, const struct nm_message *message);

/* That, and the way to a state that allows it. */
bool nm_compose_prefix(struct nm_composer *composer, const struct nm_message *message);

/* The prefix, and then the message. */
bool nm_compose_message(struct nm_composer *composer, const struct nm_message *message);

/* Up to so many messages, drawn by weight, each with what it needs. None ends the session. */
void nm_compose_wander(struct nm_composer *composer, size_t messages);

/* On through the states that lie ahead, so that the server acts on what it was given, and then to
 * a final state if there is one. */
void nm_compose_suffix(struct nm_composer *composer);

/* Messages in the shortest way between two states, or NM_NOT_FOUND. */
size_t nm_composer_distance(const struct nm_composer *composer, size_t from, size_t to);

#endif
