#include "base/clock.h"
#include "base/fd.h"
#include "process/exec.h"
#include "process/server_parts.h"
#include "sandbox/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { MAX_OUTPUT = 512 << 10, OUTPUT_CHUNK = 64 << 10, MAX_CHUNKS_AT_ONCE = 4, MAX_LOOKS = 4 };
enum { YIELDS = 4, SHORTEST_PAUSE_NS = 20000, LONGEST_PAUSE_NS = 2000000 };

static const double gentle_stop_seconds = 2;

static sigset_t child_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

enum nm_status nm_server_open_diag(struct nm_server *server, struct nm_error *err)
{
    const struct nm_socket_kind diag = { AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG };
    nm_fd_close(&server->diag);
    return nm_keeper_sockets(&server->keeper, diag, &server->diag, 1, err);
}

static enum nm_status start_watching(struct nm_server *server, bool traced, struct nm_error *err)
{
    NM_TRY(nm_server_open_diag(server, err));
    if (!nm_tasks_init(&server->tasks, server->keeper.pid))
        return nm_fail_errno(err, errno,
                             "watching the server needs /proc/PID/task/TID/children "
                             "and schedstat");
    nm_tasks_survey(&server->tasks);
    if (!traced)
        return NM_OK;
    sigset_t stops = child_signal();
    server->task_stops = signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC);
    if (server->tasks.all.count == 0 ||
        !nm_tracer_attach(&server->tracer, &server->tasks, server->tasks.all.items[0].pid))
        return nm_fail_errno(err, errno,
                             "watching the server for crashes needs ptrace (in Docker,"
                             " add --cap-add SYS_PTRACE)");
    return NM_OK;
}

static enum nm_status start(struct nm_server *server, const struct nm_launch *launch,
                            struct nm_error *err)
{
    NM_TRY(nm_keeper_start(&server->keeper, &server->config, launch, err));
    NM_TRY(start_watching(server, launch->traced, err));
    NM_TRY(nm_keeper_release(&server->keeper, err));
    NM_TRY(nm_server_await_port(server, err));
    nm_server_note_program(server, server->listening_pid);
    /* A helper that crashed during the start is no session's doing. */
    nm_tracer_forget(&server->tracer);
    nm_server_port_holders(server, &server->tracer.deaths.main);
    return NM_OK;
}

static enum nm_status start_new(const struct nm_target_config *config,
                                const struct nm_launch *launch, bool has_only_loopback,
                                struct nm_server **out, int *refusal, struct nm_error *err)
{
    struct nm_server *server = nm_alloc(1, sizeof *server);
    server->config = *config;
    server->config.has_only_loopback = has_only_loopback;
    server->diag = server->task_stops = server->socket_file = -1;
    server->tracer.probe = config->probe;
    server->tracer.deaths.traps_are_routine = launch->preload != NULL;
    enum nm_status status = start(server, launch, err);
    *refusal = status != NM_OK && server->keeper.command_ended ? server->keeper.command_status : 0;
    if (status == NM_OK)
        *out = server;
    else
        nm_server_stop(server);
    return status;
}

enum nm_status nm_server_start(const struct nm_target_config *config,
                               const struct nm_launch *launch, struct nm_server **out,
                               struct nm_error *err)
{
    /* A careful start script takes an interface for a sign that it is in no sandbox. */
    static bool has_started, has_only_loopback;
    if (config->command == NULL || config->command[0] == NULL)
        return nm_fail(err, NM_BAD_INPUT, "no server was given: put its command after --");
    nm_raise_descriptor_limit();
    int refusal, second_refusal;
    enum nm_status status = start_new(config, launch, has_only_loopback, out, &refusal, err);
    if (refusal != 0 && !has_started && !config->no_sandbox) {
        struct nm_error first = *err, second;
        status = start_new(config, launch, true, out, &second_refusal, &second);
        has_only_loopback = status == NM_OK;
        if (status != NM_OK && second_refusal != refusal)
            nm_error_write(err, 0, "%s\nIn a sandbox with loopback alone, %s", first.text,
                           second.text);
    }
    has_started |= status == NM_OK;
    return status;
}

static void ask_to_stop(struct nm_server *server)
{
    const pid_t *pids;
    for (size_t i = 0, count = nm_server_processes(server, &pids); i < count; i++)
        kill(pids[i], SIGTERM);
    double deadline = nm_clock_seconds() + gentle_stop_seconds;
    for (unsigned round = 0; nm_clock_seconds() < deadline; round++) {
        if (nm_server_idle(server) && nm_tasks_first_alive(&server->tasks) == NULL)
            return;
        nm_server_output(server);
        nm_server_pause(server, NULL, round);
    }
}

static bool keeper_has_ended(const struct nm_server *server)
{
    siginfo_t about = { 0 };
    return waitid(P_PID, (id_t)server->keeper.pid, &about, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           about.si_pid != 0;
}

/* The keeper kills them all, but a traced task lasts until we have seen its end. */
static void reap_traced_tasks(struct nm_server *server)
{
    server->tracer.probe = NULL;
    server->output_ended = true;
    nm_keeper_dismiss(&server->keeper);
    for (unsigned round = 0; !keeper_has_ended(server); round++) {
        nm_tasks_survey(&server->tasks);
        if (nm_tracer_serve(&server->tracer))
            round = 0;
        nm_server_pause(server, NULL, round);
    }
}

void nm_server_stop(struct nm_server *server)
{
    if (server == NULL)
        return;
    if (server->config.gentle_stop && server->listener_count > 0)
        ask_to_stop(server);
    if (server->tracer.tasks != NULL)
        reap_traced_tasks(server);
    for (size_t i = 0; i < NM_COUNT(server->pools); i++)
        while (server->pools[i].count > 0)
            close(server->pools[i].fds[--server->pools[i].count]);
    nm_fd_close(&server->diag);
    nm_fd_close(&server->task_stops);
    nm_fd_close(&server->socket_file);
    nm_tasks_free(&server->tasks);
    nm_keeper_free(&server->keeper);
    nm_tracer_free(&server->tracer);
    nm_buffer_free(&server->output);
    nm_buffer_free(&server->text);
    nm_buffer_free(&server->first_maps);
    free(server->processes.items);
    free(server);
}

const union nm_address *nm_server_address(const struct nm_server *server)
{
    return &server->address;
}

uint16_t nm_server_port(const struct nm_server *server)
{
    const struct nm_target_config *config = &server->config;
    if (config->way_in == NM_CALLS_US)
        return config->port != 0 ? config->port : config->usual_port;
    return server->address.any.sa_family == AF_UNIX ? 0 : ntohs(server->address.v4.sin_port);
}

socklen_t nm_address_size(const union nm_address *address)
{
    if (address->any.sa_family != AF_UNIX)
        return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
    /* An abstract name starts with a zero byte, and is as long as it is said to be. */
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
                       strnlen(address->local.sun_path + 1, sizeof address->local.sun_path - 1));
}

bool nm_server_shows_late(const struct nm_server *server)
{
    return server->config.way_in != NM_LISTENS || server->address.any.sa_family == AF_UNIX;
}

void nm_server_note_program(struct nm_server *server, pid_t pid)
{
    if (nm_proc_read(&server->text, "%d/maps", pid) && server->text.size > 0)
        nm_buffer_replace(&server->first_maps, 0, SIZE_MAX, nm_buffer_span(&server->text));
}

enum nm_status nm_server_socket(struct nm_server *server, enum nm_transport transport, int *out,
                                struct nm_error *err)
{
    struct nm_socket_pool *pool = &server->pools[transport];
    if (pool->count == 0) {
        /* Batches grow, since many servers live for one session. */
        struct nm_socket_kind kind = { server->address.any.sa_family,
                                       transport == NM_TCP ? SOCK_STREAM : SOCK_DGRAM };
        pool->next_batch = NM_MIN(2 * pool->next_batch + 2, NM_MAX_SOCKET_BATCH);
        NM_TRY(nm_keeper_sockets(&server->keeper, kind, pool->fds, pool->next_batch, err));
        pool->count = pool->next_batch;
    }
    *out = pool->fds[--pool->count];
    return NM_OK;
}

static bool bind_to(int fd, union nm_address address, uint16_t port)
{
    address.v4.sin_port = htons(port);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    return bind(fd, &address.any, nm_address_size(&address)) == 0;
}

/* On any address, to hear a broadcast. The server's own port we can only have on another. */
static bool take_port(const struct nm_server *server, int fd, uint16_t port)
{
    union nm_address address = { .any.sa_family = server->address.any.sa_family };
    if (port != nm_server_port(server))
        return bind_to(fd, address, port);
    address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
    return address.any.sa_family == AF_INET && bind_to(fd, address, port);
}

enum nm_status nm_server_caller(struct nm_server *server, int *out, struct nm_error *err)
{
    const struct nm_target_config *config = &server->config;
    bool is_udp = config->transport == NM_UDP && config->way_in == NM_LISTENS;
    NM_TRY(nm_server_socket(server, is_udp ? NM_UDP : NM_TCP, out, err));
    if (is_udp)
        setsockopt(*out, SOL_SOCKET, SO_BROADCAST, &(int){ 1 }, sizeof(int));
    uint16_t port = config->from_port != 0 ? config->from_port : config->usual_from_port;
    if (port == 0 || nm_server_shows_late(server) || take_port(server, *out, port) ||
        config->from_port == 0)
        return NM_OK;
    enum nm_status status = nm_fail_errno(err, errno, "--from-port %u", port);
    nm_fd_close(out);
    return status;
}

enum nm_status nm_server_callee(struct nm_server *server, int *out, struct nm_error *err)
{
    union nm_address loopback = { .v4 = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } } };
    NM_TRY(nm_server_socket(server, server->config.transport, out, err));
    if (bind_to(*out, loopback, nm_server_port(server)) &&
        (server->config.transport == NM_UDP || listen(*out, 1) == 0))
        return NM_OK;
    enum nm_status status =
        nm_fail_errno(err, errno, "opening port %u for the client", nm_server_port(server));
    nm_fd_close(out);
    return status;
}

int nm_server_open_file(const struct nm_server *server, const char *path)
{
    return server->keeper.root >= 0
               ? nm_open_within(server->keeper.root, path, O_RDONLY | O_NONBLOCK)
               : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

struct nm_span nm_server_output(struct nm_server *server)
{
    struct nm_buffer *output = &server->output;
    for (int chunk = 0; chunk < MAX_CHUNKS_AT_ONCE && !server->output_ended; chunk++) {
        if (output->size > MAX_OUTPUT)
            nm_buffer_replace(output, 0, output->size - MAX_OUTPUT / 2, NM_SPAN(""));
        ssize_t got =
            read(server->keeper.output, nm_buffer_reserve(output, OUTPUT_CHUNK), OUTPUT_CHUNK);
        server->output_ended = got == 0;
        output->size += got > 0 ? (size_t)got : 0;
        server->output_total += got > 0 ? (size_t)got : 0;
        if (got < OUTPUT_CHUNK)
            break;
    }
    return nm_buffer_span(output);
}

void nm_server_forget_output(struct nm_server *server)
{
    nm_buffer_clear(&server->output);
    nm_buffer_clear(&server->tracer.tapped);
}

size_t nm_server_processes(struct nm_server *server, const pid_t **out)
{
    nm_tasks_survey(&server->tasks);
    server->processes.count = 0;
    for (struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++)
        if (task->tid == task->pid && task->state != NM_TASK_DEAD)
            NM_PUSH(server->processes, task->pid);
    *out = server->processes.items;
    return server->processes.count;
}

bool nm_server_idle(struct nm_server *server)
{
    for (int looks = 0; looks < MAX_LOOKS; looks++) {
        enum nm_look look = nm_tasks_look(&server->tasks);
        if (look == NM_LOOK_QUIET)
            return true;
        if (nm_tracer_serve(&server->tracer) || look == NM_LOOK_BUSY)
            break;
    }
    return false;
}

void nm_server_pause(struct nm_server *server, const struct nm_wire *wire, unsigned round)
{
    if (round < YIELDS) {
        sched_yield();
        return;
    }
    enum { OUTPUT = NM_WIRE_POLL_FDS, STOPS, FDS };
    struct pollfd fds[FDS] = { { -1 },
                               { -1 },
                               [OUTPUT] = { server->output_ended ? -1 : server->keeper.output,
                                            POLLIN },
                               [STOPS] = { server->task_stops, POLLIN } };
    if (wire != NULL)
        nm_wire_poll_fds(wire, fds);
    /* Nothing tells us when a task goes to sleep, so the pause stays a small part of the wait. */
    uint64_t steps = round - YIELDS + 1;
    struct timespec pause = { 0, (long)NM_MIN(SHORTEST_PAUSE_NS * steps, LONGEST_PAUSE_NS) };
    sigset_t stops = child_signal(), before;
    struct signalfd_siginfo stop;
    sigprocmask(SIG_BLOCK, &stops, &before);
    if (!nm_tracer_serve(&server->tracer) && ppoll(fds, FDS, &pause, NULL) > 0 &&
        fds[STOPS].revents != 0 && read(server->task_stops, &stop, sizeof stop) > 0)
        nm_tracer_serve(&server->tracer);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

struct nm_task *nm_server_reader(struct nm_server *server, struct nm_inodes sockets)
{
    /* Newest first: that is the likeliest to have been started for us. */
    for (size_t i = server->tasks.all.count; i-- > 0;)
        if (nm_wait_reads(&server->tasks.all.items[i], sockets, &server->text))
            return &server->tasks.all.items[i];
    return NULL;
}

void nm_server_count_naps(struct nm_server *server)
{
    for (struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++) {
        if (task->ran)
            task->naps = nm_wait_of(task).kind == NM_WAIT_TIME ? task->naps + 1 : 0;
        task->ran = false;
    }
}

struct nm_file_mark *nm_server_mark_files(struct nm_server *server)
{
    return nm_file_mark_take(server->keeper.root, server->keeper.scratch);
}

void nm_server_await_ending(struct nm_server *server)
{
    for (unsigned round = 0; !server->keeper.command_ended && round < 1000; round++) {
        nm_keeper_catch_up(&server->keeper);
        nm_server_pause(server, NULL, round);
    }
}

bool nm_server_hides_errors(const struct nm_server *server)
{
    NM_SCOPED_FD folder = nm_proc_folder(server->listening_pid, "fd");
    struct stat ours, theirs;
    return fstat(server->keeper.output, &ours) != 0 || fstatat(folder, "2", &theirs, 0) != 0 ||
           ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino;
}

size_t nm_server_port_holders(const struct nm_server *server, pid_t *oldest)
{
    size_t count = 0;
    for (const struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++) {
        bool holds = false;
        for (size_t i = 0; task->tid == task->pid && !holds && i < server->our_listener_count; i++)
            holds = nm_process_holds(task->pid, server->listeners[i]);
        if (holds && count++ == 0 && oldest != NULL)
            *oldest = task->pid;
    }
    return count;
}

bool nm_server_restore_files(struct nm_server *server, struct nm_file_mark *mark)
{
    (void)server;
    return nm_file_mark_restore(mark);
}
