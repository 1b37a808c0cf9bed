/* Which bytes of a binary reply give its class. */
#ifndef NM_LEARN_REPLY_CLASSES_H
#define NM_LEARN_REPLY_CLASSES_H

#include "learn/study.h"

enum { NM_REPLY_HEAD_SIZE = 48 }; /* bytes of a reply that are looked at */

/* A reply's first bytes, with a varint taken as one, so that columns line up. */
struct nm_reply_head {
    uint8_t bytes[NM_REPLY_HEAD_SIZE];
    size_t size, whole_size;
};

struct nm_reply_sample {
    const struct nm_exchange *exchange; /* NULL for a broken message */
    struct nm_span request;
    struct nm_reply_head reply;
    uint64_t changing; /* a bit for each column that differed on the live server */
};

struct nm_columns {
    size_t from, size;
};

struct nm_reply_classes {
    const struct nm_length_prefix *prefix;
    NM_ARRAY(struct nm_reply_sample) samples, later, probes; /* a turn's first reply; its others */
    size_t type_column;                                      /* or NM_NOT_FOUND */
    size_t header_size; /* up to the end of the length and the type */
    struct nm_columns in_header;
    bool has_copied_flags;          /* some bits of that status are the request's own */
    struct nm_columns in_body[256]; /* by type */
    const char *accepted, *refused; /* classes in quotes, each after a blank */
};

static inline size_t nm_prefix_end(const struct nm_length_prefix *prefix)
{
    return prefix->form ? prefix->offset + NM_MAX(prefix->form->width, 1) : 0;
}

/* False when there are no replies. The result lives in the study's arena. */
bool nm_find_reply_classes(struct nm_study *study, struct nm_reply_classes *classes);

#endif
