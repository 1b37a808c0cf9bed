/* What Wireshark's dissectors make of recordings. We write them as one capture, tshark turns that
 * into PDML, and each field that it names is then found again in the recorded bytes. */
#ifndef NM_FORMATS_DISSECTION_H
#define NM_FORMATS_DISSECTION_H

#include "formats/recording.h"

struct nm_dissected_field {
    struct nm_span name;    /* "dns.qry.name"; empty for a line that only has a text */
    struct nm_span meaning; /* of its value, or that text: "Standard query"; may be empty */
    size_t offset, size;    /* in its message */
    size_t parent;          /* among the message's fields, or NM_NOT_FOUND */
    bool has_children;
    bool is_number, little_endian;
};

struct nm_dissected_message {
    size_t offset, size;                        /* in all that its sender sent */
    NM_ARRAY(struct nm_dissected_field) fields; /* parents first */
};

struct nm_dissected_messages {
    struct nm_dissected_message *items; /* in order, and apart */
    size_t count, capacity;
};

struct nm_dissection {
    struct nm_dissected_messages from[2]; /* by sender */
};

/* All zeroes where nothing was dissected. */
struct nm_dissections {
    const char *protocol;        /* Wireshark's name for it */
    struct nm_dissection *items; /* one for each recording */
    size_t count;
    size_t malformed; /* packets from clients */
};

/* Appends a capture of the first recordings over this transport, as far as learning needs them.
 * All of them get this server port. */
void nm_dissection_capture(const struct nm_recordings *recordings, enum nm_transport transport,
                           uint16_t port, struct nm_buffer *out);

/* Reads tshark's PDML for such a capture. The result lives in the arena. */
NM_MUST_USE enum nm_status nm_dissections_read(struct nm_span pdml,
                                               const struct nm_recordings *recordings,
                                               struct nm_arena *arena, struct nm_dissections *out,
                                               struct nm_error *err);

/* The message that starts at this offset, or NULL. */
const struct nm_dissected_message *nm_dissected_at(const struct nm_dissected_messages *messages,
                                                   size_t offset);

#endif
