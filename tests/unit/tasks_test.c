/* When a look may say that every task sleeps. */
#include "check.h"
#include "process/tasks.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void await_quiet(struct nm_tasks *tasks)
{
    while (nm_tasks_look(tasks) != NM_LOOK_QUIET)
        continue;
}

static bool has_run(struct nm_tasks *tasks, struct nm_task *task, unsigned clock, unsigned turns)
{
    int file = task->files[NM_FILE_CLOCK];
    CHECK(ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0);
    CHECK(dprintf(file, "%u 7 %u\n", clock, turns) > 0);
    task->ran = false;
    await_quiet(tasks);
    return task->ran;
}

/* The kernel shows a task as asleep just before it adds to the task's clock. That moment is too
 * short to meet on purpose, so a file stands in for the clock. */
TEST(a_task_has_run_if_its_clock_or_its_count_of_turns_has_moved)
{
    pid_t sleeper = fork();
    if (sleeper == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(pause());
    }
    struct nm_tasks tasks;
    CHECK(nm_tasks_init(&tasks, getpid()));
    await_quiet(&tasks);
    struct nm_task *task = nm_tasks_find(&tasks, sleeper);
    CHECK(task != NULL);
    close(task->files[NM_FILE_CLOCK]);
    task->files[NM_FILE_CLOCK] = memfd_create("clock", MFD_CLOEXEC);

    CHECK(has_run(&tasks, task, 1, 1));
    CHECK(!has_run(&tasks, task, 1, 1));
    CHECK(has_run(&tasks, task, 1, 2));
    CHECK(has_run(&tasks, task, 2, 2));
    CHECK(!has_run(&tasks, task, 2, 2));

    kill(sleeper, SIGKILL);
    waitpid(sleeper, NULL, 0);
    nm_tasks_free(&tasks);
}

RUN_TESTS(CASE(a_task_has_run_if_its_clock_or_its_count_of_turns_has_moved))
