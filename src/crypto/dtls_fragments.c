/* Handshake messages in fragments, which may overlap and come in any order: RFC 6347 4.2.3. */
#include "crypto/dtls_state.h"
#include "crypto/reading.h"

enum {
    NAME_SIZE = 6, /* the type, length and message_seq, which all of a message's fragments share */
    LARGEST_BODY = UINT16_MAX - NM_DTLS_MESSAGE_HEADER_SIZE, /* that one record can show */
    MOST_REMEMBERED = 128, /* a chain of certificates under a small MTU has some 50 fragments */
    HELLO_VERIFY_REQUEST = 3,
};

struct nm_dtls_fragment {
    const struct nm_dtls_fragment *earlier;
    size_t count; /* with the earlier ones */
    struct nm_span name, bytes;
    size_t offset;
};

static const struct nm_dtls_fragment *remember(struct nm_arena *arena,
                                               const struct nm_dtls_fragment *list,
                                               struct nm_dtls_fragment fragment)
{
    struct nm_dtls_fragment *kept = NM_NEW(arena, struct nm_dtls_fragment, 1);
    *kept = fragment;
    kept->earlier = list != NULL && list->count < MOST_REMEMBERED ? list : NULL;
    kept->count = kept->earlier != NULL ? list->count + 1 : 1;
    return kept;
}

/* How far the fragments of the newest one's message reach with no gap. */
static size_t covered(const struct nm_dtls_fragment *newest)
{
    size_t end = 0;
    for (size_t before = SIZE_MAX; end != before;) {
        before = end;
        for (const struct nm_dtls_fragment *at = newest; at != NULL; at = at->earlier)
            if (at->offset <= end && nm_span_equal(at->name, newest->name))
                end = NM_MAX(end, at->offset + at->bytes.size);
    }
    return end;
}

static uint8_t *new_fragment(struct nm_arena *arena, struct nm_span name, size_t offset,
                             size_t size)
{
    uint8_t *bytes = NM_NEW(arena, uint8_t, NM_DTLS_MESSAGE_HEADER_SIZE + size);
    memcpy(bytes, name.bytes, NAME_SIZE);
    nm_put_number(bytes + NAME_SIZE, 3, offset);
    nm_put_number(bytes + NAME_SIZE + 3, 3, size);
    return bytes;
}

struct nm_span nm_dtls_fragment(struct nm_arena *arena, struct nm_span message, size_t offset,
                                size_t size)
{
    uint8_t *bytes = new_fragment(arena, message, offset, size);
    memcpy(bytes + NM_DTLS_MESSAGE_HEADER_SIZE,
           message.bytes + NM_DTLS_MESSAGE_HEADER_SIZE + offset, size);
    return nm_span_of(bytes, NM_DTLS_MESSAGE_HEADER_SIZE + size);
}

/* Joins the newest one's message, and leaves the fragments of others in the list. */
static struct nm_span join(struct nm_arena *arena, const struct nm_dtls_fragment **list,
                           size_t size)
{
    const struct nm_dtls_fragment *newest = *list;
    uint8_t *message = new_fragment(arena, newest->name, 0, size);
    *list = NULL;
    for (const struct nm_dtls_fragment *at = newest; at != NULL; at = at->earlier) {
        if (!nm_span_equal(at->name, newest->name))
            *list = remember(arena, *list, *at);
        else if (at->bytes.size > 0)
            memcpy(message + NM_DTLS_MESSAGE_HEADER_SIZE + at->offset, at->bytes.bytes,
                   at->bytes.size);
    }
    return nm_span_of(message, NM_DTLS_MESSAGE_HEADER_SIZE + size);
}

struct nm_span nm_dtls_reassemble(const struct nm_hook_context *context, enum nm_party from,
                                  struct nm_cursor *record)
{
    struct nm_dtls_state *state = context->state;
    struct nm_span all = nm_cursor_rest(record);
    struct nm_dtls_fragment fragment = { .name = nm_span_slice(all, 0, NAME_SIZE) };
    uint64_t type = nm_take_number(record, 1), size = nm_take_number(record, 3);
    nm_take(record, 2); /* message_seq */
    fragment.offset = nm_take_number(record, 3);
    uint64_t fragment_size = nm_take_number(record, 3);
    fragment.bytes = nm_take(record, fragment_size);
    if (all.size < NM_DTLS_MESSAGE_HEADER_SIZE + fragment_size || size > LARGEST_BODY ||
        fragment.offset + fragment_size > size) {
        nm_take(record, SIZE_MAX);
        return all;
    }
    state->fragments[from] = remember(context->arena, state->fragments[from], fragment);
    if (covered(state->fragments[from]) < size)
        return NM_SPAN("");

    fragment.bytes = join(context->arena, &state->fragments[from], size);
    /* A server keeps no state before the cookie, so each such request is a new answer. */
    if (type == HELLO_VERIFY_REQUEST)
        return fragment.bytes;
    for (const struct nm_dtls_fragment *at = state->whole[from]; at != NULL; at = at->earlier)
        if (nm_span_equal(at->bytes, fragment.bytes))
            return NM_SPAN("");
    state->whole[from] = remember(context->arena, state->whole[from], fragment);
    return fragment.bytes;
}
