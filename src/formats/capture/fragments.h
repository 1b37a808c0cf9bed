/* Joins the fragments of IP datagrams. */
#ifndef NM_FORMATS_CAPTURE_FRAGMENTS_H
#define NM_FORMATS_CAPTURE_FRAGMENTS_H

#include "base/arena.h"
#include "base/map.h"

struct nm_fragment {
    uint64_t datagram; /* equal for the fragments of one */
    size_t offset;
    bool is_last;
    struct nm_span bytes;
};

/* Start with { .arena = arena }. */
struct nm_fragments {
    struct nm_arena *arena;
    struct nm_map places; /* of each datagram in the array, plus 1 */
    NM_ARRAY(struct nm_partial_datagram) datagrams;
};

/* True when this fragment completes its datagram, which then lives in the arena. */
NM_MUST_USE bool nm_fragments_add(struct nm_fragments *fragments,
                                  const struct nm_fragment *fragment, struct nm_span *whole);

void nm_fragments_free(struct nm_fragments *fragments);

#endif
