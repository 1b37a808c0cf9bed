#include "triage/fillings.h"

#include "fault/heap_fault.h"

struct filled_reply {
    struct nm_span bytes;
    const struct nm_message *message;
};

struct nm_filled_run {
    NM_ARRAY(struct filled_reply) replies;
};

bool nm_has_other_filling(size_t run)
{
    return __builtin_parityl(run);
}

static struct nm_span plain_bytes(const struct nm_event *event)
{
    return event->root != NULL ? event->root->bytes : event->wire;
}

void nm_filled_runs_add(struct nm_filled_runs *all, const struct nm_run *run)
{
    struct nm_filled_run copy = { 0 };
    for (size_t i = 0; i < run->session->events.count; i++) {
        const struct nm_event *event = run->session->events.items[i];
        if (event->from == NM_SERVER)
            NM_ARENA_PUSH(&all->arena, copy.replies,
                          (struct filled_reply){ nm_arena_copy(&all->arena, plain_bytes(event)),
                                                 event->message });
    }
    NM_PUSH(all->runs, copy);
}

void nm_filled_runs_clear(struct nm_filled_runs *all)
{
    all->runs.count = 0;
    nm_arena_reset(&all->arena);
}

void nm_filled_runs_free(struct nm_filled_runs *all)
{
    free(all->runs.items);
    nm_arena_free(&all->arena);
}

/* -1 where the run has none. */
static int byte_at(const struct nm_filled_run *run, size_t reply, size_t offset)
{
    if (reply >= run->replies.count || offset >= run->replies.items[reply].bytes.size)
        return -1;
    return run->replies.items[reply].bytes.bytes[offset];
}

static bool follows_filling(const struct nm_filled_runs *all, size_t reply, size_t offset)
{
    const struct nm_filled_run *runs = all->runs.items;
    int bytes[] = { byte_at(&runs[0], reply, offset), byte_at(&runs[1], reply, offset) };
    bool follows = bytes[1] >= 0 && bytes[0] != bytes[1];
    for (size_t i = 2; follows && i < all->runs.count; i++)
        follows = byte_at(&runs[i], reply, offset) == bytes[nm_has_other_filling(i)];
    return follows;
}

bool nm_filled_runs_differ(const struct nm_filled_runs *all, struct nm_filled_place *out)
{
    const struct nm_filled_run *first = all->runs.items;
    *out = (struct nm_filled_place){ 0 };
    for (size_t i = 0; all->runs.count > 1 && i < first->replies.count && out->count == 0; i++) {
        const struct filled_reply *reply = &first->replies.items[i];
        for (size_t at = reply->bytes.size; at-- > 0;)
            if (follows_filling(all, i, at))
                *out = (struct nm_filled_place){ i, at, out->count + 1, reply->bytes.bytes[at],
                                                 reply->message };
    }
    return out->count > 0;
}

bool nm_filled_place_moved(const struct nm_filled_place *place, const struct nm_run *run)
{
    for (size_t i = 0, replies = 0; i < run->session->events.count; i++) {
        const struct nm_event *event = run->session->events.items[i];
        if (event->from == NM_SERVER && replies++ == place->reply)
            return place->offset < plain_bytes(event).size &&
                   plain_bytes(event).bytes[place->offset] != place->usual;
    }
    return false;
}

static bool holds_filling(const struct nm_event *event)
{
    /* Random bytes have three in a row once in 16 MB. */
    static const uint8_t row[] = { NM_HEAP_FILLING, NM_HEAP_FILLING, NM_HEAP_FILLING };
    struct nm_span bytes = plain_bytes(event);
    return bytes.size >= sizeof row && memchr(bytes.bytes, NM_HEAP_FILLING, bytes.size) != NULL &&
           memmem(bytes.bytes, bytes.size, row, sizeof row) != NULL;
}

const struct nm_event *nm_reply_with_filling(const struct nm_run *run)
{
    const struct nm_session *session = run->session;
    size_t at = run->resumed_at > 0 ? run->turns[run->resumed_at - 1].end_event : 0;
    while (at < session->events.count && (session->events.items[at]->from != NM_SERVER ||
                                          !holds_filling(session->events.items[at])))
        at++;
    if (at >= session->events.count)
        return NULL;
    for (size_t i = 0; i < at; i++)
        if (session->events.items[i]->from == NM_CLIENT && holds_filling(session->events.items[i]))
            return NULL; /* an echo */
    return session->events.items[at];
}

void nm_add_filling_fault(struct nm_run *run, const struct nm_filled_place *place,
                          struct nm_fault block, struct nm_arena *arena)
{
    struct nm_heap_fault *heap = NM_NEW(arena, struct nm_heap_fault, 1);
    heap->is_inferred = true;
    heap->account = nm_arena_format(
        arena,
        "The %s%s holds %zu byte%s of the heap that the server had not set, had freed, or that lie "
        "beside a block, the first at offset %zu. They change with what the guard fills the heap "
        "with, and only with that.%s",
        place->message != NULL ? "reply to " : "greeting",
        place->message != NULL ? place->message->name : "", place->count,
        place->count == 1 ? "" : "s", place->offset,
        block.frame_count > 0 ? " The stack is where their block was allocated." : "");
    struct nm_fault *fault = NM_NEW(arena, struct nm_fault, 1);
    *fault = block;
    fault->cause = NM_CAUSE_HEAP_IN_REPLY;
    fault->heap = heap;
    run->result.later_faults = fault;
    run->result.later_fault_count = 1;
}
