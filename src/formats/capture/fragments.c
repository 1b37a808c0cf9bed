#include "formats/capture/fragments.h"

/* Enough for the largest datagram over a link of 576 bytes. It bounds the work for each fragment.
 */
enum { MOST_FRAGMENTS = 128 };

struct nm_partial_datagram {
    NM_ARRAY(struct nm_fragment) parts; /* by offset */
};

/* The datagram's size, or 0 while a part is missing. */
static size_t complete_size(const struct nm_partial_datagram *datagram)
{
    size_t reached = 0;
    for (size_t i = 0; i < datagram->parts.count; i++) {
        const struct nm_fragment *part = &datagram->parts.items[i];
        if (part->offset > reached)
            return 0;
        reached = NM_MAX(reached, part->offset + part->bytes.size);
        if (part->is_last)
            return reached;
    }
    return 0;
}

static void insert(struct nm_partial_datagram *datagram, struct nm_arena *arena,
                   struct nm_fragment fragment)
{
    fragment.bytes = nm_arena_copy(arena, fragment.bytes);
    NM_ARENA_PUSH(arena, datagram->parts, fragment);
    size_t at = datagram->parts.count - 1;
    for (; at > 0 && datagram->parts.items[at - 1].offset > fragment.offset; at--)
        datagram->parts.items[at] = datagram->parts.items[at - 1];
    datagram->parts.items[at] = fragment;
}

bool nm_fragments_add(struct nm_fragments *fragments, const struct nm_fragment *fragment,
                      struct nm_span *whole)
{
    uint64_t *place = nm_map_at(&fragments->places, fragment->datagram);
    if (*place == 0) {
        NM_PUSH(fragments->datagrams, (struct nm_partial_datagram){ 0 });
        *place = fragments->datagrams.count;
    }
    struct nm_partial_datagram *datagram = &fragments->datagrams.items[*place - 1];
    if (datagram->parts.count == MOST_FRAGMENTS)
        return false;
    insert(datagram, fragments->arena, *fragment);
    size_t size = complete_size(datagram);
    if (size == 0)
        return false;

    uint8_t *bytes = NM_NEW(fragments->arena, uint8_t, size);
    for (size_t i = 0; i < datagram->parts.count; i++) {
        const struct nm_fragment *part = &datagram->parts.items[i];
        if (part->offset < size)
            memcpy(bytes + part->offset, part->bytes.bytes,
                   NM_MIN(part->bytes.size, size - part->offset));
    }
    datagram->parts.count = 0; /* senders use an id again */
    *whole = nm_span_of(bytes, size);
    return true;
}

void nm_fragments_free(struct nm_fragments *fragments)
{
    nm_map_free(&fragments->places);
    free(fragments->datagrams.items);
}
