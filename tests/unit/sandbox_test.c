/* What a sandboxed server can reach, and what is left of it afterwards. */
#include "awkward_rig.h"
#include "base/fd.h"
#include "sandbox/mounts.h"

#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

static const char describe_files[] =
    "shell find tree /dev/shm /run/x -printf '%p %y %m %U %l\\n' -type f -exec cksum {} + | sort";

static const char *in_folder(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", rig_folder(), name);
    return path;
}

static void write_file(const char *name, const char *text)
{
    CHECK_OK(nm_file_write(in_folder(name), nm_span_of_text(text), &err));
}

static void check_file(const char *name, const char *text)
{
    struct nm_buffer content = { 0 };
    CHECK_OK(nm_file_read(in_folder(name), 100, &content, &err));
    assert_string_equal(nm_buffer_text(&content), text);
    nm_buffer_free(&content);
}

TEST(the_server_changes_only_its_own_copy_of_a_file)
{
    write_file("changed", "ours");
    write_file("removed", "ours");
    rig_open(NM_EXECUTOR_RESTART, "exec ./awkward");
    rig_begin();
    assert_string_equal(
        rig_say("shell echo its > changed; rm removed; echo its > new; cat changed new removed"),
        "its\nits");
    check_file("changed", "ours");
    check_file("removed", "ours");
    CHECK(!nm_path_exists(in_folder("new")));
}

TEST(a_shared_folder_is_really_written_and_never_reset)
{
    const char *logs = "logs, and: more";
    char *share = nm_copy_text(in_folder(logs));
    rig.config.shares = (struct nm_names){ (const char *[]){ share }, 1 };
    CHECK_FAILS(rig_try_open("exec ./awkward", &err), "no such folder");
    CHECK(mkdir(share, 0755) == 0);
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
    rig_session("shell cd logs* && printf a >> log");
    rig_session("shell cd logs* && printf b >> log");
    check_file("logs, and: more/log", "ab");
    free(share);
}

TEST(the_server_sees_only_its_own_network_processes_and_devices)
{
    rig_open(NM_EXECUTOR_RESTART, "exec ./awkward");
    rig_begin();
    /* Both ends of the only cable are inside, and no route leads to a gateway. */
    assert_string_equal(rig_say("shell tail -n +3 /proc/net/dev | cut -d: -f1 | sort -b | xargs"),
                        "eth0 lo nowhere");
    assert_string_equal(rig_say("shell tail -n +2 /proc/net/route | cut -f3 | uniq"), "00000000");
    assert_string_equal(rig_say("shell echo $PPID; find /dev -type b | wc -l"), "2\n0");
    assert_string_equal(rig_say("shell test -w /proc/sys/kernel/core_pattern || echo no"), "no");
}

TEST(the_servers_disk_is_bounded_and_comes_back_empty)
{
    static const char free_blocks[] = "shell stat -f -c %f .";
    rig_open(NM_EXECUTOR_REUSE, "touch started; exec ./awkward");
    rig_begin();
    char *before = nm_copy_text(rig_say("%s", free_blocks));
    assert_string_equal(
        rig_say("shell fallocate -l %dM big || echo full", NM_SCRATCH_MEGABYTES + 1), "full");
    rig_say("shell fallocate -l 1M small");
    assert_string_not_equal(rig_say("%s", free_blocks), before);
    rig_end();
    rig_begin();
    assert_string_equal(rig_say("%s", free_blocks), before);
    free(before);
}

TEST(every_change_to_files_is_undone_between_sessions)
{
    static const char *const changes[] = {
        "echo more >> tree/old; echo more >> tree/started; echo more >> tree/deep/inner",
        "printf OLD > tree/old",
        "rm tree/old tree/started tree/link",
        "mkdir -p tree/a/b; touch tree/a/b/c /dev/shm/d /run/x; chmod 0 tree/a/b tree/a",
        "chmod 0 tree/old tree/started tree/deep",
        "mv tree/started tree/old",
        "ln -f tree/started tree/old",
        "rm -r tree/deep; ln -s / tree/deep",
        "rm tree/old; mkdir tree/old",
        "rm -r tree",
    };
    for (size_t i = 0; i < NM_COUNT(changes); i++) {
        rig_reset(NULL);
        CHECK_OK(nm_folder_make(in_folder("tree/deep"), &err));
        write_file("tree/old", "old");
        write_file("tree/deep/inner", "inner");
        CHECK(symlink("old", in_folder("tree/link")) == 0);
        rig_open(NM_EXECUTOR_REUSE, "echo started > tree/started; exec ./awkward");
        rig_begin();
        char *before = nm_copy_text(rig_say("%s", describe_files));
        /* The second time, what was on the real disk is already in a layer. */
        for (int time = 0; time < 2; time++) {
            rig_say("shell %s", changes[i]);
            assert_string_not_equal(rig_say("%s", describe_files), before);
            rig_end();
            rig_begin();
            assert_string_equal(rig_say("%s", describe_files), before);
        }
        rig_end();
        /* An older kernel cannot hide a real folder behind a new one for an ordinary user. */
        CHECK(rig.result.sessions_before == 2 || geteuid() != 0);
        free(before);
    }
}

/* Answers "pong" to each connection. The caller ends the process. */
static pid_t start_service(const void *address, socklen_t size, struct sockaddr_in *bound)
{
    NM_SCOPED_FD listener = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    CHECK(bind(listener, address, size) == 0 && listen(listener, 4) == 0);
    CHECK(bound == NULL || getsockname(listener, (struct sockaddr *)bound, &size) == 0);
    pid_t service = fork();
    if (service != 0)
        return service;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) {
        char question;
        NM_SCOPED_FD fd = accept(listener, NULL, NULL);
        if (recv(fd, &question, 1, 0) == 1)
            send(fd, "pong", 4, MSG_NOSIGNAL);
    }
}

static void check_reached_only_when_forwarded(const char *name, pid_t service)
{
    rig.config.forwards.count = 0;
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
    rig_begin();
    assert_string_equal(rig_say("ask %s", name), "200 refused");
    rig.config.forwards = (struct nm_names){ &name, 1 };
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
    for (int i = 0; i < 3; i++, rig_end()) {
        rig_begin();
        assert_string_equal(rig_say("ask %s", name), "200 pong");
    }
    rig_close();
    kill(service, SIGKILL);
    waitpid(service, NULL, 0);
}

TEST(our_ports_and_sockets_are_reached_only_when_forwarded)
{
    struct sockaddr_in inet = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
    struct sockaddr_un local = { AF_UNIX };
    char port[8];
    pid_t service = start_service(&inet, sizeof inet, &inet);
    snprintf(port, sizeof port, "%u", ntohs(inet.sin_port));
    check_reached_only_when_forwarded(port, service);

    snprintf(local.sun_path, sizeof local.sun_path, "%s", in_folder("socket"));
    check_reached_only_when_forwarded(local.sun_path, start_service(&local, sizeof local, NULL));
}

TEST(a_file_can_be_given_away)
{
    rig_open(NM_EXECUTOR_REUSE, "exec ./awkward");
    rig_begin();
    assert_string_equal(rig_say("shell touch f && chown 7:8 f && find f -printf '%%U %%G'"), "7 8");
}

TEST(no_process_outlives_a_kill_of_ours)
{
    int report[2];
    pid_t serving = 0;
    rig_folder();
    CHECK(pipe(report) == 0);
    pid_t fuzzer = fork();
    if (fuzzer == 0) {
        rig_open(NM_EXECUTOR_REUSE, "trap '' TERM HUP; exec ./awkward --daemon --fork");
        rig_begin();
        serving = nm_target_server_pid(rig.target);
        CHECK(nm_write_all(report[1], nm_span_of(&serving, sizeof serving)));
        _exit(pause());
    }
    close(report[1]);
    CHECK(read(report[0], &serving, sizeof serving) == sizeof serving);
    close(report[0]);

    /* The process that serves, the daemon, and the sandbox's first process. */
    struct pollfd ends[3];
    struct nm_buffer status = { 0 };
    for (size_t i = 0; i < NM_COUNT(ends); i++) {
        ends[i] = (struct pollfd){ (int)syscall(SYS_pidfd_open, serving, 0), POLLIN };
        CHECK(nm_proc_read(&status, "%d/status", serving) && poll(&ends[i], 1, 0) == 0);
        serving = (pid_t)strtol(strstr(nm_buffer_text(&status), "PPid:") + 5, NULL, 10);
    }
    assert_int_equal(serving, fuzzer);
    kill(fuzzer, SIGKILL);
    waitpid(fuzzer, NULL, 0);
    for (size_t i = 0; i < NM_COUNT(ends); i++)
        assert_int_equal(poll(&ends[i], 1, 60000), 1);
    nm_buffer_free(&status);
}

RUN_RIG_TESTS(RIG_CASE(the_server_changes_only_its_own_copy_of_a_file),
              RIG_CASE(a_shared_folder_is_really_written_and_never_reset),
              RIG_CASE(the_server_sees_only_its_own_network_processes_and_devices),
              RIG_CASE(the_servers_disk_is_bounded_and_comes_back_empty),
              RIG_CASE(every_change_to_files_is_undone_between_sessions),
              RIG_CASE(our_ports_and_sockets_are_reached_only_when_forwarded),
              RIG_CASE(a_file_can_be_given_away), RIG_CASE(no_process_outlives_a_kill_of_ours))
