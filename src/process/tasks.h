/* Every thread of every process below the keeper, as /proc shows them from outside. */
#ifndef NM_PROCESS_TASKS_H
#define NM_PROCESS_TASKS_H

#include "base/buffer.h"

#include <sys/types.h>

enum nm_task_state { NM_TASK_BUSY, NM_TASK_ASLEEP, NM_TASK_DEAD };

enum { NM_NO_CALL = -1 };

/* The system call that a task sleeps in. */
struct nm_call {
    long number;
    uint64_t args[6];
    uint64_t place; /* of its stack pointer and program counter */
};

enum nm_task_file { NM_FILE_CALL, NM_FILE_CLOCK, NM_FILE_STAT, NM_FILE_CHILDREN, NM_TASK_FILES };

struct nm_task {
    pid_t pid, tid;
    int files[NM_TASK_FILES];
    enum nm_task_state state;
    bool is_stopped; /* by a tracer; it then counts as asleep */
    struct nm_call call;
    int only_core; /* the one core that it may run on, or -1 */
    uint64_t cpu_time;
    uint64_t turns;          /* how often it has been given a core */
    uint64_t resident_bytes; /* of its process */
    bool ran;                /* since the watcher last cleared this */
    bool restless; /* was busy before any session, so nobody waits for it; cleared if it sleeps */

    /* What the watcher of deaths remembers of it; the last two only of a process's first thread. */
    int last_signal;
    pid_t senders[2];  /* of the latest signals in this session, by their ids in the sandbox */
    bool was_put_down; /* another process has sent it a fault's signal */

    /* What the watcher of sessions remembers of it. */
    bool is_resident; /* was there before the session */
    bool involved;    /* in the work on our message */
    bool served;      /* was involved at some time in this session */
    unsigned naps;    /* how many times in a row it has gone into a plain sleep */
    uint64_t home;    /* the place where it waited before the session */
    uint64_t cpu_time_before, resident_bytes_before; /* the step */
};

struct nm_tasks {
    NM_ARRAY(struct nm_task) all; /* oldest first; a look moves them */
    int keepers_children;
    size_t last_busy;
    bool are_announced; /* a tracer adds each new task, so a look need not search for them */
    bool has_news;      /* one has stopped or died since the last look */
    uint64_t cpu_time;  /* of all, the dead included */
    struct nm_buffer text;
};

enum nm_look {
    NM_LOOK_BUSY,
    NM_LOOK_STIRRED, /* all slept when looked at, but one had run, and may have woken another */
    NM_LOOK_QUIET,   /* there was a moment at which all slept at once */
};

/* False, with errno, when the kernel does not list a process's children. */
NM_MUST_USE bool nm_tasks_init(struct nm_tasks *tasks, pid_t keeper);
void nm_tasks_free(struct nm_tasks *tasks);

enum nm_look nm_tasks_look(struct nm_tasks *tasks);

/* Finds every task and reads its clock, without stopping at a busy one as a look does. */
void nm_tasks_survey(struct nm_tasks *tasks);

/* Makes a task known before a look would find it. */
void nm_tasks_add(struct nm_tasks *tasks, pid_t pid, pid_t tid);

/* NULL when it is gone. */
struct nm_task *nm_tasks_find(const struct nm_tasks *tasks, pid_t tid);

/* The oldest that is not dead, or NULL. */
struct nm_task *nm_tasks_first_alive(const struct nm_tasks *tasks);

bool nm_tasks_any_restless(const struct nm_tasks *tasks);

/* After nm_tasks_init the array is never NULL, so it can be walked by pointer. */
static inline struct nm_task *nm_tasks_end(const struct nm_tasks *tasks)
{
    return tasks->all.items + tasks->all.count;
}

#endif
