#include "rules/judge.h"

#include "rules/sweep.h"

static void index_rules(struct nm_judge *judge)
{
    const struct nm_protocol *protocol = judge->protocol;
    judge->by_message = nm_alloc(protocol->message_count + 1, sizeof *judge->by_message);
    for (size_t i = 0; i < protocol->rule_count; i++) {
        const struct nm_rule *rule = &protocol->rules[i];
        bool on_sealed = false;
        for (size_t message = 0; message <= protocol->message_count; message++) {
            if (!rule->messages[message])
                continue;
            NM_PUSH(judge->by_message[message], rule);
            on_sealed |= protocol->messages[message].sealed;
        }
        if (on_sealed)
            NM_PUSH(judge->on_sealed, rule);
    }
}

/* No list names a rule twice, so each is made as long as it can ever be. */
static struct nm_rule_list new_list(const struct nm_protocol *protocol)
{
    return (struct nm_rule_list){
        .items = nm_alloc(protocol->rule_count + 1, sizeof(const struct nm_rule *)),
        .capacity = protocol->rule_count,
    };
}

static void add_to_list(struct nm_rule_list *list, const struct nm_rule *rule)
{
    list->items[list->count++] = rule;
}

static void copy_list(struct nm_rule_list *list, const struct nm_rule_list *from)
{
    memcpy(list->items, from->items, from->count * sizeof *from->items);
    list->count = from->count;
}

void nm_judge_init(struct nm_judge *judge, const struct nm_protocol *protocol)
{
    *judge = (struct nm_judge){ .protocol = protocol,
                                .outcomes = nm_alloc(protocol->rule_count + 1, 1),
                                .applied = new_list(protocol),
                                .violated = new_list(protocol),
                                .just_violated = new_list(protocol),
                                .just_blocked = new_list(protocol) };
    index_rules(judge);
    judge->sweep = nm_sweep_new(protocol);
    nm_history_init(&judge->history, protocol);
    nm_history_init(&judge->oracle.taken, protocol);
}

void nm_judge_free(struct nm_judge *judge)
{
    for (size_t i = 0; judge->by_message != NULL && i <= judge->protocol->message_count; i++)
        free(judge->by_message[i].items);
    free(judge->by_message);
    free(judge->on_sealed.items);
    nm_sweep_free(judge->sweep);
    free(judge->outcomes);
    free(judge->applied.items);
    free(judge->violated.items);
    free(judge->just_violated.items);
    free(judge->just_blocked.items);
    nm_history_free(&judge->history);
    nm_history_free(&judge->oracle.taken);
    nm_arena_free(&judge->scratch);
}

void nm_judge_reset(struct nm_judge *judge)
{
    memset(judge->outcomes, 0, judge->protocol->rule_count);
    judge->applied.count = judge->violated.count = 0;
    judge->just_violated.count = judge->just_blocked.count = 0;
    judge->obscured = false;
    judge->wrong_messages = judge->judged = 0;
    nm_history_reset(&judge->history);
    nm_oracle_reset(&judge->oracle);
}

void nm_judge_branch(struct nm_judge *judge, const struct nm_judge *saved)
{
    memcpy(judge->outcomes, saved->outcomes, judge->protocol->rule_count);
    copy_list(&judge->applied, &saved->applied);
    copy_list(&judge->violated, &saved->violated);
    judge->just_violated.count = judge->just_blocked.count = 0;
    judge->obscured = saved->obscured;
    judge->wrong_messages = saved->wrong_messages;
    judge->judged = saved->judged;
    nm_history_copy(&judge->history, &saved->history);
    nm_oracle_copy(&judge->oracle, &saved->oracle);
}

static void record(struct nm_judge *judge, const struct nm_rule *rule, unsigned truths, bool landed)
{
    uint8_t before = judge->outcomes[rule->index], now = NM_RULE_HELD;
    if ((truths & 1U << NM_FALSE) != 0) {
        now = NM_RULE_VIOLATED | (landed ? NM_RULE_LANDED : 0);
        add_to_list(&judge->just_violated, rule);
        if ((before & NM_RULE_VIOLATED) == 0)
            add_to_list(&judge->violated, rule);
    } else if ((truths & 1U << NM_UNDECIDED) != 0) {
        now = NM_RULE_BLOCKED;
        add_to_list(&judge->just_blocked, rule);
    }
    if (before == 0)
        add_to_list(&judge->applied, rule);
    judge->outcomes[rule->index] = before | now;
}

/* A want of replies is no fault of the test's, so it blocks live rules without obscuring it. */
static bool is_obscured(const struct nm_judge *judge, const struct nm_event *message)
{
    if (message->opaque || message->adrift)
        return judge->just_blocked.count > 0;
    for (size_t i = 0; i < judge->just_blocked.count; i++)
        if (!judge->just_blocked.items[i]->reads_server)
            return true;
    return false;
}

static enum nm_conduct conduct_of(const struct nm_judge *judge, const struct nm_event *message,
                                  bool obscured)
{
    if (obscured || message->opaque || message->incomplete || message->root->flawed ||
        message->message == judge->protocol->unknown)
        return NM_CONDUCT_OTHER;
    for (size_t i = 0; i < judge->just_violated.count; i++)
        if (!judge->just_violated.items[i]->must_reject)
            return NM_CONDUCT_OTHER;
    return judge->just_violated.count > 0 ? NM_CONDUCT_REFUSABLE : NM_CONDUCT_VALID;
}

/* A client goes on from where a refusal left the server: after a refused MAIL it may send another.
 * So a rule on order is broken only if it also is when refused messages do not count. */
static unsigned reconsider(const struct nm_judge *judge, struct nm_situation situation,
                           const struct nm_rule *rule, unsigned truths)
{
    if (!nm_oracle_has_other_past(&judge->oracle) ||
        nm_predicate_uses(rule->target, NM_TEST_REPLIED, NM_TEST_REPLIED))
        return truths;
    situation.history = &judge->oracle.taken;
    return nm_rule_truths(&situation, rule);
}

static void judge_message(struct nm_judge *judge, const struct nm_event *message)
{
    bool hidden = message->opaque && message->message == judge->protocol->unknown;
    bool landed = judge->oracle.taken.state == message->state;
    const struct nm_rule_list *rules =
        hidden ? &judge->on_sealed : &judge->by_message[message->message->index];
    struct nm_situation situation = nm_situation_of(&judge->scratch, message, &judge->history);

    judge->just_violated.count = judge->just_blocked.count = 0;
    judge->history.state = message->state;
    judge->history.lost |= hidden;
    bool readable = !hidden && !message->adrift;
    if (readable)
        nm_sweep_message(judge->sweep, &situation);
    for (size_t i = 0; i < rules->count; i++) {
        unsigned truths = readable ? nm_sweep_take(judge->sweep, &situation, rules->items[i])
                                   : 1U << NM_UNDECIDED;
        if ((truths & 1U << NM_FALSE) != 0)
            truths = reconsider(judge, situation, rules->items[i], truths);
        if ((truths & ~(1U << NM_MOOT)) != 0)
            record(judge, rules->items[i], truths, landed);
    }

    bool obscured = is_obscured(judge, message);
    judge->obscured |= obscured;
    judge->wrong_messages += obscured || judge->just_violated.count > 0;
    nm_history_add_message(&judge->history, message->message);
    nm_oracle_see_message(&judge->oracle, message, conduct_of(judge, message, obscured));
}

const struct nm_event *nm_judge_next(struct nm_judge *judge, const struct nm_session *session)
{
    if (judge->judged >= session->events.count)
        return NULL;
    const struct nm_event *event = session->events.items[judge->judged++];
    nm_arena_reset(&judge->scratch);
    if (event->from == NM_CLIENT) {
        judge_message(judge, event);
        return event;
    }
    nm_history_add_reply(&judge->history, event);
    nm_oracle_see_reply(&judge->oracle, session, event, judge->by_message, &judge->scratch);
    return event;
}

void nm_judge_until(struct nm_judge *judge, const struct nm_session *session, size_t end)
{
    while (judge->judged < end && nm_judge_next(judge, session) != NULL)
        continue;
}
