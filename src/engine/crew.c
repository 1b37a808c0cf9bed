#include "engine/crew.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* A worker that dies this often, each time soon after it started, would only go on dying. */
enum { MOST_QUICK_DEATHS = 5, QUICK_SECONDS = 10 };

struct member {
    struct nm_seat seat;
    pid_t pid; /* 0 when none runs */
    double started;
    unsigned quick_deaths;
    enum nm_status status;
    struct nm_error error;
};

struct crew {
    const struct nm_crew_plan *plan;
    struct member *members; /* shared with the workers */
    sigset_t awaited, old_mask;
    bool stopping;
    enum nm_status status;
    struct nm_error *err;
};

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };
static struct nm_seat *own_seat;

static void do_nothing(int number)
{
    (void)number;
}

static void stop_own_seat(int number)
{
    (void)number;
    own_seat->stop = true;
}

_Noreturn static void be_worker(const struct crew *crew, struct member *member)
{
    own_seat = &member->seat;
    struct sigaction action = { .sa_handler = stop_own_seat, .sa_flags = SA_RESTART };
    for (size_t i = 0; i < NM_COUNT(stop_signals); i++)
        if (sigismember(&crew->awaited, stop_signals[i]))
            sigaction(stop_signals[i], &action, NULL);
    sigprocmask(SIG_SETMASK, &crew->old_mask, NULL);
    member->status = crew->plan->work(crew->plan->context, &member->seat, &member->error);
    fflush(NULL);
    _exit(0);
}

static void stop_all(struct crew *crew, bool at_once)
{
    crew->stopping = true;
    for (unsigned i = 0; i < crew->plan->size; i++) {
        struct member *member = &crew->members[i];
        member->seat.stop = true;
        /* One that has yet to start testing has nothing to save, and may wait long for a server. */
        if ((at_once || member->seat.began == 0) && member->pid != 0)
            kill(member->pid, SIGKILL);
    }
}

/* The first failure is the one that the user sees. */
static void check(struct crew *crew, enum nm_status status, const struct nm_error *error)
{
    if (status == NM_OK || crew->status != NM_OK)
        return;
    crew->status = status;
    *crew->err = *error;
    stop_all(crew, false);
}

static void start(struct crew *crew, struct member *member)
{
    pid_t pid = nm_fork_dependent();
    if (pid == 0)
        be_worker(crew, member);
    if (pid < 0)
        check(crew, nm_fail_errno(&member->error, errno, "cannot start a worker"), &member->error);
    member->pid = NM_MAX(pid, 0);
    member->started = nm_clock_seconds();
}

static void replace(struct crew *crew, struct member *member, int wait_status)
{
    const char *how = WIFSIGNALED(wait_status) ? strsignal(WTERMSIG(wait_status)) : "Exited";
    bool quick = nm_clock_seconds() - member->started < QUICK_SECONDS;
    member->quick_deaths = quick ? member->quick_deaths + 1 : 0;
    member->seat.deaths++;
    if (member->quick_deaths >= MOST_QUICK_DEATHS) {
        check(crew, nm_fail(&member->error, NM_SYSTEM, "a worker keeps dying (%s)", how),
              &member->error);
        return;
    }
    nm_warn("worker %u died (%s); another takes its place", member->seat.index + 1, how);
    start(crew, member);
}

/* Gives the number still running. */
static unsigned reap(struct crew *crew)
{
    unsigned running = 0;
    for (unsigned i = 0; i < crew->plan->size; i++) {
        struct member *member = &crew->members[i];
        int wait_status = 0;
        if (member->pid != 0 && waitpid(member->pid, &wait_status, WNOHANG) != 0) {
            member->pid = 0;
            if (wait_status == 0)
                check(crew, member->status, &member->error);
            else if (!crew->stopping)
                replace(crew, member, wait_status);
        }
        running += member->pid != 0;
    }
    return running;
}

static void watch_until_done(struct crew *crew)
{
    while (reap(crew) > 0) {
        int number = sigtimedwait(&crew->awaited, NULL, &(struct timespec){ .tv_sec = 1 });
        if (number < 0) {
            struct nm_error error;
            check(crew, crew->plan->watch(crew->plan->context, &error), &error);
        } else if (number != SIGCHLD) {
            stop_all(crew, crew->stopping && number == SIGINT);
        }
    }
}

enum nm_status nm_crew_run(const struct nm_crew_plan *plan, struct nm_error *err)
{
    size_t size = plan->size * sizeof(struct member);
    struct crew crew = { .plan = plan, .err = err };
    crew.members = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (crew.members == MAP_FAILED)
        return nm_fail_errno(err, errno, "cannot share memory with the workers");

    sigemptyset(&crew.awaited);
    sigaddset(&crew.awaited, SIGCHLD);
    for (size_t i = 0; i < NM_COUNT(stop_signals); i++) {
        /* Under nohup a hang-up is to stay ignored, and a blocked signal never is. */
        struct sigaction current;
        sigaction(stop_signals[i], NULL, &current);
        if (stop_signals[i] != SIGHUP || current.sa_handler != SIG_IGN)
            sigaddset(&crew.awaited, stop_signals[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    /* A closed log is no reason to lose the reports. Unlike SIG_IGN, a handler is not inherited. */
    sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_RESTART },
              NULL);
    sigprocmask(SIG_BLOCK, &crew.awaited, &crew.old_mask);

    for (unsigned i = 0; i < plan->size && !crew.stopping; i++) {
        crew.members[i].seat.index = i;
        start(&crew, &crew.members[i]);
    }
    watch_until_done(&crew);
    /* The signals stay blocked: what is left is to write the results, and that must finish. */
    munmap(crew.members, size);
    return crew.status;
}
