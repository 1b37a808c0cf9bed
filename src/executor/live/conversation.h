/* One session with a server that we started, watched from outside. A step ends when every task of
 * the server sleeps and nothing is in flight; what those tasks wait for then says whether the
 * server wants our next message, is on a timer, or is stuck. */
#ifndef NM_EXECUTOR_LIVE_CONVERSATION_H
#define NM_EXECUTOR_LIVE_CONVERSATION_H

#include "executor/target.h"
#include "process/bystanders.h"
#include "process/server_parts.h"

enum nm_hang { NM_NO_HANG, NM_HANG_SPIN, NM_HANG_DEADLOCK, NM_HANG_NO_SERVICE };

/* What is known of the server's end of a connection that is not in use. */
struct nm_far_side {
    uint64_t far_inode;
    pid_t reader, reader_pid;
    struct nm_call reader_call;
    bool wants_input;
};

/* The test's other connections. */
struct nm_others {
    struct nm_bystanders bystanders;
    struct nm_far_side far_sides[NM_MAX_CONNECTIONS];
};

struct nm_conversation {
    struct nm_server *server;
    struct nm_others *others;
    struct nm_wire wire; /* of the connection in use */
    int leash;           /* to the launcher, while a client runs; or -1 */
    uint64_t far_inode;  /* the server's socket; 0 until it accepts */

    pid_t reader, reader_pid;   /* the task that last waited for us; 0 when none has */
    struct nm_call reader_call; /* where it did */
    bool wants_input;           /* at the end of the last step */
    double patience; /* seconds that this session may still spend on the server's timers */

    size_t residents; /* processes, at the start */
    bool was_busy;    /* with something other than waiting for us, when we closed */

    enum nm_hang hang;
    pid_t hung_task;
};

void nm_conversation_init(struct nm_conversation *conversation, enum nm_transport transport);
void nm_conversation_free(struct nm_conversation *conversation);

/* *taken is false when the server refused the connection, or left it waiting. */
NM_MUST_USE enum nm_status nm_conversation_begin(struct nm_conversation *conversation,
                                                 struct nm_server *server, struct nm_answer *answer,
                                                 bool *taken, struct nm_error *err);
void nm_conversation_send(struct nm_conversation *conversation, const struct nm_outgoing *message,
                          struct nm_answer *answer);
void nm_conversation_end(struct nm_conversation *conversation);

/* As their namesakes in target.h. */
void nm_conversation_await(struct nm_conversation *conversation, unsigned seconds,
                           struct nm_answer *answer);
void nm_conversation_turn_to(struct nm_conversation *conversation, unsigned connection);
NM_MUST_USE enum nm_status nm_conversation_act(struct nm_conversation *conversation,
                                               enum nm_act act, struct nm_span farewell,
                                               struct nm_answer *answer, struct nm_error *err);

/* Closes every connection, with no wait for the server. */
void nm_conversation_drop(struct nm_conversation *conversation);

/* Waits until the server has done what it has to do. */
void nm_conversation_settle(struct nm_conversation *conversation);

/* Makes a sleeping task go on, as if its time had passed. It may move the server's tasks. */
bool nm_conversation_end_sleep(struct nm_server *server, const struct nm_task *task);

/* After the end, and once any fault has been described: whether the server can take another. */
bool nm_conversation_left_it_ready(struct nm_conversation *conversation);

#endif
