/* Runs sessions inside the server's process. docs/snapshots.md gives the whole picture.
 *
 * From the moment that it accepts nearmiss's connection, every system call of the process comes
 * here. Its threads take turns on one kernel thread, and its connection, clock, signals and epoll
 * sets exist only in this library's variables. So a fork copies all of that, and putting back the
 * dirty pages undoes it. What does reach the kernel is logged, and undone or else "spoils" the
 * process, which a new fork then replaces.
 *
 * Nothing in this folder may call libc, whose calls would come back here. */
#ifndef NM_SHIM_SESSION_SESSION_H
#define NM_SHIM_SESSION_SESSION_H

#include "calls_x86_64.h"

#include <errno.h>
#include <string.h>
#include <time.h>

/* From a handler: make the call again, once signals have been delivered. */
enum { NM_RESTART = -512 };

/* session.c */

/* A child of the server is a helper, unless it goes on to wait for the connection. */
enum nm_process_role { NM_SERVING, NM_NEW_CHILD, NM_HELPER };

struct nm_shim_session {
    bool is_running;
    bool can_rewind; /* false before the first snapshot, under the fork executor, or if spoilt */
    enum nm_process_role role;
    int pid, parent_pid; /* as the server knows them */
};

extern struct nm_shim_session nm_session;

#define NM_PROGRESS (&nm_shared->session.progress)

/* Takes over the process, on the socket that nearmiss's connection or datagram came to. */
void nm_session_start(int fd);

/* These leave the server's code for good. The first verdict of a session stands. */
_Noreturn void nm_session_stop(enum nm_session_status verdict);
_Noreturn void nm_session_give_up(const char *reason);

/* Something has happened that only a new fork can undo. */
void nm_session_spoil(void);

/* Zeroed memory that a rewind leaves alone. Only for use while the session starts. */
void *nm_keep(size_t size);
bool nm_is_kept(uintptr_t address);

/* A file under /proc, as text that lasts until the next call. NULL when it cannot be read whole. */
const char *nm_read_proc(const char *path);
/* Calls back with each name in a folder under /proc that is a number. */
bool nm_list_proc(const char *path, void (*visit)(int number));
/* Opens it under a number that the server cannot touch. */
long nm_open_proc(const char *path);

/* calls.c */

/* Makes the kernel send us the calls that nm_divert_libc does not catch. A fork forgets this. */
bool nm_dispatch_calls(void);
/* Lets the kernel carry out the call. */
long nm_pass(struct nm_syscall *call);

/* clock.c: nanoseconds since the session started */

#define NM_NEVER INT64_MAX
#define NM_MILLISECOND INT64_C(1000000)
#define NM_SECOND (1000 * NM_MILLISECOND)

extern int64_t nm_now;

void nm_clock_start(void);
void nm_clock_read(clockid_t clock, struct timespec *out);
/* NM_NEVER for NULL. */
int64_t nm_deadline_after(const struct timespec *duration);
int64_t nm_deadline_at(clockid_t clock, const struct timespec *time);
struct timespec nm_time_left(int64_t deadline);
bool nm_is_valid_time(const struct timespec *time);

int64_t nm_alarm_deadline(void);
void nm_alarm_ring_if_due(void);
void nm_alarm_cancel(void);

long nm_on_clock_gettime(struct nm_syscall *call);
long nm_on_nanosleep(struct nm_syscall *call);
long nm_on_clock_nanosleep(struct nm_syscall *call);
long nm_on_alarm(struct nm_syscall *call);
long nm_on_setitimer(struct nm_syscall *call);
long nm_on_getitimer(struct nm_syscall *call);
long nm_on_timer_create(struct nm_syscall *call);

/* threads.c */

enum {
    NM_ON_CONNECTION = 1 << 0,
    NM_ON_SIDE = 1 << 1,     /* the second connection, or a port opened for one */
    NM_ON_IDLE_FD = 1 << 2,  /* one on which nothing is expected, such as the server's port */
    NM_ON_KERNEL = 1 << 3,   /* any other descriptor, or a child */
    NM_ON_RELATIVE = 1 << 4, /* a pipe or socket to another of the server's processes */
    NM_ON_SIGNAL = 1 << 5,
    NM_ON_FUTEX = 1 << 6,
    NM_ON_LOCK = 1 << 7, /* a futex that is a mutex */
    NM_ON_ANY_FD = NM_ON_CONNECTION | NM_ON_SIDE | NM_ON_IDLE_FD | NM_ON_KERNEL | NM_ON_RELATIVE,
};

enum nm_wake { NM_WOKEN, NM_TIMED_OUT, NM_INTERRUPTED };

struct nm_thread {
    int tid; /* 0 for a free entry */
    bool is_blocked, is_woken;
    bool is_new;      /* started since the connection came */
    bool is_involved; /* new, or has worked on the connection, or was woken by one that has */
    bool is_deadlocked;
    bool has_dozed;          /* a timeout of its has been skipped in this step */
    uintptr_t resting_place; /* where it waited when the step began */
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

enum { NM_MAX_THREADS = 256 };

extern struct nm_thread nm_threads[NM_MAX_THREADS];
extern size_t nm_thread_limit;
/* NULL while the library runs on its own stack. */
extern struct nm_thread *nm_current;

/* NULL when there are too many. */
struct nm_thread *nm_thread_add(int tid);
struct nm_thread *nm_thread_find(long tid);
void nm_threads_keep_only_current(int tid);

/* Runs threads until none can go on. */
void nm_threads_run(void);
/* Lets the others run until the thread is woken. One that waits on descriptors is woken by every
 * nm_note_event, and must look again. */
enum nm_wake nm_wait(unsigned on, int64_t deadline);
void nm_note_event(void);

long nm_start_thread(struct nm_syscall *call);
long nm_on_exit(struct nm_syscall *call);
long nm_on_futex(struct nm_syscall *call);
long nm_on_sched_yield(struct nm_syscall *call);
long nm_on_set_tid_address(struct nm_syscall *call);

/* adoption.c */

/* Makes the calling thread nm_current, and takes the others over where they stand. */
bool nm_adopt_threads(void);
/* From the handler of SIGSYS. */
_Noreturn void nm_give_up_thread(ucontext_t *context);
bool nm_is_thread_within(uintptr_t from, uintptr_t to);

/* settle.c */

/* Runs the server until it waits for nearmiss, skipping the time for which it would sleep. */
void nm_settle(void);
/* The server has asked something of another process, whose answer is worth real time. */
void nm_expect_answer(bool expects);

/* signals.c */

void nm_signals_start(void);
/* To the process, where thread is NULL. */
void nm_signal_raise(struct nm_thread *thread, int signal);
bool nm_signal_is_due(const struct nm_thread *thread);
bool nm_signal_is_ignored(int signal);
/* True when an interrupted call should be made again. */
bool nm_signals_deliver(void);
void nm_signals_forget_pending(void);
/* Gives the kernel the server's mask and ignored signals, for a new program to inherit. */
void nm_signals_hand_over(void);

long nm_on_sigaction(struct nm_syscall *call);
long nm_on_sigprocmask(struct nm_syscall *call);
long nm_on_sigpending(struct nm_syscall *call);
long nm_on_sigsuspend(struct nm_syscall *call);
long nm_on_sigtimedwait(struct nm_syscall *call);
long nm_on_sigaltstack(struct nm_syscall *call);
long nm_on_kill(struct nm_syscall *call);
long nm_on_tgkill(struct nm_syscall *call);

/* faults.c, trace.c and spins.c */

/* Early, while the server can still see the file. */
void nm_load_unwinder(void);
void nm_faults_start(void);
/* Sets the kernel's handlers, mask and stack for signals. */
void nm_faults_catch(void);
/* Only the mask and stack, which each kernel thread has for itself. */
void nm_faults_unblock(void);
/* Makes a signal's context return to that mask and stack. */
void nm_faults_fit_context(ucontext_t *context);
/* A fork forgets this. */
void nm_watch_for_spins(bool watches);
void nm_note_step(void);
/* Before a stack is read or saved: it may be under watch for a spin. */
void nm_clear_return_traps(void);
bool nm_is_signal_stack(uintptr_t address);
/* Ends the session, with the calling thread's stack as the place. */
_Noreturn void nm_fault_here(enum nm_session_status verdict, int signal);

/* children.c */

bool nm_has_children(void);
bool nm_is_child(long pid);
bool nm_has_running_child(void);
/* Turns the kernel's SIGCHLD into the server's. True when a child has ended. */
bool nm_children_check(void);
void nm_children_kill(void);
/* In a new child that can go no further: its parent runs again, unless the child now serves. */
void nm_child_take_role(enum nm_process_role role);

long nm_on_clone(struct nm_syscall *call);
long nm_on_fork(struct nm_syscall *call);
long nm_on_exec(struct nm_syscall *call);
long nm_on_wait(struct nm_syscall *call);
long nm_on_exit_group(struct nm_syscall *call);

/* process.c: working folder, umask, user ids and random numbers */

void nm_process_prepare_to_save(void);
void nm_process_save(void);
void nm_process_resume(void);
bool nm_process_undo(void);
void nm_fill_random(uint8_t *bytes, size_t size);

long nm_on_chdir(struct nm_syscall *call);
long nm_on_umask(struct nm_syscall *call);
long nm_on_set_ids(struct nm_syscall *call);
long nm_on_getrandom(struct nm_syscall *call);
long nm_on_prctl(struct nm_syscall *call);
long nm_on_prlimit(struct nm_syscall *call);

/* stand_in.c */

void nm_stand_in_start(void);
/* In a saved process, whose only thread is the one that was the stand-in. */
void nm_stand_in_forget(void);
/* Returns only when there is none to end. Otherwise the old thread goes on, in `afterwards`. */
void nm_stand_in_end(void (*afterwards)(void));
long nm_on_privilege_change(struct nm_syscall *call);

/* mappings.c and pages.c */

struct nm_region {
    uintptr_t start, end;
    int protection;
    bool is_shared, is_anonymous;
};

void nm_mappings_start(void);
/* Even memory that the server has kept from forks, or shares with them. */
void nm_mappings_let_fork_copy(void);
/* Records the address space, in a process that will run no more of the server. */
bool nm_mappings_save(void);
size_t nm_mappings(const struct nm_region **out);
bool nm_mappings_undo(void);

long nm_on_brk(struct nm_syscall *call);
long nm_on_mmap(struct nm_syscall *call);
long nm_on_munmap(struct nm_syscall *call);
long nm_on_mprotect(struct nm_syscall *call);
long nm_on_mremap(struct nm_syscall *call);
long nm_on_madvise(struct nm_syscall *call);

void nm_pages_start(void);
/* In the saved process, and then in each fork of it. False when it cannot be rewound. */
bool nm_pages_save(void);
bool nm_pages_follow_fork(void);
/* As under a sanitizer, where looking for dirty pages is slow. */
bool nm_pages_are_vast(void);
/* Before the session's own memory goes: each of its pages explains one page fault. */
void nm_pages_discount(uintptr_t start, uintptr_t end);
/* Also before the runner forks, after which no page is its alone. */
bool nm_pages_find_dirty(bool is_forking);
/* Puts back all memory, this library's variables included. False when a new fork is better. */
bool nm_pages_rewind(void);
/* What a dirty page will be put back to; NULL for a clean one. */
void *nm_pages_original(uintptr_t address);
/* Zeroes a range in such a way that a rewind notices. */
bool nm_pages_zero(uintptr_t start, uintptr_t end);

/* bindings.c */

void nm_keep_bindings(void);

#endif
