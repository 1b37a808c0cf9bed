/* Moments at which a server has finished a piece of work, and that no other hook sees. */
#include "heap/heap.h"

#include <sys/epoll.h>
#include <unistd.h>

NM_HOOK int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    nm_heap_check();
    return NM_NEXT(epoll_wait)(epfd, events, maxevents, timeout);
}

NM_HOOK void _exit(int status)
{
    nm_heap_check();
    NM_NEXT(_exit)(status);
    __builtin_unreachable();
}

__attribute__((destructor)) static void check_at_exit(void)
{
    nm_heap_check();
}
