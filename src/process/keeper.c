#include "process/keeper.h"

#include "base/fd.h"
#include "process/exec.h"
#include "sandbox/interface.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum note_kind {
    NOTE_MAP_IDS, /* asked by the keeper, and sent back when done */
    NOTE_FAILED,  /* the error's text follows in a packet of its own */
    NOTE_READY,   /* with the root, the scratch space and each forward's listener */
    NOTE_SOCKETS, /* asked by us, and sent back with the sockets, or with errno as its value */
    NOTE_NETWORK, /* sent by us, with the network namespace in which to make sockets from now on */
    NOTE_ADD_NETWORK, /* asked by us, and sent back with the earlier namespace and the new one */
    NOTE_RUN_GUEST,   /* sent by us, with its words and its output */
    NOTE_COMMAND_ENDED,
    NOTE_GUEST_ENDED,
};

struct note {
    enum note_kind kind;
    int value;
    struct nm_socket_kind socket;
};

struct parcel {
    struct note note;
    int fds[NM_MAX_SOCKET_BATCH];
    size_t fd_count;
};

union control_space {
    char bytes[CMSG_SPACE(sizeof(int) * NM_MAX_SOCKET_BATCH)];
    struct cmsghdr header;
};

/* What the keeper's own process works from. */
struct duty {
    const struct nm_target_config *config;
    const struct nm_launch *launch;
    struct nm_mount_plan plan;
    const char *folder;
    int channel, input, output;
    bool lends_terminal;
    pid_t command, guest;
};

static bool send_parcel(int channel, struct parcel *parcel)
{
    union control_space space = { 0 };
    struct iovec body = { &parcel->note, sizeof parcel->note };
    struct msghdr message = { .msg_iov = &body, .msg_iovlen = 1 };
    if (parcel->fd_count > 0) {
        size_t size = parcel->fd_count * sizeof(int);
        space.header = (struct cmsghdr){ CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS };
        memcpy(space.bytes + CMSG_LEN(0), parcel->fds, size);
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) > 0;
}

static bool send_note(int channel, enum note_kind kind, int value)
{
    return send_parcel(channel, &(struct parcel){ .note = { kind, value } });
}

static bool receive_parcel(int channel, struct parcel *parcel, int flags)
{
    union control_space space = { 0 };
    struct iovec body = { &parcel->note, sizeof parcel->note };
    struct msghdr message = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space
    };
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &message, flags | MSG_CMSG_CLOEXEC)) <= 0)
        return false;
    size_t size = message.msg_controllen > 0 ? space.header.cmsg_len - CMSG_LEN(0) : 0;
    memcpy(parcel->fds, space.bytes + CMSG_LEN(0), size);
    parcel->fd_count = size / sizeof(int);
    return true;
}

static void empty_parcel(struct parcel *parcel)
{
    while (parcel->fd_count > 0)
        close(parcel->fds[--parcel->fd_count]);
}

/* Makes the caller's process group the terminal's foreground one. */
static void take_terminal(void)
{
    sighandler_t before = signal(SIGTTOU, SIG_IGN);
    tcsetpgrp(STDIN_FILENO, getpgrp());
    signal(SIGTTOU, before);
}

/* The keeper's side. */

static void ask_for_ids(int channel)
{
    struct parcel answer;
    if (!send_note(channel, NOTE_MAP_IDS, 0) || !receive_parcel(channel, &answer, 0))
        _exit(1);
}

/* Lets go of what it inherited from us: other targets' sockets, locks, the terminal, handlers. */
static void detach(const struct duty *duty)
{
    NM_ARRAY(int) kept = { 0 };
    NM_PUSH(kept, duty->channel);
    NM_PUSH(kept, duty->input);
    NM_PUSH(kept, duty->output);
    for (size_t i = 0; i < duty->launch->inherited_count; i++)
        NM_PUSH(kept, duty->launch->inherited[i].ours);
    nm_fd_close_others(kept.items, kept.count);
    free(kept.items);

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    if (duty->config->interactive) {
        /* A debugger passes the terminal to and fro, and cannot name a group outside the sandbox.
         */
        signal(SIGINT, SIG_IGN);
        if (duty->lends_terminal && setpgid(0, 0) == 0)
            take_terminal();
        return;
    }
    /* Not by setsid, which also starts a scheduling group, to which we could not yield. */
    NM_SCOPED_FD terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
    setpgid(0, 0);
    dup2(duty->input, STDIN_FILENO);
    dup2(duty->output, STDOUT_FILENO);
    dup2(duty->output, STDERR_FILENO);
}

static enum nm_status prepare(struct duty *duty, struct parcel *ready, struct nm_error *err)
{
    const struct nm_target_config *config = duty->config;
    if (config->no_sandbox) {
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    } else {
        if (nm_sandbox_enter(&duty->plan, ask_for_ids, duty->channel, &ready->fds[1], err) !=
            NM_OK) {
            nm_sandbox_advise(err);
            return NM_SYSTEM;
        }
        if (!config->has_only_loopback)
            nm_interface_add();
        /* Had we died before this, the closed channel would end the keeper. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        ready->fds[0] = open("/", O_PATH | O_CLOEXEC);
        ready->fd_count = 2;
    }
    if (chdir(duty->folder) != 0)
        return nm_fail_errno(err, errno, "starting the server in %s", duty->folder);
    for (size_t i = 0; !config->no_sandbox && i < config->forwards.count; i++)
        NM_TRY(nm_forward_listen(config->forwards.items[i], &ready->fds[ready->fd_count++], err));

    duty->command = fork();
    if (duty->command < 0)
        return nm_fail_errno(err, errno, "starting the server");
    if (duty->command == 0) {
        char go;
        close(duty->channel);
        empty_parcel(ready);
        if (TEMP_FAILURE_RETRY(read(duty->input, &go, 1)) != 1)
            _exit(1);
        nm_exec_server(config, duty->launch, duty->plan.one_user);
    }
    for (size_t i = 0; i < duty->launch->inherited_count; i++)
        close(duty->launch->inherited[i].ours);
    /* Through /proc/1, a root server would reach our program file and our memory. */
    prctl(PR_SET_DUMPABLE, 0);
    return NM_OK;
}

static void make_sockets(struct parcel *parcel)
{
    const struct nm_socket_kind *kind = &parcel->note.socket;
    size_t wanted = (size_t)parcel->note.value;
    while (parcel->fd_count < wanted) {
        int fd = socket(kind->family, kind->type | SOCK_NONBLOCK, kind->protocol);
        if (fd < 0)
            break;
        parcel->fds[parcel->fd_count++] = fd;
    }
    parcel->note.value = parcel->fd_count == wanted ? 0 : errno;
}

static void add_network(struct parcel *parcel)
{
    struct nm_error err;
    parcel->fds[parcel->fd_count++] = open("/proc/self/ns/net", O_RDONLY);
    if (nm_sandbox_new_network(&err) == NM_OK)
        parcel->fds[parcel->fd_count++] = open("/proc/self/ns/net", O_RDONLY);
    parcel->note.value = errno;
}

static void run_guest(struct duty *duty, int words, int output)
{
    duty->guest = fork();
    if (duty->guest == 0)
        nm_exec_guest(duty->config, words, output, duty->plan.one_user);
}

static bool serve_request(struct duty *duty)
{
    struct parcel parcel;
    if (!receive_parcel(duty->channel, &parcel, 0))
        return false;
    bool sent = true;
    if (parcel.note.kind == NOTE_NETWORK) {
        setns(parcel.fds[0], CLONE_NEWNET);
    } else if (parcel.note.kind == NOTE_RUN_GUEST) {
        run_guest(duty, parcel.fds[0], parcel.fds[1]);
    } else {
        (parcel.note.kind == NOTE_SOCKETS ? make_sockets : add_network)(&parcel);
        sent = send_parcel(duty->channel, &parcel);
    }
    empty_parcel(&parcel);
    return sent;
}

static void serve(struct duty *duty)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    sigprocmask(SIG_BLOCK, &deaths, NULL);
    struct pollfd fds[] = { { .fd = duty->channel, .events = POLLIN },
                            { .fd = signalfd(-1, &deaths, 0), .events = POLLIN } };
    for (;;) {
        struct signalfd_siginfo death;
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
            if (ended == duty->command || ended == duty->guest)
                send_note(duty->channel,
                          ended == duty->guest ? NOTE_GUEST_ENDED : NOTE_COMMAND_ENDED, status);
        if (poll(fds, NM_COUNT(fds), -1) <= 0)
            continue;
        if ((fds[0].revents != 0 && !serve_request(duty)) ||
            (fds[1].revents != 0 && read(fds[1].fd, &death, sizeof death) < 0))
            return;
    }
}

/* Without a PID namespace, orphans come to the keeper one generation after another. */
static void end_descendants(void)
{
    struct nm_buffer children = { 0 };
    while (nm_proc_read(&children, "thread-self/children")) {
        char *at = (char *)nm_buffer_text(&children);
        for (long child; (child = strtol(at, &at, 10)) > 0;)
            kill((pid_t)child, SIGKILL);
        if (waitpid(-1, NULL, WNOHANG | __WALL) < 0)
            break;
        usleep(100);
    }
    nm_buffer_free(&children);
}

static _Noreturn void run_keeper(struct duty *duty)
{
    struct parcel ready = { .note = { NOTE_READY } };
    struct nm_error err;
    detach(duty);
    if (prepare(duty, &ready, &err) != NM_OK) {
        send_note(duty->channel, NOTE_FAILED, 0);
        send(duty->channel, err.text, strlen(err.text) + 1, MSG_NOSIGNAL);
        _exit(1);
    }
    send_parcel(duty->channel, &ready);
    empty_parcel(&ready);
    serve(duty);
    if (duty->config->no_sandbox)
        end_descendants();
    _exit(0);
}

/* Our side. */

/* The next parcel but those about a command's end, which are noted. */
static bool receive_from(struct nm_keeper *keeper, struct parcel *parcel, int flags)
{
    while (receive_parcel(keeper->channel, parcel, flags)) {
        if (parcel->note.kind == NOTE_COMMAND_ENDED) {
            keeper->command_ended = true;
            keeper->command_status = parcel->note.value;
        } else if (parcel->note.kind == NOTE_GUEST_ENDED) {
            keeper->guest_ended = true;
            keeper->guest_status = parcel->note.value;
        } else {
            return true;
        }
    }
    return false;
}

static enum nm_status keeper_lost(struct nm_error *err)
{
    return nm_fail(err, NM_SYSTEM, "the process that holds the sandbox has ended");
}

static enum nm_status await_ready(struct nm_keeper *keeper, const struct duty *duty,
                                  struct nm_error *err)
{
    struct parcel parcel;
    for (;;) {
        if (!receive_from(keeper, &parcel, 0))
            return keeper_lost(err);
        if (parcel.note.kind == NOTE_READY)
            break;
        if (parcel.note.kind == NOTE_FAILED)
            return TEMP_FAILURE_RETRY(recv(keeper->channel, err->text, sizeof err->text, 0)) > 0
                       ? NM_SYSTEM
                       : keeper_lost(err);
        if (nm_sandbox_map_ids(keeper->pid, duty->plan.one_user, err) != NM_OK) {
            nm_sandbox_advise(err);
            return NM_SYSTEM;
        }
        send_note(keeper->channel, NOTE_MAP_IDS, 0);
    }
    if (duty->config->no_sandbox)
        return NM_OK;
    struct nm_names forwards = duty->config->forwards;
    enum nm_status status = NM_OK;
    if (parcel.fd_count != 2 + forwards.count) {
        empty_parcel(&parcel);
        return nm_fail_errno(err, EMFILE, "opening the sandbox");
    }
    keeper->root = parcel.fds[0];
    keeper->scratch = parcel.fds[1];
    if (forwards.count > 0)
        status = nm_relay_start(&keeper->relay, forwards, parcel.fds + 2, err);
    while (parcel.fd_count > 2)
        close(parcel.fds[--parcel.fd_count]);
    return status;
}

static enum nm_status open_streams(struct nm_keeper *keeper, struct duty *duty,
                                   struct nm_error *err)
{
    int channel[2] = { -1, -1 }, input[2] = { -1, -1 }, output[2] = { -1, -1 };
    /* Some servers end when their standard input does, so it is a pipe that stays silent. */
    bool made = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) == 0 &&
                pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    keeper->channel = channel[0];
    duty->channel = channel[1];
    duty->input = input[0];
    keeper->input = input[1];
    keeper->output = output[0];
    duty->output = output[1];
    if (!made)
        return nm_fail_errno(err, errno, "making pipes for the server");
    fcntl(keeper->output, F_SETFL, O_NONBLOCK);
    fchmod(keeper->output, 0666); /* a server that has dropped root may open /dev/stderr */
    return NM_OK;
}

static enum nm_status spawn(struct nm_keeper *keeper, struct duty *duty, struct nm_error *err)
{
    NM_TRY(open_streams(keeper, duty, err));
    keeper->has_our_terminal = duty->lends_terminal =
        duty->config->interactive && tcgetpgrp(STDIN_FILENO) == getpgrp();
    pid_t child = duty->config->no_sandbox ? fork() : nm_sandbox_fork(&duty->plan);
    if (child == 0)
        run_keeper(duty);
    if (child < 0) {
        nm_error_write(err, errno, "starting a process for the server");
        if (!duty->config->no_sandbox)
            nm_sandbox_advise(err);
        return NM_SYSTEM;
    }
    keeper->pid = child;
    return NM_OK;
}

enum nm_status nm_keeper_start(struct nm_keeper *keeper, const struct nm_target_config *config,
                               const struct nm_launch *launch, struct nm_error *err)
{
    *keeper =
        (struct nm_keeper){ .channel = -1, .input = -1, .output = -1, .root = -1, .scratch = -1 };
    if (config->forwards.count > NM_MAX_FORWARDS)
        return nm_fail(err, NM_BAD_INPUT, "--forward: at most %d are allowed", NM_MAX_FORWARDS);
    const char *given = config->folder != NULL ? config->folder : ".";
    char *folder = realpath(given, NULL);
    if (folder == NULL)
        return nm_fail_errno(err, errno, "starting the server in %s", given);

    struct duty duty = {
        config, launch, .folder = folder, .channel = -1, .input = -1, .output = -1
    };
    struct nm_arena arena = { 0 };
    enum nm_status status =
        nm_sandbox_plan(config->command, config->folder, config->shares, &arena, &duty.plan, err);
    if (status == NM_OK)
        status = spawn(keeper, &duty, err);
    nm_fd_close(&duty.channel);
    nm_fd_close(&duty.input);
    nm_fd_close(&duty.output);
    if (status == NM_OK)
        status = await_ready(keeper, &duty, err);
    nm_arena_free(&arena);
    free(folder);
    return status;
}

enum nm_status nm_keeper_release(struct nm_keeper *keeper, struct nm_error *err)
{
    return nm_write_all(keeper->input, NM_SPAN("\n")) ? NM_OK : keeper_lost(err);
}

enum nm_status nm_keeper_sockets(struct nm_keeper *keeper, struct nm_socket_kind kind, int *fds,
                                 size_t count, struct nm_error *err)
{
    struct parcel parcel = { .note = { NOTE_SOCKETS, (int)count, kind } };
    if (!send_parcel(keeper->channel, &parcel) || !receive_from(keeper, &parcel, 0))
        return keeper_lost(err);
    if (parcel.fd_count != count) {
        empty_parcel(&parcel);
        return nm_fail_errno(err, parcel.note.value != 0 ? parcel.note.value : EMFILE,
                             "making a socket in the server's network");
    }
    memcpy(fds, parcel.fds, count * sizeof(int));
    return NM_OK;
}

void nm_keeper_join_network(struct nm_keeper *keeper, int network)
{
    send_parcel(keeper->channel, &(struct parcel){ { NOTE_NETWORK }, { network }, 1 });
}

enum nm_status nm_keeper_add_network(struct nm_keeper *keeper, int *earlier, int *added,
                                     struct nm_error *err)
{
    struct parcel parcel = { .note = { NOTE_ADD_NETWORK } };
    if (!send_parcel(keeper->channel, &parcel) || !receive_from(keeper, &parcel, 0))
        return keeper_lost(err);
    if (parcel.fd_count != 2) {
        empty_parcel(&parcel);
        return nm_fail_errno(err, parcel.note.value, "making a second network in the sandbox");
    }
    *earlier = parcel.fds[0];
    *added = parcel.fds[1];
    return NM_OK;
}

void nm_keeper_run_guest(struct nm_keeper *keeper, int words, int output)
{
    send_parcel(keeper->channel, &(struct parcel){ { NOTE_RUN_GUEST }, { words, output }, 2 });
}

void nm_keeper_catch_up(struct nm_keeper *keeper)
{
    struct parcel parcel;
    (void)receive_from(keeper, &parcel, MSG_DONTWAIT);
}

void nm_keeper_dismiss(struct nm_keeper *keeper)
{
    if (keeper->channel >= 0)
        shutdown(keeper->channel, SHUT_RDWR);
}

void nm_keeper_free(struct nm_keeper *keeper)
{
    nm_keeper_dismiss(keeper);
    nm_relay_stop(&keeper->relay);
    int *fds[] = { &keeper->channel, &keeper->input, &keeper->output, &keeper->root,
                   &keeper->scratch };
    for (size_t i = 0; i < NM_COUNT(fds); i++)
        nm_fd_close(fds[i]);
    if (keeper->pid != 0)
        (void)TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    if (keeper->has_our_terminal)
        take_terminal();
    keeper->pid = 0;
}
