/* Runs sessions on a server. It moves bytes, and knows nothing of what they mean.
 *
 *     begin or resume -> send ... -> end
 *
 * Each call returns as soon as the server waits for input again, or has closed, died or hung.
 * NM_OK means that the step took place, whatever became of the server. */
#ifndef NM_TARGET_TARGET_H
#define NM_TARGET_TARGET_H

#include "base/file.h"
#include "base/transport.h"

#include <sys/types.h>

struct nm_coverage;
struct nm_target;

/* Lets a measuring tool use our ptrace watch, under reuse and restart. Each call comes while the
 * task is stopped; it may change memory and registers, and must neither resume nor wait. */
struct nm_probe {
    void *context;
    void (*on_exec)(void *context, pid_t pid);
    bool (*on_trap)(void *context, pid_t tid); /* true: the SIGTRAP was the probe's own */
    bool (*on_signal)(void *context, pid_t tid, int signal); /* any other; true swallows it */
};

enum nm_executor_kind {
    NM_EXECUTOR_SNAPSHOT,
    NM_EXECUTOR_FORK,
    NM_EXECUTOR_REUSE,
    NM_EXECUTOR_RESTART,
    NM_EXECUTOR_CONNECT, /* a server that someone else runs */
};

/* What the pointers refer to must outlive the target. */
struct nm_target_config {
    enum nm_executor_kind executor;
    enum nm_transport transport;
    char *const *command; /* ends with NULL */
    const char *folder;   /* where the server starts; NULL for ours */
    uint16_t port;        /* 0: whichever the server opens */
    uint16_t usual_port;  /* the protocol's, or 0: preferred when the server opens several */
    bool no_sandbox;
    struct nm_names shares, forwards;
    struct nm_names cover_libraries; /* covered beside those found to implement the protocol */

    /* For confirming a finding: a plain server, with no shim and the real clock. It is given
     * seconds before it counts as hung, and a fault comes with its stack. */
    bool plain;
    /* The command is a debugger that runs the server: it gets our terminal, and all the time that
     * it wants. We do not trace it, so no crash is reported. */
    bool interactive;
    struct nm_coverage *coverage; /* may be shared between targets; NULL for none */
    const struct nm_probe *probe; /* NULL for none */
    bool gentle_stop; /* SIGTERM, and two seconds to write its files, before it is killed */

    const char *address;         /* --connect's HOST:PORT */
    const char *restart_command; /* run when that server stops answering */
    const _Atomic bool *stop;    /* if not NULL: once set, we wait no longer for it to come back */
    double rate_limit;           /* sessions a second; 0 for none */
};

/* What the server sent. The bytes last until the next call on the target. */
struct nm_answer {
    struct nm_span bytes;
    const uint32_t *datagram_sizes; /* over UDP, how the bytes divide */
    size_t datagram_count;
    size_t side_bytes; /* received on the second connection */
    bool delivered;    /* the server received the message */
    bool ended;        /* it closed the connection, died or hung: send nothing more */
};

struct nm_outgoing {
    struct nm_span bytes;
    /* The second connection, if there is one, carries this message's data: we write side_data,
     * close our half, and read what comes until the server closes or waits for a message. */
    bool uses_side;
    struct nm_span side_data;
    /* A promise that nm_target_end comes next, which saves a snapshot two task switches. */
    bool is_last;

    /* Only for a server that we cannot watch (--connect), where a wait ends by a timeout: says
     * whether the bytes so far are the whole reply, which ends it early. May be NULL. */
    bool (*is_complete)(void *context, struct nm_span reply);
    void *context;
};

enum nm_side_role { NM_SIDE_CONNECT, NM_SIDE_LISTEN };

enum nm_outcome {
    NM_OUTCOME_FINISHED,
    NM_OUTCOME_CRASHED,
    NM_OUTCOME_HUNG,
    NM_OUTCOME_MEMORY,     /* a sanitizer or Memcheck report */
    NM_OUTCOME_UNFAITHFUL, /* this executor could not run the session; a slower one can */
};

struct nm_frame {
    const char *module;          /* the file's path */
    uint64_t offset;             /* in the module, so the same in every run */
    const char *function, *file; /* NULL where unknown */
    unsigned line;
    bool own;      /* the server's code, not libc's or a sanitizer's */
    bool gives_up; /* by its name, it only ends the program for a caller that found something wrong
                    */
};

struct nm_fault {
    /* A cheap guess at which fault this is, equal between runs on one build. Equal sites are
     * confirmed once; 0 when there is nothing to go by. */
    uint64_t site;
    const char *cause;             /* "SIGSEGV", "heap-buffer-overflow", "spin", "deadlock" */
    const struct nm_frame *frames; /* innermost first; a plain target gives them all */
    size_t frame_count;
    struct nm_span report; /* the sanitizer's text, or the server's last output */
    bool is_smash;         /* a return address or its guard has been overwritten */
};

/* Lasts until the next call on the target. */
struct nm_result {
    enum nm_outcome outcome;
    struct nm_fault fault;
    /* Memcheck and UBSan go on after a report, so one session can draw several. */
    const struct nm_fault *later_faults;
    size_t later_fault_count;
    /* Features (see cover/coverage.h) that nothing had reached before this session. */
    const uint32_t *new_features;
    size_t new_feature_count;
    /* After nm_target_trace: every feature reached since the begin or resume. */
    const uint32_t *features;
    size_t feature_count;
    /* The session's rough cost in microseconds, counted from events and never read from a clock,
     * so that scheduling by it repeats. */
    uint64_t cost;
    /* Earlier sessions whose traces this server may still hold; 0 when each starts afresh. */
    uint64_t sessions_before;
    /* Under reuse and restart: not 0 where the whole server gave up, with no fault to be seen. */
    int exit_status;
};

/* Starts the server, and returns once it listens. NM_BAD_SERVER says why not, with its output;
 * for snapshot and fork, that includes a server that they cannot handle. */
NM_MUST_USE enum nm_status nm_target_open(const struct nm_target_config *config,
                                          struct nm_target **out, struct nm_error *err);
void nm_target_close(struct nm_target *target);

const char *nm_executor_name(enum nm_executor_kind executor);
uint16_t nm_target_port(const struct nm_target *target);

/* The IPv4 address by which the open session's server reaches us, as a number; 0 for none. */
uint32_t nm_target_own_address(const struct nm_target *target);

/* Makes the next session report all its features. That session is slower. */
void nm_target_trace(struct nm_target *target);

/* Makes the next session report which of these known features it reaches, at little cost. */
void nm_target_watch(struct nm_target *target, const uint32_t *features, size_t count);

/* The process that serves the open session, under reuse and restart; else, or if unknown, 0. */
pid_t nm_target_server_pid(const struct nm_target *target);

/* Opens a session, on a live server even if the last one died. The answer is its greeting. */
NM_MUST_USE enum nm_status nm_target_begin(struct nm_target *target, struct nm_answer *answer,
                                           struct nm_error *err);
NM_MUST_USE enum nm_status nm_target_send(struct nm_target *target,
                                          const struct nm_outgoing *message,
                                          struct nm_answer *answer, struct nm_error *err);
/* Closes our end, lets the server react to that, and says what became of it. */
NM_MUST_USE enum nm_status nm_target_end(struct nm_target *target, struct nm_result *result,
                                         struct nm_error *err);

/* Connects to, or listens on, a port of the server's host, in place of any earlier second
 * connection. It lasts until a message uses it or the session ends. A failure only leaves the
 * session without one. */
void nm_target_open_side(struct nm_target *target, enum nm_side_role role, uint16_t port);

/* How many sessions can be parked at once; 0 where the executor cannot park. */
size_t nm_target_slots(const struct nm_target *target);

/* Takes the place of nm_target_end, and replaces what the slot held. Where this session cannot be
 * parked, *parked is false and it is still open, to be continued or ended. */
NM_MUST_USE enum nm_status nm_target_park(struct nm_target *target, size_t slot, bool *parked,
                                          struct nm_error *err);
/* Takes the place of nm_target_begin, any number of times. Staying with one slot is fastest.
 * *resumed is false when the slot was lost, and then no session is open. */
NM_MUST_USE enum nm_status nm_target_resume(struct nm_target *target, size_t slot, bool *resumed,
                                            struct nm_error *err);

/* Operands that the server compared during the last traced session; none without the shim. */
struct nm_comparison {
    struct nm_span left, right;
};

size_t nm_target_comparisons(struct nm_target *target, const struct nm_comparison **out);

#endif
