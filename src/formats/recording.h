/* One conversation as it went over the wire, before any description gives it meaning. Moments put
 * those of several connections in order: they count from 1, and are 0 where unknown. */
#ifndef NM_FORMATS_RECORDING_H
#define NM_FORMATS_RECORDING_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/transport.h"

enum nm_sender { NM_FROM_CLIENT, NM_FROM_SERVER };

/* What one end wrote at once: a datagram, a TCP segment, or a whole raw stream. Over TCP a chunk
 * may hold several messages, or part of one. */
struct nm_chunk {
    enum nm_sender sender;
    struct nm_span bytes;
    size_t moment;
};

/* A further TCP connection between the same two hosts, opened during the conversation. */
struct nm_side_connection {
    size_t opened_after; /* how many chunks came before its first packet */
    size_t used_after;   /* and before its first byte */
    enum nm_sender opener;
    uint16_t port; /* that the opener connected to */
    struct nm_span from_client;
    size_t bytes_from_server;
};

struct nm_recordings {
    struct nm_recording *items;
    size_t count, capacity;
};

/* All zeroes is an empty TCP conversation. Its arrays live in an arena. */
struct nm_recording {
    enum nm_transport transport;
    uint16_t client_port, server_port; /* 0 where unknown */
    bool client_chunks_are_messages;   /* the source kept the bounds of each message */
    bool is_end_to_end;                /* its one chunk may be several datagrams */
    NM_ARRAY(struct nm_chunk) chunks;  /* in the order sent */
    NM_ARRAY(struct nm_side_connection) sides;

    size_t opened_at, left_at; /* moments; it is left when the client closes or resets it */
    bool was_reset;
    struct nm_recordings others; /* the further connections of one test, which have no others */
};

/* Copies the bytes. Over TCP, adds nothing when there are none. */
void nm_recording_add(struct nm_recording *recording, struct nm_arena *arena, enum nm_sender sender,
                      struct nm_span bytes);

void nm_recording_add_at(struct nm_recording *recording, struct nm_arena *arena,
                         enum nm_sender sender, struct nm_span bytes, size_t moment);

/* Itself for 0, and else one of its others, which is made if need be. That may move the rest. */
struct nm_recording *nm_recording_of(struct nm_recording *recording, unsigned connection,
                                     struct nm_arena *arena);

/* Appends, for each group of connections to one port that were open together, a recording that has
 * them all. Those given must be in the order of their opening, and are shared. */
void nm_recordings_add_overlaps(struct nm_recordings *recordings, struct nm_arena *arena);

/* A copy that lives wholly in the arena. */
struct nm_recording nm_recording_copy(const struct nm_recording *recording, struct nm_arena *arena);

/* Exchanges its two senders, to and from the view of a protocol that plays the server. */
void nm_recording_mirror(struct nm_recording *recording);

bool nm_recording_has(const struct nm_recording *recording, enum nm_sender sender);

/* The port that the clients of all these datagram sessions send from, unless a kernel chose it; or
 * 0.
 */
uint16_t nm_recordings_fixed_port(const struct nm_recordings *recordings);

/* Appends all that one end sent. */
void nm_recording_stream(const struct nm_recording *recording, enum nm_sender sender,
                         struct nm_buffer *out);

#endif
