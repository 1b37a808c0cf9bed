#include "rules/oracle.h"

#include "rules/judge.h"
#include "rules/predicate.h"

void nm_oracle_reset(struct nm_oracle *oracle)
{
    nm_history_reset(&oracle->taken);
    *oracle = (struct nm_oracle){ .taken = oracle->taken };
}

void nm_oracle_copy(struct nm_oracle *oracle, const struct nm_oracle *from)
{
    struct nm_history taken = oracle->taken;
    nm_history_copy(&taken, &from->taken);
    *oracle = *from;
    oracle->taken = taken;
}

void nm_oracle_see_message(struct nm_oracle *oracle, const struct nm_event *message,
                           enum nm_conduct conduct)
{
    const struct nm_event *previous = oracle->request;
    if (previous != NULL && oracle->answered != previous)
        oracle->unsure |= !previous->message->silent || oracle->conduct != NM_CONDUCT_VALID;
    oracle->request = message;
    oracle->conduct = conduct;
    oracle->provoked |= conduct != NM_CONDUCT_VALID;
    /* A client answers a whole flight, so that answer is the verdict on each part. */
    if (oracle->taken.protocol->plays_server && message->message->silent &&
        conduct == NM_CONDUCT_REFUSABLE && oracle->doubted == NULL) {
        oracle->doubted = message;
        oracle->conduct = NM_CONDUCT_VALID;
    }
    if (message->message->silent)
        nm_history_add_message(&oracle->taken, message->message);
}

bool nm_oracle_has_other_past(const struct nm_oracle *oracle)
{
    return oracle->diverged &&
           (oracle->answered == oracle->request || oracle->request->message->silent);
}

/* Did the rule's `unless` hold at any point up to this message? */
static bool is_excused(const struct nm_rule *rule, const struct nm_session *session,
                       const struct nm_event *request, struct nm_arena *scratch)
{
    struct nm_history history = { .protocol = session->protocol };
    history.latest = NM_NEW(scratch, struct nm_sighting, session->protocol->message_count + 1);
    for (size_t i = 0; rule->excuse != NULL && i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if (event->from == NM_SERVER) {
            nm_history_add_reply(&history, event);
            continue;
        }
        struct nm_situation situation = nm_situation_of(scratch, event, &history);
        if (nm_predicate_truth(&situation, rule->excuse) == NM_TRUE)
            return true;
        if (event == request)
            break;
        nm_history_add_message(&history, event->message);
    }
    return false;
}

/* A server that drops a datagram may send its last answer again. Only where a layer's keys and
 * nonces make each answer new does a copy show that. */
static bool is_sent_again(const struct nm_protocol *protocol, const struct nm_event *reply)
{
    if (protocol->transport != NM_UDP || protocol->layer == NULL)
        return false;
    for (const struct nm_event *event = reply->previous; event != NULL; event = event->previous)
        if (event->from == NM_SERVER && nm_span_equal(event->wire, reply->wire))
            return true;
    return false;
}

static void examine(struct nm_oracle *oracle, const struct nm_session *session,
                    const struct nm_event *request, const struct nm_event *reply,
                    const struct nm_rule_list *rules, struct nm_arena *scratch)
{
    rules += request->message->index;
    for (size_t i = 0; i < rules->count; i++) {
        const struct nm_rule *rule = rules->items[i];
        if (!rule->must_reject)
            continue;
        struct nm_situation situation = nm_situation_of(scratch, request, &oracle->taken);
        if ((nm_rule_truths(&situation, rule) & 1U << NM_FALSE) == 0)
            continue;
        if (!is_excused(rule, session, request, scratch))
            oracle->found = (struct nm_acceptance){ rule, request, reply };
        oracle->unsure = true;
        return;
    }
}

/* A text server answers a command once, so another reply shows that it read more commands than we
 * did. Elsewhere an answer may have several parts, and only a rejection changes its sense. */
static void see_extra_reply(struct nm_oracle *oracle, const struct nm_event *reply)
{
    if (!oracle->taken.protocol->textual && reply->verdict != NM_VERDICT_REJECT)
        return;
    if (oracle->found.request == reply->request)
        oracle->found = (struct nm_acceptance){ 0 };
    nm_wrong_replies_retract(&oracle->wrong_replies, reply->request);
    oracle->unsure = true;
}

/* A server that refuses a message may read the rest of it as the start of the next one. */
static bool may_be_left_over(const struct nm_oracle *oracle, struct nm_span message)
{
    const struct nm_protocol *protocol = oracle->taken.protocol;
    if (!protocol->textual)
        return protocol->transport == NM_TCP && protocol->layer == NULL &&
               oracle->conduct != NM_CONDUCT_VALID;
    return nm_span_find(message, NM_SPAN("\n")) != NM_NOT_FOUND &&
           !nm_span_ends_with(message, NM_SPAN("\n"));
}

/* A greeting that comes late would pass for the first message's reply. */
static bool surely_answers(const struct nm_oracle *oracle, const struct nm_event *reply)
{
    const struct nm_event *request = reply->request;
    return !oracle->unsure && (oracle->greeted || !oracle->taken.protocol->replies.greets) &&
           request == oracle->request && request != oracle->answered && !request->message->silent &&
           !request->incomplete && !request->opaque && !reply->opaque;
}

void nm_oracle_see_reply(struct nm_oracle *oracle, const struct nm_session *session,
                         const struct nm_event *reply, const struct nm_rule_list *rules,
                         struct nm_arena *scratch)
{
    const struct nm_event *request = reply->request;
    /* The rest of a reply that was cut short may come later, and pass for another. */
    oracle->unsure |= reply->incomplete && request != NULL;
    if (request == NULL) {
        oracle->greeted = !reply->interim && !reply->incomplete;
        return;
    }
    oracle->unsure |= is_sent_again(session->protocol, reply);
    if (surely_answers(oracle, reply))
        nm_judge_reply(&oracle->wrong_replies, reply, &oracle->taken, !oracle->provoked, scratch);
    if (reply->interim)
        return;
    if (request == oracle->answered || request->message->silent) {
        see_extra_reply(oracle, reply);
        return;
    }
    oracle->answered = request;
    oracle->unsure |= request != oracle->request || reply->verdict == NM_VERDICT_UNKNOWN;

    bool suspect = oracle->conduct == NM_CONDUCT_REFUSABLE ||
                   (oracle->conduct == NM_CONDUCT_VALID && oracle->diverged);
    if (reply->verdict == NM_VERDICT_ACCEPT && suspect && !oracle->unsure)
        examine(oracle, session, request, reply, rules, scratch);
    if (reply->verdict == NM_VERDICT_ACCEPT && oracle->doubted != NULL && !oracle->unsure)
        examine(oracle, session, oracle->doubted, reply, rules, scratch);
    oracle->unsure |= oracle->doubted != NULL;

    /* A server leaves a captive state even as it rejects, but only it knows for where. */
    bool rejected = reply->verdict == NM_VERDICT_REJECT;
    if (rejected && !session->protocol->states[request->state].captive) {
        oracle->diverged = true;
        oracle->unsure |= may_be_left_over(oracle, request->root->bytes);
        return;
    }
    /* Having taken something wrong, it may be in any state. */
    oracle->unsure |=
        rejected || oracle->conduct != NM_CONDUCT_VALID ||
        nm_protocol_next(session->protocol, oracle->taken.state, request->message) == NM_NO_STATE;
    nm_history_add_message(&oracle->taken, request->message);
    nm_history_add_reply(&oracle->taken, reply);
}
