#include "executor/snapshot/recruit.h"

#include "base/clock.h"
#include "base/fd.h"
#include "fault/stack.h"
#include "process/server_parts.h"

#include <signal.h>

/* A process that is still starting may yet call exec. */
static const double rest_seconds = 2;

static void await_rest(struct nm_server *server)
{
    double deadline = nm_clock_seconds() + rest_seconds;
    for (unsigned round = 0; !nm_server_idle(server) && nm_clock_seconds() < deadline; round++) {
        nm_server_output(server);
        nm_server_pause(server, NULL, round);
    }
}

/* The id that it has in the sandbox: the last on its line. */
static int inner_pid(struct nm_server *server, pid_t pid)
{
    char *at = nm_proc_read(&server->text, "%d/status", pid)
                   ? strstr(nm_buffer_text(&server->text), "NSpid:")
                   : NULL;
    long inner = 0;
    for (at = at != NULL ? at + strlen("NSpid:") : NULL; at != NULL && *at == '\t';)
        inner = strtol(at, &at, 10);
    return (int)inner;
}

static bool is_member(const struct nm_family *family, int pid)
{
    for (unsigned i = 0; i < NM_MAX_MEMBERS; i++)
        if (family->members[i].life == NM_ALIVE && family->members[i].pid == pid)
            return true;
    return false;
}

static bool has_our_library(struct nm_server *server, pid_t pid)
{
    if (!nm_proc_read(&server->text, "%d/maps", pid))
        return false;
    /* A launcher of ours maps the same file, but not as code. */
    struct nm_cursor maps = nm_cursor_over(nm_buffer_span(&server->text));
    for (struct nm_mapping mapping; nm_mapping_next(&maps, &mapping);)
        if (nm_span_starts_with(mapping.path, NM_SPAN("/memfd:nearmiss")) &&
            nm_span_starts_with(mapping.mode, NM_SPAN("r-x")))
            return true;
    return false;
}

static void join_sockets(const struct nm_server *server, struct nm_family *family)
{
    size_t count = NM_MIN(family->end_count, (uint32_t)NM_MAX_ENDS);
    for (size_t i = 1; i < count; i++) {
        struct nm_end *end = &family->ends[i];
        uint64_t peer = end->peer == 0 ? nm_sockets_unix_peer(server->diag, end->key / 2) : 0;
        for (size_t other = 1; peer != 0 && other < count; other++)
            if (family->ends[other].key == 2 * peer)
                end->peer = (uint16_t)other;
    }
}

bool nm_recruit_all(struct nm_server *server, struct nm_shared_session *shared)
{
    await_rest(server);
    const pid_t *pids;
    NM_ARRAY(pid_t) wanted = { 0 };
    for (size_t i = 0, count = nm_server_processes(server, &pids); i < count; i++)
        if (!is_member(&shared->family, inner_pid(server, pids[i])) &&
            has_our_library(server, pids[i]))
            NM_PUSH(wanted, pids[i]);
    pid_t oldest = 0;
    nm_server_port_holders(server, &oldest);
    shared->family.main_pid = inner_pid(server, oldest);

    bool have_joined = wanted.count < NM_MAX_MEMBERS;
    shared->is_recruiting = true;
    for (size_t i = 0; i < wanted.count && have_joined; i++) {
        uint32_t rings = shared->answer.rings;
        have_joined =
            kill(wanted.items[i], SIGTRAP) != 0 || nm_bell_await_answer(server, shared, rings);
    }
    shared->is_recruiting = false;
    free(wanted.items);
    join_sockets(server, &shared->family);
    return have_joined;
}
