/* Why an idle server is idle, told from what its tasks wait for. */
#ifndef NM_TARGET_STANDSTILL_H
#define NM_TARGET_STANDSTILL_H

#include "target/conversation.h"

/* In seconds. A longer timer, beside a task that waits for us, is an idle limit. */
#define NM_SHORT_TIMER 0.5

enum nm_standstill_kind {
    NM_STANDSTILL_DONE,     /* it waits for us, or for a peer that will not come */
    NM_STANDSTILL_ON_TIMER, /* time alone will move it on */
    NM_STANDSTILL_STUCK,    /* nothing will; the conversation's `hung_task` says where */
};

/* Kept through one step. */
struct nm_standstill {
    uint64_t reader_place; /* where the server waited for this message, or 0 */
    double reader_limit;   /* its time limit then, in seconds */
    uint64_t lingering_at; /* the reader's processor time when it began a short wait */
    pid_t sleeper;         /* whose sleep holds the step up, or 0 */
};

/* Also sets the conversation's `wants_input`. */
enum nm_standstill_kind nm_standstill_judge(struct nm_conversation *conversation,
                                            struct nm_standstill *standstill);

/* A task that is in a plain sleep, or NULL. */
const struct nm_task *nm_standstill_sleeper(const struct nm_tasks *tasks, bool only_involved);

/* Whether a task waits to read our connection. It becomes the conversation's `reader`. */
bool nm_conversation_find_reader(struct nm_conversation *conversation);

/* Whether our connection has yet to be accepted, or what we sent to be read. */
bool nm_conversation_has_unread(const struct nm_conversation *conversation);

#endif
