/* What a sleeping task waits for, told from the system call that it is in. */
#ifndef NM_PROCESS_WAITS_H
#define NM_PROCESS_WAITS_H

#include "process/tasks.h"

enum nm_wait_kind {
    NM_WAIT_UNKNOWN,
    NM_WAIT_NOTHING,     /* it is busy or dead */
    NM_WAIT_DESCRIPTORS, /* to read, write or accept */
    NM_WAIT_TIME,        /* a plain sleep */
    NM_WAIT_MUTEX,       /* with no time limit */
    NM_WAIT_EVENT,       /* a condition, a signal, a child, a file lock */
};

struct nm_wait {
    enum nm_wait_kind kind;
    bool timed;
};

/* Sockets go by their inode numbers. */
struct nm_inodes {
    const uint64_t *items;
    size_t count;
};

struct nm_wait nm_wait_of(const struct nm_task *task);

/* The time limit that it gave, in seconds; very large when there is none, or it is a time of day.
 */
double nm_wait_seconds(const struct nm_task *task);

/* Whether making its system call return 0 is just as if the time limit had passed. */
bool nm_wait_can_expire(const struct nm_task *task);

/* These read the task's memory and descriptors, using `text` for the purpose. */
bool nm_wait_reads(const struct nm_task *task, struct nm_inodes sockets, struct nm_buffer *text);

enum { NM_SOCKET_KIND_SIZE = 32 };

/* Whether it waits on a socket whose kind, by the kernel's name for it, starts so. */
bool nm_wait_socket_kind(const struct nm_task *task, const char *start,
                         char kind[NM_SOCKET_KIND_SIZE], struct nm_buffer *text);
bool nm_wait_is_on_pipe(const struct nm_task *task, uint64_t inode, struct nm_buffer *text);

/* Whether it waits on a TCP or UDP socket that is not one of these. */
bool nm_wait_is_on_network(const struct nm_task *task, struct nm_inodes except,
                           struct nm_buffer *text);

/* Whether time alone will wake it: by a time limit, a timerfd or an alarm. */
bool nm_wait_will_end(const struct nm_task *task, struct nm_buffer *text);

/* Whether the kernel's name for the descriptor starts so, as with "pipe:" or "socket:". */
bool nm_descriptor_is(pid_t tid, int fd, const char *kind);

/* True also where that cannot be told. */
bool nm_run_same_program(pid_t a, pid_t b);

/* Whether the process has the socket open. */
bool nm_process_holds(pid_t pid, uint64_t socket);

#endif
