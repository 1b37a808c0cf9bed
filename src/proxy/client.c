#include "proxy/client.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "process/server_parts.h"
#include "proxy/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define KEY_LOG_PATH "/dev/shm/nearmiss-keys.log"

enum { TICK_MS = 10, MAX_LOG = 8 << 20, LOG_CHUNK = 64 << 10, SHOWN_OUTPUT = 1500 };
enum { MOST_OFFERS = 8 }; /* each may cost a reading of the whole session */

/* A client that has spoken, and then does nothing for so long, is a daemon whose work is done. */
static const double rest_seconds = 5;
/* After a changed message, each end often waits for the other. */
static const double deadlock_seconds = 0.2;

struct visit {
    const struct nm_client_config *client;
    struct nm_server *server;
    struct nm_proxy proxy;
    int output_fd;
    struct nm_buffer output;
    bool timed_out;

    size_t writes, changed_session;
    bool has_changed;
    struct nm_buffer key_log, changed_write;
};

static enum nm_status start_server(struct nm_target_config *target, bool either_transport,
                                   struct nm_server **out, struct nm_error *err)
{
    const struct nm_launch launch = { 0 };
    target->plain = true;
    enum nm_status status = nm_server_start(target, &launch, out, err);
    if (status != NM_BAD_SERVER || !either_transport)
        return status;
    struct nm_error second;
    target->transport = target->transport == NM_TCP ? NM_UDP : NM_TCP;
    return nm_server_start(target, &launch, out, &second) == NM_OK ? NM_OK : status;
}

static enum nm_status start_client(struct visit *visit, struct nm_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return nm_fail_errno(err, errno, "making a pipe for the client");
    NM_SCOPED_FD output = ends[1];
    visit->output_fd = ends[0];
    fcntl(visit->output_fd, F_SETFL, O_NONBLOCK);
    fchmod(output, 0666); /* a client that has dropped root may open /dev/stderr */

    char port[32];
    snprintf(port, sizeof port, "NEARMISS_PORT=%u", visit->proxy.port);
    const char *key_log = "SSLKEYLOGFILE=" KEY_LOG_PATH;
    const char *words[] = { "env", port, key_log, "/bin/sh", "-c", visit->client->command };
    NM_SCOPED_FD file = memfd_create("client", MFD_CLOEXEC);
    for (size_t i = 0; i < NM_COUNT(words); i++)
        if (file < 0 || !nm_write_all(file, nm_span_of(words[i], strlen(words[i]) + 1)))
            return nm_fail_errno(err, errno, "passing the client's command to the sandbox");
    nm_keeper_join_network(&visit->server->keeper, visit->proxy.mirrors.networks[NM_FROM_CLIENT]);
    nm_keeper_run_guest(&visit->server->keeper, file, output);
    return NM_OK;
}

/* Adds what can be read now, up to a limit. The older half gives way when the log is too long. */
static void read_log(int fd, struct nm_buffer *log)
{
    for (size_t total = 0; total < MAX_LOG / 2;) {
        if (log->size > MAX_LOG)
            nm_buffer_replace(log, 0, MAX_LOG / 2, NM_SPAN(""));
        ssize_t got = read(fd, nm_buffer_reserve(log, LOG_CHUNK), LOG_CHUNK);
        if (got <= 0)
            return;
        log->size += (size_t)got;
        total += (size_t)got;
    }
}

static bool has_spoken(const struct visit *visit)
{
    for (size_t i = 0; i < visit->proxy.sessions.count; i++)
        if (nm_recording_has(&visit->proxy.sessions.items[i], NM_FROM_CLIENT))
            return true;
    return false;
}

static void attend(struct visit *visit)
{
    struct nm_server *server = visit->server;
    double began = nm_clock_seconds(), active = began;
    while (!visit->proxy.is_full && !visit->timed_out) {
        nm_keeper_catch_up(&server->keeper);
        /* Looked at before the traffic, so that an idle server's last reply is still carried. */
        bool idle = nm_server_idle(server), ended = server->keeper.guest_ended;
        bool moved = nm_proxy_carry(&visit->proxy, TICK_MS);
        nm_server_output(server);
        read_log(visit->output_fd, &visit->output);
        double now = nm_clock_seconds(),
               patience = visit->has_changed ? deadlock_seconds : rest_seconds;
        if (moved)
            active = now;
        else if (idle && (ended || (now - active > patience && has_spoken(visit))))
            return;
        visit->timed_out = now - began > visit->client->seconds;
    }
}

static void add_output(struct nm_buffer *text, const char *whose, struct nm_span output)
{
    struct nm_buffer shown = { 0 };
    output = nm_span_trim(output);
    nm_text_printable(
        &shown, nm_span_slice(output, output.size - NM_MIN(output.size, SHOWN_OUTPUT), SIZE_MAX));
    nm_buffer_replace(&shown, 0, shown.size - NM_MIN(shown.size, SHOWN_OUTPUT), NM_SPAN(""));
    if (shown.size > 0)
        nm_buffer_printf(text, "\nThe %s's last output:\n%s", whose, nm_buffer_text(&shown));
    nm_buffer_free(&shown);
}

static enum nm_status fail_client(struct visit *visit, struct nm_error *err)
{
    const struct nm_keeper *keeper = &visit->server->keeper;
    struct nm_buffer text = { 0 };
    if (!keeper->guest_ended)
        nm_buffer_printf(&text, "the client was stopped after %gs", visit->client->seconds);
    else if (WIFSIGNALED(keeper->guest_status))
        nm_buffer_printf(&text, "the client died of signal %d", WTERMSIG(keeper->guest_status));
    else
        nm_buffer_printf(&text, "the client ended with exit status %d",
                         WEXITSTATUS(keeper->guest_status));
    if (has_spoken(visit))
        nm_buffer_add_text(&text, ". To use its sessions all the same, end it with \"|| true\".");
    else
        nm_buffer_printf(&text,
                         ", and had sent nothing to the server, which is on the loopback "
                         "address at port %u ($NEARMISS_PORT).",
                         visit->proxy.port);
    add_output(&text, "client", nm_buffer_span(&visit->output));
    add_output(&text, "server", nm_server_output(visit->server));
    nm_error_write(err, 0, "--client: %s", nm_buffer_text(&text));
    nm_buffer_free(&text);
    return NM_BAD_INPUT;
}

/* Lasts until the next call. */
static struct nm_span read_keys(struct visit *visit)
{
    nm_buffer_clear(&visit->key_log);
    NM_SCOPED_FD file = nm_server_open_file(visit->server, KEY_LOG_PATH);
    if (file >= 0)
        read_log(file, &visit->key_log);
    read_log(visit->output_fd, &visit->output);
    nm_buffer_add_byte(&visit->key_log, '\n');
    nm_buffer_add(&visit->key_log, nm_buffer_span(&visit->output));
    return nm_buffer_span(&visit->key_log);
}

static struct nm_span rewrite(void *context, size_t session, struct nm_span bytes)
{
    struct visit *visit = context;
    const struct nm_interceptor *interceptor = visit->client->interceptor;
    size_t number = visit->writes++;
    if (visit->has_changed || number < interceptor->spared ||
        number >= interceptor->spared + MOST_OFFERS ||
        !interceptor->offer(interceptor->context, &visit->proxy.sessions.items[session],
                            read_keys(visit), &visit->changed_write))
        return bytes;
    visit->has_changed = true;
    visit->changed_session = session;
    return nm_buffer_span(&visit->changed_write);
}

static bool is_wanted(const struct visit *visit, size_t session)
{
    return visit->client->interceptor != NULL
               ? visit->has_changed && session == visit->changed_session
               : nm_recording_has(&visit->proxy.sessions.items[session], NM_FROM_CLIENT);
}

static enum nm_status host(struct visit *visit, struct nm_error *err)
{
    const struct nm_keeper *keeper = &visit->server->keeper;
    NM_TRY(start_client(visit, err));
    visit->proxy.rewrite = visit->client->interceptor != NULL ? rewrite : NULL;
    visit->proxy.context = visit;
    attend(visit);
    if (visit->client->interceptor != NULL)
        return NM_OK;
    if (!has_spoken(visit) || (keeper->guest_ended && keeper->guest_status != 0))
        return fail_client(visit, err);
    if (visit->proxy.is_full)
        nm_warn("the client was stopped at the limit of %d connections or %d MiB",
                NM_MAX_PROXY_LINKS, NM_MAX_PROXY_BYTES >> 20);
    else if (visit->timed_out && !keeper->guest_ended)
        nm_warn("the client was stopped after %gs; --client-time gives it longer",
                visit->client->seconds);
    else if (!keeper->guest_ended)
        nm_note("the client was stopped after %g seconds of silence", rest_seconds);
    return NM_OK;
}

enum nm_status nm_client_run(const struct nm_client_config *client, struct nm_target_config target,
                             struct nm_arena *arena, struct nm_client_result *out,
                             struct nm_error *err)
{
    if (target.executor == NM_EXECUTOR_CONNECT || target.no_sandbox)
        return nm_fail(err, NM_BAD_INPUT, "--client runs in the sandbox, so it cannot go with %s",
                       target.executor == NM_EXECUTOR_CONNECT ? "--connect" : "--no-sandbox");
    struct visit visit = { .client = client, .output_fd = -1 };
    NM_TRY(start_server(&target, client->either_transport, &visit.server, err));
    enum nm_status status =
        nm_proxy_init(&visit.proxy, visit.server, target.usual_port, arena, err);
    if (status == NM_OK)
        status = host(&visit, err);
    nm_proxy_free(&visit.proxy);
    *out = (struct nm_client_result){ .key_log = nm_arena_copy(arena, read_keys(&visit)) };
    for (size_t i = 0; i < visit.proxy.sessions.count; i++)
        if (is_wanted(&visit, i))
            NM_ARENA_PUSH(arena, out->sessions, visit.proxy.sessions.items[i]);
    nm_server_stop(visit.server);
    nm_fd_close(&visit.output_fd);
    nm_buffer_free(&visit.output);
    nm_buffer_free(&visit.key_log);
    nm_buffer_free(&visit.changed_write);
    return status;
}
