/* The server's threads take turns on one kernel thread. Each runs until it must wait. */
#ifndef NM_SHIM_SESSION_THREADS_THREADS_H
#define NM_SHIM_SESSION_THREADS_THREADS_H

#include "session/base/calls_x86_64.h"

enum {
    NM_ON_CONNECTION = 1 << 0,
    NM_ON_SIDE = 1 << 1,     /* another client, the second connection, or a port for one */
    NM_ON_IDLE_FD = 1 << 2,  /* one on which nothing is expected, such as the server's port */
    NM_ON_KERNEL = 1 << 3,   /* any other descriptor, or a child */
    NM_ON_RELATIVE = 1 << 4, /* a pipe or socket to another of the server's processes */
    NM_ON_SIGNAL = 1 << 5,
    NM_ON_FUTEX = 1 << 6,
    NM_ON_LOCK = 1 << 7, /* a futex that is a mutex */
    NM_ON_PORT = 1 << 8, /* for the next client; comes with NM_ON_IDLE_FD */
    NM_ON_ANY_FD = NM_ON_CONNECTION | NM_ON_SIDE | NM_ON_IDLE_FD | NM_ON_KERNEL | NM_ON_RELATIVE,
};

enum nm_wake { NM_WOKEN, NM_TIMED_OUT, NM_INTERRUPTED };

struct nm_thread {
    int tid; /* 0 for a free entry */
    bool is_blocked, is_woken;
    bool is_new;      /* started since the connection came */
    bool is_involved; /* new, or has worked on the connection, or was woken by one that has */
    enum nm_session_status hang; /* once set, the thread ends the session from where it waits */
    bool has_dozed;              /* a timeout of its has been skipped in this step */
    uintptr_t resting_place;     /* where it waited when the step began */
    bool had_timer;              /* a short one, while it rested there */
    unsigned waits_on;
    unsigned empty_tries; /* looks at the connection that found nothing, since its last wait */
    int64_t deadline;
    uint64_t seen_events;
    const uint32_t *futex;
    uint32_t futex_bits;
    uint64_t blocked_signals, pending_signals;

    void *saved_stack;       /* NULL until it first runs */
    ucontext_t *adopted;     /* where it first runs, if it is older than the session */
    struct nm_syscall *call; /* the one that it is in, or at first returns from */
    uintptr_t thread_pointer;
    uint32_t key_rights;
    uint32_t *clear_tid;
};

/* Pools of a hundred or two fit, and a look at every thread stays cheap. */
enum { NM_MAX_THREADS = 256 };

extern struct nm_thread nm_threads[NM_MAX_THREADS];
extern size_t nm_thread_limit;
/* NULL while the library runs on its own stack. */
extern struct nm_thread *nm_current;
/* Those sent to the process as a whole. */
extern uint64_t nm_pending_signals;

/* NULL when there are too many. */
struct nm_thread *nm_thread_add(int tid);
struct nm_thread *nm_thread_find(long tid);
void nm_threads_keep_only_current(int tid);

/* Runs each thread that can go on, until it must wait. False when none could. */
bool nm_threads_take_turns(void);
/* Lets the others run until the thread is woken. One that waits on descriptors is woken by every
 * nm_note_event, and must look again. */
enum nm_wake nm_wait(unsigned on, int64_t deadline);
void nm_note_event(void);
bool nm_signal_is_due(const struct nm_thread *thread);
/* Returns only in the last thread. */
void nm_thread_end(void);

long nm_start_thread(struct nm_syscall *call);
long nm_on_futex(struct nm_syscall *call);
long nm_on_sched_yield(struct nm_syscall *call);
long nm_on_set_tid_address(struct nm_syscall *call);

#endif
