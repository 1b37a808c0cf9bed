#include "process/waits.h"

#include "base/fd.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <time.h>

enum { MAX_AWAITED = 256, MAX_SELECT_FDS = 1024, MAX_POLL_FDS = 1024, CONTENDED = 2 };

enum shape { READS_FD, WRITES_FD, POLLS, SELECTS, EPOLLS, SLEEPS, FUTEX, SIGNAL, EVENT };
enum limit { NO_LIMIT, LIMIT_POINTER, LIMIT_MILLISECONDS };

static const struct call_row {
    long number;
    enum shape shape;
    enum limit limit;
    unsigned limit_arg;
} calls[] = {
    { SYS_read, READS_FD },
    { SYS_readv, READS_FD },
    { SYS_recvfrom, READS_FD },
    { SYS_recvmsg, READS_FD },
    { SYS_recvmmsg, READS_FD },
    { SYS_accept, READS_FD },
    { SYS_accept4, READS_FD },
    { SYS_splice, READS_FD },
    { SYS_write, WRITES_FD },
    { SYS_writev, WRITES_FD },
    { SYS_sendto, WRITES_FD },
    { SYS_sendmsg, WRITES_FD },
    { SYS_sendfile, WRITES_FD },
    { SYS_connect, WRITES_FD },
    { SYS_poll, POLLS, LIMIT_MILLISECONDS, 2 },
    { SYS_ppoll, POLLS, LIMIT_POINTER, 2 },
    { SYS_select, SELECTS, LIMIT_POINTER, 4 },
    { SYS_pselect6, SELECTS, LIMIT_POINTER, 4 },
    { SYS_epoll_wait, EPOLLS, LIMIT_MILLISECONDS, 3 },
    { SYS_epoll_pwait, EPOLLS, LIMIT_MILLISECONDS, 3 },
    { SYS_epoll_pwait2, EPOLLS, LIMIT_POINTER, 3 },
    { SYS_nanosleep, SLEEPS, LIMIT_POINTER, 0 },
    { SYS_clock_nanosleep, SLEEPS, LIMIT_POINTER, 2 },
    { SYS_futex, FUTEX, LIMIT_POINTER, 3 },
    { SYS_rt_sigtimedwait, SIGNAL, LIMIT_POINTER, 2 },
    { SYS_semtimedop, EVENT, LIMIT_POINTER, 3 },
    { SYS_semop, EVENT },
    { SYS_msgrcv, EVENT },
    { SYS_pause, SIGNAL },
    { SYS_rt_sigsuspend, SIGNAL },
    { SYS_wait4, EVENT },
    { SYS_waitid, EVENT },
    { SYS_flock, EVENT },
    { SYS_fcntl, EVENT },
    { SYS_openat, EVENT }, /* of a named pipe */
};

struct awaited {
    int fd;
    bool reading;
    uint64_t inode; /* 0 unless it may be a socket */
};

struct survey {
    pid_t tid;
    struct nm_buffer *text;
    struct awaited items[MAX_AWAITED];
    size_t count;
};

static const struct call_row *row_of(const struct nm_task *task)
{
    for (size_t i = 0; task->state == NM_TASK_ASLEEP && i < NM_COUNT(calls); i++)
        if (calls[i].number == task->call.number)
            return &calls[i];
    return NULL;
}

static bool read_memory(pid_t tid, uint64_t address, void *to, size_t size)
{
    return nm_process_read(tid, address, to, size) == size;
}

/* glibc's condition variables wait with another operation. Others' do not, and may also expect the
 * value 2; but only a pthread mutex has its owner's id, and a count of users, after that word. */
static bool is_on_mutex(const struct nm_task *task)
{
    struct {
        int32_t lock, depth, owner, users;
    } mutex;
    enum { MAX_TID = 1 << 22, MAX_USERS = 1024 };
    return (task->call.args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
           (uint32_t)task->call.args[2] == CONTENDED &&
           read_memory(task->tid, task->call.args[0], &mutex, sizeof mutex) &&
           mutex.lock == CONTENDED && mutex.owner > 0 && mutex.owner <= MAX_TID &&
           mutex.users > 0 && mutex.users <= MAX_USERS;
}

struct nm_wait nm_wait_of(const struct nm_task *task)
{
    const struct call_row *row = row_of(task);
    if (row == NULL)
        return (struct nm_wait){ task->state == NM_TASK_ASLEEP ? NM_WAIT_UNKNOWN
                                                               : NM_WAIT_NOTHING };
    const uint64_t *args = task->call.args;
    bool timed = (row->limit == LIMIT_POINTER && args[row->limit_arg] != 0) ||
                 (row->limit == LIMIT_MILLISECONDS && (int32_t)args[row->limit_arg] >= 0);
    bool on_nothing = row->shape == SLEEPS || (row->shape == POLLS && (uint32_t)args[1] == 0) ||
                      (row->shape == SELECTS && (uint32_t)args[0] == 0);
    if (on_nothing)
        return (struct nm_wait){ timed ? NM_WAIT_TIME : NM_WAIT_EVENT, timed };
    if (row->shape == FUTEX && !timed && is_on_mutex(task))
        return (struct nm_wait){ NM_WAIT_MUTEX, false };
    bool on_event = row->shape == FUTEX || row->shape == SIGNAL || row->shape == EVENT;
    return (struct nm_wait){ on_event ? NM_WAIT_EVENT : NM_WAIT_DESCRIPTORS, timed };
}

double nm_wait_seconds(const struct nm_task *task)
{
    const struct call_row *row = row_of(task);
    const uint64_t *args = task->call.args;
    struct timespec limit;
    if (row == NULL || !nm_wait_of(task).timed)
        return DBL_MAX;
    if (row->limit == LIMIT_MILLISECONDS)
        return (int32_t)args[row->limit_arg] / 1e3;
    if (!read_memory(task->tid, args[row->limit_arg], &limit, sizeof limit))
        return DBL_MAX;
    double seconds =
        (double)limit.tv_sec + (double)limit.tv_nsec / (row->number == SYS_select ? 1e6 : 1e9);
    if (row->number != SYS_clock_nanosleep || (args[1] & TIMER_ABSTIME) == 0)
        return seconds;
    return clock_gettime((clockid_t)args[0], &limit) == 0
               ? seconds - (double)limit.tv_sec - (double)limit.tv_nsec / 1e9
               : DBL_MAX;
}

bool nm_wait_can_expire(const struct nm_task *task)
{
    const struct call_row *row = row_of(task);
    struct nm_wait wait = nm_wait_of(task);
    return wait.kind == NM_WAIT_TIME || (row != NULL && row->shape == POLLS && wait.timed);
}

struct fd_path {
    char text[48];
};

static struct fd_path path_of(pid_t tid, int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tid, fd);
    return path;
}

/* What the kernel calls the descriptor, such as "socket:[123]". */
static struct fd_path name_of(pid_t tid, int fd)
{
    struct fd_path name = { "" };
    if (readlink(path_of(tid, fd).text, name.text, sizeof name.text - 1) < 0)
        name.text[0] = '\0';
    return name;
}

static uint64_t socket_inode(const char *name)
{
    static const char start[] = "socket:[";
    return strncmp(name, start, strlen(start)) == 0 ? strtoull(name + strlen(start), NULL, 10) : 0;
}

static void add(struct survey *survey, struct awaited awaited)
{
    if (survey->count < MAX_AWAITED)
        survey->items[survey->count++] = awaited;
}

static uint64_t number_after(const char *text, const char *label, int base)
{
    const char *at = strstr(text, label);
    return at != NULL ? strtoull(at + strlen(label), NULL, base) : 0;
}

static void add_epoll_set(struct survey *survey, int fd)
{
    if (!nm_proc_read(survey->text, "%d/fdinfo/%d", survey->tid, fd))
        return;
    for (const char *at = nm_buffer_text(survey->text); (at = strstr(at, "tfd:")) != NULL; at++) {
        uint64_t events = number_after(at, "events:", 16);
        if ((events & (POLLIN | POLLOUT)) != 0)
            add(survey, (struct awaited){ (int)number_after(at, "tfd:", 10), (events & POLLIN) != 0,
                                          number_after(at, "ino:", 16) });
    }
}

static void add_fd(struct survey *survey, int fd, bool reading)
{
    struct fd_path name = name_of(survey->tid, fd);
    if (strcmp(name.text, "anon_inode:[eventpoll]") == 0)
        add_epoll_set(survey, fd);
    else
        add(survey, (struct awaited){ fd, reading, socket_inode(name.text) });
}

static void add_poll_set(struct survey *survey, uint64_t address, size_t count)
{
    struct pollfd fds[MAX_POLL_FDS];
    count = NM_MIN(count, NM_COUNT(fds));
    if (!read_memory(survey->tid, address, fds, count * sizeof *fds))
        return;
    for (size_t i = 0; i < count; i++)
        if (fds[i].fd >= 0 && fds[i].events != 0)
            add_fd(survey, fds[i].fd, (fds[i].events & (POLLIN | POLLRDNORM)) != 0);
}

static void add_select_set(struct survey *survey, uint64_t address, size_t count, bool reading)
{
    uint8_t bits[MAX_SELECT_FDS / CHAR_BIT] = { 0 };
    count = NM_MIN(count, MAX_SELECT_FDS);
    if (address == 0 || !read_memory(survey->tid, address, bits, (count + CHAR_BIT - 1) / CHAR_BIT))
        return;
    for (size_t fd = 0; fd < count; fd++)
        if (bits[fd / CHAR_BIT] >> fd % CHAR_BIT & 1)
            add_fd(survey, (int)fd, reading);
}

static void take_survey(struct survey *survey, const struct nm_task *task, struct nm_buffer *text)
{
    const struct call_row *row = row_of(task);
    const uint64_t *args = task->call.args;
    survey->tid = task->tid;
    survey->text = text;
    survey->count = 0;
    if (row == NULL)
        return;
    if (row->shape == READS_FD || row->shape == WRITES_FD) {
        add_fd(survey, (int)args[0], row->shape == READS_FD);
    } else if (row->shape == EPOLLS) {
        add_epoll_set(survey, (int)args[0]);
    } else if (row->shape == POLLS) {
        add_poll_set(survey, args[0], (uint32_t)args[1]);
    } else if (row->shape == SELECTS) {
        add_select_set(survey, args[1], (uint32_t)args[0], true);
        add_select_set(survey, args[2], (uint32_t)args[0], false);
    }
}

static bool is_among(uint64_t inode, struct nm_inodes inodes)
{
    for (size_t i = 0; inode != 0 && i < inodes.count; i++)
        if (inodes.items[i] == inode)
            return true;
    return false;
}

bool nm_wait_reads(const struct nm_task *task, struct nm_inodes sockets, struct nm_buffer *text)
{
    struct survey survey;
    take_survey(&survey, task, text);
    for (size_t i = 0; i < survey.count; i++)
        if (survey.items[i].reading && is_among(survey.items[i].inode, sockets))
            return true;
    return false;
}

static bool read_kind(pid_t tid, int fd, char kind[NM_SOCKET_KIND_SIZE])
{
    memset(kind, 0, NM_SOCKET_KIND_SIZE);
    return getxattr(path_of(tid, fd).text, "system.sockprotoname", kind, NM_SOCKET_KIND_SIZE - 1) >
           0;
}

bool nm_wait_socket_kind(const struct nm_task *task, const char *start,
                         char kind[NM_SOCKET_KIND_SIZE], struct nm_buffer *text)
{
    struct survey survey;
    take_survey(&survey, task, text);
    for (size_t i = 0; i < survey.count; i++)
        if (read_kind(task->tid, survey.items[i].fd, kind) &&
            strncmp(kind, start, strlen(start)) == 0)
            return true;
    return false;
}

bool nm_wait_is_on_pipe(const struct nm_task *task, uint64_t inode, struct nm_buffer *text)
{
    struct survey survey;
    struct fd_path name;
    snprintf(name.text, sizeof name.text, "pipe:[%" PRIu64 "]", inode);
    take_survey(&survey, task, text);
    for (size_t i = 0; i < survey.count; i++)
        if (nm_descriptor_is(task->tid, survey.items[i].fd, name.text))
            return true;
    return false;
}

bool nm_wait_is_on_network(const struct nm_task *task, struct nm_inodes except,
                           struct nm_buffer *text)
{
    struct survey survey;
    take_survey(&survey, task, text);
    for (size_t i = 0; i < survey.count; i++) {
        char protocol[NM_SOCKET_KIND_SIZE];
        if (survey.items[i].inode != 0 && !is_among(survey.items[i].inode, except) &&
            read_kind(task->tid, survey.items[i].fd, protocol) &&
            (strstr(protocol, "TCP") != NULL || strstr(protocol, "UDP") != NULL))
            return true;
    }
    return false;
}

bool nm_wait_will_end(const struct nm_task *task, struct nm_buffer *text)
{
    const struct call_row *row = row_of(task);
    if (nm_wait_of(task).timed)
        return true;
    /* The kernel does not show whether an alarm is set, only whether it would be caught. */
    if (row != NULL && row->shape == SIGNAL)
        return nm_proc_read(text, "%d/status", task->tid) &&
               (number_after(nm_buffer_text(text), "SigCgt:", 16) >> (SIGALRM - 1) & 1) != 0;
    struct survey survey;
    take_survey(&survey, task, text);
    for (size_t i = 0; i < survey.count; i++)
        if (strcmp(name_of(task->tid, survey.items[i].fd).text, "anon_inode:[timerfd]") == 0)
            return true;
    return false;
}

bool nm_descriptor_is(pid_t tid, int fd, const char *kind)
{
    return strncmp(name_of(tid, fd).text, kind, strlen(kind)) == 0;
}

bool nm_run_same_program(pid_t a, pid_t b)
{
    struct stat about[2];
    char path[32];
    for (int i = 0; i < 2; i++) {
        snprintf(path, sizeof path, "/proc/%d/exe", i == 0 ? a : b);
        if (stat(path, &about[i]) != 0)
            return true;
    }
    return about[0].st_dev == about[1].st_dev && about[0].st_ino == about[1].st_ino;
}

bool nm_process_holds(pid_t pid, uint64_t socket)
{
    NM_SCOPED_FD folder = nm_proc_folder(pid, "fd");
    struct nm_folder_listing listing = { .fd = folder };
    for (const char *name; (name = nm_folder_listing_next(&listing)) != NULL;)
        if (socket_inode(name_of(pid, (int)strtol(name, NULL, 10)).text) == socket)
            return true;
    return false;
}
