#include "executor/live/conversation.h"

#include "base/clock.h"
#include "base/fd.h"
#include "executor/live/called.h"
#include "executor/live/idle.h"

/* In seconds. */
struct limits {
    double spin;     /* of processor time in one step */
    double timers;   /* spent on the server's timers in one session */
    double deadlock; /* asleep with nothing to wake it */
    double linger;   /* at the end, for a fault that comes late */
    double step;     /* for a server that neither sleeps nor gets to run */
};

static const struct limits fuzzing_limits = { .spin = NM_SPIN_MILLISECONDS / 1e3,
                                              .timers = 1,
                                              .step = 60 };
static const struct limits plain_limits = { 3, 10, 2, 0.12, 120 };
static const struct limits debugging_limits = { 1e9, 10, 1e9, 0.12, 1e9 };

static const double valgrind_slowdown = 8, restless_patience = 0.02, check_interval = 0.05;

enum { MAX_SKIPPED_SLEEPS = 16 };

/* A step that goes past one of these is running away. */
enum { MAX_TASKS = 1024, MAX_GROWTH_MEGABYTES = 2048, MAX_SPINS_OF_ALL_TASKS = 4 };

struct step {
    struct limits limits;
    uint64_t cpu_time_before;
    double began, checked, stalled_since; /* 0 until the slow path needs them */
    unsigned skipped_sleeps;
    size_t bytes_when_checked;
    struct nm_idle idle;
};

static const struct limits *limits_of(const struct nm_server *server)
{
    return server->config.interactive ? &debugging_limits
           : server->config.plain     ? &plain_limits
                                      : &fuzzing_limits;
}

static bool is_over(const struct nm_conversation *conversation)
{
    return conversation->hang != NM_NO_HANG || conversation->server->tracer.deaths.crash.pid != 0;
}

bool nm_conversation_end_sleep(struct nm_server *server, const struct nm_task *task)
{
    pid_t tid = task->tid;
    long number = task->call.number;
    if (!nm_tracer_halt(&server->tracer, tid))
        return false;
    nm_machine_finish_call(tid, number);
    nm_tracer_resume(tid);
    return true;
}

/* While fuzzing, the wait that holds us up is cut short. */
static bool skip_sleep(struct nm_conversation *conversation, struct step *step)
{
    struct nm_server *server = conversation->server;
    const struct nm_task *task = nm_tasks_find(&server->tasks, step->idle.sleeper);
    return task != NULL && !server->config.plain && nm_wait_can_expire(task) &&
           step->skipped_sleeps++ < MAX_SKIPPED_SLEEPS && nm_conversation_end_sleep(server, task);
}

/* True when the step is over. */
static bool conclude(struct nm_conversation *conversation, struct step *step)
{
    enum nm_idle_kind verdict = nm_idle_judge(conversation, &step->idle);
    if (verdict == NM_IDLE_DONE &&
        !(conversation->server->polls && conversation->wire.received.size == 0))
        return true;
    if (verdict == NM_IDLE_ON_TIMER && skip_sleep(conversation, step))
        return false;
    double now = nm_clock_seconds();
    if (step->stalled_since == 0)
        step->stalled_since = now;
    double stalled = now - step->stalled_since;
    if (verdict == NM_IDLE_DONE)
        return !nm_tasks_any_restless(&conversation->server->tasks) || stalled > restless_patience;
    if (verdict == NM_IDLE_STUCK) {
        conversation->hang = stalled >= step->limits.deadlock ? NM_HANG_DEADLOCK : NM_NO_HANG;
        return conversation->hang != NM_NO_HANG;
    }
    /* After the close, a sleep delays no reply. */
    return stalled > (conversation->wire.fd < 0 ? NM_SHORT_TIMER : conversation->patience);
}

static bool runs_under_valgrind(struct nm_server *server, pid_t pid)
{
    return nm_proc_read(&server->text, "%d/maps", pid) &&
           nm_span_find(nm_buffer_span(&server->text), NM_SPAN("/vgpreload_")) != NM_NOT_FOUND;
}

static bool is_running_away(const struct nm_task *task, const struct nm_tasks *tasks)
{
    return tasks->all.count > MAX_TASKS ||
           (task->resident_bytes_before > 0 &&
            task->resident_bytes >> 20 >
                (task->resident_bytes_before >> 20) + MAX_GROWTH_MEGABYTES);
}

/* A spin is judged by processor time, so a loaded machine does not look like one. */
static const struct nm_task *find_spinner(struct nm_server *server, const struct step *step)
{
    const struct nm_tasks *tasks = &server->tasks;
    const struct nm_task *busiest = NULL;
    double most = 0, all = (double)(tasks->cpu_time - step->cpu_time_before) / 1e9;
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++) {
        double used = (double)(task->cpu_time - task->cpu_time_before) / 1e9;
        if (task->restless) {
            all -= used;
        } else if (used > most) {
            most = used;
            busiest = task;
        }
    }
    if (busiest == NULL || is_running_away(busiest, tasks))
        return busiest;
    double spins = NM_MAX(most, all / MAX_SPINS_OF_ALL_TASKS) / step->limits.spin;
    return spins > valgrind_slowdown || (spins > 1 && !runs_under_valgrind(server, busiest->pid))
               ? busiest
               : NULL;
}

static bool has_run_too_long(struct nm_conversation *conversation, struct step *step)
{
    struct nm_wire *wire = &conversation->wire;
    double now = nm_clock_seconds();
    if (step->began == 0)
        step->began = step->checked = now;
    if (now - step->checked < check_interval)
        return false;
    step->checked = now;
    nm_tasks_survey(&conversation->server->tasks);
    const struct nm_task *spinner = find_spinner(conversation->server, step);
    size_t bytes = wire->received.size + wire->side_bytes +
                   nm_bystanders_received(&conversation->others->bystanders);
    bool streams = bytes > step->bytes_when_checked;
    step->bytes_when_checked = bytes;
    if (spinner != NULL && !streams) {
        conversation->hang = NM_HANG_SPIN;
        conversation->hung_task = spinner->tid;
    } else if (spinner != NULL || now - step->began > step->limits.step) {
        wire->closed = wire->cut_off = true;
    }
    return wire->cut_off || conversation->hang != NM_NO_HANG;
}

static struct step start_step(struct nm_conversation *conversation)
{
    struct nm_tasks *tasks = &conversation->server->tasks;
    for (struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++) {
        task->cpu_time_before = task->cpu_time;
        task->resident_bytes_before = task->resident_bytes;
        task->involved &= !conversation->wants_input;
    }
    conversation->wire.cut_off = false;
    struct step step = { *limits_of(conversation->server), tasks->cpu_time };
    const struct nm_task *reader = nm_tasks_find(tasks, conversation->reader);
    if (conversation->wants_input && reader != NULL)
        step.idle = (struct nm_idle){ reader->call.place, nm_wait_seconds(reader) };
    return step;
}

/* True when anything moved, which may have woken the server: even output, if the pipe was full. */
static bool exchange(struct nm_conversation *conversation, unsigned *round)
{
    struct nm_server *server = conversation->server;
    uint64_t output_before = server->output_total;
    nm_server_output(server);
    bool moved = nm_bystanders_pump(&conversation->others->bystanders);
    if (!nm_wire_pump(&conversation->wire) && !moved)
        return server->output_total != output_before;
    *round = 0;
    return true;
}

void nm_conversation_settle(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    struct step step = start_step(conversation);
    for (unsigned round = 0; !is_over(conversation) && !conversation->wire.cut_off;) {
        nm_server_pause(server, &conversation->wire, round++);
        /* The reply is usually there by now, and taking it first saves a look. */
        if (round == 1)
            exchange(conversation, &round);
        bool idle = nm_server_idle(server);
        if (!exchange(conversation, &round) && idle && !is_over(conversation)
                ? conclude(conversation, &step)
                : has_run_too_long(conversation, &step))
            break;
    }
    if (step.stalled_since != 0)
        conversation->patience -= nm_clock_seconds() - step.stalled_since;
    if (conversation->hang == NM_HANG_DEADLOCK)
        nm_deaths_convict(&server->tracer.deaths, conversation->hung_task);
    nm_deaths_acquit(&server->tracer.deaths, &server->tasks);
}

static void give_answer(struct nm_conversation *conversation, struct nm_answer *answer)
{
    nm_wire_answer(&conversation->wire, answer);
    answer->ends_all |=
        is_over(conversation) || nm_tasks_first_alive(&conversation->server->tasks) == NULL;
    answer->ended |= answer->ends_all;
}

void nm_conversation_init(struct nm_conversation *conversation, enum nm_transport transport)
{
    *conversation =
        (struct nm_conversation){ .others = nm_alloc(1, sizeof(struct nm_others)), .leash = -1 };
    nm_wire_init(&conversation->wire, transport);
}

void nm_conversation_drop(struct nm_conversation *conversation)
{
    nm_bystanders_dismiss(&conversation->others->bystanders, &conversation->wire);
    nm_wire_close(&conversation->wire);
    nm_fd_close(&conversation->leash);
}

void nm_conversation_free(struct nm_conversation *conversation)
{
    nm_conversation_drop(conversation);
    nm_bystanders_free(&conversation->others->bystanders);
    free(conversation->others);
    nm_wire_free(&conversation->wire);
}

/* The live processes that were there before the session. */
static size_t count_residents(const struct nm_tasks *tasks)
{
    size_t count = 0;
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        count += task->is_resident && task->tid == task->pid && task->state != NM_TASK_DEAD;
    return count;
}

static enum nm_status dial(struct nm_conversation *conversation, struct nm_answer *answer,
                           struct nm_error *err)
{
    struct nm_server *server = conversation->server;
    struct nm_wire *wire = &conversation->wire;
    int fd = -1;
    bool is_called = server->config.way_in == NM_CALLS_US;
    NM_TRY(is_called ? nm_await_client(server, wire, &conversation->leash, err)
                     : nm_server_caller(server, &fd, err));
    bool taken = is_called || nm_wire_connect(wire, fd, &server->address);
    if (taken && wire->transport == NM_UDP && !is_called) {
        nm_wire_take_any_port(wire);
        conversation->wants_input = nm_conversation_find_reader(conversation);
        taken = conversation->far_inode != 0;
    } else if (taken) {
        nm_conversation_settle(conversation);
        /* A server that accepts and closes at once has taken it. */
        taken = is_over(conversation) || conversation->wants_input ||
                (wire->closed ? !wire->refused && nm_tasks_first_alive(&server->tasks) != NULL
                              : !nm_conversation_has_unread(conversation)) ||
                wire->received.size > 0;
    }
    if (server->config.way_in != NM_LISTENS && conversation->reader_pid != 0)
        nm_server_note_program(server, conversation->reader_pid);
    give_answer(conversation, answer);
    answer->delivered = taken;
    return NM_OK;
}

enum nm_status nm_conversation_begin(struct nm_conversation *conversation, struct nm_server *server,
                                     struct nm_answer *answer, bool *taken, struct nm_error *err)
{
    struct nm_wire *wire = &conversation->wire;
    nm_bystanders_dismiss(&conversation->others->bystanders, wire);
    *conversation = (struct nm_conversation){ .server = server,
                                              .others = conversation->others,
                                              .wire = *wire,
                                              .leash = -1,
                                              .patience = limits_of(server)->timers };
    for (struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++) {
        task->involved = task->served = false;
        task->is_resident = true;
        task->senders[0] = task->senders[1] = 0;
        task->home = task->naps == 0 ? task->call.place : task->home;
    }
    server->tracer.deaths.reader = 0;
    server->tracer.deaths.has_hung_up = false;
    conversation->residents = count_residents(&server->tasks);
    NM_TRY(dial(conversation, answer, err));
    *taken = answer->delivered;
    return NM_OK;
}

/* A server may answer from a new port, and wait there for the rest of the session. */
static void follow_sender(struct nm_conversation *conversation)
{
    struct nm_wire *wire = &conversation->wire;
    union nm_address before = wire->theirs;
    if (!wire->takes_any_port || wire->last_sender.v4.sin_port == before.v4.sin_port)
        return;
    wire->theirs = wire->last_sender;
    uint64_t inode = nm_sockets_far_end(conversation->server->diag, wire).inode;
    if (nm_server_reader(conversation->server, (struct nm_inodes){ &inode, 1 }) == NULL) {
        wire->theirs = wire->last_sender = before;
        return;
    }
    conversation->far_inode = inode;
    conversation->reader = 0;
    conversation->wants_input = nm_conversation_find_reader(conversation);
}

void nm_conversation_send(struct nm_conversation *conversation, const struct nm_outgoing *message,
                          struct nm_answer *answer)
{
    struct nm_wire *wire = &conversation->wire;
    bool was_wanted = conversation->wants_input;
    wire->closed |= is_over(conversation);
    nm_wire_post(wire, message);
    if (!wire->closed)
        nm_conversation_settle(conversation);
    follow_sender(conversation);
    give_answer(conversation, answer);
    /* It reached a task that waited for it, or has been read since. Where no reader can be seen, as
     * in a 32-bit server, a close may well be the message's doing. */
    if (answer->delivered && !was_wanted && !conversation->wants_input)
        answer->delivered = (wire->closed && conversation->reader == 0) ||
                            (!wire->reset && !nm_conversation_has_unread(conversation));
}

void nm_conversation_await(struct nm_conversation *conversation, unsigned seconds,
                           struct nm_answer *answer)
{
    struct nm_wire *wire = &conversation->wire;
    double deadline = nm_clock_seconds() + seconds;
    nm_wire_forget_answer(wire);
    for (unsigned round = 0; !is_over(conversation) && !wire->closed && wire->received.size == 0 &&
                             nm_clock_seconds() < deadline;
         round++) {
        nm_server_pause(conversation->server, wire, round);
        nm_conversation_settle(conversation);
    }
    give_answer(conversation, answer);
}

void nm_conversation_turn_to(struct nm_conversation *conversation, unsigned connection)
{
    struct nm_others *others = conversation->others;
    if (others->bystanders.count == 0)
        memset(others->far_sides, 0, sizeof others->far_sides);
    others->far_sides[others->bystanders.in_use] =
        (struct nm_far_side){ conversation->far_inode, conversation->reader,
                              conversation->reader_pid, conversation->reader_call,
                              conversation->wants_input };
    nm_bystanders_turn_to(&others->bystanders, &conversation->wire, connection);
    const struct nm_far_side *side = &others->far_sides[connection];
    conversation->far_inode = side->far_inode;
    conversation->reader = side->reader;
    conversation->reader_pid = side->reader_pid;
    conversation->reader_call = side->reader_call;
    conversation->wants_input = side->wants_input;
    if (side->reader_pid != 0)
        conversation->server->tracer.deaths.reader = side->reader_pid;
}

static void hang_up(struct nm_conversation *conversation, struct nm_span farewell, bool resets)
{
    conversation->was_busy |= !conversation->wire.closed && !conversation->wants_input;
    nm_wire_leave(&conversation->wire, farewell, resets);
    conversation->server->tracer.deaths.has_hung_up = true;
    nm_conversation_settle(conversation);
}

enum nm_status nm_conversation_act(struct nm_conversation *conversation, enum nm_act act,
                                   struct nm_span farewell, struct nm_answer *answer,
                                   struct nm_error *err)
{
    if (act == NM_ACT_OPEN)
        return dial(conversation, answer, err);
    nm_wire_forget_answer(&conversation->wire);
    nm_wire_act(&conversation->wire, act);
    if (nm_act_leaves(act))
        hang_up(conversation, farewell, act == NM_ACT_RESET);
    else if (act != NM_ACT_UNREAD)
        nm_conversation_settle(conversation);
    give_answer(conversation, answer);
    return NM_OK;
}

/* One at a time and in order, so that the server meets them alike in every run. It leaves the last
 * that is open in use. */
static void hang_up_others(struct nm_conversation *conversation)
{
    const struct nm_bystanders *bystanders = &conversation->others->bystanders;
    for (unsigned next = 0; nm_bystanders_any(bystanders); next++) {
        nm_conversation_turn_to(conversation, next);
        if (conversation->wire.fd >= 0 && nm_bystanders_any(bystanders))
            hang_up(conversation, NM_SPAN(""), false);
    }
}

/* Gives a timer of the server's the time to go off. */
static void linger(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    double seconds = limits_of(server)->linger;
    if (seconds == 0 || server->config.expects_no_late_fault)
        return;
    double deadline = nm_clock_seconds() + seconds;
    for (unsigned round = 0; !is_over(conversation) && nm_clock_seconds() < deadline; round++) {
        nm_server_pause(server, &conversation->wire, round);
        nm_wire_pump(&conversation->wire);
        nm_bystanders_pump(&conversation->others->bystanders);
        nm_server_output(server);
        if (nm_server_idle(server) && nm_tasks_first_alive(&server->tasks) == NULL)
            return;
    }
    conversation->patience = 0;
    nm_conversation_settle(conversation);
}

void nm_conversation_end(struct nm_conversation *conversation)
{
    /* Both before and after, since the close may cancel a timer or start one. */
    if (conversation->wire.transport == NM_TCP &&
        (!conversation->wire.closed || nm_bystanders_any(&conversation->others->bystanders)))
        linger(conversation);
    hang_up_others(conversation);
    hang_up(conversation, NM_SPAN(""), false);
    linger(conversation);
}

bool nm_conversation_left_it_ready(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    bool crashed = server->tracer.deaths.crash.pid != 0;
    if (crashed || conversation->leash >= 0) {
        nm_fd_close(&conversation->leash);
        nm_tracer_forget(&server->tracer);
        nm_conversation_settle(conversation);
    }
    if (is_over(conversation) || conversation->wire.cut_off || server->tracer.deaths.main_has_ended)
        return false;
    /* A process that was started for the session may die; one that was there before may not. */
    if (crashed ? count_residents(&server->tasks) < conversation->residents
                : nm_tasks_first_alive(&server->tasks) == NULL)
        return false;
    /* A server that takes one client at a time may still wait for this one's second connection. */
    return !conversation->was_busy || server->polls ||
           nm_idle_sleeper(&server->tasks, false) != NULL ||
           nm_server_reader(
               server, (struct nm_inodes){ server->listeners, server->our_listener_count }) != NULL;
}
