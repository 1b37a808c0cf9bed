/* The pipes and Unix sockets of a family: who holds each end, and whom a write wakes. In a lone
 * process no descriptor has an end, and nothing here does anything. */
#ifndef NM_SHIM_SESSION_IO_ENDS_H
#define NM_SHIM_SESSION_IO_ENDS_H

#include "session/io/descriptors.h"

#include <poll.h>
#include <sys/socket.h>

/* Gives the descriptor its end, if it is a pipe or a Unix socket. */
void nm_end_find(long fd);
/* After the call that has made or changed them. */
void nm_ends_pair(long first, long second);
void nm_end_connected(long fd);
void nm_end_accepted(long fd, const struct nm_fd *listener);
void nm_end_shut(const struct nm_fd *entry);
void nm_end_written(const struct nm_fd *entry);
void nm_end_read(const struct nm_fd *entry);
void nm_end_polled(const struct pollfd *look);

/* Whether it leads to a member, so that no answer can come in real time. */
bool nm_end_is_inside(const struct nm_fd *entry);
/* 0 where the kernel's answer is right. */
int nm_end_peer_pid(const struct nm_fd *entry);
/* What the kernel cannot know, as poll would give it: that the other end is shut or closed. */
short nm_end_hang_up(const struct nm_fd *entry);
bool nm_end_is_empty(const struct nm_fd *entry);

/* Descriptors that a message carries, once it has been sent or received. */
void nm_parcels_send(const struct msghdr *message);
void nm_parcels_receive(const struct msghdr *message);
bool nm_parcels_hold(enum nm_fd_kind kind);

/* Says that the member holds this process's descriptors, or else none. */
void nm_ends_publish(unsigned member, bool holds);

#endif
