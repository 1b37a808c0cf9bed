/* The `accepted` oracle, which the judge runs. The rules judge the client by what it sent; this
 * follows what the server took. It falls silent for the rest of a session as soon as it cannot be
 * sure what the server understood, or which message a reply answers. */
#ifndef NM_RULES_ORACLE_H
#define NM_RULES_ORACLE_H

#include "rules/replies.h"

struct nm_rule_list;

/* How the judge found a message. */
enum nm_conduct {
    NM_CONDUCT_VALID,
    NM_CONDUCT_REFUSABLE, /* it broke only rules that say `must reject` */
    NM_CONDUCT_OTHER,
};

struct nm_oracle {
    struct nm_acceptance found;
    struct nm_wrong_replies wrong_replies;
    struct nm_history taken; /* the messages that were not rejected */

    const struct nm_event *request;  /* the latest message, or NULL */
    const struct nm_event *answered; /* the latest message that has had its final reply */
    const struct nm_event *doubted;  /* a server's, wrong, early in the flight that is open */
    enum nm_conduct conduct;         /* of `request` */
    bool diverged;                   /* something was rejected, so `taken` is not what was sent */
    bool greeted;                    /* the server's greeting was over before the first message */
    bool provoked;                   /* a message was wrong */
    bool unsure;
};

void nm_oracle_reset(struct nm_oracle *oracle);
void nm_oracle_copy(struct nm_oracle *oracle, const struct nm_oracle *from);

void nm_oracle_see_message(struct nm_oracle *oracle, const struct nm_event *message,
                           enum nm_conduct conduct);

/* Was something rejected, and is `taken` up to date? */
bool nm_oracle_has_other_past(const struct nm_oracle *oracle);

/* `rules` has those that apply to each message, by its index. */
void nm_oracle_see_reply(struct nm_oracle *oracle, const struct nm_session *session,
                         const struct nm_event *reply, const struct nm_rule_list *rules,
                         struct nm_arena *scratch);

#endif
