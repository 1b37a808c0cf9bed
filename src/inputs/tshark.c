#include "inputs/tshark.h"

#include "base/fd.h"
#include "base/log.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Bounds on a dissector that runs away. It takes about a second, and writes under 30 MB. */
enum { PATIENCE_SECONDS = 60, MOST_OUTPUT = 256 << 20 };
enum { NOT_INSTALLED = 127, NO_SANDBOX = 126 };
enum { ANY_PORT = 60999 }; /* that no dissector claims, for inputs that have none */

struct run {
    char *const *command;
    struct nm_mount_plan plan;
    int streams[3];
    int channel[2]; /* ours, and the child's; it closes when the child ends */
};

static void ask_for_ids(int channel)
{
    char byte = 0;
    if (write(channel, &byte, 1) != 1 || TEMP_FAILURE_RETRY(read(channel, &byte, 1)) != 1)
        _exit(NO_SANDBOX);
}

static _Noreturn void run_child(const struct run *run)
{
    struct nm_error err;
    int scratch;
    for (int fd = 0; fd < 3; fd++)
        dup2(run->streams[fd], fd);
    int channel = dup(run->channel[1]);
    nm_fd_close_others(&channel, 1);
    if (nm_sandbox_enter(&run->plan, ask_for_ids, channel, &scratch, &err) != NM_OK) {
        (void)!write(STDERR_FILENO, err.text, strlen(err.text));
        _exit(NO_SANDBOX);
    }
    close(scratch);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MOST_OUTPUT, MOST_OUTPUT });
    execvp(run->command[0], run->command);
    _exit(NOT_INSTALLED);
}

/* Gives its exit status, or -1 if it did not end by itself. */
static int attend(const struct run *run, int channel, pid_t child)
{
    struct pollfd watched = { channel, POLLIN };
    struct nm_error ignored;
    char byte;
    ssize_t size = -1;
    while (TEMP_FAILURE_RETRY(poll(&watched, 1, PATIENCE_SECONDS * 1000)) == 1 &&
           (size = read(watched.fd, &byte, 1)) == 1 &&
           nm_sandbox_map_ids(child, run->plan.one_user, &ignored) == NM_OK &&
           send(watched.fd, &byte, 1, MSG_NOSIGNAL) == 1)
        continue;
    if (size != 0)
        kill(child, SIGKILL);
    int status;
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : -1;
}

static enum nm_status run_tshark(char *const *command, struct nm_span capture,
                                 struct nm_arena *arena, struct nm_buffer *output, int *exit_status,
                                 struct nm_error *err)
{
    NM_SCOPED_FD input = memfd_create("capture", MFD_CLOEXEC);
    NM_SCOPED_FD pdml = memfd_create("pdml", MFD_CLOEXEC);
    NM_SCOPED_FD complaints = memfd_create("complaints", MFD_CLOEXEC);
    struct run run = { command, .streams = { input, pdml, complaints } };
    NM_TRY(nm_sandbox_plan((char *const[]){ command[0], NULL }, "/", (struct nm_names){ 0 }, arena,
                           &run.plan, err));
    if (input < 0 || pdml < 0 || complaints < 0 || !nm_write_all(input, capture) ||
        lseek(input, 0, SEEK_SET) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, run.channel) != 0)
        return nm_fail_errno(err, errno, "preparing its input");
    NM_SCOPED_FD ours = run.channel[0];
    pid_t child = nm_sandbox_fork(&run.plan);
    if (child == 0)
        run_child(&run);
    nm_fd_close(&run.channel[1]);
    if (child < 0)
        return nm_fail_errno(err, errno, "making its sandbox");
    *exit_status = attend(&run, ours, child);
    if (!nm_fd_read_all(*exit_status == 0 ? pdml : complaints, output))
        return nm_fail_errno(err, errno, "reading its output");
    return NM_OK;
}

static enum nm_status explain(int exit_status, struct nm_buffer *complaints, const char *dissector,
                              const char *transport, struct nm_error *err)
{
    if (exit_status == NOT_INSTALLED)
        return nm_fail(err, NM_BAD_INPUT, "tshark is not installed");
    if (exit_status == NO_SANDBOX)
        return nm_fail(err, NM_SYSTEM, "tshark's sandbox cannot be made: %.200s",
                       nm_buffer_text(complaints));
    if (dissector != NULL && strstr(nm_buffer_text(complaints), "Valid protocols") != NULL)
        return nm_fail(
            err, NM_BAD_INPUT,
            "tshark has no such dissector over %s; for their names, run: tshark -d %s.port==1,",
            transport, transport);
    return nm_fail(err, NM_SYSTEM, "tshark failed, or took over %d seconds", PATIENCE_SECONDS);
}

/* A port may mislead, and so may a user. */
static bool is_convincing(const struct nm_dissections *dissections)
{
    size_t messages = 0;
    size_t fields = 0;
    for (size_t i = 0; i < dissections->count; i++) {
        const struct nm_dissected_messages *sent = &dissections->items[i].from[NM_FROM_CLIENT];
        messages += sent->count;
        for (size_t m = 0; m < sent->count; m++)
            fields += sent->items[m].fields.count;
    }
    return fields > messages && dissections->malformed * 3 <= messages;
}

static enum nm_status dissect(struct nm_evidence *evidence, const char *dissector, uint16_t port,
                              struct nm_arena *arena, struct nm_error *err)
{
    enum nm_transport transport = nm_commoner_transport(&evidence->inputs);
    const char *over = transport == NM_TCP ? "tcp" : "udp";
    const char *command[] = { "tshark",
                              "-n",
                              "-r",
                              "-",
                              "-T",
                              "pdml",
                              "-Y",
                              "tcp.len > 0 || udp",
                              dissector != NULL ? "-d" : NULL,
                              nm_arena_format(arena, "%s.port==%u,%s", over, port,
                                              dissector != NULL ? dissector : ""),
                              NULL };
    struct nm_buffer capture = { 0 }, output = { 0 };
    struct nm_dissections found;
    int exit_status = -1;
    nm_dissection_capture(&evidence->inputs, transport, port, &capture);
    enum nm_status status = run_tshark((char *const *)command, nm_buffer_span(&capture), arena,
                                       &output, &exit_status, err);
    if (status == NM_OK && exit_status != 0)
        status = explain(exit_status, &output, dissector, over, err);
    if (status == NM_OK)
        status =
            nm_dissections_read(nm_buffer_span(&output), &evidence->inputs, arena, &found, err);
    if (status == NM_OK && !is_convincing(&found))
        status =
            dissector != NULL
                ? nm_fail(err, NM_BAD_INPUT, "tshark cannot read the sessions so")
                : nm_fail(err, NM_BAD_INPUT,
                          "tshark does not know the protocol on port %u; --dissector NAME tells it",
                          port);
    if (status == NM_OK)
        evidence->dissections = found;
    nm_buffer_free(&capture);
    nm_buffer_free(&output);
    return status;
}

enum nm_status nm_tshark_dissect(struct nm_evidence *evidence, const char *dissector,
                                 struct nm_arena *arena, struct nm_error *err)
{
    enum nm_transport transport = nm_commoner_transport(&evidence->inputs);
    uint16_t port = 0;
    for (size_t i = 0; i < evidence->inputs.count && port == 0; i++)
        port = evidence->inputs.items[i].transport == transport
                   ? evidence->inputs.items[i].server_port
                   : 0;
    if (dissector != NULL ? strcmp(dissector, "none") == 0 : port == 0)
        return NM_OK;
    enum nm_status status = dissect(evidence, dissector, port != 0 ? port : ANY_PORT, arena, err);
    if (status == NM_OK) {
        nm_note("tshark reads the sessions as %s", evidence->dissections.protocol);
    } else if (dissector == NULL) {
        nm_note("learning from the bytes alone, since %s", err->text);
        return NM_OK;
    } else {
        nm_error_prefix(err, "--dissector %s", dissector);
    }
    return status;
}
