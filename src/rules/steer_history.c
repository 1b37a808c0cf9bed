/* The tests on what came before a message. A case can only grow, so they add messages to it. */
#include "rules/steer.h"

bool nm_steer_send(struct nm_steering *steering, const bool *messages)
{
    const struct nm_protocol *protocol = steering->composer->protocol;
    size_t count = 0;
    for (size_t i = 0; messages != NULL && i < protocol->message_count; i++)
        count += messages[i] && protocol->messages[i].enabled;
    if (count == 0 || !steering->may_change_past)
        return false;
    size_t passed_over =
        nm_rng_one_in(steering->reshaper.rng, 2) ? 0 : nm_rng_below(steering->reshaper.rng, count);
    steering->changed_past = true;
    for (size_t i = 0;; i++)
        if (messages[i] && protocol->messages[i].enabled && passed_over-- == 0)
            return nm_compose_message(steering->composer, &protocol->messages[i]);
}

/* Goes to one of the states where the test would have the wanted truth. */
static bool change_state(struct nm_steering *steering, const struct nm_predicate *predicate,
                         bool wanted)
{
    struct nm_composer *composer = steering->composer;
    const struct nm_protocol *protocol = composer->protocol;
    size_t chosen = NM_NO_STATE, seen = 0;
    for (size_t state = 0; state < protocol->state_count; state++) {
        bool holds = predicate->test == NM_TEST_STATE
                         ? predicate->states[state]
                         : nm_protocol_next(protocol, state, steering->step.message) != NM_NO_STATE;
        if (holds == wanted &&
            nm_composer_distance(composer, composer->session.state, state) != NM_NOT_FOUND &&
            nm_rng_one_in(steering->reshaper.rng, ++seen))
            chosen = state;
    }
    return chosen != NM_NO_STATE && nm_compose_reach(composer, chosen);
}

bool nm_steer_history(struct nm_steering *steering, const struct nm_predicate *predicate,
                      bool wanted)
{
    if (!steering->may_change_past)
        return false;
    steering->changed_past = true;
    steering->how = "out of order";
    if (predicate->test == NM_TEST_STATE || predicate->test == NM_TEST_ALLOWED)
        return change_state(steering, predicate, wanted);
    if (wanted)
        return nm_steer_send(steering, predicate->messages);
    if (predicate->test == NM_TEST_SEEN)
        return nm_steer_send(steering, predicate->since);
    if (predicate->test == NM_TEST_AFTER)
        nm_compose_wander(steering->composer, 1);
    return predicate->test == NM_TEST_AFTER;
}
