/* Judges a session's messages against the rules, from the bytes that were sent. A judge follows
 * one session, and is reset and branched along with it. Once warm it allocates nothing. */
#ifndef NM_RULES_JUDGE_H
#define NM_RULES_JUDGE_H

#include "message/session.h"
#include "rules/history.h"
#include "rules/oracle.h"

/* What became of a rule. With none of these it was vacuous: its guard never applied. */
enum {
    NM_RULE_HELD = 1 << 0,
    NM_RULE_VIOLATED = 1 << 1,
    NM_RULE_BLOCKED = 1 << 2, /* a field, key or reply that it needs is not there */
    NM_RULE_LANDED = 1 << 3,  /* violated while the server was in the state that the model was */
};

struct nm_rule_list {
    const struct nm_rule **items;
    size_t count, capacity;
};

/* Read the first two groups of members freely. */
struct nm_judge {
    const struct nm_protocol *protocol;

    /* The session so far. */
    uint8_t *outcomes;            /* by rule index */
    struct nm_rule_list applied;  /* each rule that was not vacuous, once */
    struct nm_rule_list violated; /* each once, the earliest first */
    bool obscured;                /* a missing or sealed field blocked a rule: no SVCov credit */
    size_t wrong_messages;        /* those that violated a rule, or were obscured */

    /* The latest message. */
    struct nm_rule_list just_violated, just_blocked;

    size_t judged;                   /* events */
    struct nm_rule_list *by_message; /* the rules that apply to each */
    struct nm_rule_list on_sealed;   /* those that apply to any sealed message */
    struct nm_sweep *sweep;
    struct nm_history history;
    struct nm_oracle oracle;
    struct nm_arena scratch;
};

void nm_judge_init(struct nm_judge *judge, const struct nm_protocol *protocol);
void nm_judge_free(struct nm_judge *judge);
void nm_judge_reset(struct nm_judge *judge);

/* Goes on from where `saved`, a judge of the same protocol, is. */
void nm_judge_branch(struct nm_judge *judge, const struct nm_judge *saved);

/* Judges the session's next event, and returns it. NULL when none is left. */
const struct nm_event *nm_judge_next(struct nm_judge *judge, const struct nm_session *session);

/* Judges the events before `end` that are not judged yet. SIZE_MAX means all; to leave out a
 * step that the server never received, give its wire's first_event. */
void nm_judge_until(struct nm_judge *judge, const struct nm_session *session, size_t end);

static inline bool nm_judge_is_valid(const struct nm_judge *judge)
{
    return judge->violated.count == 0 && !judge->obscured;
}

/* The one rule that the session violates, or NULL when it is valid or wrong in other ways too. */
static inline const struct nm_rule *nm_judge_sole_violation(const struct nm_judge *judge)
{
    return judge->violated.count == 1 && !judge->obscured ? judge->violated.items[0] : NULL;
}

/* The first message that the server accepted against a `must reject` rule, or NULL. Ask once the
 * whole session is judged: a later reply can take it back. */
static inline const struct nm_acceptance *nm_judge_accepted(const struct nm_judge *judge)
{
    return judge->oracle.found.rule != NULL ? &judge->oracle.found : NULL;
}

/* The replies that break a rule on replies. Ask once the whole session is judged, likewise. */
static inline const struct nm_wrong_replies *nm_judge_wrong_replies(const struct nm_judge *judge)
{
    return &judge->oracle.wrong_replies;
}

#endif
