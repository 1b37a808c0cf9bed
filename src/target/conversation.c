#include "target/conversation.h"

#include "base/clock.h"
#include "target/fd.h"

/* In seconds. */
struct limits {
    double spin;     /* of processor time in one step */
    double timers;   /* spent on the server's timers in one session */
    double deadlock; /* asleep with nothing to wake it */
    double linger;   /* at the end, for a fault that comes late */
    double step;     /* for a server that neither sleeps nor gets to run */
};

static const struct limits fuzzing_limits = { .spin = 0.5, .timers = 1, .step = 60 };
static const struct limits plain_limits = { 3, 10, 2, 0.12, 120 };
static const struct limits debugging_limits = { 1e9, 10, 1e9, 0.12, 1e9 };

static const double valgrind_slowdown = 8, restless_patience = 0.02, check_interval = 0.05;

/* A longer timer, beside a task that waits for us, is an idle limit and not part of the reply. */
static const double short_timer = 0.5, reply_timer = 3;

enum { MAX_SKIPPED_SLEEPS = 16, NAPS_OF_A_POLLER = 8 };

/* A step that goes past one of these is running away. */
enum { MAX_TASKS = 1024, MAX_GROWTH_MEGABYTES = 2048, MAX_SPINS_OF_ALL_TASKS = 4 };

enum verdict {
    DONE,
    ON_TIMER, /* time alone will move it on */
    STUCK,
};

struct step {
    struct limits limits;
    uint64_t cpu_time_before;
    double began, checked, stalled_since; /* 0 until the slow path needs them */
    unsigned skipped_sleeps;
    size_t bytes_when_checked;
    pid_t sleeper;         /* whose sleep holds the step up, or 0 */
    uint64_t reader_place; /* where the server waited for this message */
    uint64_t lingering_at; /* the reader's processor time when it began a short wait elsewhere */
};

static const struct limits *limits_of(const struct nm_server *server)
{
    return server->config.interactive ? &debugging_limits
           : server->config.plain     ? &plain_limits
                                      : &fuzzing_limits;
}

static bool is_over(const struct nm_conversation *conversation)
{
    return conversation->hang != NM_NO_HANG || conversation->server->tracer.crash.pid != 0;
}

static struct nm_inodes all_listeners(const struct nm_server *server)
{
    return (struct nm_inodes){ server->listeners, server->listener_count };
}

/* A task that wakes only to sleep again keeps time; it is not working for us. */
static void note_involvement(struct nm_conversation *conversation)
{
    struct nm_tasks *tasks = &conversation->server->tasks;
    for (struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++) {
        task->involved |= task->ran && (task->naps == 0 || nm_wait_of(task).kind != NM_WAIT_TIME);
        task->served |= task->involved;
    }
    nm_server_count_naps(conversation->server);
}

static bool find_reader(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    const struct nm_task *task = nm_tasks_find(&server->tasks, conversation->reader);
    const struct nm_call *known = &conversation->reader_call;
    if (task != NULL && task->state == NM_TASK_ASLEEP && task->call.place == known->place &&
        task->call.args[0] == known->args[0] && task->call.args[1] == known->args[1])
        return true;
    if (conversation->far_inode == 0)
        conversation->far_inode = nm_sockets_far_end(server->diag, &conversation->wire).inode;
    if (conversation->far_inode == 0 ||
        (task = nm_server_reader(server, (struct nm_inodes){ &conversation->far_inode, 1 })) ==
            NULL)
        return false;
    server->polls = false;
    conversation->reader = task->tid;
    conversation->reader_pid = task->pid;
    conversation->reader_call = task->call;
    return true;
}

static bool has_unread_input(const struct nm_conversation *conversation)
{
    struct nm_far_end end = nm_sockets_far_end(conversation->server->diag, &conversation->wire);
    return end.exists && (end.inode == 0 || end.unread > 0);
}

static const struct nm_task *find_sleeper(const struct nm_tasks *tasks, bool only_involved)
{
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        if ((task->involved || !only_involved) && task->naps > 0)
            return task;
    return NULL;
}

/* A helper's first sleep may come before the reply, or before a fault. */
static const struct nm_task *find_dozing_helper(const struct nm_tasks *tasks, double longest)
{
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        if (task->involved && task->naps == 1 && nm_wait_seconds(task) <= longest)
            return task;
    return NULL;
}

/* A reader may wait briefly, and in a new place, for us to close first, and only then reply. */
static const struct nm_task *find_lingering_reader(const struct nm_conversation *conversation,
                                                   struct step *step)
{
    const struct nm_task *reader =
        nm_tasks_find(&conversation->server->tasks, conversation->reader);
    if (reader == NULL || step->reader_place == 0 || reader->call.place == step->reader_place ||
        (step->lingering_at != 0 && step->lingering_at != reader->cpu_time) ||
        nm_wait_seconds(reader) > short_timer)
        return NULL;
    step->lingering_at = reader->cpu_time;
    return reader;
}

static enum verdict wait_for(struct step *step, const struct nm_task *sleeper)
{
    step->sleeper = sleeper != NULL ? sleeper->tid : 0;
    return sleeper != NULL ? ON_TIMER : DONE;
}

/* A task that waits for another, somewhere other than where it waits for work. */
static const struct nm_task *find_blocked(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    const struct nm_task *reader = nm_tasks_find(&server->tasks, conversation->reader);
    for (const struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++)
        if (task->involved && task->call.place != task->home &&
            nm_wait_of(task).kind == NM_WAIT_MUTEX)
            return task;
    if (reader == NULL || reader->state != NM_TASK_ASLEEP || reader->call.place == reader->home ||
        nm_wait_reads(reader, all_listeners(server), &server->text))
        return NULL;
    return reader;
}

/* The server is idle, our connection is open, and nothing waits to read it. */
static enum verdict judge_unwatched(struct nm_conversation *conversation, struct step *step)
{
    struct nm_server *server = conversation->server;
    const struct nm_tasks *tasks = &server->tasks;
    bool unread = has_unread_input(conversation), has_timer = false, is_opaque = false;
    const struct nm_task *sleeper = find_sleeper(tasks, true);
    if (!unread && conversation->reader == 0 &&
        (server->polls || (sleeper != NULL && sleeper->naps >= NAPS_OF_A_POLLER))) {
        server->polls = true;
        return DONE;
    }
    if (sleeper != NULL)
        return wait_for(step, sleeper);

    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++) {
        /* For a second connection, say. */
        if (task->involved && nm_wait_is_on_network(task, all_listeners(server), &server->text))
            return DONE;
        /* A loop that is back at home has its own timers, unless it is the one that reads. */
        bool counts = task->tid == conversation->reader || conversation->reader == 0 ||
                      task->call.place != task->home;
        if (counts && (task->involved || unread))
            has_timer |= nm_wait_will_end(task, &server->text);
        is_opaque |= task->involved && nm_wait_of(task).kind == NM_WAIT_UNKNOWN;
    }
    if (unread && conversation->far_inode == 0)
        wait_for(step, find_sleeper(tasks, false));
    if (has_timer || (unread && server->polls))
        return ON_TIMER;
    const struct nm_task *blocked = is_opaque ? NULL : find_blocked(conversation);
    conversation->hung_task = blocked != NULL ? blocked->tid : 0;
    return blocked != NULL ? STUCK : DONE;
}

/* We have closed. Whatever served us and still waits for a mutex will never get it. */
static enum verdict judge_closed(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    const struct nm_tasks *tasks = &server->tasks;
    const struct nm_task *blocked = NULL;
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        if (blocked == NULL && task->served && task->call.place != task->home &&
            nm_wait_of(task).kind == NM_WAIT_MUTEX)
            blocked = task;
    if (blocked == NULL)
        return DONE;
    /* Unless its holder waits for a timer, or for another peer. */
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        if (task->served && task->call.place != task->home &&
            (nm_wait_of(task).timed ||
             nm_wait_is_on_network(task, all_listeners(server), &server->text)))
            return DONE;
    conversation->hung_task = blocked->tid;
    return STUCK;
}

static enum verdict judge(struct nm_conversation *conversation, struct step *step)
{
    struct nm_server *server = conversation->server;
    const struct nm_wire *wire = &conversation->wire;
    step->sleeper = 0;
    note_involvement(conversation);
    conversation->wants_input = !wire->closed && find_reader(conversation);
    if (nm_relay_awaits_answer(&server->keeper.relay))
        return ON_TIMER;
    if (!wire->closed && !conversation->wants_input)
        return judge_unwatched(conversation, step);
    bool owes_reply = !wire->closed && wire->received.size == 0;
    const struct nm_task *sleeper =
        find_dozing_helper(&server->tasks, owes_reply ? reply_timer : short_timer);
    if (sleeper == NULL && owes_reply)
        sleeper = find_lingering_reader(conversation, step);
    if (sleeper != NULL)
        return wait_for(step, sleeper);
    return wire->fd < 0 ? judge_closed(conversation) : DONE;
}

/* While fuzzing, the wait that holds us up is cut short. */
static bool skip_sleep(struct nm_conversation *conversation, struct step *step)
{
    struct nm_server *server = conversation->server;
    const struct nm_task *task = nm_tasks_find(&server->tasks, step->sleeper);
    if (task == NULL || server->config.plain || !nm_wait_can_expire(task) ||
        step->skipped_sleeps++ >= MAX_SKIPPED_SLEEPS)
        return false;
    long number = task->call.number;
    if (!nm_tracer_halt(&server->tracer, step->sleeper))
        return false;
    nm_machine_finish_call(step->sleeper, number);
    nm_tracer_resume(step->sleeper);
    return true;
}

/* True when the step is over. */
static bool conclude(struct nm_conversation *conversation, struct step *step)
{
    enum verdict verdict = judge(conversation, step);
    if (verdict == DONE && !(conversation->server->polls && conversation->wire.received.size == 0))
        return true;
    if (verdict == ON_TIMER && skip_sleep(conversation, step))
        return false;
    double now = nm_clock_seconds();
    if (step->stalled_since == 0)
        step->stalled_since = now;
    double stalled = now - step->stalled_since;
    if (verdict == DONE)
        return !nm_tasks_any_restless(&conversation->server->tasks) || stalled > restless_patience;
    if (verdict == STUCK) {
        conversation->hang = stalled >= step->limits.deadlock ? NM_HANG_DEADLOCK : NM_NO_HANG;
        return conversation->hang != NM_NO_HANG;
    }
    /* After the close, a sleep delays no reply. */
    return stalled > (conversation->wire.fd < 0 ? short_timer : conversation->patience);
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
    bool streams = wire->received.size + wire->side_bytes > step->bytes_when_checked;
    step->bytes_when_checked = wire->received.size + wire->side_bytes;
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
    return (struct step){ *limits_of(conversation->server), tasks->cpu_time,
                          .reader_place =
                              conversation->wants_input ? conversation->reader_call.place : 0 };
}

/* True when anything moved, which may have woken the server: even output, if the pipe was full. */
static bool exchange(struct nm_conversation *conversation, unsigned *round)
{
    struct nm_server *server = conversation->server;
    uint64_t output_before = server->output_total;
    nm_server_output(server);
    if (!nm_wire_pump(&conversation->wire))
        return server->output_total != output_before;
    *round = 0;
    return true;
}

static void settle(struct nm_conversation *conversation)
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
        nm_tracer_convict(&server->tracer, conversation->hung_task);
    nm_tracer_acquit(&server->tracer);
}

static void give_answer(struct nm_conversation *conversation, struct nm_answer *answer)
{
    nm_wire_answer(&conversation->wire, answer);
    answer->ended |=
        is_over(conversation) || nm_tasks_first_alive(&conversation->server->tasks) == NULL;
}

void nm_conversation_init(struct nm_conversation *conversation, enum nm_transport transport)
{
    *conversation = (struct nm_conversation){ 0 };
    nm_wire_init(&conversation->wire, transport);
}

void nm_conversation_free(struct nm_conversation *conversation)
{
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

enum nm_status nm_conversation_begin(struct nm_conversation *conversation, struct nm_server *server,
                                     struct nm_answer *answer, bool *taken, struct nm_error *err)
{
    struct nm_wire *wire = &conversation->wire;
    *conversation = (struct nm_conversation){ .server = server,
                                              .wire = *wire,
                                              .patience = limits_of(server)->timers };
    for (struct nm_task *task = server->tasks.all.items; task < nm_tasks_end(&server->tasks);
         task++) {
        task->involved = task->served = false;
        task->is_resident = true;
        task->home = task->naps == 0 ? task->call.place : task->home;
    }
    conversation->residents = count_residents(&server->tasks);
    int fd;
    NM_TRY(nm_server_socket(server, wire->transport, &fd, err));
    *taken = nm_wire_connect(wire, fd, &server->address);
    if (*taken && wire->transport == NM_UDP) {
        nm_wire_take_any_port(wire);
        conversation->wants_input = find_reader(conversation);
        *taken = conversation->far_inode != 0;
    } else if (*taken) {
        settle(conversation);
        /* A server that accepts and closes at once has taken it. */
        *taken = is_over(conversation) || conversation->wants_input ||
                 (wire->closed ? !wire->refused && nm_tasks_first_alive(&server->tasks) != NULL
                               : !has_unread_input(conversation)) ||
                 wire->received.size > 0;
    }
    give_answer(conversation, answer);
    answer->delivered = *taken;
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
    conversation->wants_input = find_reader(conversation);
}

void nm_conversation_send(struct nm_conversation *conversation, const struct nm_outgoing *message,
                          struct nm_answer *answer)
{
    struct nm_wire *wire = &conversation->wire;
    bool was_wanted = conversation->wants_input;
    wire->closed |= is_over(conversation);
    nm_wire_post(wire, message);
    if (!wire->closed)
        settle(conversation);
    follow_sender(conversation);
    give_answer(conversation, answer);
    /* It reached a task that waited for it, or has been read since. */
    if (answer->delivered && !was_wanted && !conversation->wants_input)
        answer->delivered = !wire->reset && !has_unread_input(conversation);
}

/* Gives a timer of the server's the time to go off. */
static void linger(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    double seconds = limits_of(server)->linger;
    if (seconds == 0)
        return;
    double deadline = nm_clock_seconds() + seconds;
    for (unsigned round = 0; !is_over(conversation) && nm_clock_seconds() < deadline; round++) {
        nm_server_pause(server, &conversation->wire, round);
        nm_wire_pump(&conversation->wire);
        nm_server_output(server);
        if (nm_server_idle(server) && nm_tasks_first_alive(&server->tasks) == NULL)
            return;
    }
    conversation->patience = 0;
    settle(conversation);
}

void nm_conversation_end(struct nm_conversation *conversation)
{
    /* Both before and after, since the close may cancel a timer or start one. */
    if (conversation->wire.transport == NM_TCP && !conversation->wire.closed)
        linger(conversation);
    conversation->was_busy = !conversation->wire.closed && !conversation->wants_input;
    nm_wire_close(&conversation->wire);
    settle(conversation);
    linger(conversation);
}

bool nm_conversation_left_it_ready(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    bool crashed = server->tracer.crash.pid != 0;
    if (crashed) {
        nm_tracer_forget(&server->tracer);
        settle(conversation);
    }
    if (is_over(conversation) || conversation->wire.cut_off)
        return false;
    /* A process that was started for the session may die; one that was there before may not. */
    if (crashed ? count_residents(&server->tasks) < conversation->residents
                : nm_tasks_first_alive(&server->tasks) == NULL)
        return false;
    /* A server that takes one client at a time may still wait for this one's second connection. */
    return !conversation->was_busy || server->polls ||
           find_sleeper(&server->tasks, false) != NULL ||
           nm_server_reader(
               server, (struct nm_inodes){ server->listeners, server->our_listener_count }) != NULL;
}
