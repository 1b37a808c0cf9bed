/* Finds the length field by which a binary stream divides into messages. */
#ifndef NM_LEARN_LENGTH_PREFIX_H
#define NM_LEARN_LENGTH_PREFIX_H

#include "learn/number.h"
#include "learn/stream.h"

struct nm_length_prefix {
    const struct nm_number_form *form; /* NULL when there is no such field */
    size_t offset;
    /* The bytes after the field, less its value: 0 when it counts just those, negative when it
     * counts the header too, positive when it leaves out more header or a trailer. */
    int uncounted;
};

/* `other` holds the opposite direction's streams: both usually share their framing. */
struct nm_length_prefix nm_find_length_prefix(const struct nm_streams *streams,
                                              const struct nm_streams *other);

/* The size of the message at the start of the bytes, or 0 when they hold no whole one. */
size_t nm_length_prefix_measure(const struct nm_length_prefix *prefix, struct nm_span bytes);

#endif
