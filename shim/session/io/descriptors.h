/* The server's descriptors: what each one is. */
#ifndef NM_SHIM_SESSION_IO_DESCRIPTORS_H
#define NM_SHIM_SESSION_IO_DESCRIPTORS_H

#include "session/base/calls_x86_64.h"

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
    bool is_stream : 1;  /* a stream socket */
    bool is_reset : 1;   /* a connection that was written to after nearmiss closed it */
    uint16_t port;       /* of a listener or second connection, at the server's end */
    uint16_t end;        /* in a family: see ends.h */
    uint32_t serial;     /* which client, second connection, epoll set or file of the journal */
    int64_t offset;
};

void nm_descriptors_start(void);
/* One that is out of range gives an entry that is closed. */
struct nm_fd *nm_fd(long fd);
void nm_fd_set_kind(long fd, enum nm_fd_kind kind);
bool nm_fd_any(enum nm_fd_kind kind);
uint64_t nm_inode_of(long fd);
/* Above every descriptor that is open. */
int nm_fd_limit(void);
/* -1 when there is none. */
int nm_fd_find(enum nm_fd_kind kind, int from);

/* Before a call that makes descriptors, and then for each. nm_fd_opened passes errors on. */
void nm_descriptors_flush(void);
long nm_fd_opened(long fd, enum nm_fd_kind kind);
/* For one that is new here, and that another process or program knew by this entry. */
void nm_fd_inherit(long fd, const struct nm_fd *entry);
/* Before the kernel's descriptor is closed, replaced or altered. */
void nm_fd_note_change(long fd);
/* Before its status flags are set. */
void nm_fd_note_flags(int fd);
/* Before a call that uses a file's offset. */
void nm_fd_place(long fd);
/* The server has done something that may wake one of its own descriptors. */
void nm_descriptors_stir(void);
bool nm_fd_is_silent(const struct nm_fd *entry);

/* In the process that is saving, then in the saved one, then in each fork of that. */
void nm_descriptors_prepare_to_save(void);
void nm_descriptors_save(void);
bool nm_descriptors_undo(void);

long nm_on_close(struct nm_syscall *call);
long nm_on_close_range(struct nm_syscall *call);
long nm_on_dup(struct nm_syscall *call);
long nm_on_dup3(struct nm_syscall *call);

#endif
