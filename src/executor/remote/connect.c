/* The executor for a server that someone else runs. We cannot see it wait, so a step ends when the
 * caller finds the reply complete, or after a silence whose length follows the server's own pace.
 */
#include "executor/remote/connect.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "executor/executor.h"
#include "process/bystanders.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <spawn.h>
#include <sys/wait.h>

/* In seconds. */
static const double connect_limit = 5, step_limit = 10, comeback_limit = 30, retry_pause = 0.1;
static const double first_silence = 1, shortest_silence = 0.05, longest_silence = 5;
static const double shortest_gap = 0.005, health_limit = 3, quick_comeback = 3;

static const double silence_in_delays = 4, forgetting = 0.99;

enum { SESSION_COST = 2000, MESSAGE_COST = 1000, SILENT_GREETINGS_BEFORE_NONE = 2 };

struct remote {
    struct nm_target target;
    struct nm_target_config config;
    union nm_address address;
    struct nm_wire wire;
    struct nm_bystanders bystanders;

    double slowest; /* a reply's delay, slowly forgotten; 0 before the first reply */
    bool greets;
    double greeting_delay; /* the latest */
    unsigned silent_greetings;
    struct nm_buffer probe; /* a session's first message, of those that drew a reply */
    uint16_t probes_varied;
    bool ignores_repeats;

    double next_session; /* the earliest that the rate limit allows */
    bool is_down, went_silent, is_first_message;
    uint64_t sessions, cost;
};

static void pause_for(double seconds)
{
    struct timespec pause = { (time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9) };
    if (seconds > 0)
        nanosleep(&pause, NULL);
}

/* How long to wait for a reply that may never come. */
static double silence(const struct remote *remote)
{
    return remote->slowest == 0
               ? first_silence
               : NM_MIN(NM_MAX(remote->slowest * silence_in_delays, shortest_silence),
                        longest_silence);
}

static void wait_for_reply(struct remote *remote, const struct nm_outgoing *message,
                           double patience)
{
    struct nm_wire *wire = &remote->wire;
    double began = nm_clock_seconds(), last_moved = began;
    for (;;) {
        size_t had = wire->received.size;
        bool moved = nm_wire_pump(wire);
        double now = nm_clock_seconds(), allowed = patience;
        last_moved = moved ? now : last_moved;
        if (had == 0 && wire->received.size > 0)
            remote->slowest = NM_MAX(now - began, remote->slowest * forgetting);
        if (wire->received.size > 0 &&
            !(wire->side_in_use && wire->side >= 0 && !wire->side_is_held)) {
            if (message == NULL || message->is_complete == NULL)
                allowed = NM_MIN(NM_MAX(remote->slowest, shortest_gap), patience);
            else if (message->is_complete(message->context, nm_buffer_span(&wire->received)))
                return;
        }
        wire->closed |= now - began > step_limit;
        if (wire->closed || now - last_moved >= allowed)
            return;
        struct pollfd fds[NM_WIRE_POLL_FDS];
        nm_wire_poll_fds(wire, fds);
        poll(fds, NM_COUNT(fds), (int)((last_moved + allowed - now) * 1000) + 1);
    }
}

static int new_socket(const struct remote *remote, enum nm_transport transport)
{
    int type = transport == NM_TCP ? SOCK_STREAM : SOCK_DGRAM;
    return socket(remote->address.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* False leaves errno set. */
static bool dial(struct remote *remote)
{
    int fd = new_socket(remote, remote->config.transport), failure = ETIMEDOUT;
    socklen_t size = sizeof failure;
    union nm_address ours = { .v4 = { remote->address.any.sa_family,
                                      htons(remote->config.from_port) } };
    /* The last session's socket may still have the port. */
    nm_wire_close(&remote->wire);
    if (fd >= 0 && remote->config.from_port != 0 &&
        (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
         bind(fd, &ours.any, nm_address_size(&ours)) != 0)) {
        close(fd);
        return false;
    }
    if (fd < 0 || !nm_wire_connect(&remote->wire, fd, &remote->address))
        return false;
    struct pollfd done = { fd, POLLOUT };
    if (TEMP_FAILURE_RETRY(poll(&done, 1, (int)(connect_limit * 1000))) > 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size);
    errno = failure;
    return failure == 0;
}

/* A connection, then the greeting or a reply that the server is known to give. */
static enum nm_outcome send_probe(struct remote *remote)
{
    struct nm_wire *wire = &remote->wire;
    if (!dial(remote))
        return errno == ETIMEDOUT ? NM_OUTCOME_HUNG : NM_OUTCOME_CRASHED;
    bool expects_reply = remote->greets || remote->probe.size > 0;
    struct nm_outgoing probe = { .bytes = nm_buffer_span(&remote->probe) };
    if (!remote->greets && expects_reply)
        nm_wire_post(wire, &probe);
    if (expects_reply)
        wait_for_reply(remote, NULL, NM_MAX(health_limit, silence(remote)));
    bool answered = !expects_reply || wire->received.size > 0,
         was_cut = wire->refused || wire->reset;
    bool was_closed = wire->closed;
    nm_wire_close(wire);
    return answered || (was_closed && !was_cut) ? NM_OUTCOME_FINISHED
           : was_cut                            ? NM_OUTCOME_CRASHED
                                                : NM_OUTCOME_HUNG;
}

static void flip_probe_start(struct remote *remote)
{
    remote->probe.bytes[0] ^= (uint8_t)remote->probes_varied;
    remote->probe.bytes[1] ^= (uint8_t)(remote->probes_varied >> 8);
}

static enum nm_outcome send_varied_probe(struct remote *remote)
{
    remote->probes_varied++;
    flip_probe_start(remote);
    enum nm_outcome outcome = send_probe(remote);
    flip_probe_start(remote);
    return outcome;
}

/* A server may take a datagram that it has seen for a retransmission, and answer the old port or
 * not at all. Such requests tend to start with an identifier, so the probe is tried both as it was
 * and with another start, the way that worked last time first. */
static enum nm_outcome check_health(struct remote *remote)
{
    if (remote->config.transport != NM_UDP || remote->probe.size < sizeof remote->probes_varied)
        return send_probe(remote);
    enum nm_outcome outcome = NM_OUTCOME_HUNG;
    for (int way = 0; way < 2 && outcome == NM_OUTCOME_HUNG; way++) {
        outcome = remote->ignores_repeats ? send_varied_probe(remote) : send_probe(remote);
        if (outcome == NM_OUTCOME_HUNG)
            remote->ignores_repeats = !remote->ignores_repeats;
    }
    return outcome;
}

/* It is not waited for, since it may be the server itself, and its output is not ours to show.
 * Its exit status comes as text on *ending. */
static enum nm_status run_restart_command(const char *command, int *ending, struct nm_error *err)
{
    char *const words[] = { "sh", "-c",
                            "{ sh -c \"$0\" >/dev/null; echo $?; } </dev/null 2>/dev/null &",
                            (char *)command, NULL };
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return nm_fail_errno(err, errno, "running the --restart command");
    *ending = ends[0];
    NM_SCOPED_FD output = ends[1];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t shell;
    int failure = posix_spawn(&shell, "/bin/sh", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0)
        return nm_fail_errno(err, failure, "running the --restart command");
    (void)TEMP_FAILURE_RETRY(waitpid(shell, NULL, 0));
    return NM_OK;
}

/* Leaves *status as it is until the command has ended. */
static void read_exit_status(int ending, uint64_t *status)
{
    char text[8];
    uint64_t number;
    ssize_t size = ending >= 0 ? read(ending, text, sizeof text) : 0;
    if (size > 0 && nm_span_to_number(nm_span_trim(nm_span_of(text, (size_t)size)), 10, &number))
        *status = number;
}

/* With no restart command, a watchdog may still bring it back. */
static enum nm_status bring_back(struct remote *remote, struct nm_error *err)
{
    enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 }; /* as the shell says them */
    const struct nm_target_config *config = &remote->config;
    remote->sessions = 0;
    remote->is_down = false;
    if (check_health(remote) == NM_OUTCOME_FINISHED)
        return NM_OK;
    NM_SCOPED_FD ending = -1;
    if (config->restart_command != NULL)
        NM_TRY(run_restart_command(config->restart_command, &ending, err));
    else
        nm_warn("%s has stopped answering; waiting %.0f seconds for it", config->address,
                comeback_limit);
    uint64_t status = 0;
    bool has_told = config->restart_command == NULL;
    for (double began = nm_clock_seconds(), waited = 0;
         waited < comeback_limit && status != NOT_EXECUTABLE && status != NOT_FOUND;
         waited = nm_clock_seconds() - began) {
        /* A quick restart is waited for even so, since it confirms a finding. */
        if (waited > quick_comeback && config->stop != NULL && *config->stop)
            break;
        if (waited > quick_comeback && !has_told) {
            nm_warn("%s is down, and the --restart command has yet to bring it back",
                    config->address);
            has_told = true;
        }
        pause_for(retry_pause);
        if (check_health(remote) == NM_OUTCOME_FINISHED)
            return NM_OK;
        read_exit_status(ending, &status);
    }
    remote->is_down = true;
    if (status != 0)
        return nm_fail(err, NM_BAD_SERVER,
                       "%s stopped answering, and the --restart command ended with status %u%s",
                       config->address, (unsigned)status,
                       status == NOT_FOUND        ? ": a program in it was not found"
                       : status == NOT_EXECUTABLE ? ": a program in it cannot be run"
                                                  : "");
    return nm_fail(err, NM_BAD_SERVER, "%s stopped answering, and %s", config->address,
                   config->restart_command != NULL
                       ? "the --restart command did not bring it back"
                       : "did not come back. --restart 'COMMAND' says how to start it again");
}

enum nm_status nm_connect_split(const char *address, struct nm_span *host, uint16_t *port,
                                struct nm_error *err)
{
    const char *colon = strrchr(address, ':');
    uint64_t number = 0;
    if (colon == NULL || colon == address ||
        !nm_span_to_number(nm_span_of_text(colon + 1), 10, &number) || number == 0 ||
        number > UINT16_MAX)
        return nm_fail(err, NM_BAD_INPUT,
                       "--connect %s: expected HOST:PORT, such as 127.0.0.1:21 or [::1]:21",
                       address);
    *port = (uint16_t)number;
    *host = nm_span_of(address, (size_t)(colon - address));
    if (address[0] == '[' && colon[-1] == ']')
        *host = nm_span_slice(*host, 1, host->size - 2);
    return NM_OK;
}

static enum nm_status find_server(struct remote *remote, struct nm_error *err)
{
    const char *address = remote->config.address;
    struct nm_span host;
    NM_TRY(nm_connect_split(address, &host, &remote->target.port, err));
    char *name = nm_format("%.*s", (int)host.size, (const char *)host.bytes);
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
    int failure = getaddrinfo(name, strrchr(address, ':') + 1, &hints, &found);
    free(name);
    if (failure != 0)
        return nm_fail(err, NM_BAD_SERVER, "--connect %s: %s", address, gai_strerror(failure));
    bool reached = false;
    for (const struct addrinfo *at = found; at != NULL && !reached; at = at->ai_next) {
        memcpy(&remote->address, at->ai_addr, NM_MIN(at->ai_addrlen, sizeof remote->address));
        reached = dial(remote);
        failure = errno;
    }
    freeaddrinfo(found);
    nm_wire_close(&remote->wire);
    if (reached)
        return NM_OK;
    if (remote->config.restart_command != NULL)
        return bring_back(remote, err);
    return nm_fail(err, NM_BAD_SERVER, "cannot connect to %s: %s", address, strerror(failure));
}

static void close_remote(struct nm_target *target)
{
    struct remote *remote = (struct remote *)target;
    nm_bystanders_dismiss(&remote->bystanders, &remote->wire);
    nm_bystanders_free(&remote->bystanders);
    nm_wire_free(&remote->wire);
    nm_buffer_free(&remote->probe);
    free(remote);
}

static enum nm_status open_remote(const struct nm_target_config *config, struct nm_target **out,
                                  struct nm_error *err)
{
    struct remote *remote = nm_alloc(1, sizeof *remote);
    remote->config = *config;
    nm_wire_init(&remote->wire, config->transport);
    enum nm_status status = find_server(remote, err);
    if (status != NM_OK) {
        close_remote(&remote->target);
        return status;
    }
    *out = &remote->target;
    return NM_OK;
}

static void await_greeting(struct remote *remote, double patience)
{
    if (remote->config.transport != NM_TCP ||
        (!remote->greets && remote->silent_greetings >= SILENT_GREETINGS_BEFORE_NONE))
        return;
    /* A greeting is often much slower than a reply, and must not set the pace. */
    double slowest = remote->slowest, began = nm_clock_seconds();
    wait_for_reply(remote, NULL, patience);
    if (remote->wire.received.size > 0)
        remote->greeting_delay = nm_clock_seconds() - began;
    remote->slowest = slowest;
    remote->greets |= remote->wire.received.size > 0;
    remote->silent_greetings += remote->wire.received.size == 0;
}

static void keep_to_rate_limit(struct remote *remote)
{
    if (remote->config.rate_limit > 0) {
        pause_for(remote->next_session - nm_clock_seconds());
        remote->next_session = nm_clock_seconds() + 1 / remote->config.rate_limit;
    }
}

static enum nm_status begin_remote(struct nm_target *target, struct nm_answer *answer,
                                   struct nm_error *err)
{
    struct remote *remote = (struct remote *)target;
    keep_to_rate_limit(remote);
    bool is_open = !remote->is_down && dial(remote);
    /* It answered its last message, and went down afterwards. That counts in this session. */
    if (!is_open && !remote->is_down && remote->sessions > 0) {
        *answer = (struct nm_answer){ .ended = true, .ends_all = true };
        remote->went_silent = true;
        remote->cost = SESSION_COST;
        return NM_OK;
    }
    if (!is_open) {
        NM_TRY(bring_back(remote, err));
        if (!dial(remote))
            return nm_fail(err, NM_BAD_SERVER, "cannot connect to %s: %s", remote->config.address,
                           strerror(errno));
    }
    const union nm_address *ours = &remote->wire.ours;
    if (ours->any.sa_family == AF_INET)
        target->own_address = ntohl(ours->v4.sin_addr.s_addr);
    else
        target->own_address = IN6_IS_ADDR_LOOPBACK(&ours->v6.sin6_addr) ? INADDR_LOOPBACK : 0;
    await_greeting(remote, remote->greets ? longest_silence : first_silence);
    nm_wire_answer(&remote->wire, answer);
    answer->delivered = true;
    remote->went_silent = answer->ended || (remote->greets && answer->bytes.size == 0);
    remote->is_first_message = true;
    remote->cost = SESSION_COST;
    return NM_OK;
}

static enum nm_status send_remote(struct nm_target *target, const struct nm_outgoing *message,
                                  struct nm_answer *answer, struct nm_error *err)
{
    struct remote *remote = (struct remote *)target;
    (void)err;
    nm_wire_post(&remote->wire, message);
    wait_for_reply(remote, message, silence(remote));
    nm_wire_answer(&remote->wire, answer);
    remote->went_silent = answer->ended || answer->bytes.size == 0;
    if (remote->is_first_message && remote->probe.size == 0 && answer->bytes.size > 0)
        nm_buffer_add(&remote->probe, message->bytes);
    remote->is_first_message = false;
    remote->cost += MESSAGE_COST;
    return NM_OK;
}

static void turn_to_remote(struct nm_target *target, unsigned connection)
{
    struct remote *remote = (struct remote *)target;
    nm_bystanders_turn_to(&remote->bystanders, &remote->wire, connection);
}

/* Nothing shows when the server has dealt with a close, so it gets the time of a reply. */
static void leave(struct remote *remote, struct nm_span farewell, bool resets)
{
    nm_wire_leave(&remote->wire, farewell, resets);
    pause_for(remote->config.plain
                  ? silence(remote)
                  : NM_MIN(NM_MAX(remote->slowest, shortest_gap), longest_silence));
}

static void await_remote(struct nm_target *target, unsigned seconds, struct nm_answer *answer)
{
    struct remote *remote = (struct remote *)target;
    struct pollfd fds[NM_WIRE_POLL_FDS];
    nm_wire_forget_answer(&remote->wire);
    nm_wire_poll_fds(&remote->wire, fds);
    if (!remote->wire.closed && poll(fds, NM_COUNT(fds), (int)seconds * 1000) > 0)
        wait_for_reply(remote, NULL, silence(remote));
    nm_wire_answer(&remote->wire, answer);
    remote->cost += seconds * UINT64_C(1000000);
}

static enum nm_status act_remote(struct nm_target *target, enum nm_act act, struct nm_span farewell,
                                 struct nm_answer *answer, struct nm_error *err)
{
    struct remote *remote = (struct remote *)target;
    (void)err;
    nm_wire_forget_answer(&remote->wire);
    nm_wire_act(&remote->wire, act);
    if (act == NM_ACT_OPEN) {
        keep_to_rate_limit(remote);
        /* A server that takes one client at a time will not greet this one. */
        if (dial(remote))
            await_greeting(remote,
                           NM_MAX(silence(remote), remote->greeting_delay * silence_in_delays));
        else
            nm_wire_close(&remote->wire);
    } else if (nm_act_leaves(act)) {
        leave(remote, farewell, act == NM_ACT_RESET);
    } else {
        nm_wire_pump(&remote->wire);
    }
    nm_wire_answer(&remote->wire, answer);
    remote->is_first_message = false;
    remote->cost += act == NM_ACT_OPEN ? SESSION_COST : MESSAGE_COST;
    return NM_OK;
}

static void overhear_remote(struct nm_target *target, unsigned connection, struct nm_answer *answer)
{
    struct remote *remote = (struct remote *)target;
    nm_wire_pump(&remote->bystanders.wires[connection]);
    nm_bystanders_take(&remote->bystanders, connection, answer);
}

static void leave_all(struct remote *remote)
{
    for (unsigned i = 0; i < remote->bystanders.count; i++) {
        nm_bystanders_turn_to(&remote->bystanders, &remote->wire, i);
        if (remote->wire.fd >= 0)
            leave(remote, NM_SPAN(""), false);
    }
    nm_bystanders_dismiss(&remote->bystanders, &remote->wire);
    remote->went_silent = true; /* a close is never answered */
}

static enum nm_status end_remote(struct nm_target *target, struct nm_result *result,
                                 struct nm_error *err)
{
    struct remote *remote = (struct remote *)target;
    (void)err;
    if (remote->bystanders.count > 0)
        leave_all(remote);
    nm_wire_close(&remote->wire);
    *result = (struct nm_result){ .cost = remote->cost, .sessions_before = remote->sessions++ };
    if (remote->config.plain)
        pause_for(retry_pause); /* for a fault that comes late */
    /* A server that answered the last message was well a moment ago. */
    if (remote->went_silent || remote->config.plain)
        result->outcome = check_health(remote);
    remote->is_down = result->outcome != NM_OUTCOME_FINISHED;
    if (remote->is_down)
        result->fault.cause =
            result->outcome == NM_OUTCOME_CRASHED ? "server went down" : "server stopped answering";
    return NM_OK;
}

static void open_side_remote(struct nm_target *target, enum nm_side_role role, uint16_t port)
{
    struct remote *remote = (struct remote *)target;
    int fd = new_socket(remote, NM_TCP);
    if (fd >= 0)
        nm_wire_open_side(&remote->wire, fd, role, port);
}

const struct nm_executor nm_connect_executor = {
    .open = open_remote,
    .close = close_remote,
    .begin = begin_remote,
    .send = send_remote,
    .end = end_remote,
    .await = await_remote,
    .open_side = open_side_remote,
    .turn_to = turn_to_remote,
    .act = act_remote,
    .overhear = overhear_remote,
};
