/* The executors whose sessions run inside the preloaded library: `snapshot`, which rewinds the
 * process after each, and `fork`, which replaces it. docs/internals/snapshots.md says how. */
#include "executor/heap_link.h"
#include "executor/snapshot/saved_server.h"

#include <stdio.h>

/* A lone process is quicker, so a few sessions that need more may go to a slower executor. */
enum { LEAST_CALLS_FOR_FAMILY = 2, SESSIONS_FOR_A_CALL = 16 };

/* Rough microseconds. */
enum {
    SESSION_COST = 15,
    MESSAGE_COST = 15,
    BYTES_PER_MICROSECOND = 100,
    KERNEL_CALL_COST = 1,
    FILES_COST = 50,
    FORK_COST = 700,
    HANG_COST = 25000,
};

static const char only_one_side[] = "only the first client can have a second connection";

static void close_snapshot(struct nm_target *target)
{
    struct snapshot *snapshot = (struct snapshot *)target;
    nm_snapshot_stop_server(snapshot);
    nm_shim_link_close(snapshot->link);
    nm_buffer_free(&snapshot->greeting);
    nm_snapshot_company_free(&snapshot->company);
    free(snapshot);
}

static enum nm_status open_snapshot(const struct nm_target_config *config, struct nm_target **out,
                                    struct nm_error *err)
{
    struct snapshot *snapshot = nm_alloc(1, sizeof *snapshot);
    snapshot->config = *config;
    snapshot->socket = snapshot->callee = -1;
    enum nm_status status = nm_shim_link_open(config, &snapshot->link, err);
    if (status == NM_OK) {
        snapshot->target.heap = nm_shim_link_heap(snapshot->link);
        snapshot->shared = &nm_shim_link_shared(snapshot->link)->session;
        status = nm_snapshot_start_server(snapshot, err);
    }
    if (status != NM_OK) {
        close_snapshot(&snapshot->target);
        return status;
    }
    *out = &snapshot->target;
    return NM_OK;
}

/* Sessions */

static bool is_open(const struct snapshot *snapshot)
{
    return snapshot->in_session && !snapshot->is_stuck &&
           snapshot->shared->progress.verdict == NM_SESSION_OPEN;
}

static void give_order(struct snapshot *snapshot, struct nm_order order)
{
    struct nm_shared_session *shared = snapshot->shared;
    if (order.kind != NM_ORDER_SAVE) {
        order.offer = snapshot->offer.kind;
        order.offer_port = snapshot->offer.port;
        snapshot->offer.kind = NM_OFFER_NONE;
    }
    order.client = (uint8_t)snapshot->company.in_use;
    order.has_company = snapshot->company.is_there;
    shared->order = order;
    memset(shared->progress.overheard_sizes, 0, sizeof shared->progress.overheard_sizes);
    shared->progress.reply_size = shared->progress.datagram_count = shared->progress.side_bytes = 0;
    snapshot->is_stuck =
        !(snapshot->family != NULL ? nm_family_obey(snapshot->family)
                                   : nm_bell_order(snapshot->server, shared, snapshot->slot));
}

/* Leaves the session to a slower executor. */
static void give_up(struct snapshot *snapshot, const char *reason, struct nm_answer *answer)
{
    if (is_open(snapshot)) {
        give_order(snapshot, (struct nm_order){ NM_ORDER_END, .skips_hang_up = true });
        snapshot->shared->progress.verdict = NM_SESSION_UNFAITHFUL;
        snprintf(snapshot->shared->reason, sizeof snapshot->shared->reason, "%s", reason);
    }
    answer->ended = answer->ends_all = true;
}

static void close_session(struct snapshot *snapshot)
{
    if (is_open(snapshot))
        give_order(snapshot,
                   (struct nm_order){ NM_ORDER_END, .skips_hang_up = snapshot->skips_hang_up });
    if (snapshot->in_session && snapshot->shared->progress.changed_files)
        snapshot->current_files = NULL;
    if (snapshot->in_session && snapshot->family != NULL &&
        nm_family_has_new_start(snapshot->family)) {
        nm_snapshot_keep_greeting(snapshot);
        for (size_t i = 0; i < NM_SLOTS; i++)
            nm_snapshot_clear_slot(snapshot, i);
    }
    snapshot->in_session = false;
}

/* False when the slot is empty. It takes no turn of the server's: the first order resumes it. */
static bool open_session(struct snapshot *snapshot, size_t index)
{
    close_session(snapshot);
    const struct slot *slot = &snapshot->slots[index];
    if (snapshot->is_stuck || snapshot->wants_family != (snapshot->family != NULL) ||
        (slot->files && !nm_snapshot_restore_files(snapshot, slot->files)))
        nm_snapshot_stop_server(snapshot);
    if (!slot->files)
        return false;
    snapshot->shared->progress = (struct nm_shared_progress){ 0 };
    snapshot->slot = index;
    if (snapshot->family != NULL)
        nm_family_resume(snapshot->family, index);
    snapshot->offer = slot->offer;
    snapshot->cost = SESSION_COST;
    snapshot->in_session = true;
    snapshot->skips_hang_up = false;
    nm_snapshot_company_dismiss(&snapshot->company);
    nm_shim_link_begin(snapshot->link);
    return true;
}

static enum nm_status begin_snapshot(struct nm_target *target, struct nm_answer *answer,
                                     struct nm_error *err)
{
    struct snapshot *snapshot = (struct snapshot *)target;
    while (!open_session(snapshot, NM_START_SLOT))
        NM_TRY(nm_snapshot_start_server(snapshot, err));
    nm_shim_link_count_greeting(snapshot->link);
    *answer = (struct nm_answer){ nm_buffer_span(&snapshot->greeting), &snapshot->greeting_size,
                                  snapshot->greeting_size > 0, .delivered = true };
    return NM_OK;
}

static enum nm_status resume_snapshot(struct nm_target *target, size_t slot, bool *resumed,
                                      struct nm_error *err)
{
    (void)err;
    *resumed = slot < NM_SLOTS && open_session((struct snapshot *)target, slot);
    return NM_OK;
}

/* Behind whatever the server has not read yet. False when there is no room. */
static bool add_input(struct nm_shared_stream *stream, uint8_t *buffer, struct nm_span bytes)
{
    if (stream->taken >= stream->size)
        *stream = (struct nm_shared_stream){ 0 };
    if (stream->size > NM_STREAM_SIZE || bytes.size > NM_STREAM_SIZE - stream->size)
        return false;
    if (bytes.size > 0)
        memcpy(buffer + stream->size, bytes.bytes, bytes.size);
    stream->size += (uint32_t)bytes.size;
    return true;
}

static bool post_message(struct snapshot *snapshot, const struct nm_outgoing *message)
{
    struct nm_shared_session *shared = snapshot->shared;
    struct nm_shared_progress *progress = &shared->progress;
    if (snapshot->config.transport == NM_UDP) {
        progress->inputs[0] = (struct nm_shared_stream){ 0 };
        progress->datagram_waits = true;
    }
    unsigned client = snapshot->company.in_use;
    if (message->uses_side)
        progress->side_input = (struct nm_shared_stream){ 0 };
    progress->taken_in_time = 0;
    progress->has_survived = false;
    return add_input(&progress->inputs[client], shared->inputs[client], message->bytes) &&
           (!message->uses_side ||
            add_input(&progress->side_input, shared->side_input, message->side_data));
}

/* Counts only those whose sizes add up, since the server could have written over them. */
static size_t count_datagrams(const struct nm_shared_session *shared, size_t bytes)
{
    size_t count = 0, most = NM_MIN(shared->progress.datagram_count, NM_MAX_REPLY_DATAGRAMS);
    for (; count < most && shared->datagram_sizes[count] <= bytes; count++)
        bytes -= shared->datagram_sizes[count];
    return count;
}

static void read_in_company(struct snapshot *snapshot, unsigned client, struct nm_answer *answer)
{
    answer->ends_all = !is_open(snapshot);
    answer->ended |= answer->ends_all;
    if (!nm_snapshot_company_read(&snapshot->company, client, answer))
        give_up(snapshot, "a client leaves too much unread", answer);
}

static void take_answer(struct snapshot *snapshot, struct nm_answer *answer)
{
    const struct nm_shared_session *shared = snapshot->shared;
    answer->bytes = nm_snapshot_reply(shared);
    if (snapshot->config.transport == NM_UDP) {
        answer->datagram_sizes = shared->datagram_sizes;
        answer->datagram_count = count_datagrams(shared, answer->bytes.size);
    }
    answer->side_bytes = shared->progress.side_bytes;
    answer->ended = !shared->progress.has_survived;
    if (snapshot->company.is_there)
        read_in_company(snapshot, snapshot->company.in_use, answer);
}

static enum nm_status send_snapshot(struct nm_target *target, const struct nm_outgoing *message,
                                    struct nm_answer *answer, struct nm_error *err)
{
    enum { MAX_DATAGRAM_SIZE = 65507 };
    struct snapshot *snapshot = (struct snapshot *)target;
    const struct nm_shared_progress *progress = &snapshot->shared->progress;
    bool is_udp = snapshot->config.transport == NM_UDP;
    (void)err;
    bool is_closed = snapshot->family != NULL && snapshot->shared->family.is_closed;
    *answer = (struct nm_answer){ .ended = !is_open(snapshot) || is_closed,
                                  .ends_all = snapshot->company.is_there && !is_open(snapshot) };
    if (answer->ended || (is_udp && message->bytes.size > MAX_DATAGRAM_SIZE))
        return NM_OK;
    if (!post_message(snapshot, message)) {
        give_up(snapshot, "the message is too long", answer);
        return NM_OK;
    }
    if (snapshot->company.in_use != 0 && snapshot->offer.kind != NM_OFFER_NONE) {
        give_up(snapshot, only_one_side, answer);
        return NM_OK;
    }
    nm_shim_link_end_step(snapshot->link);
    size_t start = progress->inputs[snapshot->company.in_use].size - message->bytes.size;
    bool may_skip = message->may_skip_hang_up && !is_udp;
    give_order(snapshot,
               (struct nm_order){ NM_ORDER_SEND,
                                  .uses_side = message->uses_side && snapshot->company.in_use == 0,
                                  .is_last = message->is_last, .skips_hang_up = may_skip });
    snapshot->skips_hang_up = may_skip && progress->reply_size > 0;
    snapshot->cost += MESSAGE_COST + message->bytes.size / BYTES_PER_MICROSECOND;

    answer->delivered = is_udp ? !progress->datagram_waits
                               : progress->taken_in_time > start || message->bytes.size == 0;
    take_answer(snapshot, answer);
    return NM_OK;
}

static void await_snapshot(struct nm_target *target, unsigned seconds, struct nm_answer *answer)
{
    struct snapshot *snapshot = (struct snapshot *)target;
    *answer = (struct nm_answer){ 0 };
    if (snapshot->family != NULL || !is_open(snapshot)) {
        give_up(snapshot, "the timers of several processes cannot be run", answer);
        return;
    }
    snapshot->shared->progress.has_survived = false;
    give_order(snapshot, (struct nm_order){ NM_ORDER_GO_ON, .patience = (uint8_t)seconds });
    snapshot->cost += MESSAGE_COST;
    take_answer(snapshot, answer);
}

static void turn_to_snapshot(struct nm_target *target, unsigned connection)
{
    struct snapshot *snapshot = (struct snapshot *)target;
    if (connection != snapshot->company.in_use && snapshot->offer.kind != NM_OFFER_NONE) {
        if (snapshot->company.in_use != 0)
            give_up(snapshot, only_one_side, &(struct nm_answer){ 0 });
        else if (is_open(snapshot))
            give_order(snapshot, (struct nm_order){ NM_ORDER_GO_ON });
    }
    snapshot->company.is_there = true;
    snapshot->company.in_use = connection;
}

/* NULL where it can. */
static const char *why_not_act(const struct snapshot *snapshot, enum nm_act act)
{
    if (snapshot->family != NULL || snapshot->config.transport == NM_UDP)
        return "only one client can be played to this server";
    if (act == NM_ACT_OPEN && !snapshot->shared->returns_to_port)
        return "another of its processes would take the next client";
    return nm_act_is_on_data(act) && snapshot->company.in_use != 0 ? only_one_side : NULL;
}

static enum nm_status act_snapshot(struct nm_target *target, enum nm_act act,
                                   struct nm_span farewell, struct nm_answer *answer,
                                   struct nm_error *err)
{
    struct snapshot *snapshot = (struct snapshot *)target;
    const char *refusal = why_not_act(snapshot, act);
    (void)err;
    *answer = (struct nm_answer){ .delivered = true };
    if (refusal != NULL || !is_open(snapshot) ||
        !post_message(snapshot, &(struct nm_outgoing){ farewell })) {
        give_up(snapshot, refusal != NULL ? refusal : "the message is too long", answer);
        return NM_OK;
    }
    nm_shim_link_end_step(snapshot->link);
    give_order(snapshot, (struct nm_order){ nm_snapshot_company_act(&snapshot->company, act) });
    snapshot->cost += MESSAGE_COST;
    take_answer(snapshot, answer);
    if (nm_act_leaves(act))
        *answer = (struct nm_answer){ .ended = true, .ends_all = answer->ends_all };
    return NM_OK;
}

static void overhear_snapshot(struct nm_target *target, unsigned connection,
                              struct nm_answer *answer)
{
    struct snapshot *snapshot = (struct snapshot *)target;
    struct nm_shared_progress *progress = &snapshot->shared->progress;
    size_t size = NM_MIN(progress->overheard_sizes[connection], (uint32_t)NM_REPLY_SIZE);
    progress->overheard_sizes[connection] = 0;
    *answer = (struct nm_answer){ nm_span_of(snapshot->shared->overheard[connection], size),
                                  .ended = progress->is_dropped[connection] };
    read_in_company(snapshot, connection, answer);
}

static uint64_t cost_of(const struct snapshot *snapshot)
{
    const struct nm_shared_progress *progress = &snapshot->shared->progress;
    if (progress->verdict == NM_SESSION_SPIN)
        return HANG_COST;
    return snapshot->cost + (uint64_t)progress->kernel_calls * KERNEL_CALL_COST +
           (progress->changed_files ? FILES_COST : 0) + (progress->needs_fork ? FORK_COST : 0) +
           (snapshot->family != NULL ? nm_family_cost(snapshot->family) : 0);
}

static void weigh_family(struct snapshot *snapshot)
{
    snapshot->sessions++;
    snapshot->calls_for_family += snapshot->shared->progress.needs_family;
    snapshot->wants_family |=
        !snapshot->family_has_failed &&
        snapshot->calls_for_family >=
            NM_MAX(LEAST_CALLS_FOR_FAMILY, snapshot->sessions / SESSIONS_FOR_A_CALL);
}

static enum nm_status end_snapshot(struct nm_target *target, struct nm_result *result,
                                   struct nm_error *err)
{
    struct snapshot *snapshot = (struct snapshot *)target;
    (void)err;
    *result = (struct nm_result){ 0 };
    if (!snapshot->in_session)
        return NM_OK;
    close_session(snapshot);
    result->cost = cost_of(snapshot);
    weigh_family(snapshot);
    if (snapshot->is_stuck)
        strcpy(snapshot->shared->reason, "it is stuck in the kernel");
    nm_snapshot_faults_judge(&snapshot->faults, snapshot->server, snapshot->shared, result);
    nm_heap_link_judge(target->heap, snapshot->server, result);
    if (result->outcome != NM_OUTCOME_UNFAITHFUL)
        nm_shim_link_collect(snapshot->link, snapshot->server, result);
    return NM_OK;
}

static void open_side_snapshot(struct nm_target *target, enum nm_side_role role, uint16_t port)
{
    ((struct snapshot *)target)->offer =
        (struct side_offer){ role == NM_SIDE_CONNECT ? NM_OFFER_CONNECT : NM_OFFER_LISTEN, port };
}

static size_t count_slots(const struct nm_target *target)
{
    (void)target;
    return NM_SLOTS;
}

static enum nm_status save_snapshot(struct nm_target *target, size_t slot, bool *saved,
                                    struct nm_error *err)
{
    struct snapshot *snapshot = (struct snapshot *)target;
    const struct nm_shared_progress *progress = &snapshot->shared->progress;
    (void)err;
    if (slot >= NM_SLOTS || !is_open(snapshot))
        return NM_OK;
    uint32_t generation = snapshot->shared->slots[slot].generation;
    give_order(snapshot, (struct nm_order){ NM_ORDER_SAVE, .save_slot = (uint32_t)slot });
    *saved = !snapshot->is_stuck && progress->verdict == NM_SESSION_SAVED;
    if (*saved) {
        if (progress->changed_files)
            snapshot->current_files = nm_server_mark_files(snapshot->server);
        nm_snapshot_fill_slot(snapshot, slot, snapshot->current_files);
        snapshot->in_session = false;
    } else if (snapshot->family == NULL && snapshot->shared->slots[slot].generation != generation) {
        nm_snapshot_clear_slot(snapshot, slot);
    }
    return NM_OK;
}

static void trace_snapshot(struct nm_target *target)
{
    nm_shim_link_trace(((struct snapshot *)target)->link);
}

static void watch_snapshot(struct nm_target *target, const uint32_t *features, size_t count)
{
    nm_shim_link_watch(((struct snapshot *)target)->link, features, count);
}

static void probe_snapshot(struct nm_target *target, const struct nm_probing *probing, size_t step)
{
    nm_shim_link_probe(((struct snapshot *)target)->link, probing, step);
}

const struct nm_executor nm_snapshot_executor = {
    .open = open_snapshot,
    .close = close_snapshot,
    .begin = begin_snapshot,
    .send = send_snapshot,
    .await = await_snapshot,
    .end = end_snapshot,
    .open_side = open_side_snapshot,
    .trace = trace_snapshot,
    .watch = watch_snapshot,
    .slots = count_slots,
    .save = save_snapshot,
    .resume = resume_snapshot,
    .probe = probe_snapshot,
    .turn_to = turn_to_snapshot,
    .act = act_snapshot,
    .overhear = overhear_snapshot,
};
