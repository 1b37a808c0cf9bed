/* Decides when the server is waiting for nearmiss. It is once every thread is blocked, no sleep is
 * worth skipping, and no other process owes it an answer. */
#include "session/settle.h"

#include "session/base/clock.h"
#include "session/base/state.h"
#include "session/io/clients.h"
#include "session/io/connection.h"
#include "session/process/children.h"
#include "session/process/members.h"
#include "session/stacks/return_traps.h"
#include "session/threads/spins.h"
#include "session/threads/threads.h"
#include "session/threads/timers.h"
#include "waiting.h"

/* Sleeps skipped in one step. A server that polls for ever costs this many rounds in each. */
enum {
    MAX_SKIPS = 64, /* if it is not reading the connection: a reply may lie behind many retries */
    MAX_SKIPS_IF_IDLE = 8,      /* if it is, or is done with it */
    MAX_SKIPS_TO_RETURN = 4096, /* before it is said to have left its port for good */
};

/* Real time, for another process: about as long as one takes to answer, and 2 s in all. */
#define NAP (NM_MILLISECOND / 4)
enum { MAX_NAPS = 8000 };

/* As between the messages of a quick client, and the finest step of a timeout in poll. */
#define STEP_TIME NM_MILLISECOND
/* The usual period of a loop that polls, and far below any idle limit. */
#define SHORT_WAIT (100 * NM_MILLISECOND)
#define LONGEST_LINGER (NM_LINGER_MILLISECONDS * NM_MILLISECOND)
#define LONGEST_DELAY (NM_REPLY_DELAY_MILLISECONDS * NM_MILLISECOND)

/* Until none can go on. */
static void run_threads(void)
{
    do
        nm_alarm_ring_if_due();
    while (nm_threads_take_turns());
}

static unsigned all_waits(bool of_involved_only)
{
    unsigned on = 0;
    for (size_t i = 0; i < nm_thread_limit; i++)
        if (nm_threads[i].tid && (nm_threads[i].is_involved || !of_involved_only))
            on |= nm_threads[i].waits_on;
    return on;
}

static bool is_listening(void)
{
    bool listens = all_waits(false) & NM_ON_CONNECTION;
    if (nm_family) {
        nm_family->listening &= ~nm_own_bit();
        nm_family->listening |= listens ? nm_own_bit() : 0;
        listens = nm_family->listening != 0;
    }
    return listens && !nm_connection_is_closed();
}

static uintptr_t place_of_wait(const struct nm_thread *thread)
{
    return thread->call ? (uintptr_t)thread->call ^ thread->call->origin : 0;
}

static void start_step(void)
{
    static uint32_t latest; /* of a family, in which a member may have several turns */
    if (nm_family && nm_family->step == latest)
        return;
    latest = nm_family ? nm_family->step : 0;
    nm_note_step();
    nm_session.expects_answer = nm_session.has_asked = false;
    nm_now += STEP_TIME;
    for (size_t i = 0; i < nm_thread_limit; i++) {
        nm_threads[i].resting_place = place_of_wait(&nm_threads[i]);
        nm_threads[i].had_timer = nm_threads[i].deadline - nm_now < LONGEST_DELAY;
        nm_threads[i].has_dozed = false;
    }
}

/* A sleep is skipped. A timeout on descriptors mostly is not: the server is then waiting for input,
 * and a client that answers at once never sees it expire. */
static int64_t longest_skip(const struct nm_thread *thread, bool listens)
{
    bool sleeps = !(thread->waits_on & NM_ON_ANY_FD), owes_reply = NM_PROGRESS->reply_size == 0;
    if (!thread->is_involved || (!sleeps && nm_connection_is_closed()))
        return 0;
    if (!listens)
        return sleeps ? NM_NEVER : SHORT_WAIT;
    bool rests_as_before =
        thread->resting_place == place_of_wait(thread) && (sleeps || thread->had_timer);
    if (thread->has_dozed || rests_as_before)
        return sleeps ? SHORT_WAIT : NM_MILLISECOND;
    /* A helper's first sleep may come before the reply, or before a fault. */
    if (sleeps)
        return thread->waits_on ? SHORT_WAIT : owes_reply ? LONGEST_DELAY : LONGEST_LINGER;
    /* A reader may linger, somewhere new or with a timer that it did not have, and only then reply.
     */
    bool lingers = owes_reply && thread->resting_place && (thread->waits_on & NM_ON_CONNECTION);
    return lingers ? LONGEST_LINGER : NM_MILLISECOND;
}

/* NM_NEVER where nothing is to be skipped. */
static int64_t end_of_skip(unsigned skips_so_far)
{
    bool listens = is_listening();
    if (skips_so_far >= (listens || nm_connection_is_closed() ? MAX_SKIPS_IF_IDLE : MAX_SKIPS))
        return NM_NEVER;
    int64_t soonest = NM_NEVER;
    for (size_t i = 0; i < nm_thread_limit; i++) {
        const struct nm_thread *thread = &nm_threads[i];
        int64_t deadline = thread->deadline;
        if (thread->waits_on == NM_ON_SIGNAL)
            deadline = NM_MIN(deadline, nm_alarm_deadline());
        if (thread->tid && deadline - nm_now <= longest_skip(thread, listens))
            soonest = NM_MIN(soonest, deadline);
    }
    return soonest;
}

static bool skip_time(unsigned *skips)
{
    int64_t soonest = end_of_skip(*skips);
    if (soonest == NM_NEVER)
        return false;
    ++*skips;
    nm_now = NM_MAX(nm_now, NM_MIN(soonest, nm_alarm_deadline()));
    for (size_t i = 0; i < nm_thread_limit; i++)
        nm_threads[i].has_dozed |= nm_threads[i].deadline <= nm_now;
    return true;
}

static void nap(void)
{
    nm_sys(SYS_nanosleep, (&(struct timespec){ .tv_nsec = NAP }));
    nm_shared->session.is_napping = nm_session.role != NM_HELPER;
    nm_children_check();
    nm_note_event();
}

static bool is_owed_answer(void)
{
    if (!nm_session.has_asked && !nm_has_children())
        return false;
    unsigned on = all_waits(true);
    if (nm_session.has_asked && (on & NM_ON_KERNEL) &&
        (nm_session.expects_answer || !is_listening()))
        return true;
    return ((on & (NM_ON_KERNEL | NM_ON_SIGNAL)) || !is_listening()) &&
           !nm_connection_is_closed() && nm_has_running_child();
}

/* A helper lives on real time, beside the process that serves. */
static _Noreturn void help(void)
{
    nm_child_take_role(NM_HELPER);
    for (;;) {
        nap();
        nm_now += NAP;
        run_threads();
    }
}

/* Only where no thread of the session waits for anything that could still come. */
static struct nm_thread *find_deadlocked(void)
{
    struct nm_thread *found = NULL;
    size_t thread_count = 0;
    for (size_t i = 0; i < nm_thread_limit; i++) {
        struct nm_thread *thread = &nm_threads[i];
        thread_count += thread->tid != 0;
        if (!thread->tid || !thread->is_involved)
            continue;
        bool is_stuck = (thread->waits_on & NM_ON_FUTEX) && thread->deadline == NM_NEVER;
        if (is_stuck && (!found || (thread->waits_on & NM_ON_LOCK)))
            found = thread;
        else if (!is_stuck && (thread->is_new || (thread->waits_on & NM_ON_SIDE)))
            return NULL;
    }
    if (!found || is_listening())
        return NULL;
    /* Afterwards, the threads of a pool rightly wait for work, or for their turn to accept. */
    bool is_alone = thread_count == 1 || (found->is_new && (found->waits_on & NM_ON_LOCK));
    return !nm_connection_is_closed() || is_alone ? found : NULL;
}

static void report_hang(struct nm_thread *thread, enum nm_session_status verdict)
{
    thread->hang = verdict;
    thread->is_woken = true;
    run_threads();
}

static void judge_stillness(void)
{
    struct nm_thread *deadlocked = find_deadlocked();
    if (deadlocked)
        report_hang(deadlocked, NM_SESSION_DEADLOCK);
    if (!is_listening() && !nm_connection_is_closed() && (all_waits(true) & NM_ON_RELATIVE))
        nm_session_call_for_family("it waits for another of its processes");
}

void nm_settle(void)
{
    start_step();
    unsigned own_skips = 0, *skips = nm_family ? &nm_family->skips : &own_skips, naps = 0;
    for (;;) {
        run_threads();
        if (NM_PROGRESS->verdict != NM_SESSION_OPEN && nm_session.role == NM_SERVING)
            nm_session_stop(NM_PROGRESS->verdict);
        if (is_owed_answer()) {
            if (++naps > MAX_NAPS)
                nm_session_call_for_family("it waits for another process");
            nap();
        } else if (nm_family && nm_member_gives_way()) {
            nm_family->drowsy |= end_of_skip(*skips) != NM_NEVER ? nm_own_bit() : 0;
            (void)is_listening();
            nm_clear_return_traps();
            return;
        } else if (!nm_children_check() && !skip_time(skips)) {
            break;
        }
    }
    nm_clear_return_traps();
    if (nm_session.role == NM_NEW_CHILD && is_listening()) {
        if (nm_clients->others)
            nm_session_give_up("it serves its clients from several processes");
        nm_child_take_role(NM_SERVING);
    }
    if (nm_session.role != NM_SERVING)
        help();
    if (!nm_family || !nm_family->drowsy)
        judge_stillness();
}

/* Whether it serves on */

static bool waits_on_port(void)
{
    /* Over UDP, the port is the connection, unless the server has answered from another. */
    return all_waits(false) &
           (nm_connection_is_stream() ? NM_ON_PORT : NM_ON_CONNECTION | NM_ON_KERNEL);
}

/* A thread of a pool that sleeps on, and has not even closed the connection. */
static bool has_lost_worker(void)
{
    for (size_t i = 0; i < nm_thread_limit; i++) {
        const struct nm_thread *thread = &nm_threads[i];
        if (thread->tid && thread->is_involved && !thread->is_new &&
            !(thread->waits_on & ~NM_ON_SIGNAL))
            return !nm_connection_is_closed();
    }
    return false;
}

static bool skip_to_next_timer(int64_t limit)
{
    int64_t soonest = nm_alarm_deadline();
    for (size_t i = 0; i < nm_thread_limit; i++)
        if (nm_threads[i].tid)
            soonest = NM_MIN(soonest, nm_threads[i].deadline);
    if (soonest > limit)
        return false;
    nm_now = NM_MAX(nm_now, soonest);
    return true;
}

void nm_await_bytes(unsigned seconds)
{
    int64_t limit = nm_now + seconds * NM_SECOND;
    for (unsigned skips = 0;
         seconds > 0 && skips < MAX_SKIPS_TO_RETURN && NM_PROGRESS->reply_size == 0 &&
         !nm_connection_is_closed() && skip_to_next_timer(limit);
         skips++)
        nm_settle();
}

/* It may be waiting for a second connection, or for another process. */
static bool may_serve_again(void)
{
    return (waits_on_port() && !has_lost_worker()) ||
           (all_waits(true) & (NM_ON_SIDE | NM_ON_RELATIVE)) || nm_has_running_child() ||
           (nm_session.has_asked && (all_waits(true) & NM_ON_KERNEL));
}

void nm_check_service(void)
{
    struct nm_shared_session *shared = &nm_shared->session;
    if (nm_session.is_child || nm_shared->is_launched)
        return;
    /* One that polls its port, or takes turns at it with others, is never seen to wait there. */
    shared->returns_to_port |= waits_on_port();
    if (!shared->returns_to_port)
        return;
    int64_t limit = nm_now + NM_LONGEST_ABSENCE_SECONDS * NM_SECOND;
    for (unsigned skips = 0; skips < MAX_SKIPS_TO_RETURN; skips++) {
        if (may_serve_again())
            return;
        if (!skip_to_next_timer(limit))
            break;
        nm_note_step();
        run_threads();
        nm_clear_return_traps();
    }
    if (waits_on_port() || !nm_is_whole_server())
        nm_session_give_up("a part of it has stopped serving");
    struct nm_thread *stuck = NULL;
    for (size_t i = 0; i < nm_thread_limit; i++)
        if (nm_threads[i].tid && (!stuck || (nm_threads[i].is_involved && !stuck->is_involved)))
            stuck = &nm_threads[i];
    if (stuck)
        report_hang(stuck, NM_SESSION_NO_SERVICE);
}
