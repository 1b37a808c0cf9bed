#include "session/threads/threads.h"

#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/kernel.h"
#include "session/base/state.h"
#include "session/stacks/report.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>

/* Above any that the kernel gives out. */
enum { FIRST_TID = 1 << 23, CONTENDED_MUTEX = 2 };

struct nm_thread nm_threads[NM_MAX_THREADS];
size_t nm_thread_limit;
struct nm_thread *nm_current;
uint64_t nm_pending_signals;

static void *home_stack;
static uint64_t events;
static int next_tid = FIRST_TID;

struct nm_thread *nm_thread_add(int tid)
{
    size_t i = 0;
    while (i < nm_thread_limit && nm_threads[i].tid)
        i++;
    if (i == NM_MAX_THREADS)
        return NULL;
    nm_thread_limit = NM_MAX(nm_thread_limit, i + 1);
    nm_threads[i] = (struct nm_thread){ .tid = tid };
    return &nm_threads[i];
}

struct nm_thread *nm_thread_find(long tid)
{
    for (size_t i = 0; i < nm_thread_limit && tid; i++)
        if (nm_threads[i].tid == tid)
            return &nm_threads[i];
    return NULL;
}

void nm_threads_keep_only_current(int tid)
{
    for (size_t i = 0; i < nm_thread_limit; i++)
        nm_threads[i].tid = 0;
    nm_current->tid = tid;
    nm_current->is_involved = true;
}

void nm_note_event(void)
{
    events++;
}

bool nm_signal_is_due(const struct nm_thread *thread)
{
    return (nm_pending_signals | thread->pending_signals) & ~thread->blocked_signals;
}

static bool can_run(const struct nm_thread *thread)
{
    if (!thread->tid)
        return false;
    return !thread->is_blocked || thread->is_woken || thread->deadline <= nm_now ||
           nm_signal_is_due(thread) ||
           ((thread->waits_on & (NM_ON_ANY_FD | NM_ON_SIGNAL)) && thread->seen_events != events);
}

static _Noreturn void run_for_first_time(void)
{
    if (nm_current->adopted)
        nm_resume_context(nm_current->adopted);
    struct nm_syscall *call = nm_current->call;
    nm_current->call = NULL;
    nm_call_return(call, 0);
}

static void run(struct nm_thread *thread)
{
    nm_set_thread_pointer(thread->thread_pointer);
    nm_set_key_rights(thread->key_rights);
    nm_current = thread;
    if (thread->saved_stack)
        nm_switch(&home_stack, thread->saved_stack);
    else if (thread->adopted)
        nm_switch_to_new(&home_stack, (uintptr_t *)thread->adopted - 2, run_for_first_time);
    else
        nm_switch_to_new(&home_stack, thread->call, run_for_first_time);
    nm_current = NULL;
    thread->key_rights = nm_key_rights();
}

bool nm_threads_take_turns(void)
{
    bool any_ran = false;
    for (size_t i = 0; i < nm_thread_limit; i++) {
        if (can_run(&nm_threads[i])) {
            run(&nm_threads[i]);
            any_ran = true;
        }
    }
    return any_ran;
}

static void give_way(void)
{
    nm_try_suspect_at_wait();
    nm_switch(&nm_current->saved_stack, home_stack);
}

enum nm_wake nm_wait(unsigned on, int64_t deadline)
{
    struct nm_thread *self = nm_current;
    if (nm_signal_is_due(self))
        return NM_INTERRUPTED;
    self->waits_on = on;
    self->deadline = deadline;
    self->seen_events = events;
    self->empty_tries = 0;
    self->is_woken = false;
    self->is_blocked = true;
    give_way();
    self->is_blocked = false;
    if (self->hang != NM_SESSION_OPEN)
        nm_fault_here(self->hang, 0);
    if (self->is_woken)
        return NM_WOKEN;
    if (nm_signal_is_due(self))
        return NM_INTERRUPTED;
    return deadline <= nm_now ? NM_TIMED_OUT : NM_WOKEN;
}

long nm_on_sched_yield(struct nm_syscall *call)
{
    (void)call;
    give_way();
    return 0;
}

/* Futexes */

static long wake(const uint32_t *futex, long most, uint32_t bits)
{
    long count = 0;
    for (size_t i = 0; i < nm_thread_limit && count < most; i++) {
        struct nm_thread *thread = &nm_threads[i];
        if (thread->tid && thread->is_blocked && !thread->is_woken && thread->futex == futex &&
            (thread->futex_bits & bits)) {
            thread->is_woken = true;
            thread->is_involved |= nm_current->is_involved;
            count++;
        }
    }
    return count;
}

static long wait_on_futex(const uint32_t *futex, uint32_t expected, uint32_t bits, unsigned on,
                          int64_t deadline)
{
    if (*futex != expected)
        return -EAGAIN;
    nm_current->futex = futex;
    nm_current->futex_bits = bits;
    enum nm_wake woken = nm_wait(on, deadline);
    nm_current->futex = NULL;
    if (woken == NM_INTERRUPTED)
        return deadline == NM_NEVER ? NM_RESTART : -EINTR;
    return woken == NM_TIMED_OUT ? -ETIMEDOUT : 0;
}

/* libc's mutex starts with its futex, and names the thread that holds it. */
static bool is_mutex(const uint32_t *futex, int value)
{
    if (value != CONTENDED_MUTEX || (uintptr_t)futex % _Alignof(pthread_mutex_t) ||
        (uintptr_t)futex % NM_PAGE_SIZE > NM_PAGE_SIZE - sizeof(pthread_mutex_t))
        return false;
    int owner = ((const pthread_mutex_t *)futex)->__data.__owner;
    return nm_thread_find(owner) || (owner >= FIRST_TID && owner < next_tid);
}

long nm_on_futex(struct nm_syscall *call)
{
    const uint32_t *futex = (const uint32_t *)call->args[0];
    const struct timespec *time = (const struct timespec *)call->args[3];
    int operation = (int)call->args[1], value = (int)call->args[2];
    uint32_t bits = (uint32_t)call->args[5];
    clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
        return wait_on_futex(futex, (uint32_t)value, UINT32_MAX,
                             NM_ON_FUTEX | (is_mutex(futex, value) ? NM_ON_LOCK : 0),
                             nm_deadline_after(time));
    case FUTEX_WAIT_BITSET:
        return wait_on_futex(futex, (uint32_t)value, bits, NM_ON_FUTEX,
                             nm_deadline_at(clock, time));
    case FUTEX_WAKE:
        return wake(futex, value, UINT32_MAX);
    case FUTEX_WAKE_BITSET:
        return wake(futex, value, bits);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE: /* a waiter must cope with being woken early */
        return wake(futex, INT_MAX, UINT32_MAX);
    default:
        nm_session_give_up("it uses an unusual kind of lock");
    }
}

/* Birth and death */

long nm_start_thread(struct nm_syscall *call)
{
    long flags = call->args[0];
    struct nm_thread *thread = nm_thread_add(next_tid++);
    if (!thread)
        nm_session_give_up("it starts too many threads");
    thread->is_new = thread->is_involved = nm_current->is_involved;
    thread->blocked_signals = nm_current->blocked_signals;
    thread->key_rights = nm_key_rights();
    thread->call = nm_call_on_stack(call, (uintptr_t)call->args[1]);
    thread->thread_pointer =
        flags & CLONE_SETTLS ? (uintptr_t)call->args[4] : nm_current->thread_pointer;
    if (flags & CLONE_PARENT_SETTID)
        *(int *)call->args[2] = thread->tid;
    if (flags & CLONE_CHILD_SETTID)
        *(int *)call->args[3] = thread->tid;
    if (flags & CLONE_CHILD_CLEARTID)
        thread->clear_tid = (uint32_t *)call->args[3];
    return thread->tid;
}

long nm_on_set_tid_address(struct nm_syscall *call)
{
    nm_current->clear_tid = (uint32_t *)call->args[0];
    return nm_current->tid;
}

void nm_thread_end(void)
{
    if (nm_current->clear_tid) {
        *nm_current->clear_tid = 0;
        wake(nm_current->clear_tid, 1, UINT32_MAX);
    }
    nm_current->tid = 0;
    for (size_t i = 0; i < nm_thread_limit; i++)
        if (nm_threads[i].tid)
            give_way();
}
