/* Watches every task of the server with ptrace. */
#ifndef NM_PROCESS_TRACER_H
#define NM_PROCESS_TRACER_H

#include "process/config.h"
#include "process/deaths.h"

/* All zeroes is one that traces nothing. */
struct nm_tracer {
    struct nm_tasks *tasks;
    const struct nm_probe *probe;
    struct nm_deaths deaths;
    struct nm_buffer tapped; /* see tap.h */
};

/* Traces the process and all that it starts. False leaves errno set. */
NM_MUST_USE bool nm_tracer_attach(struct nm_tracer *tracer, struct nm_tasks *tasks, pid_t pid);
void nm_tracer_free(struct nm_tracer *tracer);

/* Lets the tasks that have stopped go on. True when there were any. Adds to the tasks. */
bool nm_tracer_serve(struct nm_tracer *tracer);

/* Forgets the faults and the tapped output so far. */
void nm_tracer_forget(struct nm_tracer *tracer);

/* Stops a task until nm_tracer_resume. False when it has ended. */
NM_MUST_USE bool nm_tracer_halt(struct nm_tracer *tracer, pid_t tid);
void nm_tracer_resume(pid_t tid);

enum nm_run_end {
    NM_RUN_ARRIVED,
    NM_RUN_STILL_BUSY,
    NM_RUN_RESTED, /* it went to sleep, or ended, on the way */
};

/* Runs a halted task until it reaches the address, or has used so much processor time, and halts
 * it again. *cpu_time is that limit, and then what it used. */
enum nm_run_end nm_tracer_run_to(struct nm_tracer *tracer, pid_t tid, uint64_t address,
                                 uint64_t *cpu_time);

#endif
