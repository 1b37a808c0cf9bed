#include "rules/no_witness.h"

#include "rules/breaker.h"

enum { ATTEMPTS = 32 };

/* How far the attempts got. */
struct obstacles {
    const struct nm_message *wanted, *reached;
    const struct nm_rule *companion; /* broken along with the rule */
    bool obscured, blocked, held;
};

static void attempt_once(struct nm_composer *composer, struct nm_attempt *attempt,
                         struct nm_rng *rng, struct obstacles *found)
{
    const struct nm_judge *judge = &composer->trial_judge;
    const struct nm_rule *rule = attempt->rule;
    found->wanted = attempt->message;
    if (!nm_compose_prefix(composer, attempt->message))
        return;
    found->reached = attempt->message;
    if (nm_break_rule(composer, attempt, rng))
        return;
    nm_compose_trial(composer, &attempt->step);
    uint8_t outcome = judge->outcomes[rule->index];
    found->blocked |= (outcome & NM_RULE_BLOCKED) != 0;
    found->held |= (outcome & NM_RULE_HELD) != 0;
    found->obscured |= (outcome & NM_RULE_VIOLATED) != 0 && judge->obscured;
    if (attempt->companion != NULL)
        found->companion = attempt->companion;
}

static const char *explain(const struct obstacles *found, struct nm_arena *arena)
{
    if (found->wanted == NULL)
        return "none of its messages may be sent";
    if (found->reached == NULL)
        return nm_arena_format(arena, "no valid session leads to a state that allows %s",
                               found->wanted->name);
    if (found->companion != NULL)
        return nm_arena_format(arena,
                               "what broke it also broke %s; if that must be so, write 'implied by "
                               "%s', or else give a value with 'try'",
                               found->companion->id, found->companion->id);
    if (found->obscured)
        return "what broke it also left out a field that another rule reads; give a value with "
               "'try'";
    if (found->held)
        return "it held for every value tried, as the message is read back; give one that breaks "
               "it with 'try'";
    if (found->blocked)
        return "it could not be judged: a field that it reads was missing or encrypted";
    return "it never applied: its guard was false, or a value that it reads did not exist";
}

const char *nm_why_no_witness(struct nm_composer *composer, const struct nm_rule *rule,
                              struct nm_arena *arena)
{
    const struct nm_protocol *protocol = composer->protocol;
    struct obstacles found = { 0 };
    struct nm_rng rng = { 0 };
    struct nm_message_list messages = { 0 };
    bool on_unknown = rule->messages[protocol->message_count];
    for (size_t i = 0; i < protocol->message_count; i++)
        if (protocol->messages[i].enabled && (rule->messages[i] || on_unknown))
            NM_ARENA_PUSH(arena, messages, &protocol->messages[i]);
    for (size_t i = 0; i < ATTEMPTS && messages.count > 0; i++) {
        struct nm_attempt attempt = { .rule = rule,
                                      .message = messages.items[i % messages.count],
                                      .variant = i / messages.count,
                                      .varied = i >= ATTEMPTS / 2,
                                      .may_change_past = true };
        nm_composer_begin(composer, arena, NULL);
        attempt_once(composer, &attempt, &rng, &found);
    }
    nm_composer_begin(composer, arena, NULL);
    return explain(&found, arena);
}
