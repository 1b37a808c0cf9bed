#include "executor/snapshot/saved_server.h"

#include "base/fd.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Files. Slots share a mark for as long as no session between them changed anything. */

void nm_snapshot_clear_slot(struct snapshot *snapshot, size_t index)
{
    struct nm_file_mark *files = snapshot->slots[index].files;
    snapshot->slots[index].files = NULL;
    for (size_t i = 0; i < NM_COUNT(snapshot->slots); i++)
        if (snapshot->slots[i].files == files)
            return;
    if (snapshot->current_files == files)
        snapshot->current_files = NULL;
    nm_file_mark_free(files);
}

void nm_snapshot_fill_slot(struct snapshot *snapshot, size_t index, struct nm_file_mark *files)
{
    if (snapshot->slots[index].files != files)
        nm_snapshot_clear_slot(snapshot, index);
    snapshot->slots[index] = (struct slot){ files, snapshot->offer };
}

bool nm_snapshot_restore_files(struct snapshot *snapshot, struct nm_file_mark *files)
{
    if (snapshot->current_files == files)
        return true;
    snapshot->current_files = files;
    return nm_server_restore_files(snapshot->server, files);
}

/* The server */

void nm_snapshot_stop_server(struct snapshot *snapshot)
{
    for (size_t i = 0; i < NM_COUNT(snapshot->slots); i++)
        nm_snapshot_clear_slot(snapshot, i);
    nm_snapshot_faults_free(&snapshot->faults);
    nm_family_free(snapshot->family);
    snapshot->family = NULL;
    nm_fd_close(&snapshot->socket);
    nm_fd_close(&snapshot->callee);
    nm_server_stop(snapshot->server);
    snapshot->server = NULL;
    snapshot->in_session = snapshot->is_stuck = false;
}

static enum nm_status call_server(struct snapshot *snapshot, struct nm_error *err)
{
    struct nm_shared_session *shared = snapshot->shared;
    const union nm_address *address = nm_server_address(snapshot->server);
    bool is_called = snapshot->config.way_in == NM_CALLS_US;
    union nm_address ours = { .any.sa_family = address->any.sa_family };
    socklen_t size = nm_address_size(address);
    if (is_called)
        NM_TRY(nm_server_callee(snapshot->server, &snapshot->callee, err));
    NM_TRY(nm_server_caller(snapshot->server, &snapshot->socket, err));
    if (ours.any.sa_family != AF_UNIX &&
        ((bind(snapshot->socket, &ours.any, size) != 0 && errno != EINVAL) ||
         getsockname(snapshot->socket, &ours.any, &size) != 0))
        return nm_fail_errno(err, errno, "choosing a port to call the server from");
    shared->caller_pid = snapshot->config.no_sandbox ? getpid() : 0;
    shared->client_port = is_called ? snapshot->target.port : ntohs(ours.v4.sin_port);
    shared->opening = is_called                       ? NM_OPEN_AT_CALL
                      : ours.any.sa_family == AF_UNIX ? NM_OPEN_AT_SOCKET
                                                      : NM_OPEN_AT_PORT;
    if ((connect(snapshot->socket, &address->any, size) != 0 && errno != EINPROGRESS) ||
        (snapshot->config.transport == NM_UDP && !is_called &&
         send(snapshot->socket, NM_OPENING_DATAGRAM, strlen(NM_OPENING_DATAGRAM), 0) < 0))
        return nm_fail(err, NM_BAD_SERVER,
                       "the server opened port %u, but takes no connection there",
                       snapshot->target.port);
    return NM_OK;
}

static enum nm_status refuse(const struct snapshot *snapshot, const char *reason,
                             struct nm_error *err)
{
    return nm_fail(err, NM_BAD_SERVER, "the %s executor cannot run this server: %.*s",
                   nm_executor_traits(snapshot->config.executor)->name,
                   (int)sizeof snapshot->shared->reason, reason);
}

struct nm_span nm_snapshot_reply(const struct nm_shared_session *shared)
{
    return nm_span_of(shared->reply, NM_MIN(shared->progress.reply_size, (uint32_t)NM_REPLY_SIZE));
}

void nm_snapshot_keep_greeting(struct snapshot *snapshot)
{
    struct nm_span bytes = nm_snapshot_reply(snapshot->shared);
    if (snapshot->config.transport == NM_UDP) /* only a client's first datagram counts as one */
        bytes = nm_span_slice(bytes, 0, snapshot->shared->datagram_sizes[0]);
    nm_buffer_replace(&snapshot->greeting, 0, SIZE_MAX, bytes);
    snapshot->greeting_size = (uint32_t)bytes.size;
}

/* The greeting is run once. Each session that begins is credited with its bytes and features. */
static enum nm_status take_first_snapshot(struct snapshot *snapshot, struct nm_error *err)
{
    struct nm_shared_session *shared = snapshot->shared;
    if (!shared->can_start && !nm_server_shows_late(snapshot->server))
        return refuse(snapshot, "it is static, or does not open its port through libc", err);
    shared->is_alone_on_port = snapshot->config.way_in == NM_LISTENS &&
                               nm_server_port_holders(snapshot->server, NULL) == 1;
    uint32_t rings = shared->answer.rings;
    nm_shim_link_begin_greeting(snapshot->link);
    NM_TRY(call_server(snapshot, err));
    if (!nm_bell_await_answer(snapshot->server, shared, rings))
        return refuse(snapshot,
                      shared->opening != NM_OPEN_NOWHERE
                          ? "it does not take its connection through libc"
                          : "it stopped, as under Valgrind or its own seccomp filter",
                      err);
    if (shared->is_family && shared->progress.verdict == NM_SESSION_OPEN)
        snapshot->family = nm_family_gather(snapshot->server, shared);
    if (shared->progress.verdict != NM_SESSION_SAVED)
        return refuse(snapshot,
                      shared->progress.verdict == NM_SESSION_UNFAITHFUL
                          ? shared->reason
                          : "it ends or hangs before the first message",
                      err);
    nm_snapshot_keep_greeting(snapshot);
    nm_shim_link_end_greeting(snapshot->link);
    snapshot->offer.kind = NM_OFFER_NONE;
    snapshot->current_files = nm_server_mark_files(snapshot->server);
    nm_snapshot_fill_slot(snapshot, NM_START_SLOT, snapshot->current_files);
    return NM_OK;
}

static enum nm_status start_as_chosen(struct snapshot *snapshot, struct nm_error *err)
{
    struct nm_shared_session *shared = snapshot->shared;
    struct nm_launch launch = { 0 };
    nm_snapshot_stop_server(snapshot);
    memset(shared, 0, offsetof(struct nm_shared_session, inputs));
    shared->wanted = true;
    shared->is_called = snapshot->config.way_in == NM_CALLS_US;
    shared->is_family = snapshot->wants_family;
    shared->may_call_for_family =
        !snapshot->wants_family && !snapshot->family_has_failed && !snapshot->config.no_sandbox;
    shared->files_are_private = !snapshot->config.no_sandbox && snapshot->config.shares.count == 0;
    shared->rewinds = snapshot->config.executor == NM_EXECUTOR_SNAPSHOT;
    nm_shim_link_launch(snapshot->link, &launch);
    NM_TRY(nm_server_start(&snapshot->config, &launch, &snapshot->server, err));
    snapshot->target.port = nm_server_port(snapshot->server);
    bool is_late = nm_server_shows_late(snapshot->server);
    enum nm_status status =
        is_late ? NM_OK : nm_shim_link_attach(snapshot->link, snapshot->server, err);
    if (status == NM_OK)
        status = take_first_snapshot(snapshot, err);
    const pid_t *pids;
    size_t count = is_late && status == NM_OK ? nm_server_processes(snapshot->server, &pids) : 0;
    if (count > 0) {
        nm_server_note_program(snapshot->server, pids[count - 1]);
        status = nm_shim_link_attach(snapshot->link, snapshot->server, err);
    }
    if (status != NM_OK)
        nm_snapshot_stop_server(snapshot);
    return status;
}

enum nm_status nm_snapshot_start_server(struct snapshot *snapshot, struct nm_error *err)
{
    enum nm_status status = start_as_chosen(snapshot, err);
    if (status == NM_OK || snapshot->family_has_failed ||
        !(snapshot->wants_family || snapshot->shared->progress.needs_family))
        return status;
    snapshot->family_has_failed = snapshot->wants_family;
    snapshot->wants_family = !snapshot->wants_family;
    return start_as_chosen(snapshot, err);
}
