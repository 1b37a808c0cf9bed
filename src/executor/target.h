/* Runs sessions on a server. It moves bytes, and knows nothing of what they mean.
 *
 *     begin or resume -> send ... -> end
 *
 * Each call returns as soon as the server waits for input again, or has closed, died or hung.
 * NM_OK means that the step took place, whatever became of the server. */
#ifndef NM_EXECUTOR_TARGET_H
#define NM_EXECUTOR_TARGET_H

#include "base/act.h"
#include "executor/probing.h"
#include "fault/fault.h"
#include "process/config.h"
#include "process/exchange.h"

struct nm_target;
struct nm_heap_link;

enum nm_outcome {
    NM_OUTCOME_FINISHED,
    NM_OUTCOME_CRASHED,
    NM_OUTCOME_HUNG,
    NM_OUTCOME_MEMORY,     /* a report of a sanitizer, Memcheck or the heap guard */
    NM_OUTCOME_UNFAITHFUL, /* this executor could not run the session; a slower one can */
};

/* Of the whole server, not of one connection's process. */
enum nm_server_end { NM_SERVER_LIVES, NM_SERVER_EXITED, NM_SERVER_KILLED };

/* Lasts until the next call on the target. */
struct nm_result {
    enum nm_outcome outcome;
    struct nm_fault fault;
    /* Memcheck and UBSan go on after a report, so one session can draw several. */
    const struct nm_fault *later_faults;
    size_t later_fault_count;
    /* Features (see cover/map/coverage.h) that nothing had reached before this session. */
    const uint32_t *new_features;
    size_t new_feature_count;
    /* It ran code that was not yet watched, and reports no features. Run it again: a trace or a
     * watch still holds for the next session. */
    bool met_new_code;
    /* After nm_target_trace: every feature reached since the begin or resume. */
    const uint32_t *features;
    size_t feature_count;
    struct nm_compared compared; /* after nm_target_probe */
    /* The session's rough cost in microseconds, counted from events and never read from a clock,
     * so that scheduling by it repeats. */
    uint64_t cost;
    /* Earlier sessions whose traces this server may still hold; 0 when each starts afresh. */
    uint64_t sessions_before;
    /* In a row of sessions whose leaks are counted: whether each has left something behind. */
    bool may_leak;
    size_t descriptors_left;
    enum nm_server_end server_end;
    /* The crash is only an exit, or a signal that is no fault in itself. Some servers end every
     * session so. */
    bool may_be_usual;
};

/* Starts the server, and returns once it listens. NM_BAD_SERVER says why not, with its output;
 * for snapshot and fork, that includes a server that they cannot handle. */
NM_MUST_USE enum nm_status nm_target_open(const struct nm_target_config *config,
                                          struct nm_target **out, struct nm_error *err);
void nm_target_close(struct nm_target *target);

/* What an executor can do. */
struct nm_executor_traits {
    const char *name;
    bool saves;                   /* it can take a snapshot of a session */
    bool keeps_state;             /* a session can leave traces for the next */
    bool is_remote;               /* we neither start the server nor see into it */
    enum nm_executor_kind slower; /* where it saves: the one to try if it proves unfaithful */
};

const struct nm_executor_traits *nm_executor_traits(enum nm_executor_kind executor);

uint16_t nm_target_port(const struct nm_target *target);

/* The IPv4 address by which the open session's server reaches us, as a number; 0 for none. */
uint32_t nm_target_own_address(const struct nm_target *target);

/* Makes the next session report all its features. That session is slower. */
void nm_target_trace(struct nm_target *target);

/* Makes the next session report which of these known features it reaches, at little cost. */
void nm_target_watch(struct nm_target *target, const uint32_t *features, size_t count);

/* By nm_build_of, for a plain server; else 0. */
uint64_t nm_target_build(const struct nm_target *target);

/* See heap_link.h. NULL without the shim. */
struct nm_heap_link *nm_target_heap(const struct nm_target *target);

/* The process that serves the open session, under reuse and restart; else, or if unknown, 0. */
pid_t nm_target_server_pid(const struct nm_target *target);

/* Opens a session, on a live server even if the last one died. The answer is its greeting. */
NM_MUST_USE enum nm_status nm_target_begin(struct nm_target *target, struct nm_answer *answer,
                                           struct nm_error *err);
NM_MUST_USE enum nm_status nm_target_send(struct nm_target *target,
                                          const struct nm_outgoing *message,
                                          struct nm_answer *answer, struct nm_error *err);
/* Sends nothing, and takes what comes first within that time. */
void nm_target_await(struct nm_target *target, unsigned seconds, struct nm_answer *answer);
/* Closes our end, lets the server react to that, and says what became of it. */
NM_MUST_USE enum nm_status nm_target_end(struct nm_target *target, struct nm_result *result,
                                         struct nm_error *err);

/* Connects to, or listens on, a port of the server's host, in place of any earlier second
 * connection. It lasts until a message uses it or the session ends. A failure only leaves the
 * session without one. */
void nm_target_open_side(struct nm_target *target, enum nm_side_role role, uint16_t port);

/* Makes this the connection of all that follows. A session begins with 0, which is open. */
void nm_target_turn_to(struct nm_target *target, unsigned connection);

/* Any act but sending; each connection but 0 is opened once, before all else. A close or reset
 * comes straight after the farewell. */
NM_MUST_USE enum nm_status nm_target_act(struct nm_target *target, enum nm_act act,
                                         struct nm_span farewell, struct nm_answer *answer,
                                         struct nm_error *err);

/* What came meanwhile on another connection that was opened. Ask after each step. */
void nm_target_overhear(struct nm_target *target, unsigned connection, struct nm_answer *answer);

/* How many sessions can be saved at once; 0 where the executor cannot save. */
size_t nm_target_slots(const struct nm_target *target);

/* Takes the place of nm_target_end, and replaces what the slot held. Where this session cannot be
 * saved, *saved is false and it is still open, to be continued or ended. */
NM_MUST_USE enum nm_status nm_target_save(struct nm_target *target, size_t slot, bool *saved,
                                          struct nm_error *err);
/* Takes the place of nm_target_begin, any number of times. Staying with one slot is fastest.
 * *resumed is false when the slot was lost, and then no session is open. */
NM_MUST_USE enum nm_status nm_target_resume(struct nm_target *target, size_t slot, bool *resumed,
                                            struct nm_error *err);

/* Before each step that is to be probed. The session's result has the log. */
void nm_target_probe(struct nm_target *target, const struct nm_probing *probing, size_t step);

#endif
