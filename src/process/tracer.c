#include "process/tracer.h"

#include "base/clock.h"
#include "process/tap.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ROUNDS = 64, POLL_MICROSECONDS = 50, SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

static const uint64_t halt_patience_ns = 30000000000;

bool nm_tracer_attach(struct nm_tracer *tracer, struct nm_tasks *tasks, pid_t pid)
{
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   PTRACE_O_TRACEEXIT | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                   PTRACE_O_EXITKILL | (tracer->probe != NULL ? PTRACE_O_TRACEEXEC : 0);
    if (ptrace(PTRACE_SEIZE, pid, NULL, options) != 0)
        return false;
    tracer->tasks = tasks;
    tasks->are_announced = true;
    return true;
}

void nm_tracer_free(struct nm_tracer *tracer)
{
    nm_deaths_free(&tracer->deaths);
    nm_buffer_free(&tracer->tapped);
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

/* Gives the signal that the task is to get. */
static int take_signal_stop(struct nm_tracer *tracer, struct nm_task *task, int number)
{
    if (number == SYSTEM_CALL_STOP)
        nm_deaths_note_call(&tracer->deaths, task);
    if (number == SYSTEM_CALL_STOP || is_probes(tracer->probe, task->tid, number))
        return 0;
    nm_deaths_note_signal(&tracer->deaths, tracer->tasks, task, number);
    return number;
}

/* May move the tasks. */
static void take_event(struct nm_tracer *tracer, const struct nm_task *task, int event)
{
    const struct nm_probe *probe = tracer->probe;
    unsigned long message;
    if (event == PTRACE_EVENT_EXEC) {
        if (probe != NULL && probe->on_exec != NULL)
            probe->on_exec(probe->context, task->pid);
    } else if (event == PTRACE_EVENT_SECCOMP) {
        nm_tap_take(task->tid, &tracer->tapped);
    } else if (event == PTRACE_EVENT_STOP ||
               ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &message) != 0) {
        return;
    } else if (event == PTRACE_EVENT_EXIT) {
        nm_deaths_note_exit(&tracer->deaths, tracer->tasks, task, (int)message);
    } else {
        pid_t born = (pid_t)message;
        bool is_thread = event == PTRACE_EVENT_CLONE && tgkill(task->pid, born, 0) == 0;
        nm_tasks_add(tracer->tasks, is_thread ? task->pid : born, born);
    }
}

static void handle(struct nm_tracer *tracer, struct nm_task *task, int status)
{
    pid_t tid = task->tid;
    if (!WIFSTOPPED(status)) {
        if (tid == task->pid)
            nm_deaths_note_end(&tracer->deaths, task, status);
        return;
    }
    int event = event_of(status), passed = 0;
    if (event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP) {
        ptrace(PTRACE_LISTEN, tid, NULL, NULL); /* job control: it stays stopped */
        return;
    }
    if (event == 0)
        passed = take_signal_stop(tracer, task, WSTOPSIG(status));
    else
        take_event(tracer, task, event);
    ptrace(nm_deaths_follow(&tracer->deaths, tid) ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL,
           (long)passed);
}

static bool serve_all_but(struct nm_tracer *tracer, pid_t spared)
{
    bool any = false;
    /* Newest first: a process's end is reported only once its threads' ends have been taken. */
    for (size_t i = tracer->tasks->all.count; i-- > 0;) {
        struct nm_task *task = &tracer->tasks->all.items[i];
        int status;
        if (task->tid != spared && waitpid(task->tid, &status, WNOHANG | __WALL) > 0) {
            handle(tracer, task, status);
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

void nm_tracer_forget(struct nm_tracer *tracer)
{
    nm_deaths_forget(&tracer->deaths);
    nm_buffer_clear(&tracer->tapped);
}

enum sighting { STILL_GOING, HALTED, ENDED };

/* Serves the other tasks too, since this one may be waiting for them. */
static enum sighting sight(struct nm_tracer *tracer, pid_t tid, int *status)
{
    pid_t got = waitpid(tid, status, WNOHANG | __WALL);
    struct nm_task *task = nm_tasks_find(tracer->tasks, tid);
    if (got < 0 || task == NULL)
        return ENDED;
    if (got == 0) {
        if (!serve_all_but(tracer, tid))
            usleep(POLL_MICROSECONDS);
        return STILL_GOING;
    }
    if (WIFSTOPPED(*status))
        return HALTED;
    handle(tracer, task, *status);
    return ENDED;
}

static void pass_on(struct nm_tracer *tracer, pid_t tid, int status)
{
    struct nm_task *task = nm_tasks_find(tracer->tasks, tid);
    handle(tracer, task != NULL ? task : &(struct nm_task){ .pid = tid, .tid = tid }, status);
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

enum nm_run_end nm_tracer_run_to(struct nm_tracer *tracer, pid_t tid, uint64_t address,
                                 uint64_t *cpu_time)
{
    enum { MAX_LOOKS_ASLEEP = 2000 };
    struct nm_breakpoint breakpoint;
    bool asleep, interrupted = false;
    uint64_t before = cpu_time_of(tracer, tid, &asleep), limit = *cpu_time;
    *cpu_time = 0;
    if (!nm_machine_set_breakpoint(tid, address, &breakpoint))
        return NM_RUN_STILL_BUSY;
    nm_tracer_resume(tid);
    for (unsigned looks_asleep = 0;;) {
        int status;
        struct nm_registers now;
        enum sighting sighting = sight(tracer, tid, &status);
        if (sighting == ENDED)
            return NM_RUN_RESTED;
        *cpu_time = NM_MAX(cpu_time_of(tracer, tid, &asleep), before + *cpu_time) - before;
        if (sighting == HALTED) {
            bool trapped = event_of(status) == 0 && WSTOPSIG(status) == SIGTRAP &&
                           nm_machine_registers(tid, &now) && now.pc - address <= 1;
            if (trapped || (interrupted && event_of(status) == PTRACE_EVENT_STOP))
                return nm_machine_clear_breakpoint(tid, &breakpoint) && trapped ? NM_RUN_ARRIVED
                       : *cpu_time > limit                                      ? NM_RUN_STILL_BUSY
                                                                                : NM_RUN_RESTED;
            pass_on(tracer, tid, status);
        }
        if (*cpu_time > limit || (looks_asleep += asleep) > MAX_LOOKS_ASLEEP)
            interrupted = ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
    }
}
