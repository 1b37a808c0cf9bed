/* Finds the length field by which a binary stream divides into messages. */
#ifndef NM_LEARN_LENGTH_PREFIX_H
#define NM_LEARN_LENGTH_PREFIX_H

#include "base/map.h"
#include "learn/number.h"
#include "learn/stream.h"

struct nm_length_prefix {
    const struct nm_number_form *form; /* NULL when there is no such field */
    size_t offset;
    /* The bytes after the field, less its value: 0 when it counts just those, negative when it
     * counts the header too, positive when it leaves out more header or a trailer. */
    int uncounted;
};

/* Some protocols open with a signature or a version, and only then settle into their framing. */
enum { NM_MOST_OPENINGS = 3 };

/* `other` holds the opposite direction's streams: both usually share their framing. `refuted` is a
 * set of offsets where there is no length. `margin` asks for so many more bits of evidence. */
struct nm_length_prefix nm_find_length_prefix(const struct nm_streams *streams,
                                              const struct nm_streams *other,
                                              const struct nm_map *refuted, double margin);

/* After how many chunks the prefix divides the stream: to its end, or for a good while. Or else
 * NM_NOT_FOUND. */
size_t nm_length_prefix_openings(const struct nm_length_prefix *prefix,
                                 const struct nm_stream *stream);

/* The size of the message at the start of the bytes, or 0 when they hold no whole one. */
size_t nm_length_prefix_measure(const struct nm_length_prefix *prefix, struct nm_span bytes);

#endif
