/* Servers outside a sandbox: --connect and --no-sandbox. The tests run in a network of their own.
 */
#include "awkward_rig.h"
#include "base/clock.h"
#include "base/fd.h"
#include "process/server.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* The server to connect to, started by us so that it ends with the test. */
static struct nm_server *holder;
static char *restart_command;

static void enter_own_network(void)
{
    static bool has_user_namespace;
    rig_folder();
    CHECK(has_user_namespace || geteuid() == 0 || unshare(CLONE_NEWUSER) == 0);
    has_user_namespace = true;
    CHECK(unshare(CLONE_NEWNET) == 0);
    NM_SCOPED_FD fd = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }) == 0);
}

/* The server runs again each time that the pipe `again` is written. */
static void connect_to(const char *options)
{
    static char *command[] = { "sh", "-c",
                               "mkfifo again; while ./awkward $0; read word < again; do :; done",
                               NULL, NULL };
    enter_own_network();
    command[3] = (char *)options;
    struct nm_target_config config = { .transport = rig.config.transport,
                                       .command = command,
                                       .folder = rig_folder(),
                                       .no_sandbox = true };
    CHECK_OK(nm_server_start(&config, &(struct nm_launch){ 0 }, &holder, &err));
    restart_command = nm_format("echo > %s/again", rig_folder());
    rig.config.address = "127.0.0.1:4000";
    rig.config.restart_command = restart_command;
    rig_open(NM_EXECUTOR_CONNECT, "");
}

static int stop_holder(void **state)
{
    nm_server_stop(holder);
    free(restart_command);
    holder = NULL;
    restart_command = NULL;
    return rig_reset(state);
}

static bool is_a_line(void *calls, struct nm_span reply)
{
    ++*(int *)calls;
    return nm_span_ends_with(reply, NM_SPAN("\r\n"));
}

TEST(the_caller_says_when_a_reply_is_whole)
{
    int calls = 0;
    connect_to("--fork");
    rig_begin();
    CHECK_BYTES(rig.answer.bytes, "220 hello\r\n");
    struct nm_outgoing message = { NM_SPAN("pieces\r\n"), .is_complete = is_a_line,
                                   .context = &calls };
    CHECK_OK(nm_target_send(rig.target, &message, &rig.answer, &err));
    CHECK_BYTES(rig.answer.bytes, "200 one at a time\r\n");
    CHECK(calls > 0);
    assert_string_equal(rig_say("quiet"), "");
    assert_int_equal(rig_end(), NM_OUTCOME_FINISHED);
}

TEST(a_server_that_goes_down_is_noticed_and_restarted)
{
    connect_to("");
    assert_int_equal(rig_session("quit"), NM_OUTCOME_FINISHED);
    assert_int_equal(rig_session("crash"), NM_OUTCOME_CRASHED);
    assert_int_equal(rig.result.sessions_before, 1);
    assert_int_equal(rig_session("echo"), NM_OUTCOME_FINISHED);
    assert_int_equal(rig.result.sessions_before, 0);
}

TEST(a_server_that_goes_down_after_its_last_reply_counts_in_the_next_session)
{
    connect_to("");
    assert_int_equal(rig_session("echo"), NM_OUTCOME_FINISHED);
    nm_server_stop(holder);
    holder = NULL;
    assert_int_equal(rig_session("echo"), NM_OUTCOME_CRASHED);
    assert_int_equal(rig.result.sessions_before, 1);
}

TEST(sessions_keep_to_the_rate_limit)
{
    rig.config.rate_limit = 10;
    connect_to("");
    double began = nm_clock_seconds();
    for (int i = 0; i < 3; i++)
        rig_session("echo");
    CHECK(nm_clock_seconds() - began >= 0.2);
}

TEST(an_address_that_is_wrong_or_closed_is_named)
{
    enter_own_network();
    rig.config.executor = NM_EXECUTOR_CONNECT;
    rig.config.address = "127.0.0.1:4000";
    CHECK_FAILS(rig_try_open("", &err), "cannot connect to 127.0.0.1:4000: Connection refused");
    static const char *const bad[] = { "127.0.0.1", ":21", "127.0.0.1:0", "127.0.0.1:65536",
                                       "[::1]" };
    for (size_t i = 0; i < NM_COUNT(bad); i++) {
        rig.config.address = bad[i];
        CHECK_FAILS(rig_try_open("", &err), "expected HOST:PORT");
    }
}

TEST(without_a_sandbox_files_are_real_and_the_server_is_still_found_and_ended)
{
    connect_to(""); /* another's port, which must not be taken for the server's */
    rig_close();
    rig.config = (struct nm_target_config){ .no_sandbox = true };
    rig_open(NM_EXECUTOR_REUSE, "touch real; exec ./awkward --daemon --port 4002");
    assert_int_equal(nm_target_port(rig.target), 4002);
    NM_SCOPED_FD folder = open(rig_folder(), O_PATH);
    CHECK(faccessat(folder, "real", F_OK, 0) == 0);
    assert_int_equal(rig_session("crash_in_child"), NM_OUTCOME_CRASHED);
    rig_begin();
    pid_t serving = nm_target_server_pid(rig.target);
    CHECK(kill(serving, 0) == 0);
    rig_close();
    CHECK(kill(serving, 0) != 0);
}

#define HELD_CASE(name) cmocka_unit_test_teardown(name, stop_holder)

RUN_RIG_TESTS(HELD_CASE(the_caller_says_when_a_reply_is_whole),
              HELD_CASE(a_server_that_goes_down_is_noticed_and_restarted),
              HELD_CASE(a_server_that_goes_down_after_its_last_reply_counts_in_the_next_session),
              HELD_CASE(sessions_keep_to_the_rate_limit),
              HELD_CASE(an_address_that_is_wrong_or_closed_is_named),
              HELD_CASE(without_a_sandbox_files_are_real_and_the_server_is_still_found_and_ended))
