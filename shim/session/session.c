/* Takes nearmiss's orders. A saved process holds a slot, and runs none of the server. It keeps one
 * fork of itself, the runner, which runs session after session for as long as it can be rewound. */
#include "session/session.h"

#include "heap/heap.h"
#include "session/base/calls_x86_64.h"
#include "session/base/clock.h"
#include "session/base/keep.h"
#include "session/base/kernel.h"
#include "session/base/proc.h"
#include "session/base/slot.h"
#include "session/base/state.h"
#include "session/divert_x86_64.h"
#include "session/faults.h"
#include "session/io/classify.h"
#include "session/io/clients.h"
#include "session/io/connection.h"
#include "session/io/descriptors.h"
#include "session/io/ends.h"
#include "session/io/journal.h"
#include "session/memory/mapped_files.h"
#include "session/memory/mappings.h"
#include "session/memory/pages.h"
#include "session/process/children.h"
#include "session/process/members.h"
#include "session/process/process.h"
#include "session/process/stand_in.h"
#include "session/settle.h"
#include "session/threads/adoption.h"
#include "session/threads/signals.h"
#include "session/threads/spins.h"
#include "session/threads/threads.h"
#include "session/threads/timers.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Only the library runs on it, with no recursion and no large buffer. */
enum { STACK_SIZE = 64 << 10 };

static uint8_t *stack_top;

/* The saved process */

static void prepare_to_hold(uint32_t index, uint32_t generation)
{
    static bool has_been_saved;
    /* Not before, since that takes longer than most programs that a session starts will run. */
    if (!has_been_saved) {
        nm_divert_libc(nm_is_thread_within);
        nm_mappings_let_fork_copy();
    }
    has_been_saved = true;
    nm_slot_enter(index, generation);
    /* A change of user took /proc/self away from the process. */
    nm_sys(SYS_prctl, PR_SET_DUMPABLE, 1);
    nm_stand_in_forget();
    nm_descriptors_save();
    nm_process_save();
    bool knows_regions = nm_mappings_save();
    nm_mapped_files_save();
    nm_session.can_rewind = nm_shared->session.rewinds && knows_regions && nm_pages_save();
}

/* Returns in each runner. From its first fork on, the saved process must write to no memory that
 * is rewound: its pages are the originals. */
static void hold(void)
{
    while (nm_slot_is_ours()) {
        long runner = nm_sys(SYS_clone, SIGCHLD);
        if (runner == 0) {
            if (!nm_dispatch_calls() || (nm_session.can_rewind && !nm_pages_follow_fork()))
                nm_session.can_rewind = false;
            nm_watch_for_spins(true);
            return;
        }
        int status = 0;
        /* Its other children hold slots that were saved from this one. */
        for (long ended = 0; runner > 0 && ended != runner && ended != -ECHILD;)
            ended = nm_sys(SYS_wait4, -1, &status, __WALL);
        if (nm_slot_is_ours() && nm_slot->busy) {
            nm_session_set_reason("its process was killed");
            NM_PROGRESS->changed_files = NM_PROGRESS->needs_fork = true;
            nm_slot->busy = false;
            nm_answer();
        }
        if (runner < 0 || status != 0)
            nm_sys(SYS_nanosleep, (&(struct timespec){ .tv_nsec = 10 * NM_MILLISECOND }));
    }
    nm_leave();
}

/* The runner */

static bool can_save(void)
{
    return !nm_has_children() && !nm_heap_has_fences() && !nm_connection_is_closed() &&
           NM_PROGRESS->inputs[0].taken == NM_PROGRESS->inputs[0].size &&
           !NM_PROGRESS->datagram_waits;
}

/* True in the new slot's runners. */
static bool save(uint32_t index)
{
    if (!can_save())
        return false;
    nm_journal_keep_changes();
    nm_descriptors_prepare_to_save();
    nm_process_prepare_to_save();
    if (nm_session.can_rewind && !nm_pages_find_dirty(true))
        nm_session_spoil();
    uint32_t generation = nm_slot_vacate(index);
    /* A sibling, so that the server never finds it among its children. */
    long holder = nm_sys(SYS_clone, CLONE_PARENT | SIGCHLD);
    if (holder < 0)
        nm_session_give_up("no new process can be made");
    if (holder > 0 && nm_family)
        nm_family->members[nm_session.member].slot = index;
    if (holder > 0)
        nm_session_stop(nm_family ? NM_SESSION_OPEN : NM_SESSION_SAVED);
    prepare_to_hold(index, generation);
    hold();
    return true;
}

/* In the order of their numbers, as on a running server. */
static void hang_up_all(void)
{
    for (unsigned client = 0; client < NM_MAX_CLIENTS; client++) {
        if (client > 0 && !(nm_clients->others >> client & 1))
            continue;
        nm_clients->in_use = (uint8_t)client;
        nm_connection_hang_up();
        nm_settle();
    }
}

static void take_step(const struct nm_order *order)
{
    nm_connection_obey(order);
    if (order->kind != NM_ORDER_END) {
        nm_settle();
        nm_await_bytes(order->patience);
        NM_PROGRESS->has_survived = !nm_connection_is_closed();
    }
    if (order->has_company && order->kind != NM_ORDER_END) {
        if (nm_client_in_use()->in_queue && !nm_shared->session.is_alone_on_port)
            nm_session_give_up("another of its processes would take the next client");
        nm_clients_publish();
        return;
    }
    if (order->kind != NM_ORDER_END && !order->is_last && !nm_connection_is_closed())
        return;
    if (!order->skips_hang_up || nm_connection_is_closed() ||
        (order->kind == NM_ORDER_SEND && NM_PROGRESS->reply_size == 0)) {
        hang_up_all();
        nm_check_service();
    }
    nm_session_stop(NM_SESSION_FINISHED);
}

/* nearmiss sees when the step and the session are over, since that depends on all members. */
static void take_turn(const struct nm_order *order)
{
    if (order->kind == NM_ORDER_LEAVE)
        nm_session_stop(NM_SESSION_OPEN);
    nm_member_begin_turn();
    if (order->kind != NM_ORDER_GO_ON)
        nm_connection_obey(order);
    if (order->kind == NM_ORDER_END)
        nm_connection_hang_up();
    nm_settle();
    nm_member_end_turn();
}

static _Noreturn void serve(void)
{
    for (;;) {
        nm_await_order();
        if (!nm_slot->busy) {
            nm_slot->busy = true;
            nm_process_resume();
            nm_mapped_files_put_back();
        }
        struct nm_order order = nm_shared->session.order;
        if (order.kind != NM_ORDER_SAVE)
            (nm_family ? take_turn : take_step)(&order);
        else if (save(order.save_slot))
            continue;
        nm_answer();
    }
}

/* What it has changed must last while the others go on. */
static void outlive_own_end(void)
{
    bool is_spare = nm_slot >= &nm_shared->session.slots[NM_FIRST_SPARE_SLOT];
    if (is_spare)
        nm_heap_end_session();
    nm_member_bury();
    nm_slot->busy = !is_spare;
    nm_answer();
    if (is_spare)
        nm_leave();
    nm_await_order();
}

static _Noreturn void wind_up(void)
{
    if (nm_session.has_ended)
        outlive_own_end();
    if (nm_session.role != NM_SERVING)
        nm_leave();
    if (!nm_slot) {
        static bool is_asleep;
        nm_watch_for_spins(false);
        nm_answer();
        nm_sleep_forever(&is_asleep);
    }
    nm_children_kill();
    nm_set_key_rights(0); /* all, for pages under any key must be put back */
    nm_heap_end_session();
    /* Even in a spoilt process: it shares pipes with the saved one, and holds ports. */
    nm_journal_undo();
    bool is_undone =
        nm_descriptors_undo() && nm_session.can_rewind && nm_process_undo() && nm_mappings_undo();
    NM_PROGRESS->needs_fork |= !is_undone;
    bool is_rewound = is_undone && nm_pages_rewind();
    nm_slot->busy = false;
    nm_answer();
    if (!is_rewound)
        nm_leave();
    serve();
}

static _Noreturn void go_to_wind_up(void)
{
    nm_start_on(stack_top, wind_up);
}

static _Noreturn void leave_server(void)
{
    nm_current = NULL;
    nm_stand_in_end(go_to_wind_up);
    go_to_wind_up();
}

/* Starting */

static _Noreturn void greet(void)
{
    nm_current = NULL;
    nm_settle();
    if (nm_connection_is_closed())
        nm_session_call_for_family("it closes the connection at once, or hands it on");
    if (!can_save())
        nm_session_call_for_family("it needs another process to serve the connection");
    nm_watch_for_spins(false);
    nm_descriptors_find_relatives();
    nm_journal_keep_changes();
    nm_descriptors_prepare_to_save();
    nm_process_prepare_to_save();
    prepare_to_hold(NM_START_SLOT, nm_shared->session.slots[NM_START_SLOT].generation);
    if (nm_shared->session.rewinds && !nm_session.can_rewind)
        nm_session_set_reason("its memory cannot be rewound on this kernel");
    nm_session_set_verdict(NM_SESSION_SAVED);
    nm_answer();
    hold();
    serve();
}

static _Noreturn void await_first_turn(void)
{
    nm_current = NULL;
    nm_clock_lead(nm_family);
    nm_ends_publish(nm_session.member, true);
    nm_answer();
    serve();
}

static _Noreturn void finish_turn(void)
{
    nm_current = NULL;
    take_turn(&(struct nm_order){ NM_ORDER_GO_ON });
    nm_answer();
    serve();
}

/* `context` is where the process stood, if it was stopped by a signal. */
static void take_over(int connection, ucontext_t *context)
{
    /* Nothing else may run in the saved processes, such as the server's idle timer. */
    uint64_t all = ~nm_signal_bit(SIGTRAP), blocked = 0;
    nm_sys(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof all);
    nm_session.pid = (int)nm_sys(SYS_getpid);
    nm_session.parent_pid = (int)nm_sys(SYS_getppid);
    nm_family = nm_shared->session.is_family ? &nm_shared->session.family : NULL;
    nm_sys(SYS_prctl, PR_SET_DUMPABLE, 1);
    nm_sys(SYS_prctl, PR_SET_THP_DISABLE, 1);

    stack_top = (uint8_t *)nm_keep(STACK_SIZE) + STACK_SIZE;
    nm_session_on_stop(leave_server);
    nm_proc_start();
    nm_signals_start();
    nm_faults_start();
    nm_descriptors_start();
    if (!nm_adopt_threads())
        nm_session_give_up("its threads cannot be stopped");
    nm_current->blocked_signals = blocked;
    if (context)
        nm_adopt_context(nm_current, context);
    if (nm_family && nm_member_is_heir()) {
        nm_member_succeed();
        nm_current->tid = nm_session.pid;
    } else if (nm_family) {
        nm_member_enrol();
    }
    nm_faults_catch();
    nm_clock_start();
    nm_alarm_start();
    nm_heap_enter_session();
    nm_mappings_start();
    nm_mapped_files_start();
    nm_pages_start();
    nm_stand_in_start();
    nm_descriptors_classify();
    nm_connection_start(connection);
    if (!nm_dispatch_calls())
        nm_session_give_up("this kernel lacks Syscall User Dispatch");
    nm_watch_for_spins(true);
    nm_session.is_running = true;
}

void nm_session_start(int fd)
{
    nm_shared->session.opening = NM_OPEN_NOWHERE;
    take_over(fd, NULL);
    nm_switch_to_new(&nm_current->saved_stack, stack_top, nm_family ? await_first_turn : greet);
}

void nm_session_join(ucontext_t *context)
{
    take_over(-1, context);
    nm_current->is_involved = false;
    nm_start_on(stack_top, await_first_turn);
}

void nm_session_go_on_if_heir(void)
{
    if (!nm_member_is_heir())
        return;
    take_over(-1, NULL);
    nm_switch_to_new(&nm_current->saved_stack, stack_top, finish_turn);
}
