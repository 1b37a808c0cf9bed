#include "rules/replies.h"

#include "rules/predicate.h"

static bool is_known_broken(const struct nm_wrong_replies *wrong, const struct nm_rule *rule)
{
    for (size_t i = 0; i < wrong->count; i++)
        if (wrong->items[i].rule == rule)
            return true;
    return false;
}

/* The past as it was at the message, with the reply in the slot that rules on replies read. */
static const struct nm_event *past_with(const struct nm_event *reply,
                                        const struct nm_protocol *protocol, struct nm_arena *arena)
{
    size_t slots = protocol->memories.count;
    const struct nm_event **memory = NM_NEW(arena, const struct nm_event *, slots + 1);
    struct nm_event *past = NM_NEW(arena, struct nm_event, 1);
    *past = *reply->request;
    if (past->memory != NULL)
        memcpy(memory, past->memory, slots * sizeof *memory);
    memory[slots] = reply;
    past->memory = memory;
    past->any_reply = true;
    return past;
}

void nm_judge_reply(struct nm_wrong_replies *wrong, const struct nm_event *reply,
                    const struct nm_history *taken, bool valid, struct nm_arena *scratch)
{
    const struct nm_protocol *protocol = taken->protocol;
    struct nm_situation situation = { 0 };
    for (size_t i = 0; i < protocol->reply_rules.count; i++) {
        const struct nm_rule *rule = &protocol->reply_rules.items[i];
        if (!rule->messages[reply->message->index] || !(valid || rule->always) ||
            wrong->count == NM_MAX_WRONG_REPLIES || is_known_broken(wrong, rule))
            continue;
        if (situation.history == NULL) {
            situation = nm_situation_of(scratch, reply->request, taken);
            situation.scope.before = past_with(reply, protocol, scratch);
        }
        if ((nm_rule_truths(&situation, rule) & 1U << NM_FALSE) != 0)
            wrong->items[wrong->count++] = (struct nm_acceptance){ rule, reply->request, reply };
    }
}

void nm_wrong_replies_retract(struct nm_wrong_replies *wrong, const struct nm_event *request)
{
    while (wrong->count > 0 && wrong->items[wrong->count - 1].request == request)
        wrong->count--;
}
