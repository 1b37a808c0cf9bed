#include "engine/feedback/replies.h"

void nm_replies_seen_init(struct nm_replies_seen *seen, const struct nm_protocol *protocol,
                          struct nm_machine *machine)
{
    *seen = (struct nm_replies_seen){
        protocol, machine, nm_alloc(protocol->state_count, sizeof *seen->states),
        nm_alloc(protocol->state_count * (protocol->message_count + 1), sizeof *seen->step_hits)
    };
}

void nm_replies_seen_free(struct nm_replies_seen *seen)
{
    free(seen->states);
    free(seen->step_hits);
    nm_echoes_free(&seen->echoes);
    nm_buffer_free(&seen->sent);
}

uint64_t *nm_step_hits(const struct nm_replies_seen *seen, size_t state, size_t message)
{
    return &seen->step_hits[state * (seen->protocol->message_count + 1) + message];
}

/* A step that holds line ends draws several replies, so an echo may be of any part of it, or of a
 * message before it that had no end. */
static struct nm_span bytes_sent(struct nm_replies_seen *seen, const struct nm_run *run,
                                 size_t turn)
{
    enum { ENOUGH = 1024 };
    nm_buffer_clear(&seen->sent);
    const struct nm_event *request = run->turns[turn].reply->request;
    if (request != NULL && request->root != NULL)
        nm_buffer_add(&seen->sent, nm_span_slice(request->root->bytes, 0, ENOUGH));
    bool continues = turn > 0 && request != NULL && request->adrift;
    for (size_t i = run->turns[turn - continues].first_event;
         i < run->turns[turn].end_event && seen->sent.size < ENOUGH; i++) {
        const struct nm_event *event = run->session->events.items[i];
        if (event->from == NM_CLIENT && event != request && event->root != NULL)
            nm_buffer_add(&seen->sent, nm_span_slice(event->root->bytes, 0, ENOUGH));
    }
    return nm_buffer_span(&seen->sent);
}

static uint32_t add_state(struct nm_replies_seen *seen, struct nm_span sent, const char *name,
                          struct nm_span example)
{
    const char *echo = nm_echoes_rename(&seen->echoes, name, sent);
    uint32_t index = nm_machine_state(seen->machine, echo != NULL ? echo : name, example);
    seen->machine->states.items[index].stands_for_many |= echo != NULL;
    return index;
}

uint32_t nm_state_after(struct nm_replies_seen *seen, const struct nm_run *run, size_t turns)
{
    const struct nm_event *reply = turns > 0 ? run->turns[turns - 1].reply : run->greeting;
    const char *name = turns > 0 ? nm_turn_class(&run->turns[turns - 1])
                       : reply   ? reply->class_name
                                 : "start";
    struct nm_span example = reply == NULL ? NM_SPAN("")
                             : reply->root ? reply->root->bytes
                                           : reply->wire;
    size_t index = nm_machine_find(seen->machine, name);
    if (index == NM_NOT_FOUND || (seen->machine->states.items[index].example.size == 0 && reply))
        index = add_state(seen, turns > 0 && reply ? bytes_sent(seen, run, turns - 1) : NM_SPAN(""),
                          name, example);
    seen->machine->states.items[index].accepts |= reply && reply->verdict == NM_VERDICT_ACCEPT;
    return (uint32_t)index;
}

struct nm_visit nm_visit_of(struct nm_replies_seen *seen, const struct nm_run *run, size_t turn,
                            uint32_t from)
{
    const struct nm_turn *taken = &run->turns[turn];
    struct nm_visit visit = { (uint32_t)taken->message->index, from,
                              nm_state_after(seen, run, turn + 1), .ended = taken->ended };
    /* With no verdict from the description, a reply that valid sessions never draw is a refusal. */
    if (taken->reply == NULL)
        visit.invalid = !taken->message->silent;
    else if (taken->reply->verdict == NM_VERDICT_UNKNOWN)
        visit.invalid = !seen->machine->states.items[visit.to].in_valid_session;
    else
        visit.invalid = taken->reply->verdict == NM_VERDICT_REJECT;
    return visit;
}

bool nm_visit_has_context(const struct nm_replies_seen *seen, const struct nm_visit *visit)
{
    const struct nm_reply_state *from = &seen->machine->states.items[visit->from];
    return seen->keeps_every_transition ||
           (from->accepts && !from->in_valid_session && !from->stands_for_many && !visit->invalid);
}

uint64_t nm_visit_key(const struct nm_replies_seen *seen, const struct nm_visit *visit)
{
    const struct nm_reply_state *states = seen->machine->states.items;
    const char *context = nm_visit_has_context(seen, visit) ? states[visit->from].name : "";
    uint64_t key = nm_span_hash(nm_span_of_text(context), 0);
    key = nm_span_hash(nm_span_of_text(seen->protocol->messages[visit->message].name), key);
    return nm_span_hash(nm_span_of_text(states[visit->to].name), key);
}
