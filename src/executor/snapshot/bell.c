#include "executor/snapshot/bell.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    CHECK_MILLISECONDS = 100,
    /* A server that is asleep for this many checks on end is stuck in the kernel. */
    IDLE_CHECKS = 5,
    IDLE_CHECKS_AT_START = 25, /* its port may be open well before anything accepts there */
    MAX_CHECKS = 600,
};

void nm_bell_ring(struct nm_bell *bell)
{
    bell->rings++;
    if (bell->has_sleeper)
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX);
}

static bool await_ring(struct nm_bell *bell, uint32_t rings, long milliseconds)
{
    struct timespec limit = { milliseconds / 1000, milliseconds % 1000 * 1000000 };
    while (bell->rings == rings) {
        bell->has_sleeper = true;
        if (syscall(SYS_futex, &bell->rings, FUTEX_WAIT, rings, &limit) != 0 && errno == ETIMEDOUT)
            break;
    }
    bell->has_sleeper = false;
    return bell->rings != rings;
}

bool nm_bell_await_answer(struct nm_server *server, struct nm_shared_session *shared,
                          uint32_t rings)
{
    int most_idle = shared->opening != NM_OPEN_NOWHERE ? IDLE_CHECKS_AT_START : IDLE_CHECKS;
    for (int checks = 0, idle = 0; checks < MAX_CHECKS && idle < most_idle; checks++) {
        if (await_ring(&shared->answer, rings, CHECK_MILLISECONDS))
            return true;
        nm_server_output(server);
        idle = nm_server_idle(server) && !shared->is_napping ? idle + 1 : 0;
        shared->is_napping = false;
    }
    return false;
}

bool nm_bell_order(struct nm_server *server, struct nm_shared_session *shared, size_t slot)
{
    uint32_t rings = shared->answer.rings;
    nm_bell_ring(&shared->slots[slot].bell);
    return nm_bell_await_answer(server, shared, rings);
}
