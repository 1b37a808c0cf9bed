/* Finds the server's port, and the moment when it is ready. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "fault/ending.h"
#include "process/no_way_in.h"
#include "sandbox/interface.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* How long we bear with each state of affairs, in seconds. */
static const double start_limit = 120;      /* busy, or asleep on a timer, with no port */
static const double no_port_limit = 30;     /* the same, but never busy for long */
static const double other_port_limit = 7;   /* serves another port, while something sleeps */
static const double at_rest_limit = 1;      /* serves another port, and nothing more is under way */
static const double unwatched_limit = 10;   /* our port is open, but nothing waits on it */
static const double helper_limit = 3;       /* ready, but a helper program sleeps */
static const double restless_cpu_limit = 2; /* of processor time: ready, but never idle */
static const double survey_interval = 0.05;

enum { NAPS_OF_A_POLLER = 20, FIRST_EPHEMERAL_PORT = 32768, SHOWN_OUTPUT = 2000, SHOWN_PORTS = 12 };

struct startup {
    struct nm_server *server;
    struct nm_listeners open;
    const struct nm_listener *chosen; /* NULL while there is none, or several */
    size_t choices;
    double began, ports_changed;
    uint64_t cpu_time_then;
    size_t networks_tried;
    ino_t network;
};

static const char *transport_name(enum nm_transport transport)
{
    return transport == NM_TCP ? "TCP" : "UDP";
}

static bool is_servers(const struct nm_server *server, const struct nm_listener *listener)
{
    const struct nm_target_config *config = &server->config;
    for (size_t i = 0; i < config->forwards.count; i++)
        if (listener->transport == NM_TCP &&
            nm_forward_port(config->forwards.items[i]) == listener->port)
            return false;
    if (!config->no_sandbox && listener->port != 0)
        return true;
    for (const struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++)
        if (task->tid == task->pid && nm_process_holds(task->pid, listener->inode))
            return true;
    return false;
}

static int compare_listeners(const void *first, const void *second)
{
    const struct nm_listener *a = first, *b = second;
    if (a->transport != b->transport)
        return (int)a->transport - (int)b->transport;
    if (a->port != b->port)
        return a->port - b->port;
    if (a->address.any.sa_family != b->address.any.sa_family)
        return a->address.any.sa_family - b->address.any.sa_family;
    if (a->port == 0)
        return memcmp(a->address.local.sun_path, b->address.local.sun_path,
                      sizeof a->address.local.sun_path);
    return memcmp(&a->address.v4.sin_addr, &b->address.v4.sin_addr, sizeof(struct in_addr));
}

static bool repeats_port(const struct nm_listeners *open, size_t i)
{
    return i > 0 && open->items[i].transport == open->items[i - 1].transport &&
           open->items[i].port == open->items[i - 1].port && open->items[i].port != 0;
}

static pid_t holder_of(const struct nm_server *server, uint64_t socket)
{
    for (size_t i = server->tasks.all.count; i-- > 0;)
        if (nm_process_holds(server->tasks.all.items[i].pid, socket))
            return server->tasks.all.items[i].pid;
    return 0;
}

/* By a path as the process would take it. */
static int open_socket_file(pid_t pid, const char *path)
{
    char *full = nm_format("/proc/%d/%s/%s", pid, path[0] == '/' ? "root" : "cwd", path);
    int fd = open(full, O_PATH | O_CLOEXEC);
    free(full);
    return fd;
}

/* An abstract name is written with an @. */
static bool is_named_socket(const struct nm_server *server, const struct nm_listener *listener)
{
    const char *wanted = server->config.socket_path, *bound = listener->address.local.sun_path;
    if (wanted[0] == '@' || bound[0] == '\0')
        return wanted[0] == '@' && bound[0] == '\0' && strcmp(wanted + 1, bound + 1) == 0;
    pid_t holder = holder_of(server, listener->inode);
    NM_SCOPED_FD ours = open_socket_file(holder, wanted), theirs = open_socket_file(holder, bound);
    struct stat a, b;
    return strcmp(wanted, bound) == 0 || (fstat(ours, &a) == 0 && fstat(theirs, &b) == 0 &&
                                          a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

/* Higher is better; 0 will not do. A high port is likely one that the kernel picked. */
static int rank_of(const struct nm_server *server, const struct nm_listener *listener)
{
    const struct nm_target_config *config = &server->config;
    if (config->way_in != NM_LISTENS)
        return listener->port != 0;
    if (listener->transport != config->transport)
        return 0;
    if (config->socket_path != NULL)
        return listener->port == 0 && is_named_socket(server, listener);
    if (config->port != 0 || listener->port == 0)
        return listener->port == config->port;
    return listener->port == config->usual_port ? 4 : listener->port < FIRST_EPHEMERAL_PORT ? 3 : 2;
}

static enum nm_status survey_ports(struct startup *startup, struct nm_error *err)
{
    struct nm_server *server = startup->server;
    struct nm_listeners *open = &startup->open;
    size_t before = open->count, kept = 0;
    if (!nm_sockets_listening(server->diag, open))
        return nm_fail_errno(err, errno,
                             "listing the server's ports (kernel modules tcp_diag and udp_diag)");
    for (size_t i = 0; i < open->count; i++)
        if (is_servers(server, &open->items[i]))
            open->items[kept++] = open->items[i];
    open->count = kept;
    if (kept > 0)
        qsort(open->items, kept, sizeof *open->items, compare_listeners);
    if (kept != before) {
        startup->ports_changed = nm_clock_seconds();
        startup->cpu_time_then = server->tasks.cpu_time;
    }

    int best = 1;
    startup->choices = 0;
    for (size_t i = 0; i < kept; i++) {
        int rank = rank_of(server, &open->items[i]);
        if (rank < best || repeats_port(open, i))
            continue;
        startup->choices = rank > best ? 1 : startup->choices + 1;
        startup->chosen = &open->items[i];
        best = rank;
    }
    if (startup->choices != 1)
        startup->chosen = NULL;
    return NM_OK;
}

/* A wrapper may have made a network of its own. While no port is open, we try each task's in turn.
 */
static enum nm_status try_next_network(struct startup *startup, struct nm_error *err)
{
    struct nm_server *server = startup->server;
    char path[32];
    struct stat about;
    if ((startup->open.count > 0 && startup->open.items[startup->open.count - 1].port != 0) ||
        startup->chosen != NULL || server->tasks.all.count == 0)
        return NM_OK;
    size_t index = startup->networks_tried++ % server->tasks.all.count;
    snprintf(path, sizeof path, "/proc/%d/ns/net", server->tasks.all.items[index].tid);
    NM_SCOPED_FD network = open(path, O_RDONLY | O_CLOEXEC);
    if (network < 0 || fstat(network, &about) != 0 || about.st_ino == startup->network)
        return NM_OK;
    startup->network = about.st_ino;
    nm_keeper_join_network(&server->keeper, network);
    return nm_server_open_diag(server, err);
}

static void note_listeners(const struct startup *startup)
{
    struct nm_server *server = startup->server;
    const struct nm_listener *chosen = startup->chosen;
    server->listener_count = 0;
    for (int ours = 1; ours >= 0; ours--) {
        server->our_listener_count = server->listener_count;
        for (size_t i = 0; i < startup->open.count; i++) {
            const struct nm_listener *listener = &startup->open.items[i];
            bool is_ours = chosen != NULL && listener->transport == chosen->transport &&
                           listener->port == chosen->port &&
                           (chosen->port != 0 || listener->inode == chosen->inode);
            if (is_ours == ours && server->listener_count < NM_MAX_KNOWN_LISTENERS)
                server->listeners[server->listener_count++] = listener->inode;
        }
    }
}

/* The first that the server has joined, but for the one that every host is in; or 0. */
static uint32_t find_group(struct nm_server *server)
{
    if (!nm_proc_read(&server->text, "%d/net/igmp", server->listening_pid))
        return 0;
    for (const char *at = nm_buffer_text(&server->text); (at = strstr(at, "\n\t")) != NULL; at++) {
        uint32_t group = (uint32_t)strtoul(at, NULL, 16);
        if (group != htonl(INADDR_ALLHOSTS_GROUP))
            return group;
    }
    return 0;
}

static bool is_reachable(uint32_t host)
{
    return host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || host >> 8 == NM_INTERFACE_ADDRESS >> 8 ||
           host >= INADDR_UNSPEC_GROUP;
}

static void find_address(const struct startup *startup)
{
    struct nm_server *server = startup->server;
    const struct nm_listener *chosen = startup->chosen;
    union nm_address *address = &server->address;
    *address = chosen->address;
    if (chosen->port == 0 && address->local.sun_path[0] != '\0') {
        nm_fd_close(&server->socket_file);
        server->socket_file =
            open_socket_file(holder_of(server, chosen->inode), address->local.sun_path);
        snprintf(address->local.sun_path, sizeof address->local.sun_path, "/proc/self/fd/%d",
                 server->socket_file);
    }
    if (address->any.sa_family != AF_INET || server->config.no_sandbox)
        return;
    /* With one port, a group can only be meant for that. */
    if (chosen->transport == NM_UDP && chosen->takes_any_address &&
        server->our_listener_count == server->listener_count && find_group(server) != 0)
        address->v4.sin_addr.s_addr = find_group(server);
    struct nm_error ignored;
    NM_SCOPED_FD fd = -1;
    if (!is_reachable(ntohl(address->v4.sin_addr.s_addr)) &&
        nm_server_socket(server, NM_UDP, &fd, &ignored) == NM_OK)
        nm_interface_claim(fd, address->v4.sin_addr);
}

static void add_ports(struct nm_buffer *text, const struct nm_listeners *open)
{
    for (size_t i = 0, shown = 0; i < open->count && shown < SHOWN_PORTS; i++) {
        const struct nm_listener *listener = &open->items[i];
        const char *path = listener->address.local.sun_path;
        if (repeats_port(open, i))
            continue;
        nm_buffer_add_text(text, shown++ > 0 ? ", " : "");
        if (listener->port != 0) {
            nm_buffer_printf(text, "%s %u", transport_name(listener->transport), listener->port);
            continue;
        }
        nm_buffer_printf(text, "the Unix socket %s", path[0] == '\0' ? "@" : "");
        nm_text_printable(text, nm_span_of_text(path + (path[0] == '\0')));
    }
}

/* Takes the text, and adds the end of the server's output. */
static enum nm_status give_up(struct startup *startup, struct nm_buffer *text, struct nm_error *err)
{
    struct nm_span output = nm_span_trim(nm_server_output(startup->server));
    struct nm_buffer shown = { 0 };
    nm_text_printable(
        &shown, nm_span_slice(output, output.size - NM_MIN(output.size, SHOWN_OUTPUT), SIZE_MAX));
    nm_buffer_replace(&shown, 0, shown.size - NM_MIN(shown.size, SHOWN_OUTPUT), NM_SPAN(""));
    nm_error_write(err, 0, "%s\n%s%s", nm_buffer_text(text),
                   output.size > 0 ? "Its last output:\n" : "It wrote nothing.",
                   nm_buffer_text(&shown));
    nm_buffer_free(&shown);
    nm_buffer_free(text);
    return NM_BAD_SERVER;
}

static enum nm_status fail_ended(struct startup *startup, struct nm_error *err)
{
    struct nm_server *server = startup->server;
    const struct nm_keeper *keeper = &server->keeper;
    struct nm_buffer text = { 0 };
    nm_server_await_ending(server);
    nm_buffer_printf(&text, "the server (%s) ", server->config.command[0]);
    const struct nm_crash *crash = &server->tracer.deaths.crash;
    int status = keeper->command_status;
    int signal = crash->pid != 0 ? crash->signal : WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    struct nm_arena arena = { 0 };
    nm_buffer_printf(&text, "%s %s", signal != 0 ? "died of" : "ended with",
                     nm_ending_cause(signal, WEXITSTATUS(status), &arena));
    nm_arena_free(&arena);
    nm_buffer_add_text(&text, " before it was ready to serve.");
    nm_explain_other_ways(server, &text);
    return give_up(startup, &text, err);
}

static enum nm_status fail_ports(struct startup *startup, struct nm_error *err)
{
    const struct nm_target_config *config = &startup->server->config;
    struct nm_buffer text = { 0 };
    if (startup->choices > 1)
        nm_buffer_add_text(
            &text, "the server listens on several ports; choose one with --port or --socket");
    else if (config->socket_path != NULL)
        nm_buffer_printf(&text, "the server does not listen on %s", config->socket_path);
    else if (config->port != 0)
        nm_buffer_printf(&text, "the server does not listen on %s port %u",
                         transport_name(config->transport), config->port);
    else
        nm_buffer_printf(&text, "the server does not listen on any %s port",
                         transport_name(config->transport));
    if (startup->open.count > 0)
        nm_buffer_add_text(&text, ". It opened: ");
    else
        nm_buffer_printf(&text, ". It opened none in %.0f seconds",
                         nm_clock_seconds() - startup->began);
    add_ports(&text, &startup->open);
    nm_buffer_add_byte(&text, '.');
    nm_explain_other_ways(startup->server, &text);
    return give_up(startup, &text, err);
}

struct doings {
    bool sleeps, has_timer, is_opaque;
    bool
        helper_sleeps; /* a program other than the one that listens, such as a loader of settings */
    unsigned most_naps;
};

static struct doings survey_tasks(struct nm_server *server, const struct nm_task *reader)
{
    struct doings doings = { 0 };
    nm_server_count_naps(server);
    for (struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++) {
        struct nm_wait wait = nm_wait_of(task);
        doings.has_timer |= wait.timed;
        doings.is_opaque |= wait.kind == NM_WAIT_UNKNOWN;
        doings.most_naps = NM_MAX(doings.most_naps, task->naps);
        doings.sleeps |= wait.kind == NM_WAIT_TIME;
        doings.helper_sleeps |= wait.kind == NM_WAIT_TIME && reader != NULL &&
                                !nm_run_same_program(task->pid, reader->pid);
    }
    return doings;
}

/* An open port is not enough: something must wait on it. */
static bool is_ready(struct startup *startup, double waited)
{
    struct nm_server *server = startup->server;
    const struct nm_task *reader = nm_server_reader(
        server, (struct nm_inodes){ server->listeners, server->our_listener_count });
    struct doings doings = survey_tasks(server, reader);
    server->polls = reader == NULL;
    /* A socket for control may come before the port. */
    if (startup->chosen->port == 0 && server->config.socket_path == NULL && doings.has_timer &&
        waited <= (doings.sleeps ? other_port_limit : at_rest_limit))
        return false;
    if (reader != NULL) {
        server->acceptor = reader->tid;
        server->listening_pid = reader->pid;
        return !doings.helper_sleeps || waited > helper_limit;
    }
    server->listening_pid = holder_of(server, server->listeners[0]);
    return doings.most_naps >= NAPS_OF_A_POLLER || waited > (doings.has_timer   ? unwatched_limit
                                                             : doings.is_opaque ? 0
                                                                                : at_rest_limit);
}

static bool is_hopeless(struct startup *startup, double waited)
{
    struct nm_server *server = startup->server;
    struct doings doings = survey_tasks(server, NULL);
    if (startup->open.count == 0 && !doings.sleeps && nm_waits_on_something_else(server))
        return waited > at_rest_limit;
    if (startup->open.count == 0)
        return waited > (doings.has_timer ? no_port_limit : other_port_limit);
    bool serves = nm_server_reader(server, (struct nm_inodes){ server->listeners,
                                                               server->listener_count }) != NULL;
    bool may_go_on =
        (doings.sleeps || (!serves && doings.has_timer)) && doings.most_naps < NAPS_OF_A_POLLER;
    return waited > (may_go_on ? other_port_limit : at_rest_limit);
}

/* A thread that never sleeps would hold up every wait, so we stop waiting for it. */
static void excuse_restless_tasks(struct startup *startup)
{
    struct nm_tasks *tasks = &startup->server->tasks;
    if (startup->open.count == 0 ||
        (double)(tasks->cpu_time - startup->cpu_time_then) < restless_cpu_limit * 1e9)
        return;
    startup->cpu_time_then = tasks->cpu_time;
    for (struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        task->restless =
            task->state == NM_TASK_BUSY && (double)task->cpu_time > restless_cpu_limit * 1e9 / 4;
}

static enum nm_status watch_start(struct startup *startup, struct nm_error *err)
{
    struct nm_server *server = startup->server;
    double surveyed = startup->began;
    uint64_t cpu_time_surveyed = 0;
    for (unsigned round = 0;; nm_server_pause(server, NULL, round++)) {
        bool idle = nm_server_idle(server);
        uint64_t output_before = server->output_total;
        nm_server_output(server);
        idle &=
            server->output_total == output_before && !nm_relay_awaits_answer(&server->keeper.relay);
        if (idle && nm_tasks_first_alive(&server->tasks) == NULL)
            return fail_ended(startup, err);

        double now = nm_clock_seconds();
        if (now - surveyed < survey_interval &&
            !(idle && server->tasks.cpu_time != cpu_time_surveyed))
            continue;
        surveyed = now;
        cpu_time_surveyed = idle ? server->tasks.cpu_time : 0;
        if (!idle)
            nm_tasks_survey(&server->tasks);
        NM_TRY(survey_ports(startup, err));
        NM_TRY(try_next_network(startup, err));
        note_listeners(startup);
        double waited = now - startup->ports_changed;
        if (!idle) {
            excuse_restless_tasks(startup);
        } else if (startup->chosen != NULL && is_ready(startup, waited)) {
            find_address(startup);
            return NM_OK;
        }
        if (!server->config.interactive &&
            (now - startup->began > start_limit ||
             (idle && startup->chosen == NULL && is_hopeless(startup, waited))))
            return fail_ports(startup, err);
    }
}

bool nm_server_find_port_again(struct nm_server *server)
{
    struct startup startup = { .server = server };
    struct nm_error ignored;
    bool is_open = false;
    if (survey_ports(&startup, &ignored) == NM_OK)
        for (size_t i = 0; i < startup.open.count && !is_open; i++) {
            startup.chosen = &startup.open.items[i];
            is_open = server->config.way_in != NM_LISTENS ||
                      (startup.chosen->transport == server->config.transport &&
                       startup.chosen->port == nm_server_port(server) &&
                       (startup.chosen->port != 0 || rank_of(server, startup.chosen) > 0));
        }
    bool is_known = false;
    for (size_t i = 0; is_open && i < server->our_listener_count; i++)
        is_known |= server->listeners[i] == startup.chosen->inode;
    if (is_open && !is_known) {
        note_listeners(&startup);
        find_address(&startup);
    }
    free(startup.open.items);
    return is_open;
}

enum nm_status nm_server_await_port(struct nm_server *server, struct nm_error *err)
{
    double now = nm_clock_seconds();
    struct startup startup = { .server = server, .began = now, .ports_changed = now };
    enum nm_status status = watch_start(&startup, err);
    free(startup.open.items);
    return status;
}
