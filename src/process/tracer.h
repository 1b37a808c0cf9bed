/* Watches every task of the server with ptrace, since servers catch SIGSEGV and parents hide their
 * children's deaths. A fault signal makes its process a suspect. If that process then ends, however
 * politely, it crashed; if it goes back to work, as a JVM does, it did not. */
#ifndef NM_PROCESS_TRACER_H
#define NM_PROCESS_TRACER_H

#include "fault/stack.h"
#include "process/config.h"
#include "process/tasks.h"

enum { NM_MAX_SUSPECTS = 8 };

struct nm_crash {
    pid_t pid, tid; /* 0 when unused */
    int signal;
    bool raised; /* by a call such as abort, not by an instruction */
    bool has_stack;
    unsigned repeats;
    struct nm_stack stack;
};

/* All zeroes is one that traces nothing. */
struct nm_tracer {
    struct nm_tasks *tasks;
    const struct nm_probe *probe;
    int output;             /* the pipe that we gave as standard error */
    bool traps_are_routine; /* coverage breakpoints raise SIGTRAP */
    struct nm_crash suspects[NM_MAX_SUSPECTS];
    struct nm_buffer kept_report; /* a sanitizer's own copy of its last report */
    struct nm_crash crash;        /* the first since it was last forgotten */
};

/* Traces the process and all that it starts. False leaves errno set. */
NM_MUST_USE bool nm_tracer_attach(struct nm_tracer *tracer, struct nm_tasks *tasks, pid_t pid);
void nm_tracer_free(struct nm_tracer *tracer);

/* Lets the tasks that have stopped go on. True when there were any. Adds to the tasks. */
bool nm_tracer_serve(struct nm_tracer *tracer);

/* Clears the suspects that have gone back to waiting for work. Call it while the server is idle. */
void nm_tracer_acquit(struct nm_tracer *tracer);
void nm_tracer_forget(struct nm_tracer *tracer);

/* Makes a crash of the suspect in this task, if there is one. */
void nm_tracer_convict(struct nm_tracer *tracer, pid_t tid);

/* Stops a task until nm_tracer_resume. False when it has ended. */
NM_MUST_USE bool nm_tracer_halt(struct nm_tracer *tracer, pid_t tid);
void nm_tracer_resume(pid_t tid);

/* Runs a halted task until it reaches the address, or has used so much processor time, and halts
 * it again. True when it got there. */
bool nm_tracer_run_to(struct nm_tracer *tracer, pid_t tid, uint64_t address, uint64_t cpu_limit);

#endif
