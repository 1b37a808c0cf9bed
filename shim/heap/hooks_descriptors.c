/* Logs who opens each descriptor, while nearmiss looks for leaks. Otherwise each hook is a test and
 * a jump. All take only integers and pointers, so one form serves for them all. */
#include "heap/heap.h"
#include "heap/reports.h"

#include <dirent.h>
#include <stdio.h>

typedef long hooked(long a, long b, long c, long d);

long nm_heap_note_descriptor(long fd, void *caller)
{
    if ((int)fd >= 0 && nm_heap_logs()) {
        struct nm_heap_stack stack;
        nm_heap_stack_take(&stack, (uintptr_t)caller, true);
        nm_heap_log(NM_EVENT_OPENED, (unsigned)fd, 0, &stack);
    }
    return fd;
}

static void note_pair(long result, long ends, void *caller)
{
    for (int i = 0; i < 2 && (int)result == 0; i++)
        nm_heap_note_descriptor(((const int *)ends)[i], caller);
}

#define HOOK(name, note)                                                                           \
    hooked nm_hook_##name __asm__(#name);                                                          \
    NM_HOOK long nm_hook_##name(long a, long b, long c, long d)                                    \
    {                                                                                              \
        hooked *real = NM_NEXT_NAMED(#name);                                                       \
        if (!nm_heap_logs())                                                                       \
            return real(a, b, c, d);                                                               \
        void *caller = __builtin_return_address(0);                                                \
        long result = real(a, b, c, d);                                                            \
        note;                                                                                      \
        return result;                                                                             \
    }

#define GIVES_NUMBER(name) HOOK(name, nm_heap_note_descriptor(result, caller))
#define GIVES_PAIR(name, ends) HOOK(name, note_pair(result, ends, caller))
#define GIVES_OBJECT(name, number_of)                                                              \
    HOOK(name, nm_heap_note_descriptor(result ? number_of((void *)result) : -1, caller))

GIVES_NUMBER(open)
GIVES_NUMBER(open64)
GIVES_NUMBER(openat)
GIVES_NUMBER(openat64)
GIVES_NUMBER(__open_2)
GIVES_NUMBER(__open64_2)
GIVES_NUMBER(__openat_2)
GIVES_NUMBER(__openat64_2)
GIVES_NUMBER(creat)
GIVES_NUMBER(creat64)
GIVES_NUMBER(mkstemp)
GIVES_NUMBER(mkstemp64)
GIVES_NUMBER(mkostemp)
GIVES_NUMBER(mkostemp64)
GIVES_NUMBER(dup)
GIVES_NUMBER(socket)
GIVES_NUMBER(epoll_create)
GIVES_NUMBER(epoll_create1)
GIVES_NUMBER(eventfd)
GIVES_NUMBER(timerfd_create)
GIVES_NUMBER(memfd_create)
GIVES_NUMBER(inotify_init1)
GIVES_PAIR(pipe, a)
GIVES_PAIR(pipe2, a)
GIVES_PAIR(socketpair, d)
GIVES_OBJECT(fopen, fileno)
GIVES_OBJECT(fopen64, fileno)
GIVES_OBJECT(tmpfile, fileno)
GIVES_OBJECT(tmpfile64, fileno)
GIVES_OBJECT(popen, fileno)
GIVES_OBJECT(opendir, dirfd)
