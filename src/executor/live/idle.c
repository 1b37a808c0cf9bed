#include "executor/live/idle.h"

static const double reply_timer = NM_REPLY_DELAY_MILLISECONDS / 1e3;
static const double glance = 0.001; /* so short a wait only asks whether we have closed */

enum { NAPS_OF_A_POLLER = 8 };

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

bool nm_conversation_find_reader(struct nm_conversation *conversation)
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
    conversation->reader_pid = server->tracer.deaths.reader = task->pid;
    conversation->reader_call = task->call;
    return true;
}

bool nm_conversation_has_unread(const struct nm_conversation *conversation)
{
    struct nm_far_end end = nm_sockets_far_end(conversation->server->diag, &conversation->wire);
    return end.exists && !end.is_deferred && (end.inode == 0 || end.unread > 0);
}

const struct nm_task *nm_idle_sleeper(const struct nm_tasks *tasks, bool only_involved)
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

/* A reader may still owe its reply, if our message has made it wait briefly: in a new place, for us
 * to close first, or in its event loop, with a timer that it did not have. */
static const struct nm_task *find_lingering_reader(const struct nm_conversation *conversation,
                                                   struct nm_idle *idle)
{
    const struct nm_task *reader =
        nm_tasks_find(&conversation->server->tasks, conversation->reader);
    if (reader == NULL || (idle->reader_place == 0 && nm_wait_seconds(reader) > glance) ||
        (reader->call.place == idle->reader_place && idle->reader_limit < reply_timer) ||
        (idle->lingering_at != 0 && idle->lingering_at != reader->cpu_time) ||
        nm_wait_seconds(reader) > NM_SHORT_TIMER)
        return NULL;
    idle->lingering_at = reader->cpu_time;
    return reader;
}

static enum nm_idle_kind wait_for(struct nm_idle *idle, const struct nm_task *sleeper)
{
    idle->sleeper = sleeper != NULL ? sleeper->tid : 0;
    return sleeper != NULL ? NM_IDLE_ON_TIMER : NM_IDLE_DONE;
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

/* A server that takes one client at a time is with another of ours, and no wait would help. */
static bool waits_its_turn(const struct nm_conversation *conversation)
{
    const struct nm_server *server = conversation->server;
    const struct nm_others *others = conversation->others;
    if (!nm_bystanders_any(&others->bystanders) || server->polls)
        return false;
    for (unsigned i = 0; i < others->bystanders.count; i++)
        if (i != others->bystanders.in_use && others->bystanders.wires[i].fd >= 0 &&
            server->acceptor != 0 && others->far_sides[i].reader == server->acceptor &&
            conversation->far_inode == 0)
            return true;
    return nm_idle_sleeper(&server->tasks, false) == NULL;
}

/* The server is idle, our connection is open, and nothing waits to read it. */
static enum nm_idle_kind judge_unwatched(struct nm_conversation *conversation, struct nm_idle *idle)
{
    struct nm_server *server = conversation->server;
    const struct nm_tasks *tasks = &server->tasks;
    bool unread = nm_conversation_has_unread(conversation), has_timer = false, is_opaque = false;
    const struct nm_task *sleeper = nm_idle_sleeper(tasks, true);
    if (conversation->far_inode == 0 && !conversation->wire.sent_some &&
        nm_sockets_far_end(server->diag, &conversation->wire).is_deferred)
        return NM_IDLE_DONE;
    if (!unread && conversation->reader == 0 &&
        (server->polls || (sleeper != NULL && sleeper->naps >= NAPS_OF_A_POLLER))) {
        server->polls = true;
        return NM_IDLE_DONE;
    }
    if (sleeper != NULL)
        return wait_for(idle, sleeper);
    if (unread && waits_its_turn(conversation))
        return NM_IDLE_DONE;

    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++) {
        /* For a second connection, say. */
        if ((task->involved || task->tid == conversation->reader) &&
            nm_wait_is_on_network(task, all_listeners(server), &server->text))
            return NM_IDLE_DONE;
        /* A loop that is back at home has its own timers, unless it is the one that reads. */
        bool counts = task->tid == conversation->reader || conversation->reader == 0 ||
                      task->call.place != task->home;
        if (counts && (task->involved || unread))
            has_timer |= nm_wait_will_end(task, &server->text);
        is_opaque |= task->involved && nm_wait_of(task).kind == NM_WAIT_UNKNOWN;
    }
    if (unread && conversation->far_inode == 0)
        wait_for(idle, nm_idle_sleeper(tasks, false));
    if (has_timer || (unread && server->polls))
        return NM_IDLE_ON_TIMER;
    /* It may wait for another of our connections. If not, it is still stuck once all are closed. */
    is_opaque |= nm_bystanders_any(&conversation->others->bystanders);
    const struct nm_task *blocked = is_opaque ? NULL : find_blocked(conversation);
    conversation->hung_task = blocked != NULL ? blocked->tid : 0;
    return blocked != NULL ? NM_IDLE_STUCK : NM_IDLE_DONE;
}

/* We have closed. Whatever served us and still waits for a mutex will never get it. */
static enum nm_idle_kind judge_closed(struct nm_conversation *conversation)
{
    struct nm_server *server = conversation->server;
    const struct nm_tasks *tasks = &server->tasks;
    const struct nm_task *blocked = NULL;
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        if (blocked == NULL && task->served && task->call.place != task->home &&
            nm_wait_of(task).kind == NM_WAIT_MUTEX)
            blocked = task;
    if (blocked == NULL)
        return NM_IDLE_DONE;
    /* Unless its holder waits for a timer, or for another peer. */
    for (const struct nm_task *task = tasks->all.items; task < nm_tasks_end(tasks); task++)
        if (task->served && task->call.place != task->home &&
            (nm_wait_of(task).timed ||
             nm_wait_is_on_network(task, all_listeners(server), &server->text)))
            return NM_IDLE_DONE;
    conversation->hung_task = blocked->tid;
    return NM_IDLE_STUCK;
}

/* The user may look at it for as long as they like. */
static bool is_held_by_debugger(const struct nm_server *server)
{
    for (size_t i = 0; server->config.interactive && i < server->tasks.all.count; i++)
        if (server->tasks.all.items[i].is_stopped)
            return true;
    return false;
}

enum nm_idle_kind nm_idle_judge(struct nm_conversation *conversation, struct nm_idle *idle)
{
    struct nm_server *server = conversation->server;
    const struct nm_wire *wire = &conversation->wire;
    idle->sleeper = 0;
    note_involvement(conversation);
    conversation->wants_input = !wire->closed && nm_conversation_find_reader(conversation);
    if (is_held_by_debugger(server))
        return NM_IDLE_STUCK;
    if (nm_relay_awaits_answer(&server->keeper.relay))
        return NM_IDLE_ON_TIMER;
    if (!wire->closed && !conversation->wants_input)
        return judge_unwatched(conversation, idle);
    bool owes_reply = !wire->closed && wire->received.size == 0;
    const struct nm_task *sleeper =
        find_dozing_helper(&server->tasks, owes_reply ? reply_timer : NM_SHORT_TIMER);
    if (sleeper == NULL && owes_reply)
        sleeper = find_lingering_reader(conversation, idle);
    if (sleeper != NULL)
        return wait_for(idle, sleeper);
    bool all_are_closed = wire->fd < 0 && !nm_bystanders_any(&conversation->others->bystanders);
    return all_are_closed ? judge_closed(conversation) : NM_IDLE_DONE;
}
