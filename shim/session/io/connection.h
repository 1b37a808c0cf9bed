/* The session's connections. One that is not named is that of the client in use. */
#ifndef NM_SHIM_SESSION_IO_CONNECTION_H
#define NM_SHIM_SESSION_IO_CONNECTION_H

#include "session/io/address.h"
#include "session/io/descriptors.h"

#include <poll.h>

/* A member that joins with no connection of its own gives -1. */
void nm_connection_start(int fd);
/* Reads the datagram that opens a session, if that is what waits. */
bool nm_connection_take_opening(int fd);
/* For a client that is about to send its first datagram there. */
void nm_connection_take_callee(const union nm_socket_address *address);
void nm_connection_obey(const struct nm_order *order);
void nm_connection_hang_up(void);
bool nm_connection_is_closed(void);
bool nm_connection_is_stream(void);
uint16_t nm_connection_port(void);
bool nm_connection_is_client(const void *address, size_t size);
/* Datagrams go to this socket from now on, if it is connected to nearmiss or has another port. */
void nm_connection_follow(long fd, bool is_connected);
bool *nm_connection_nonblocking(struct nm_fd *entry);
/* What a thread that reads it waits on. */
unsigned nm_connection_wait_kind(const struct nm_fd *entry);
size_t nm_connection_unread(const struct nm_fd *entry);
/* As poll would give them. */
short nm_connection_events(const struct nm_fd *entry);
long nm_connection_receive(struct nm_fd *entry, struct msghdr *message, int flags);
long nm_connection_send(struct nm_fd *entry, const struct msghdr *message, int flags);
void nm_connection_shut(const struct nm_fd *entry, int how);
long nm_connection_name(const struct nm_fd *entry, bool of_peer, void *out, socklen_t *size);
/* The server's two ways to get the second connection. It gets a new client so too. */
bool nm_connection_calls_at(long listener);
long nm_connection_accept(const struct nm_fd *listener, int flags);
bool nm_side_connect(long fd, const union nm_socket_address *address);

#endif
