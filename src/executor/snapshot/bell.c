#include "executor/snapshot/bell.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void nm_bell_ring(struct nm_bell *bell)
{
    bell->rings++;
    if (bell->has_sleeper)
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX);
}

bool nm_bell_await(struct nm_bell *bell, uint32_t rings, long milliseconds)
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
