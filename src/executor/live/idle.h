/* Why an idle server is idle, told from what its tasks wait for. */
#ifndef NM_EXECUTOR_LIVE_IDLE_H
#define NM_EXECUTOR_LIVE_IDLE_H

#include "executor/live/conversation.h"
#include "shim/waiting.h"

/* In seconds. */
#define NM_SHORT_TIMER (NM_LINGER_MILLISECONDS / 1e3)

enum nm_idle_kind {
    NM_IDLE_DONE,     /* it waits for us, or for a peer that will not come */
    NM_IDLE_ON_TIMER, /* time alone will move it on */
    NM_IDLE_STUCK,    /* nothing will; the conversation's `hung_task` says where */
};

/* Kept through one step. */
struct nm_idle {
    uint64_t reader_place; /* where the server waited for this message, or 0 */
    double reader_limit;   /* its time limit then, in seconds */
    uint64_t lingering_at; /* the reader's processor time when it began a short wait */
    pid_t sleeper;         /* whose sleep holds the step up, or 0 */
};

/* Also sets the conversation's `wants_input`. */
enum nm_idle_kind nm_idle_judge(struct nm_conversation *conversation, struct nm_idle *idle);

/* A task that is in a plain sleep, or NULL. */
const struct nm_task *nm_idle_sleeper(const struct nm_tasks *tasks, bool only_involved);

/* Whether a task waits to read our connection. It becomes the conversation's `reader`. */
bool nm_conversation_find_reader(struct nm_conversation *conversation);

/* Whether our connection has yet to be accepted, or what we sent to be read. */
bool nm_conversation_has_unread(const struct nm_conversation *conversation);

#endif
