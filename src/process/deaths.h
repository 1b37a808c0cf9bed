/* Which ends of the server's processes are faults. The tracer tells it what each task meets.
 *
 * Servers catch SIGSEGV, and parents hide their children's deaths. So a fault's signal makes its
 * process a suspect. If that process then ends, however politely, it crashed; if it goes back to
 * work, as a JVM does, it did not. Any other signal counts only once it has ended a process, and
 * then by who sent it. */
#ifndef NM_PROCESS_DEATHS_H
#define NM_PROCESS_DEATHS_H

#include "fault/stack.h"
#include "process/tasks.h"

enum { NM_MAX_SUSPECTS = 8 };

struct nm_crash {
    pid_t pid, tid; /* 0 when unused */
    int signal;     /* 0 for an exit */
    bool raised;    /* by a call such as abort, not by an instruction */
    bool has_stack;
    struct nm_stack stack;

    /* What the task has done since the signal. */
    unsigned open_traps; /* our breakpoints inside its handler, which return in the same way */
    bool has_returned;   /* from its handler */
    bool has_left;       /* its handler, by a jump */
    bool has_sent;       /* something on a socket */
    unsigned repeats;
};

struct nm_deaths {
    /* Set by those who know. */
    pid_t main;             /* the oldest process that holds the server's port */
    pid_t reader;           /* the process that reads the open session */
    bool has_hung_up;       /* we have, on that session */
    bool traps_are_routine; /* coverage breakpoints raise SIGTRAP */

    /* Since they were last forgotten. */
    struct nm_crash suspects[NM_MAX_SUSPECTS];
    struct nm_crash crash; /* the first */
    bool any_has_failed;   /* some process has ended with a status other than 0 */

    /* Of the main process. */
    bool main_has_ended;
    int main_status;           /* as from waitpid */
    struct nm_crash main_exit; /* where it exited with a failure */
};

void nm_deaths_free(struct nm_deaths *deaths);
void nm_deaths_forget(struct nm_deaths *deaths);

/* Each of these three comes while the task is stopped: before a signal is delivered to it, at a
 * system call, and as it begins to end with that status. */
void nm_deaths_note_signal(struct nm_deaths *deaths, struct nm_tasks *tasks, struct nm_task *task,
                           int number);
void nm_deaths_note_call(struct nm_deaths *deaths, const struct nm_task *task);
void nm_deaths_note_exit(struct nm_deaths *deaths, struct nm_tasks *tasks,
                         const struct nm_task *task, int status);
/* Once all of a process has ended. */
void nm_deaths_note_end(struct nm_deaths *deaths, const struct nm_task *process, int status);

/* Whether nm_deaths_note_call is to hear of this task's system calls. */
bool nm_deaths_follow(const struct nm_deaths *deaths, pid_t tid);

/* Clears the suspects that have gone back to waiting for work. Call it while the server is idle. */
void nm_deaths_acquit(struct nm_deaths *deaths, const struct nm_tasks *tasks);

/* Makes a crash of the suspect in this task, if it is still in its handler. */
void nm_deaths_convict(struct nm_deaths *deaths, pid_t tid);

#endif
