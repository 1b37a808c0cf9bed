#include "engine/campaign/pool.h"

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
    struct nm_pool_member member;
    pid_t pid; /* 0 when none runs */
    double started;
    unsigned quick_deaths;
    enum nm_status status;
    struct nm_error error;
};

struct pool {
    const struct nm_pool_plan *plan;
    struct member *members; /* shared with the workers */
    sigset_t awaited, old_mask;
    bool stopping;
    enum nm_status status;
    struct nm_error *err;
};

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };
static struct nm_pool_member *own_member;

static void do_nothing(int number)
{
    (void)number;
}

static void stop_own_member(int number)
{
    (void)number;
    own_member->stop = true;
}

_Noreturn static void be_worker(const struct pool *pool, struct member *member)
{
    own_member = &member->member;
    struct sigaction action = { .sa_handler = stop_own_member, .sa_flags = SA_RESTART };
    for (size_t i = 0; i < NM_COUNT(stop_signals); i++)
        if (sigismember(&pool->awaited, stop_signals[i]))
            sigaction(stop_signals[i], &action, NULL);
    sigprocmask(SIG_SETMASK, &pool->old_mask, NULL);
    member->status = pool->plan->work(pool->plan->context, &member->member, &member->error);
    fflush(NULL);
    _exit(0);
}

static void stop_all(struct pool *pool, bool at_once)
{
    pool->stopping = true;
    for (unsigned i = 0; i < pool->plan->size; i++) {
        struct member *member = &pool->members[i];
        member->member.stop = true;
        /* One that has yet to start testing has nothing to save, and may wait long for a server. */
        if ((at_once || member->member.began == 0) && member->pid != 0)
            kill(member->pid, SIGKILL);
    }
}

/* The first failure is the one that the user sees. */
static void check(struct pool *pool, enum nm_status status, const struct nm_error *error)
{
    if (status == NM_OK || pool->status != NM_OK)
        return;
    pool->status = status;
    *pool->err = *error;
    stop_all(pool, false);
}

static void start(struct pool *pool, struct member *member)
{
    pid_t pid = nm_fork_dependent();
    if (pid == 0)
        be_worker(pool, member);
    if (pid < 0)
        check(pool, nm_fail_errno(&member->error, errno, "cannot start a worker"), &member->error);
    member->pid = NM_MAX(pid, 0);
    member->started = nm_clock_seconds();
}

static void replace(struct pool *pool, struct member *member, int wait_status)
{
    const char *how = WIFSIGNALED(wait_status) ? strsignal(WTERMSIG(wait_status)) : "Exited";
    bool quick = nm_clock_seconds() - member->started < QUICK_SECONDS;
    member->quick_deaths = quick ? member->quick_deaths + 1 : 0;
    member->member.deaths++;
    if (member->quick_deaths >= MOST_QUICK_DEATHS) {
        check(pool, nm_fail(&member->error, NM_SYSTEM, "a worker keeps dying (%s)", how),
              &member->error);
        return;
    }
    nm_warn("worker %u died (%s); another takes its place", member->member.index + 1, how);
    start(pool, member);
}

/* Gives the number still running. */
static unsigned reap(struct pool *pool)
{
    unsigned running = 0;
    for (unsigned i = 0; i < pool->plan->size; i++) {
        struct member *member = &pool->members[i];
        int wait_status = 0;
        if (member->pid != 0 && waitpid(member->pid, &wait_status, WNOHANG) != 0) {
            member->pid = 0;
            if (wait_status == 0)
                check(pool, member->status, &member->error);
            else if (!pool->stopping)
                replace(pool, member, wait_status);
        }
        running += member->pid != 0;
    }
    return running;
}

static void watch_until_done(struct pool *pool)
{
    while (reap(pool) > 0) {
        int number = sigtimedwait(&pool->awaited, NULL, &(struct timespec){ .tv_sec = 1 });
        if (number < 0) {
            struct nm_error error;
            check(pool, pool->plan->watch(pool->plan->context, &error), &error);
        } else if (number != SIGCHLD) {
            stop_all(pool, pool->stopping && number == SIGINT);
        }
    }
}

uint64_t nm_pool_tests(const struct nm_pool_member *member)
{
    const struct member *first = (const struct member *)member - member->index;
    uint64_t tests = member->tests_before + member->tests;
    for (unsigned i = 0; i < member->pool_size; i++)
        tests += i != member->index ? first[i].member.tests : 0;
    return tests;
}

enum nm_status nm_pool_run(const struct nm_pool_plan *plan, uint64_t *tests, struct nm_error *err)
{
    size_t size = plan->size * sizeof(struct member);
    struct pool pool = { .plan = plan, .err = err };
    pool.members = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pool.members == MAP_FAILED)
        return nm_fail_errno(err, errno, "cannot share memory with the workers");

    sigemptyset(&pool.awaited);
    sigaddset(&pool.awaited, SIGCHLD);
    for (size_t i = 0; i < NM_COUNT(stop_signals); i++) {
        /* Under nohup a hang-up is to stay ignored, and a blocked signal never is. */
        struct sigaction current;
        sigaction(stop_signals[i], NULL, &current);
        if (stop_signals[i] != SIGHUP || current.sa_handler != SIG_IGN)
            sigaddset(&pool.awaited, stop_signals[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    /* A closed log is no reason to lose the reports. Unlike SIG_IGN, a handler is not inherited. */
    sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = SA_RESTART },
              NULL);
    sigprocmask(SIG_BLOCK, &pool.awaited, &pool.old_mask);

    for (unsigned i = 0; i < plan->size && !pool.stopping; i++) {
        pool.members[i].member = (struct nm_pool_member){ i, .pool_size = plan->size,
                                                          .tests_before = plan->tests_before };
        start(&pool, &pool.members[i]);
    }
    watch_until_done(&pool);
    for (unsigned i = 0; i < plan->size; i++)
        *tests += pool.members[i].member.tests;
    /* The signals stay blocked: what is left is to write the results, and that must finish. */
    munmap(pool.members, size);
    return pool.status;
}
