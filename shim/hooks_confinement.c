/* A server that confines itself leaves no room for this library: a breakpoint makes calls, such as
 * sigreturn, that a seccomp filter forbids, and the shared memory is larger than a limit on address
 * space. So those two are left out here. Crashes are confirmed with both in place. */
#include "shim.h"

#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static bool leaves_filter_out(void)
{
    return nm_shared && (nm_shared->covers || nm_shared->heap.wanted || nm_shared->session.wanted);
}

NM_HOOK int prctl(int option, ...)
{
    unsigned long given[4];
    va_list args;
    va_start(args, option);
    for (size_t i = 0; i < NM_COUNT(given); i++)
        given[i] = va_arg(args, unsigned long);
    va_end(args);
    /* With no program it is only asking whether the kernel has filters. */
    if (option == PR_SET_SECCOMP && (given[0] == SECCOMP_MODE_STRICT || given[1] != 0) &&
        leaves_filter_out())
        return 0;
    return NM_NEXT(prctl)(option, given[0], given[1], given[2], given[3]);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's is reserved */
NM_HOOK long syscall(long number, ...)
{
    long given[6];
    va_list args;
    va_start(args, number);
    for (size_t i = 0; i < NM_COUNT(given); i++)
        given[i] = va_arg(args, long);
    va_end(args);
    /* libuv receives so. */
    if (number == SYS_recvmmsg && !nm_look_for_opening((int)given[0], (int)given[3]))
        return -1;
    if (number == SYS_seccomp && (unsigned)given[0] == SECCOMP_SET_MODE_FILTER && given[2] != 0 &&
        (given[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER) == 0 && leaves_filter_out())
        return 0;
    return NM_NEXT(syscall)(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}

/* A snapshot also needs new processes, and descriptors of its own. */
static bool leaves_limit_out(__rlimit_resource_t resource, rlim_t limit)
{
    if (!nm_shared || resource == RLIMIT_AS)
        return nm_shared != NULL;
    return nm_shared->session.wanted &&
           (resource == RLIMIT_NPROC || (resource == RLIMIT_NOFILE && limit <= NM_PROC_FD));
}

NM_HOOK int setrlimit(__rlimit_resource_t resource, const struct rlimit *limits)
{
    return leaves_limit_out(resource, limits->rlim_cur) ? 0 : NM_NEXT(setrlimit)(resource, limits);
}

NM_HOOK int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limits)
{
    return leaves_limit_out(resource, limits->rlim_cur) ? 0
                                                        : NM_NEXT(setrlimit64)(resource, limits);
}
