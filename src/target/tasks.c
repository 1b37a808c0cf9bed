#include "target/tasks.h"

#include "base/rng.h"
#include "target/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

enum { STAT_STATE = 3, STAT_THREADS = 20, STAT_RESIDENT = 24 };

enum finding { GONE, BUSY, STIRRED, UNCHANGED };

static const char *const file_names[NM_TASK_FILES] = { "syscall", "schedstat", "stat", "children" };

static int open_task_file(pid_t pid, pid_t tid, enum nm_task_file file)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, file_names[file]);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool nm_tasks_init(struct nm_tasks *tasks, pid_t keeper)
{
    *tasks = (struct nm_tasks){ .all = { nm_alloc(1, sizeof(struct nm_task)), 0, 1 } };
    NM_SCOPED_FD clock = open_task_file(keeper, keeper, NM_FILE_CLOCK);
    tasks->keepers_children = clock < 0 ? -1 : open_task_file(keeper, keeper, NM_FILE_CHILDREN);
    return tasks->keepers_children >= 0;
}

static void close_files(struct nm_task *task)
{
    for (size_t i = 0; i < NM_TASK_FILES; i++)
        nm_fd_close(&task->files[i]);
}

void nm_tasks_free(struct nm_tasks *tasks)
{
    if (tasks->all.items == NULL)
        return;
    for (size_t i = 0; i < tasks->all.count; i++)
        close_files(&tasks->all.items[i]);
    nm_fd_close(&tasks->keepers_children);
    nm_buffer_free(&tasks->text);
    free(tasks->all.items);
    *tasks = (struct nm_tasks){ 0 };
}

struct nm_task *nm_tasks_find(const struct nm_tasks *tasks, pid_t tid)
{
    for (size_t i = 0; i < tasks->all.count; i++)
        if (tasks->all.items[i].tid == tid)
            return &tasks->all.items[i];
    return NULL;
}

struct nm_task *nm_tasks_first_alive(const struct nm_tasks *tasks)
{
    for (size_t i = 0; i < tasks->all.count; i++)
        if (tasks->all.items[i].state != NM_TASK_DEAD)
            return &tasks->all.items[i];
    return NULL;
}

void nm_tasks_add(struct nm_tasks *tasks, pid_t pid, pid_t tid)
{
    if (nm_tasks_find(tasks, tid) != NULL)
        return;
    struct nm_task task = { .pid = pid, .tid = tid, .call.number = NM_NO_CALL, .ran = true };
    for (int i = 0; i < NM_TASK_FILES; i++)
        task.files[i] = open_task_file(pid, tid, i);
    NM_PUSH(tasks->all, task);
}

static void add_children(struct nm_tasks *tasks, int list)
{
    if (!nm_fd_read_all(list, &tasks->text))
        return;
    char *at = (char *)nm_buffer_text(&tasks->text);
    for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0;)
        nm_tasks_add(tasks, child, child);
}

static void add_threads(struct nm_tasks *tasks, pid_t pid)
{
    NM_SCOPED_FD folder = nm_proc_folder(pid, "task");
    struct nm_listing listing = { .fd = folder };
    for (const char *name; (name = nm_listing_next(&listing)) != NULL;)
        nm_tasks_add(tasks, pid, (pid_t)strtol(name, NULL, 10));
}

bool nm_tasks_any_restless(const struct nm_tasks *tasks)
{
    for (size_t i = 0; i < tasks->all.count; i++)
        if (tasks->all.items[i].restless)
            return true;
    return false;
}

static size_t known_threads(const struct nm_tasks *tasks, pid_t pid)
{
    size_t count = 0;
    for (size_t i = 0; i < tasks->all.count; i++)
        count += tasks->all.items[i].pid == pid;
    return count;
}

static bool read_line(const struct nm_task *task, enum nm_task_file file, char *line, size_t size)
{
    ssize_t got = pread(task->files[file], line, size - 1, 0);
    line[got > 0 ? got : 0] = '\0';
    return got > 0;
}

static void parse_call(struct nm_call *call, char *line)
{
    struct nm_call before = *call;
    char *at = line;
    call->number = strtol(line, &at, 10);
    if (at == line || call->number < 0) {
        *call = (struct nm_call){ .number = NM_NO_CALL };
        return;
    }
    for (size_t i = 0; i < NM_COUNT(call->args); i++)
        call->args[i] = strtoull(at, &at, 16);
    uint64_t sp = strtoull(at, &at, 16);
    call->place = nm_mix(sp, strtoull(at, &at, 16));
    /* An interrupted sleep goes on under another number. */
    if (call->number == SYS_restart_syscall && call->place == before.place)
        call->number = before.number;
}

/* Reads the state, and gives the number of threads in its process; 0 when the task is gone. */
static uint64_t read_stat(struct nm_task *task)
{
    char line[1024];
    const char *at = read_line(task, NM_FILE_STAT, line, sizeof line) ? strrchr(line, ')') : NULL;
    if (at == NULL || at[1] == '\0')
        return 0;
    char letter = at[2];
    uint64_t threads = 0;
    at++;
    for (int field = STAT_STATE; field <= STAT_RESIDENT && at != NULL; field++) {
        if (field == STAT_THREADS)
            threads = strtoull(at, NULL, 10);
        if (field == STAT_RESIDENT)
            task->resident_bytes = strtoull(at, NULL, 10) * (uint64_t)getpagesize();
        at = strchr(at + 1, ' ');
    }
    task->state = letter == 'R' || letter == 'D' || letter == 'X' ? NM_TASK_BUSY
                  : letter == 'Z'                                 ? NM_TASK_DEAD
                                                                  : NM_TASK_ASLEEP;
    return threads;
}

/* Unlike `stat`, this file waits until the task is off the run queue, so it is not fooled by one
 * that was preempted on its way to sleep. But it takes one that is being woken for asleep. */
static void read_call(struct nm_task *task)
{
    char line[256];
    read_line(task, NM_FILE_CALL, line, sizeof line);
    if (line[0] == 'r')
        task->state = NM_TASK_BUSY;
    else
        parse_call(&task->call, line);
}

static void add_offspring(struct nm_tasks *tasks, size_t index, uint64_t threads)
{
    pid_t pid = tasks->all.items[index].pid;
    add_children(tasks, tasks->all.items[index].files[NM_FILE_CHILDREN]);
    if (threads != known_threads(tasks, pid))
        add_threads(tasks, pid);
}

/* A task that is asleep, and whose clock has not moved, has slept since its last reading. */
static enum finding refresh(struct nm_tasks *tasks, size_t index, bool thorough)
{
    struct nm_task *task = &tasks->all.items[index];
    enum nm_task_state before = task->state;
    uint64_t threads = read_stat(task);
    char clock[96];
    if (threads == 0 || !read_line(task, NM_FILE_CLOCK, clock, sizeof clock))
        return GONE;
    uint64_t cpu_time = strtoull(clock, NULL, 10);
    bool moved = cpu_time != task->cpu_time;
    tasks->cpu_time += cpu_time > task->cpu_time ? cpu_time - task->cpu_time : 0;
    task->cpu_time = cpu_time;
    task->ran |= moved;
    if (!moved && task->state == before && before != NM_TASK_BUSY)
        return UNCHANGED;

    if (task->state == NM_TASK_ASLEEP)
        read_call(task);
    bool busy = task->state == NM_TASK_BUSY;
    task->restless &= busy || task->call.number == NM_NO_CALL;
    if (!busy || thorough || task->restless)
        add_offspring(tasks, index, threads);
    return busy ? BUSY : STIRRED;
}

static void forget(struct nm_tasks *tasks, size_t index)
{
    struct nm_task *task = &tasks->all.items[index];
    pid_t pid = task->pid;
    bool was_thread = task->tid != pid;
    close_files(task);
    memmove(task, task + 1, (--tasks->all.count - index) * sizeof *task);
    /* Another may have taken its place in the count. */
    if (was_thread)
        add_threads(tasks, pid);
}

static enum nm_look walk(struct nm_tasks *tasks, bool thorough)
{
    bool stirred = tasks->surveyed;
    tasks->surveyed = thorough;
    for (size_t i = 0; i < tasks->all.count;) {
        enum finding finding = refresh(tasks, i, thorough);
        if (finding == BUSY && !thorough && !tasks->all.items[i].restless) {
            tasks->last_busy = i;
            tasks->quiet = false;
            return NM_LOOK_BUSY;
        }
        stirred |= finding == GONE || finding == STIRRED;
        if (finding == GONE)
            forget(tasks, i);
        else
            i++;
    }
    /* An orphan may have come to the keeper from a parent that we never saw. */
    size_t known = tasks->all.count;
    if (stirred || !tasks->quiet)
        add_children(tasks, tasks->keepers_children);
    tasks->quiet = !stirred && tasks->all.count == known;
    return tasks->quiet ? NM_LOOK_QUIET : NM_LOOK_STIRRED;
}

enum nm_look nm_tasks_look(struct nm_tasks *tasks)
{
    /* While one task works, the others need no reading. */
    if (tasks->last_busy < tasks->all.count) {
        struct nm_task *task = &tasks->all.items[tasks->last_busy];
        if (task->state == NM_TASK_BUSY && !task->restless) {
            if (refresh(tasks, tasks->last_busy, false) == BUSY)
                return NM_LOOK_BUSY;
            return walk(tasks, false) == NM_LOOK_BUSY ? NM_LOOK_BUSY : NM_LOOK_STIRRED;
        }
    }
    return walk(tasks, false);
}

void nm_tasks_survey(struct nm_tasks *tasks)
{
    add_children(tasks, tasks->keepers_children);
    walk(tasks, true);
}
