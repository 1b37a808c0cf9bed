/* A reply that its message has drawn in no kept case; for SATFuzz, any new transition. */
#include "engine/feedback/feedback.h"
#include "engine/method.h"

static void count_step(struct nm_replies_seen *seen, const struct nm_run *run,
                       const struct nm_turn *turn)
{
    if (turn->first_event >= turn->end_event)
        return;
    const struct nm_event *event = run->session->events.items[turn->first_event];
    seen->states[event->state].hits++;
    ++*nm_step_hits(seen, event->state, turn->message->index);
}

/* Was it one message, and its reply? Where several run together, a triple means nothing. */
static bool is_one_exchange(const struct nm_run *run, const struct nm_turn *turn)
{
    const struct nm_event *const *events = run->session->events.items;
    for (size_t i = turn->first_event; i < turn->end_event; i++) {
        const struct nm_event *event = events[i];
        if (event->from == NM_CLIENT ? i != turn->first_event || event->adrift
                                     : event->request != events[turn->first_event])
            return false;
    }
    return turn->first_event < turn->end_event;
}

/* A server can make up classes without end. Past so many kept transitions, only a new class counts.
 */
static uint32_t room_for(const struct nm_replies_seen *replies, const struct nm_visit *visit)
{
    enum { FOR_SATFUZZ = 8192, FOR_REPLIES = 1024, FOR_CONTEXTS = 256 };
    if (replies->keeps_every_transition)
        return FOR_SATFUZZ;
    return nm_visit_has_context(replies, visit) ? FOR_CONTEXTS : FOR_REPLIES;
}

/* Counts the transition. True when the case is to be kept for it. Large cases would fill the corpus
 * and slow all that is made from them, so one stands only for a reply that is new to its message.
 */
static bool claims_transition(struct nm_seen *seen, const struct nm_run *run, size_t turn,
                              struct nm_visit visit)
{
    enum { LARGE_CASE = 1500 };
    struct nm_machine *machine = seen->replies.machine;
    bool is_new_class = machine->states.items[visit.to].hits == 0;
    nm_machine_step(machine, visit.from, visit.message, visit.to, visit.ended);
    if (seen->kept_transition_count >= room_for(&seen->replies, &visit) && !is_new_class)
        return false;
    uint64_t key = nm_visit_key(&seen->replies, &visit);
    if (nm_map_find(&seen->kept_transitions, key) != NULL)
        return false;
    size_t size = 0;
    for (size_t i = 0; i < run->turns[turn].end_event; i++)
        if (run->session->events.items[i]->from == NM_CLIENT)
            size += run->session->events.items[i]->wire.size;
    bool is_new_reply = nm_map_add(&seen->kept_transitions, nm_mix(visit.message, visit.to));
    bool claims = (size <= LARGE_CASE || is_new_reply) && nm_map_add(&seen->kept_transitions, key);
    seen->kept_transition_count += claims;
    return claims;
}

static bool weigh(struct nm_seen *seen, const struct nm_trial *trial, const struct nm_run *run,
                  struct nm_novelty *novelty)
{
    struct nm_machine *machine = seen->replies.machine;
    size_t first = NM_MIN(trial->prefix, run->turn_count);
    uint32_t state = nm_state_after(&seen->replies, run, first);
    if (first == 0)
        machine->states.items[state].hits++;
    bool is_new = false;
    for (size_t i = first; i < run->turn_count; i++) {
        struct nm_visit visit = nm_visit_of(&seen->replies, run, i, state);
        state = visit.to;
        machine->states.items[state].in_valid_session |= trial->is_valid;
        if (is_one_exchange(run, &run->turns[i]) &&
            trial->test->steps.items[i].delivery != NM_DELIVER_JOINED &&
            claims_transition(seen, run, i, visit)) {
            is_new = true;
            novelty->focus = i;
            novelty->test.steps.count = i + 1;
        }
        count_step(&seen->replies, run, &run->turns[i]);
    }
    return is_new && (seen->parts & NM_PART_KEEP_STATES) != 0;
}

static bool adopt(struct nm_seen *seen, const struct nm_kept *kept, struct nm_novelty *novelty)
{
    (void)novelty;
    uint32_t before = seen->kept_transition_count;
    for (size_t i = 0; i < kept->transition_count; i++)
        seen->kept_transition_count += nm_map_add(&seen->kept_transitions, kept->transitions[i]);
    return seen->kept_transition_count > before;
}

/* Few of these lead anywhere. */
const struct nm_feedback nm_transition_feedback = { NM_MERIT_TRANSITION, 0.02, weigh, adopt };
