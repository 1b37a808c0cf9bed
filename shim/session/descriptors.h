/* The server's descriptors: what each one is, and the calls on them. */
#ifndef NM_SHIM_SESSION_DESCRIPTORS_H
#define NM_SHIM_SESSION_DESCRIPTORS_H

#include "session.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

/* Numbers from here up are the library's. */
enum { NM_FD_LIMIT = 768 };

enum nm_fd_kind {
    NM_FD_UNKNOWN, /* closed, or made by a call that is not followed */
    NM_FD_CLOSED,  /* as far as the server knows: closing it for real waits until that matters */
    NM_FD_FILE,
    NM_FD_CHANNEL,  /* a pipe, eventfd or socket pair whose other end is in this process too */
    NM_FD_SOCKET,   /* any other socket or device */
    NM_FD_RELATIVE, /* leads to another process of the server, which no snapshot holds */

    /* These never reach the kernel. */
    NM_FD_CONNECTION,
    NM_FD_SIDE,
    NM_FD_LISTENER,
    NM_FD_OUTPUT, /* standard error, or a log */
    NM_FD_RANDOM,
    NM_FD_EPOLL,
};

struct nm_fd {
    uint8_t kind;
    bool is_saved : 1;   /* the saved process has it too */
    bool is_silent : 1;  /* it had nothing to read at saving */
    bool is_placed : 1;  /* a saved file that has been moved to `offset` in this session */
    bool is_young : 1;   /* a file opened for writing since the connection came */
    bool is_nonblocking; /* a listener */
    bool has_caller : 1; /* a listener, to which the second connection is being made */
    bool is_stream : 1;  /* a stream socket */
    bool is_reset : 1;   /* a connection that was written to after nearmiss closed it */
    uint16_t port;       /* of a listener or second connection, at the server's end */
    uint32_t serial;     /* which second connection, epoll set or file of the journal */
    int64_t offset;
};

union nm_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* descriptors.c */

void nm_descriptors_start(void);
/* One that is out of range gives an entry that is closed. */
struct nm_fd *nm_fd(long fd);
void nm_fd_set_kind(long fd, enum nm_fd_kind kind);
bool nm_fd_any(enum nm_fd_kind kind);
/* -1 when there is none. */
int nm_fd_find(enum nm_fd_kind kind, int from);
/* Closes it, and gives a copy that the server cannot touch. */
long nm_fd_hide(long fd);

/* Before a call that makes descriptors, and then for each. nm_fd_opened passes errors on. */
void nm_descriptors_flush(void);
long nm_fd_opened(long fd, enum nm_fd_kind kind);
/* Before a call that uses a file's offset. */
void nm_fd_place(long fd);
/* The server has done something that may wake one of its own descriptors. */
void nm_descriptors_stir(void);
bool nm_fd_is_silent(const struct nm_fd *entry);

/* Again once it is known which process serves. */
void nm_descriptors_find_relatives(void);
/* In the process that is saving, then in the saved one, then in each fork of that. */
void nm_descriptors_prepare_to_save(void);
void nm_descriptors_save(void);
bool nm_descriptors_undo(void);

long nm_on_close(struct nm_syscall *call);
long nm_on_close_range(struct nm_syscall *call);
long nm_on_dup(struct nm_syscall *call);
long nm_on_dup3(struct nm_syscall *call);
long nm_on_fcntl(struct nm_syscall *call);
long nm_on_ioctl(struct nm_syscall *call);

/* classify.c */

/* Asks the kernel what a descriptor is. */
void nm_fd_classify(int fd);
bool nm_fd_leads_to_relative(int fd);

/* files.c */

long nm_on_open(struct nm_syscall *call);
long nm_on_file_change(struct nm_syscall *call);
long nm_on_pwrite(struct nm_syscall *call);
long nm_on_file_position(struct nm_syscall *call);
long nm_on_new_channel(struct nm_syscall *call);
long nm_on_new_pair(struct nm_syscall *call);
long nm_on_new_device(struct nm_syscall *call);

/* journal.c */

enum { NM_AT_OFFSET = -1 };

/* Before a write to a file. Where it cannot be undone here, nearmiss is told to undo it. */
void nm_journal_write(long fd, int64_t offset, size_t size);
/* For a session that is being saved. */
void nm_journal_keep_changes(void);
void nm_journal_undo(void);

/* connection.c: the session's connection, and its second one */

void nm_connection_start(int fd);
/* Reads the datagram that opens a session, if that is what waits. */
bool nm_connection_take_opening(int fd);
void nm_connection_obey(const struct nm_order *order);
void nm_connection_end_step(void);
void nm_connection_hang_up(void);
bool nm_connection_is_closed(void);
uint16_t nm_connection_port(void);
bool nm_connection_is_client(const void *address, size_t size);
/* Datagrams go to this socket from now on, if it is connected to nearmiss or has another port. */
void nm_connection_follow(long fd, bool is_connected);
bool *nm_connection_nonblocking(struct nm_fd *entry);
size_t nm_connection_unread(const struct nm_fd *entry);
/* As poll would give them. */
short nm_connection_events(const struct nm_fd *entry);
long nm_connection_receive(struct nm_fd *entry, struct msghdr *message, int flags);
long nm_connection_send(struct nm_fd *entry, const struct msghdr *message, int flags);
void nm_connection_shut(const struct nm_fd *entry, int how);
void nm_connection_name(const struct nm_fd *entry, bool of_peer, void *out, socklen_t *size);
/* The server's two ways to get the second connection. */
long nm_side_accept(struct nm_fd *listener, int flags);
bool nm_side_connect(long fd, const union nm_socket_address *address);

/* sockets.c */

uint16_t nm_address_port(const union nm_socket_address *address);

long nm_on_socket(struct nm_syscall *call);
long nm_on_bind(struct nm_syscall *call);
long nm_on_listen(struct nm_syscall *call);
long nm_on_accept(struct nm_syscall *call);
long nm_on_connect(struct nm_syscall *call);
long nm_on_shutdown(struct nm_syscall *call);
long nm_on_socket_name(struct nm_syscall *call);
long nm_on_setsockopt(struct nm_syscall *call);

/* transfer.c */

long nm_on_read(struct nm_syscall *call);
long nm_on_write(struct nm_syscall *call);
long nm_on_many_messages(struct nm_syscall *call);
long nm_on_sendfile(struct nm_syscall *call);

/* polling.c */

/* Fills in revents without waiting, and adds to *on what a wait would be for. */
long nm_poll_now(struct pollfd *fds, size_t count, unsigned *on);
/* 0 once the descriptor is ready, or else what the call should return. */
long nm_await(long fd, short events, bool is_nonblocking);
/* The same, asking the kernel whether the descriptor blocks. */
long nm_await_kernel(long fd, short events, int message_flags);

/* A look at some descriptors. It writes its results when there are any, or when it is the last. */
typedef long nm_look(struct nm_syscall *call, unsigned *on, bool is_last);
long nm_poll_until(struct nm_syscall *call, nm_look *look, int64_t deadline, const uint64_t *mask);
int64_t nm_deadline_in_milliseconds(int milliseconds);

long nm_on_poll(struct nm_syscall *call);
long nm_on_select(struct nm_syscall *call);

/* epoll.c */

/* Takes over a set that the kernel holds, or a new one. */
void nm_epoll_adopt(int fd);
void nm_epoll_forget(int fd);
/* Lets each descriptor give another edge. */
void nm_epoll_rearm(void);
bool nm_epoll_is_ready(const struct nm_fd *set, unsigned *on);

long nm_on_epoll_create(struct nm_syscall *call);
long nm_on_epoll_ctl(struct nm_syscall *call);
long nm_on_epoll_wait(struct nm_syscall *call);

#endif
