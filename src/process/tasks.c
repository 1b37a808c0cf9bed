#include "process/tasks.h"

#include "base/fd.h"
#include "base/rng.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { STAT_STATE = 3, STAT_THREADS = 20, STAT_RESIDENT = 24 };

enum finding { GONE, BUSY, RAN, UNCHANGED };

enum { NO_CORE = -1 };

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
    struct nm_task task = {
        .pid = pid, .tid = tid, .call.number = NM_NO_CALL, .only_core = NO_CORE, .ran = true
    };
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
    struct nm_folder_listing listing = { .fd = folder };
    for (const char *name; (name = nm_folder_listing_next(&listing)) != NULL;)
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
    task->is_stopped = letter == 't';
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
 * that was preempted on its way to sleep. But it takes for asleep one that is being woken on
 * another core. False when it cannot be read. */
static bool read_call(struct nm_task *task)
{
    char line[256];
    bool readable = read_line(task, NM_FILE_CALL, line, sizeof line);
    if (line[0] == 'r')
        task->state = NM_TASK_BUSY;
    else
        parse_call(&task->call, line);
    return readable;
}

/* The clock alone is not enough: a task shows as asleep just before its time is added there. Its
 * turns are counted as they begin. */
static bool read_clock(struct nm_tasks *tasks, struct nm_task *task, bool *moved)
{
    char line[96];
    if (!read_line(task, NM_FILE_CLOCK, line, sizeof line))
        return false;
    uint64_t cpu_time = strtoull(line, NULL, 10);
    const char *last_field = strrchr(line, ' ');
    uint64_t turns = last_field != NULL ? strtoull(last_field, NULL, 10) : 0;
    *moved |= cpu_time != task->cpu_time || turns != task->turns;
    task->turns = turns;
    task->ran |= *moved;
    tasks->cpu_time += cpu_time > task->cpu_time ? cpu_time - task->cpu_time : 0;
    task->cpu_time = cpu_time;
    return true;
}

static int only_core_of(pid_t tid)
{
    cpu_set_t allowed;
    if (sched_getaffinity(tid, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) != 1)
        return NO_CORE;
    int core = 0;
    while (!CPU_ISSET(core, &allowed))
        core++;
    return core;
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
    bool moved = false;
    /* The cheaper file will do for a task that cannot be woken on another core. */
    if (before == NM_TASK_ASLEEP && task->only_core == sched_getcpu() && read_call(task) &&
        task->state == NM_TASK_ASLEEP && read_clock(tasks, task, &moved) && !moved)
        return UNCHANGED;
    uint64_t threads = read_stat(task);
    if (threads == 0 || !read_clock(tasks, task, &moved))
        return GONE;
    if (!moved && task->state == before && before != NM_TASK_BUSY)
        return UNCHANGED;

    tasks->has_news |= task->is_stopped || task->state == NM_TASK_DEAD;
    if (task->state == NM_TASK_ASLEEP) {
        read_call(task);
        task->only_core = only_core_of(task->tid);
    }
    bool busy = task->state == NM_TASK_BUSY;
    task->restless &= busy || task->call.number == NM_NO_CALL;
    if (thorough || (!tasks->are_announced && (!busy || task->restless)))
        add_offspring(tasks, index, threads);
    return busy ? BUSY : RAN;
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

static long our_switches(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw + usage.ru_nivcsw : 0;
}

static enum nm_look walk(struct nm_tasks *tasks, bool thorough)
{
    bool any_ran = false, ran_elsewhere = false;
    long switches = our_switches();
    for (size_t i = 0; i < tasks->all.count;) {
        enum finding finding = refresh(tasks, i, thorough);
        const struct nm_task *task = &tasks->all.items[i];
        if (finding == BUSY && !thorough && !task->restless) {
            tasks->last_busy = i;
            return NM_LOOK_BUSY;
        }
        any_ran |= finding == GONE || finding == RAN;
        ran_elsewhere |= finding == GONE || (finding == RAN && task->only_core != sched_getcpu());
        if (finding == GONE)
            forget(tasks, i);
        else
            i++;
    }
    /* An orphan may have come to the keeper from a parent that we never saw. */
    size_t known = tasks->all.count;
    if (!tasks->are_announced)
        add_children(tasks, tasks->keepers_children);
    /* While we held our core, no task that is bound to it can have woken another. */
    return tasks->has_news || tasks->all.count != known || ran_elsewhere ||
                   (any_ran && our_switches() != switches)
               ? NM_LOOK_STIRRED
               : NM_LOOK_QUIET;
}

enum nm_look nm_tasks_look(struct nm_tasks *tasks)
{
    /* While one task works, the others need no reading. */
    size_t index = tasks->last_busy;
    if (index < tasks->all.count && tasks->all.items[index].state == NM_TASK_BUSY &&
        !tasks->all.items[index].restless && refresh(tasks, index, false) == BUSY)
        return NM_LOOK_BUSY;
    enum nm_look look = walk(tasks, false);
    tasks->has_news = false;
    return look;
}

void nm_tasks_survey(struct nm_tasks *tasks)
{
    add_children(tasks, tasks->keepers_children);
    walk(tasks, true);
}
