#include "executor/live/service.h"

#include "base/clock.h"
#include "executor/live/idle.h"

/* Seconds that a server has to come back: while time may wake some task, and while it cannot. */
struct patience {
    double on_timers, at_rest;
};

static const struct patience fuzzing_patience = { 0.25, 0 }, plain_patience = { 5, 2 };

/* Sleeps that are cut short: enough for a penalty with some retries. */
enum { MAX_SKIPPED_SLEEPS = 16 };

struct check {
    struct nm_conversation *conversation;
    struct nm_server *server;
    bool has_knocked;
    struct nm_wire knock;
    unsigned skipped_sleeps;
};

bool nm_service_has_ended(const struct nm_server *server)
{
    return server->tracer.deaths.main_has_ended && nm_server_port_holders(server, NULL) == 0;
}

static struct nm_inodes port_of(const struct nm_server *server)
{
    return (struct nm_inodes){ server->listeners, server->our_listener_count };
}

static bool waits_on_port(struct nm_server *server)
{
    const struct nm_task *task = nm_tasks_find(&server->tasks, server->acceptor);
    if (task == NULL || !nm_wait_reads(task, port_of(server), &server->text))
        task = nm_server_reader(server, port_of(server));
    if (task != NULL)
        server->acceptor = task->tid;
    return task != NULL;
}

/* It was there before the session, worked for it, and is not back where it waited then. */
static bool is_astray(const struct nm_task *task)
{
    return task->is_resident && task->served && task->state != NM_TASK_DEAD &&
           task->call.place != task->home;
}

static const struct nm_task *find_astray(const struct nm_tasks *tasks)
{
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        if (is_astray(task))
            return task;
    return NULL;
}

/* Then a task that waits on the port proves nothing: it may pass clients to a pool that is stuck.
 */
static bool may_have_lost_worker(const struct nm_conversation *conversation)
{
    const struct nm_tasks *tasks = &conversation->server->tasks;
    const struct nm_task *reader = nm_tasks_find(tasks, conversation->reader);
    return reader != NULL && is_astray(reader) && (conversation->was_busy || reader->naps > 0);
}

/* Connects as the next client would. True once the server has taken that up. */
static bool answers_knock(struct check *check)
{
    struct nm_server *server = check->server;
    struct nm_wire *knock = &check->knock;
    struct nm_error ignored;
    int fd;
    if (!check->has_knocked) {
        check->has_knocked = nm_server_socket(server, NM_TCP, &fd, &ignored) == NM_OK &&
                             nm_wire_connect(knock, fd, &server->address);
        return false;
    }
    nm_wire_pump(knock);
    if (knock->refused) {
        nm_wire_close(knock);
        return check->has_knocked = false;
    }
    uint64_t inode = nm_sockets_far_end(server->diag, knock).inode;
    return knock->closed || knock->received.size > 0 ||
           (inode != 0 && (check->conversation->reader == 0 ||
                           nm_server_reader(server, (struct nm_inodes){ &inode, 1 }) != NULL));
}

static bool is_back(struct check *check)
{
    struct nm_server *server = check->server;
    bool is_seen = server->acceptor != 0;
    if (!nm_server_find_port_again(server) ||
        (is_seen && !check->has_knocked && !waits_on_port(server)))
        return false;
    if (server->config.transport != NM_TCP || server->config.way_in != NM_LISTENS ||
        (is_seen && !check->has_knocked && !may_have_lost_worker(check->conversation)))
        return true;
    return answers_knock(check);
}

enum prospect { AT_REST, ON_TIMERS, ON_PEER };

static enum prospect survey(struct check *check)
{
    struct nm_server *server = check->server;
    const struct nm_inodes listeners = { server->listeners, server->listener_count };
    enum prospect prospect = AT_REST;
    for (size_t i = 0; i < server->tasks.all.count; i++) {
        const struct nm_task *task = &server->tasks.all.items[i];
        struct nm_wait wait = nm_wait_of(task);
        double seconds = nm_wait_seconds(task);
        bool is_finite = seconds <= NM_LONGEST_ABSENCE_SECONDS;
        /* For a second connection, say, under a time limit that we may not see. */
        if (is_astray(task) &&
            (nm_wait_is_on_network(task, listeners, &server->text) ||
             (wait.kind != NM_WAIT_TIME && is_finite && seconds > plain_patience.on_timers)))
            return ON_PEER;
        if (wait.kind == NM_WAIT_UNKNOWN || wait.kind == NM_WAIT_NOTHING
                ? task->state != NM_TASK_DEAD
                : nm_wait_will_end(task, &server->text))
            prospect = ON_TIMERS;
        if (task->served && wait.kind == NM_WAIT_TIME && is_finite &&
            check->skipped_sleeps < MAX_SKIPPED_SLEEPS) {
            check->skipped_sleeps++;
            nm_conversation_end_sleep(server, task);
            return ON_TIMERS;
        }
    }
    return prospect;
}

static bool comes_back(struct check *check)
{
    struct nm_server *server = check->server;
    const struct nm_deaths *deaths = &server->tracer.deaths;
    const struct patience *patience = server->config.plain ? &plain_patience : &fuzzing_patience;
    double began = nm_clock_seconds();
    for (unsigned round = 0;; nm_server_pause(server, NULL, round++)) {
        bool idle = nm_server_idle(server), had_knocked = check->has_knocked;
        nm_server_output(server);
        if (deaths->crash.pid != 0 || deaths->main_has_ended || (idle && is_back(check)))
            return true;
        double waited = nm_clock_seconds() - began;
        if (!idle || had_knocked != check->has_knocked) {
            /* Work may be slow on a loaded machine. A spin is found in the next session. */
            if (waited > plain_patience.on_timers * 2)
                return true;
            continue;
        }
        enum prospect prospect = survey(check);
        if (prospect == ON_PEER)
            return true;
        if (waited >= (prospect == ON_TIMERS ? patience->on_timers : patience->at_rest))
            return false;
    }
}

static bool seems_ready(const struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    if (may_have_lost_worker(conversation))
        return false;
    if (server->acceptor != 0)
        return waits_on_port(server);
    /* It polls, or waits in a way that we cannot see, so only a knock would tell. */
    return !server->config.plain && !conversation->was_busy && nm_server_find_port_again(server);
}

void nm_service_check(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    const struct nm_deaths *deaths = &server->tracer.deaths;
    struct check check = { conversation, server };
    if (server->config.interactive || conversation->hang != NM_NO_HANG || deaths->crash.pid != 0 ||
        deaths->main == 0 || deaths->main_has_ended || conversation->wire.cut_off ||
        seems_ready(conversation))
        return;
    nm_wire_init(&check.knock, NM_TCP);
    bool is_lost = !comes_back(&check);
    nm_wire_close(&check.knock);
    nm_wire_free(&check.knock);
    if (is_lost) {
        const struct nm_task *task = nm_tasks_find(&server->tasks, conversation->reader);
        if (task == NULL || !is_astray(task))
            task = find_astray(&server->tasks);
        if (task == NULL)
            task = nm_tasks_find(&server->tasks, server->acceptor);
        conversation->hang = NM_HANG_NO_SERVICE;
        conversation->hung_task = task != NULL ? task->tid : deaths->main;
    } else if (check.has_knocked) {
        nm_conversation_settle(conversation);
    }
}
