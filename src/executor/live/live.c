/* The executors that talk to a server as any client would: `reuse`, which keeps it between
 * sessions, and `restart`, which does not. */
#include "base/fd.h"
#include "executor/executor.h"
#include "executor/live/foreign.h"
#include "executor/live/leaks.h"
#include "executor/live/outcome.h"
#include "executor/live/service.h"
#include "executor/shim_link.h"
#include "fault/build.h"

/* How far a reused server may grow past what it had after its first session. */
enum { MAX_MORE_TASKS = 32, MAX_MORE_DESCRIPTORS = 256, MAX_MORE_MEGABYTES = 512 };
enum { SESSIONS_BETWEEN_COUNTS = 32 };

/* Rough microseconds. */
enum { START_COST = 25000, SESSION_COST = 300, MESSAGE_COST = 100, BYTES_PER_MICROSECOND = 200 };

struct footprint {
    uint64_t tasks, descriptors, megabytes;
};

struct live {
    struct nm_target target;
    struct nm_target_config config;
    struct nm_shim_link *link;  /* NULL where nothing is preloaded */
    struct nm_foreign *foreign; /* NULL without coverage */
    struct nm_server *server;   /* NULL between one's end and the next one's start */
    bool is_tapped, has_met_program;
    struct nm_file_mark *files;
    struct footprint first;
    uint64_t sessions;  /* that this server has ended */
    bool greeted_first; /* it kept the connection of its first session open */

    struct nm_conversation conversation;
    bool in_session;
    uint64_t cost;
    struct nm_arena faults;
    struct nm_leak_count leaks;
};

static void stop_server(struct live *live)
{
    nm_conversation_drop(&live->conversation);
    nm_file_mark_free(live->files);
    nm_server_stop(live->server);
    live->files = NULL;
    live->server = NULL;
    live->leaks.sessions = 0;
    live->in_session = false;
}

/* An empty session, in which our library sees the program serve. */
static enum nm_status meet_program(struct live *live, struct nm_error *err)
{
    struct nm_answer greeting;
    bool taken;
    live->has_met_program = true;
    NM_TRY(nm_conversation_begin(&live->conversation, live->server, &greeting, &taken, err));
    if (live->foreign != NULL)
        nm_foreign_note_server(live->foreign, live->conversation.reader_pid);
    nm_conversation_end(&live->conversation);
    (void)nm_conversation_left_it_ready(&live->conversation);
    nm_server_forget_output(live->server);
    return live->files == NULL || nm_server_restore_files(live->server, live->files)
               ? NM_OK
               : nm_fail(err, NM_BAD_SERVER,
                         "the files that the server has changed cannot be put back");
}

static enum nm_status start_server(struct live *live, struct nm_error *err)
{
    struct nm_launch launch = { 0 };
    stop_server(live);
    if (live->link != NULL)
        nm_shim_link_launch(live->link, &launch);
    launch.traced = !live->config.interactive;
    launch.tapped = launch.traced && live->is_tapped;
    struct nm_server *server;
    NM_TRY(nm_server_start(&live->config, &launch, &server, err));
    live->server = server;
    nm_server_forget_output(live->server);
    live->sessions = 0;
    live->target.port = nm_server_port(live->server);
    if (live->config.plain)
        live->target.build = nm_build_of(live->config.command, live->config.folder,
                                         nm_buffer_span(&live->server->first_maps));
    if (live->config.executor == NM_EXECUTOR_REUSE)
        live->files = nm_server_mark_files(live->server);
    if (live->link == NULL)
        return NM_OK;
    if (live->foreign != NULL)
        nm_foreign_note_server(live->foreign, server->listening_pid);
    if (nm_server_shows_late(server) && !live->has_met_program)
        NM_TRY(meet_program(live, err));
    return nm_shim_link_attach(live->link, live->server, err);
}

static void close_live(struct nm_target *target)
{
    struct live *live = (struct live *)target;
    stop_server(live);
    nm_foreign_free(live->foreign);
    nm_shim_link_close(live->link);
    nm_conversation_free(&live->conversation);
    nm_arena_free(&live->faults);
    nm_leak_count_free(&live->leaks);
    free(live);
}

static enum nm_status open_live(const struct nm_target_config *config, struct nm_target **out,
                                struct nm_error *err)
{
    struct live *live = nm_alloc(1, sizeof *live);
    live->config = *config;
    nm_conversation_init(&live->conversation, config->transport);
    enum nm_status status = NM_OK;
    if (config->heap.is_required || (!config->plain && !config->interactive &&
                                     config->probe == NULL && config->coverage != NULL))
        status = nm_shim_link_open(config, &live->link, err);
    if (live->link != NULL)
        live->target.heap = nm_shim_link_heap(live->link);
    if (live->link != NULL && config->coverage != NULL && config->probe == NULL) {
        live->foreign = nm_foreign_new(nm_shim_link_shared(live->link), config->coverage);
        live->config.probe = nm_foreign_probe(live->foreign);
    }
    /* A tap slows a server that logs, so one that is being fuzzed gets it only where it must. */
    live->is_tapped = live->link == NULL || config->plain;
    if (status == NM_OK)
        status = start_server(live, err);
    if (status == NM_OK && !live->is_tapped && config->way_in == NM_LISTENS &&
        nm_server_hides_errors(live->server)) {
        live->is_tapped = true;
        status = start_server(live, err);
    }
    if (status != NM_OK) {
        close_live(&live->target);
        return status;
    }
    *out = &live->target;
    return NM_OK;
}

static enum nm_status try_begin(struct live *live, struct nm_answer *answer, bool *taken,
                                struct nm_error *err)
{
    if (live->link != NULL) {
        nm_shim_link_begin(live->link);
        nm_leak_count_begin(&live->leaks, live->target.heap);
    }
    live->cost = SESSION_COST + (live->config.executor == NM_EXECUTOR_RESTART ? START_COST : 0);
    live->in_session = true;
    NM_TRY(nm_conversation_begin(&live->conversation, live->server, answer, taken, err));
    if (live->sessions == 0)
        live->greeted_first = !live->conversation.wire.closed;
    return NM_OK;
}

/* Earlier sessions may have used up the server's room for clients, with threads that never end. */
static bool is_turned_away(const struct live *live)
{
    return live->config.way_in == NM_LISTENS && live->greeted_first &&
           live->conversation.wire.closed && live->conversation.hang == NM_NO_HANG &&
           live->server->tracer.deaths.crash.pid == 0;
}

static enum nm_status begin_live(struct nm_target *target, struct nm_answer *answer,
                                 struct nm_error *err)
{
    struct live *live = (struct live *)target;
    bool taken = false;
    /* A fault that came late, between two sessions, counts in the second. */
    if (live->server != NULL && !live->in_session) {
        NM_TRY(try_begin(live, answer, &taken, err));
        if ((taken && !is_turned_away(live)) || live->server->tracer.deaths.main_status != 0)
            return NM_OK;
    }
    NM_TRY(start_server(live, err));
    NM_TRY(try_begin(live, answer, &taken, err));
    if (!taken)
        return nm_fail(err, NM_BAD_SERVER,
                       "the server opened port %u, but takes no connection there", target->port);
    return NM_OK;
}

static enum nm_status send_live(struct nm_target *target, const struct nm_outgoing *message,
                                struct nm_answer *answer, struct nm_error *err)
{
    struct live *live = (struct live *)target;
    (void)err;
    *answer = (struct nm_answer){ .ended = true };
    if (!live->in_session)
        return NM_OK;
    if (live->link != NULL)
        nm_shim_link_end_step(live->link);
    nm_conversation_send(&live->conversation, message, answer);
    live->cost += MESSAGE_COST + message->bytes.size / BYTES_PER_MICROSECOND;
    return NM_OK;
}

static void open_side_live(struct nm_target *target, enum nm_side_role role, uint16_t port)
{
    struct live *live = (struct live *)target;
    struct nm_error ignored;
    int fd;
    if (live->in_session && nm_server_socket(live->server, NM_TCP, &fd, &ignored) == NM_OK)
        nm_wire_open_side(&live->conversation.wire, fd, role, port);
}

static void await_live(struct nm_target *target, unsigned seconds, struct nm_answer *answer)
{
    struct live *live = (struct live *)target;
    live->cost += seconds * UINT64_C(1000000);
    nm_conversation_await(&live->conversation, seconds, answer);
}

static void turn_to_live(struct nm_target *target, unsigned connection)
{
    nm_conversation_turn_to(&((struct live *)target)->conversation, connection);
}

static enum nm_status act_live(struct nm_target *target, enum nm_act act, struct nm_span farewell,
                               struct nm_answer *answer, struct nm_error *err)
{
    struct live *live = (struct live *)target;
    live->cost += act == NM_ACT_OPEN ? SESSION_COST : MESSAGE_COST;
    return nm_conversation_act(&live->conversation, act, farewell, answer, err);
}

static void overhear_live(struct nm_target *target, unsigned connection, struct nm_answer *answer)
{
    nm_bystanders_take(&((struct live *)target)->conversation.others->bystanders, connection,
                       answer);
}

static uint64_t count_descriptors(pid_t pid)
{
    NM_SCOPED_FD folder = nm_proc_folder(pid, "fd");
    struct nm_folder_listing listing = { .fd = folder };
    uint64_t count = 0;
    while (nm_folder_listing_next(&listing) != NULL)
        count++;
    return count;
}

static struct footprint measure(const struct nm_tasks *tasks, bool with_descriptors)
{
    struct footprint footprint = { .tasks = tasks->all.count };
    uint64_t process_bytes = 0;
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++) {
        process_bytes = NM_MAX(process_bytes, task->resident_bytes);
        if (with_descriptors && task->tid == task->pid)
            footprint.descriptors = NM_MAX(footprint.descriptors, count_descriptors(task->pid));
    }
    footprint.megabytes = process_bytes >> 20;
    return footprint;
}

static bool has_outgrown(struct live *live)
{
    struct footprint now =
        measure(&live->server->tasks, live->sessions % SESSIONS_BETWEEN_COUNTS == 0);
    if (live->sessions == 0)
        live->first = now;
    return now.tasks > live->first.tasks + MAX_MORE_TASKS ||
           now.descriptors > live->first.descriptors + MAX_MORE_DESCRIPTORS ||
           now.megabytes > live->first.megabytes + MAX_MORE_MEGABYTES;
}

static bool can_serve_again(struct live *live)
{
    return live->config.executor == NM_EXECUTOR_REUSE &&
           nm_conversation_left_it_ready(&live->conversation) &&
           (!has_outgrown(live) || live->leaks.sessions > 1) &&
           nm_server_restore_files(live->server, live->files);
}

static enum nm_status end_live(struct nm_target *target, struct nm_result *result,
                               struct nm_error *err)
{
    struct live *live = (struct live *)target;
    (void)err;
    *result = (struct nm_result){ .cost = live->cost, .sessions_before = live->sessions };
    if (!live->in_session)
        return NM_OK;
    live->in_session = false;
    nm_conversation_end(&live->conversation);
    if (live->link != NULL)
        nm_shim_link_collect(live->link, live->server, result);
    nm_service_check(&live->conversation);
    nm_arena_reset(&live->faults);
    nm_live_outcome(&live->conversation, &live->faults, result);
    if (target->heap != NULL) {
        enum nm_leak_step step = target->heap->request.leaks;
        nm_heap_link_judge(target->heap, live->server, result);
        nm_leak_count_end(&live->leaks, step, target->heap, &live->conversation, result);
    }
    if (can_serve_again(live)) {
        nm_server_forget_output(live->server);
        live->server->tracer.deaths.any_has_failed = false;
        live->sessions++;
    } else {
        stop_server(live);
    }
    return NM_OK;
}

static void trace_live(struct nm_target *target)
{
    struct live *live = (struct live *)target;
    if (live->link != NULL)
        nm_shim_link_trace(live->link);
}

static void watch_live(struct nm_target *target, const uint32_t *features, size_t count)
{
    struct live *live = (struct live *)target;
    if (live->link != NULL)
        nm_shim_link_watch(live->link, features, count);
}

static void probe_live(struct nm_target *target, const struct nm_probing *probing, size_t step)
{
    struct live *live = (struct live *)target;
    if (live->link != NULL)
        nm_shim_link_probe(live->link, probing, step);
}

static pid_t server_pid_live(const struct nm_target *target)
{
    const struct live *live = (const struct live *)target;
    if (!live->in_session)
        return 0;
    return live->conversation.reader_pid != 0 ? live->conversation.reader_pid
                                              : live->server->listening_pid;
}

const struct nm_executor nm_live_executor = {
    .open = open_live,
    .close = close_live,
    .begin = begin_live,
    .send = send_live,
    .end = end_live,
    .open_side = open_side_live,
    .trace = trace_live,
    .watch = watch_live,
    .server_pid = server_pid_live,
    .probe = probe_live,
    .await = await_live,
    .turn_to = turn_to_live,
    .act = act_live,
    .overhear = overhear_live,
};
