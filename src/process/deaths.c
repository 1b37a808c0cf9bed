#include "process/deaths.h"

#include "base/fd.h"
#include "fault/ending.h"
#include "process/waits.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* A write barrier may fault at one place with the same registers, but not this often in a step. */
enum { MAX_REPEATS = 1000 };

void nm_deaths_free(struct nm_deaths *deaths)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        nm_stack_free(&deaths->suspects[i].stack);
    nm_stack_free(&deaths->crash.stack);
    nm_stack_free(&deaths->main_exit.stack);
}

void nm_deaths_forget(struct nm_deaths *deaths)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        deaths->suspects[i].pid = 0;
    deaths->crash.pid = 0;
    deaths->any_has_failed = false;
}

/* Suspects */

/* With pid 0, an unused one. */
static struct nm_crash *suspect_in(struct nm_deaths *deaths, pid_t pid)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        if (deaths->suspects[i].pid == pid)
            return &deaths->suspects[i];
    return NULL;
}

static void convict(struct nm_deaths *deaths, struct nm_crash *suspect)
{
    if (deaths->crash.pid == 0) {
        struct nm_crash spare = deaths->crash;
        deaths->crash = *suspect;
        *suspect = spare;
    }
    suspect->pid = 0;
}

static bool is_in_handler(const struct nm_crash *suspect, pid_t tid)
{
    return suspect->pid != 0 && suspect->tid == tid && !suspect->has_returned;
}

bool nm_deaths_follow(const struct nm_deaths *deaths, pid_t tid)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        if (is_in_handler(&deaths->suspects[i], tid))
            return true;
    return false;
}

void nm_deaths_convict(struct nm_deaths *deaths, pid_t tid)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        if (is_in_handler(&deaths->suspects[i], tid))
            convict(deaths, &deaths->suspects[i]);
}

void nm_deaths_acquit(struct nm_deaths *deaths, const struct nm_tasks *tasks)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++) {
        struct nm_crash *suspect = &deaths->suspects[i];
        if (suspect->pid == 0)
            continue;
        const struct nm_task *task = nm_tasks_find(tasks, suspect->tid);
        enum nm_wait_kind kind = task != NULL ? nm_wait_of(task).kind : NM_WAIT_NOTHING;
        if (kind != NM_WAIT_TIME && kind != NM_WAIT_MUTEX)
            suspect->pid = 0;
    }
}

/* False under Valgrind, where the stack is Valgrind's own. */
static bool record(struct nm_crash *crash, const struct nm_task *task, int number, bool raised)
{
    *crash = (struct nm_crash){ task->pid, task->tid, number, raised, .stack = crash->stack };
    bool copied = nm_stack_copy(&crash->stack, task->tid);
    bool is_native =
        nm_span_find(nm_buffer_span(&crash->stack.maps), NM_SPAN("/vgpreload_")) == NM_NOT_FOUND;
    crash->has_stack = copied && is_native;
    return is_native;
}

/* A handler that ends in abort, or raises its signal again: the first signal is the cause. */
static bool explains(const struct nm_crash *suspect, int raised_signal)
{
    return suspect != NULL && (!suspect->has_returned || suspect->signal == raised_signal);
}

/* Who sent a signal */

/* The last number on that line of /proc/PID/status; 0 when there is none. */
static pid_t read_status(struct nm_tasks *tasks, pid_t pid, const char *label)
{
    const char *at = nm_proc_read(&tasks->text, "%d/status", pid)
                         ? strstr(nm_buffer_text(&tasks->text), label)
                         : NULL;
    long number = 0;
    for (at = at != NULL ? at + strlen(label) : ""; *at == '\t';) {
        char *end;
        number = strtol(at, &end, 10);
        at = end != at ? end : "";
    }
    return (pid_t)number;
}

/* Its id in the sandbox, by which a signal names its sender. */
static pid_t inner_pid(struct nm_tasks *tasks, pid_t pid)
{
    return read_status(tasks, pid, "\nNSpid:");
}

static bool has_sender(const struct nm_task *process, pid_t inner)
{
    return inner != 0 && (process->senders[0] == inner || process->senders[1] == inner);
}

/* The one before the last counts too: a process that is told to end may raise the signal again. */
static bool was_told_to_end(struct nm_tasks *tasks, const struct nm_task *process)
{
    pid_t own = inner_pid(tasks, process->pid);
    return process->senders[1] != 0 || (process->senders[0] != 0 && process->senders[0] != own);
}

static bool is_harmless(int number)
{
    return number == SIGCHLD || number == SIGURG || number == SIGWINCH || number == SIGCONT;
}

static void note_sender(struct nm_task *process, pid_t sender)
{
    if (process->senders[0] != sender)
        process->senders[1] = process->senders[0];
    process->senders[0] = sender;
}

/* Signals */

void nm_deaths_note_signal(struct nm_deaths *deaths, struct nm_tasks *tasks, struct nm_task *task,
                           int number)
{
    siginfo_t about;
    struct nm_registers now;
    struct nm_task *process = nm_tasks_find(tasks, task->pid);
    for (size_t i = 0; number == SIGTRAP && deaths->traps_are_routine && i < NM_MAX_SUSPECTS; i++)
        deaths->suspects[i].open_traps += is_in_handler(&deaths->suspects[i], task->tid);
    if (is_harmless(number) || (number == SIGTRAP && deaths->traps_are_routine) ||
        process == NULL || ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &about) != 0)
        return;
    bool raised = about.si_code <= 0;
    task->last_signal = number;
    if (about.si_code == SI_USER || about.si_code == SI_TKILL || about.si_code == SI_QUEUE)
        note_sender(process, about.si_pid);
    if (!nm_is_fault_signal(number) || !nm_machine_registers(task->tid, &now))
        return;
    if (raised && about.si_pid != inner_pid(tasks, task->pid)) {
        process->was_put_down = true;
        return;
    }
    struct nm_crash *suspect = suspect_in(deaths, task->pid);
    if (raised && explains(suspect, number))
        return;
    if (suspect != NULL && memcmp(now.by_dwarf_number, suspect->stack.registers.by_dwarf_number,
                                  sizeof now.by_dwarf_number) == 0) {
        /* A handler that only returns meets the same fault for ever. */
        suspect->has_returned = false;
        if (++suspect->repeats == MAX_REPEATS)
            convict(deaths, suspect);
        return;
    }
    if (suspect == NULL && (suspect = suspect_in(deaths, 0)) == NULL)
        return;
    /* Valgrind grows the stack by signals. */
    if (!record(suspect, task, number, raised))
        suspect->pid = 0;
}

/* Whether the task is in a call that writes to this kind of descriptor. */
static bool writes_to(pid_t tid, const struct nm_stopped_call *call, const char *kind)
{
    return (call->number == SYS_write || call->number == SYS_writev || call->number == SYS_sendto ||
            call->number == SYS_sendmsg) &&
           nm_descriptor_is(tid, (int)call->args[0], kind);
}

void nm_deaths_note_call(struct nm_deaths *deaths, const struct nm_task *task)
{
    struct nm_crash *suspect = suspect_in(deaths, task->pid);
    struct nm_stopped_call call;
    if (suspect == NULL || suspect->tid != task->tid || !nm_machine_call(task->tid, &call))
        return;
    if (call.number == SYS_rt_sigreturn && suspect->open_traps > 0)
        suspect->open_traps--;
    else if (call.number == SYS_rt_sigreturn)
        suspect->has_returned = true;
    suspect->has_sent = suspect->has_sent || writes_to(task->tid, &call, "socket:");
}

/* Ends */

static bool has_left_handler(const struct nm_crash *suspect)
{
    struct nm_stack now = { 0 };
    bool has_left = nm_stack_copy(&now, suspect->tid) &&
                    !nm_machine_holds_signal_frame(now.memory.bytes, now.memory.size,
                                                   &suspect->stack.registers);
    nm_stack_free(&now);
    return has_left;
}

/* All threads end together. This is the one that brought that about. */
static bool is_author(const struct nm_task *task, const struct nm_stopped_call *call, int number)
{
    if (number == 0)
        return call->number == SYS_exit_group;
    if (number != SIGKILL)
        return task->last_signal == number;
    /* No tracer sees SIGKILL come, but the call that sent it has yet to return. */
    return ((call->number == SYS_kill || call->number == SYS_tkill) && call->args[1] == SIGKILL) ||
           (call->number == SYS_tgkill && call->args[2] == SIGKILL);
}

static bool is_fault_of_main(struct nm_tasks *tasks, const struct nm_task *process)
{
    return !has_sender(process, inner_pid(tasks, read_status(tasks, process->pid, "\nPPid:")));
}

static bool is_fault_of_other(const struct nm_deaths *deaths, struct nm_tasks *tasks,
                              const struct nm_task *process, pid_t tid,
                              const struct nm_stopped_call *call, int number)
{
    /* An alarm is how a child limits its life. */
    if (number == SIGALRM || was_told_to_end(tasks, process) ||
        (number != SIGKILL && process->senders[0] == 0))
        return false;
    bool is_reader = process->pid == deaths->reader;
    if (number == SIGPIPE)
        return process->is_resident
                   ? is_reader
                   : is_reader && !deaths->has_hung_up && writes_to(tid, call, "pipe:");
    /* Not a program that the server merely runs. */
    return is_reader || process->is_resident || nm_run_same_program(tid, deaths->main);
}

void nm_deaths_note_exit(struct nm_deaths *deaths, struct nm_tasks *tasks,
                         const struct nm_task *task, int status)
{
    struct nm_crash *suspect = suspect_in(deaths, task->pid);
    if (status == 0) {
        if (suspect != NULL && is_in_handler(suspect, task->tid) && suspect->has_sent)
            suspect->has_left = has_left_handler(suspect);
        return;
    }
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    bool is_main = task->pid == deaths->main;
    const struct nm_task *process = nm_tasks_find(tasks, task->pid);
    struct nm_stopped_call call;
    if ((number == 0 && !is_main) || process == NULL || !nm_machine_call(task->tid, &call) ||
        !is_author(task, &call, number))
        return;
    if (number == 0) {
        record(&deaths->main_exit, task, 0, true);
        return;
    }
    if (explains(suspect, number) ||
        !(is_main ? is_fault_of_main(tasks, process)
                  : is_fault_of_other(deaths, tasks, process, task->tid, &call, number)))
        return;
    if (suspect != NULL || (suspect = suspect_in(deaths, 0)) != NULL)
        record(suspect, task, number, true);
}

static bool has_served_on(const struct nm_crash *suspect, int status)
{
    return suspect->has_returned ? !WIFSIGNALED(status) || WTERMSIG(status) != suspect->signal
                                 : suspect->has_left && status == 0;
}

void nm_deaths_note_end(struct nm_deaths *deaths, const struct nm_task *process, int status)
{
    pid_t pid = process->pid;
    deaths->any_has_failed |= status != 0;
    if (pid == deaths->main) {
        deaths->main_has_ended = true;
        deaths->main_status = status;
    }
    struct nm_crash *suspect = suspect_in(deaths, pid);
    if (suspect != NULL && !has_served_on(suspect, status))
        convict(deaths, suspect);
    else if (suspect != NULL)
        suspect->pid = 0;
    /* Some come with no stop, as the SIGSYS of a seccomp filter does. */
    if (deaths->crash.pid == 0 && WIFSIGNALED(status) && nm_is_fault_signal(WTERMSIG(status)) &&
        !process->was_put_down)
        deaths->crash =
            (struct nm_crash){ pid, pid, WTERMSIG(status), .stack = deaths->crash.stack };
}
