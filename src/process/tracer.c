#include "process/tracer.h"

#include "base/clock.h"
#include "base/fd.h"
#include "fault/checker.h"
#include "process/waits.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_REPEATS = 1000, MAX_ROUNDS = 64, POLL_MICROSECONDS = 50 };

static const uint64_t halt_patience_ns = 30000000000;

static bool is_fault_signal(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

bool nm_tracer_attach(struct nm_tracer *tracer, struct nm_tasks *tasks, pid_t pid)
{
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   PTRACE_O_EXITKILL | (tracer->probe != NULL ? PTRACE_O_TRACEEXEC : 0);
    if (ptrace(PTRACE_SEIZE, pid, NULL, options) != 0)
        return false;
    tracer->tasks = tasks;
    tasks->are_announced = true;
    return true;
}

void nm_tracer_free(struct nm_tracer *tracer)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        nm_stack_free(&tracer->suspects[i].stack);
    nm_stack_free(&tracer->crash.stack);
    nm_buffer_free(&tracer->kept_report);
}

/* With pid 0, an unused one. */
static struct nm_crash *suspect_in(struct nm_tracer *tracer, pid_t pid)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        if (tracer->suspects[i].pid == pid)
            return &tracer->suspects[i];
    return NULL;
}

static void convict(struct nm_tracer *tracer, struct nm_crash *suspect)
{
    if (tracer->crash.pid == 0) {
        struct nm_crash spare = tracer->crash;
        tracer->crash = *suspect;
        *suspect = spare;
    }
    suspect->pid = 0;
}

void nm_tracer_convict(struct nm_tracer *tracer, pid_t tid)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        if (tracer->suspects[i].pid != 0 && tracer->suspects[i].tid == tid)
            convict(tracer, &tracer->suspects[i]);
}

static bool writes_to(pid_t tid, int pipe)
{
    NM_SCOPED_FD folder = nm_proc_folder(tid, "fd");
    struct stat ours, theirs;
    return fstat(pipe, &ours) == 0 && fstatat(folder, "2", &theirs, 0) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static void note_signal(struct nm_tracer *tracer, pid_t pid, pid_t tid, int number)
{
    siginfo_t about;
    struct nm_registers now;
    if (!is_fault_signal(number) || (number == SIGTRAP && tracer->traps_are_routine) ||
        ptrace(PTRACE_GETSIGINFO, tid, NULL, &about) != 0 || !nm_machine_registers(tid, &now))
        return;
    bool raised = about.si_code <= 0;
    struct nm_crash *suspect = suspect_in(tracer, pid);
    if (number == SIGABRT && tracer->crash.pid == 0 && !writes_to(tid, tracer->output))
        nm_checker_recover_report(tid, &tracer->kept_report);
    if (suspect != NULL && raised) /* a handler that ends in abort: the first signal is the cause */
        return;
    if (suspect != NULL && memcmp(now.by_dwarf_number, suspect->stack.registers.by_dwarf_number,
                                  sizeof now.by_dwarf_number) == 0) {
        /* A handler that only returns meets the same fault for ever. */
        if (++suspect->repeats == MAX_REPEATS)
            convict(tracer, suspect);
        return;
    }
    if (suspect == NULL && (suspect = suspect_in(tracer, 0)) == NULL)
        return;
    *suspect = (struct nm_crash){ pid, tid, number, raised, .stack = suspect->stack };
    suspect->has_stack = nm_stack_copy(&suspect->stack, tid);
    /* Under Valgrind, signals grow the stack, and the stack here is Valgrind's own. */
    if (nm_span_find(nm_buffer_span(&suspect->stack.maps), NM_SPAN("/vgpreload_")) != NM_NOT_FOUND)
        suspect->pid = 0;
}

static void note_end(struct nm_tracer *tracer, pid_t pid, int status)
{
    struct nm_crash *suspect = suspect_in(tracer, pid);
    if (suspect != NULL)
        convict(tracer, suspect);
    else if (tracer->crash.pid == 0 && WIFSIGNALED(status) && is_fault_signal(WTERMSIG(status)))
        tracer->crash =
            (struct nm_crash){ pid, pid, WTERMSIG(status), .stack = tracer->crash.stack };
}

static int event_of(int status)
{
    return status >> 16;
}

static bool is_probes(const struct nm_probe *probe, pid_t tid, int number)
{
    if (probe == NULL)
        return false;
    if (number == SIGTRAP)
        return probe->on_trap != NULL && probe->on_trap(probe->context, tid);
    return probe->on_signal != NULL && probe->on_signal(probe->context, tid, number);
}

static void handle(struct nm_tracer *tracer, pid_t pid, pid_t tid, int status)
{
    const struct nm_probe *probe = tracer->probe;
    if (!WIFSTOPPED(status)) {
        if (tid == pid)
            note_end(tracer, pid, status);
        return;
    }
    int event = event_of(status), passed = 0;
    unsigned long born;
    if (event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP) {
        ptrace(PTRACE_LISTEN, tid, NULL, NULL); /* job control: it stays stopped */
        return;
    }
    if (event == PTRACE_EVENT_EXEC) {
        if (probe != NULL && probe->on_exec != NULL)
            probe->on_exec(probe->context, pid);
    } else if (event == 0) {
        passed = is_probes(probe, tid, WSTOPSIG(status)) ? 0 : WSTOPSIG(status);
        note_signal(tracer, pid, tid, passed);
    } else if (event != PTRACE_EVENT_STOP && ptrace(PTRACE_GETEVENTMSG, tid, NULL, &born) == 0) {
        bool is_thread = event == PTRACE_EVENT_CLONE && tgkill(pid, (pid_t)born, 0) == 0;
        nm_tasks_add(tracer->tasks, is_thread ? pid : (pid_t)born, (pid_t)born);
    }
    ptrace(PTRACE_CONT, tid, NULL, (long)passed);
}

static bool serve_all_but(struct nm_tracer *tracer, pid_t spared)
{
    bool any = false;
    /* Newest first: a process's end is reported only once its threads' ends have been taken. */
    for (size_t i = tracer->tasks->all.count; i-- > 0;) {
        const struct nm_task *task = &tracer->tasks->all.items[i];
        int status;
        if (task->tid != spared && waitpid(task->tid, &status, WNOHANG | __WALL) > 0) {
            handle(tracer, task->pid, task->tid, status);
            any = true;
        }
    }
    return any;
}

bool nm_tracer_serve(struct nm_tracer *tracer)
{
    int rounds = 0;
    while (tracer->tasks != NULL && rounds < MAX_ROUNDS && serve_all_but(tracer, 0))
        rounds++;
    return rounds > 0;
}

void nm_tracer_acquit(struct nm_tracer *tracer)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++) {
        struct nm_crash *suspect = &tracer->suspects[i];
        if (suspect->pid == 0)
            continue;
        const struct nm_task *task = nm_tasks_find(tracer->tasks, suspect->tid);
        enum nm_wait_kind kind = task != NULL ? nm_wait_of(task).kind : NM_WAIT_NOTHING;
        if (kind != NM_WAIT_TIME && kind != NM_WAIT_MUTEX)
            suspect->pid = 0;
    }
}

void nm_tracer_forget(struct nm_tracer *tracer)
{
    for (size_t i = 0; i < NM_MAX_SUSPECTS; i++)
        tracer->suspects[i].pid = 0;
    tracer->crash.pid = 0;
    nm_buffer_clear(&tracer->kept_report);
}

enum sighting { STILL_GOING, HALTED, ENDED };

/* Serves the other tasks too, since this one may be waiting for them. */
static enum sighting sight(struct nm_tracer *tracer, pid_t tid, int *status)
{
    pid_t got = waitpid(tid, status, WNOHANG | __WALL);
    const struct nm_task *task = nm_tasks_find(tracer->tasks, tid);
    if (got < 0 || task == NULL)
        return ENDED;
    if (got == 0) {
        if (!serve_all_but(tracer, tid))
            usleep(POLL_MICROSECONDS);
        return STILL_GOING;
    }
    if (WIFSTOPPED(*status))
        return HALTED;
    handle(tracer, task->pid, tid, *status);
    return ENDED;
}

static void pass_on(struct nm_tracer *tracer, pid_t tid, int status)
{
    const struct nm_task *task = nm_tasks_find(tracer->tasks, tid);
    handle(tracer, task != NULL ? task->pid : tid, tid, status);
}

bool nm_tracer_halt(struct nm_tracer *tracer, pid_t tid)
{
    uint64_t deadline = nm_clock_nanoseconds() + halt_patience_ns;
    if (tracer->tasks == NULL || ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0)
        return false;
    while (nm_clock_nanoseconds() < deadline) {
        int status;
        enum sighting sighting = sight(tracer, tid, &status);
        if (sighting == STILL_GOING)
            continue;
        if (sighting == ENDED || event_of(status) == PTRACE_EVENT_STOP)
            return sighting == HALTED;
        /* Any other stop uses up the request. */
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        pass_on(tracer, tid, status);
    }
    return false;
}

void nm_tracer_resume(pid_t tid)
{
    ptrace(PTRACE_CONT, tid, NULL, NULL);
}

static uint64_t cpu_time_of(struct nm_tracer *tracer, pid_t tid, bool *asleep)
{
    nm_tasks_survey(tracer->tasks);
    const struct nm_task *task = nm_tasks_find(tracer->tasks, tid);
    *asleep = task == NULL || task->state != NM_TASK_BUSY;
    return task != NULL ? task->cpu_time : 0;
}

bool nm_tracer_run_to(struct nm_tracer *tracer, pid_t tid, uint64_t address, uint64_t cpu_limit)
{
    enum { MAX_LOOKS_ASLEEP = 2000 };
    struct nm_breakpoint breakpoint;
    bool asleep, interrupted = false;
    uint64_t limit = cpu_time_of(tracer, tid, &asleep) + cpu_limit;
    if (!nm_machine_set_breakpoint(tid, address, &breakpoint))
        return false;
    nm_tracer_resume(tid);
    for (unsigned looks_asleep = 0;;) {
        int status;
        struct nm_registers now;
        enum sighting sighting = sight(tracer, tid, &status);
        if (sighting == ENDED)
            return false;
        if (sighting == HALTED) {
            bool trapped = event_of(status) == 0 && WSTOPSIG(status) == SIGTRAP &&
                           nm_machine_registers(tid, &now) && now.pc - address <= 1;
            if (trapped || (interrupted && event_of(status) == PTRACE_EVENT_STOP))
                return nm_machine_clear_breakpoint(tid, &breakpoint) && trapped;
            pass_on(tracer, tid, status);
        }
        if (cpu_time_of(tracer, tid, &asleep) > limit ||
            (looks_asleep += asleep) > MAX_LOOKS_ASLEEP)
            interrupted = ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
    }
}
