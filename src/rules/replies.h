/* Judges a server's replies by the rules on replies. The oracle runs it, and gives it only a reply
 * that is whole and surely answers its message. */
#ifndef NM_RULES_REPLIES_H
#define NM_RULES_REPLIES_H

#include "rules/history.h"

/* What makes an `accepted` finding: a reply that takes a message against a `must reject` rule, or
 * that breaks a rule on replies. */
struct nm_acceptance {
    const struct nm_rule *rule;
    const struct nm_event *request, *reply;
};

/* More than one, so that a fault that every session shows does not hide the others. */
enum { NM_MAX_WRONG_REPLIES = 8 };

/* The first reply to break each rule. */
struct nm_wrong_replies {
    struct nm_acceptance items[NM_MAX_WRONG_REPLIES];
    size_t count;
};

/* `taken` is what the server had taken before the message. Unless the session is `valid` so far,
 * only the rules that say `always` are judged. */
void nm_judge_reply(struct nm_wrong_replies *wrong, const struct nm_event *reply,
                    const struct nm_history *taken, bool valid, struct nm_arena *scratch);

/* Takes back what was found in the replies to this message. */
void nm_wrong_replies_retract(struct nm_wrong_replies *wrong, const struct nm_event *request);

#endif
