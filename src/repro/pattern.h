/* A Python regular expression that finds one field of a reply, so that a reproducer needs no
 * parser. It follows fixed sizes and literals, and skips what lies between them. */
#ifndef NM_REPRO_PATTERN_H
#define NM_REPRO_PATTERN_H

#include "base/buffer.h"
#include "protocol/model.h"

struct nm_reply_pattern {
    struct nm_buffer text;       /* with one group; the caller frees it */
    const struct nm_type *field; /* NULL for the whole reply */
    const struct nm_type
        *size; /* not NULL: the group starts at this field, which sizes the other */
};

/* False when nothing marks the field's place. */
NM_MUST_USE bool nm_reply_pattern(const struct nm_protocol *protocol, const struct nm_path *path,
                                  struct nm_reply_pattern *out);

#endif
