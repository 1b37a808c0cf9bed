/* Runs in every process that loads the library, before the program's own code. */
#include "heap/heap.h"
#include "session/session.h"
#include "session/stacks/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

struct nm_shared *nm_shared;

extern struct nm_next __start_nm_next[] __attribute__((visibility("hidden")));
extern struct nm_next __stop_nm_next[] __attribute__((visibility("hidden")));

/* Now, since the server may later change its root or user, or close every descriptor. */
void nm_map_shared_memory(void)
{
    if (nm_shared)
        return;
    long address = nm_sys(SYS_mmap, 0, sizeof *nm_shared, PROT_READ | PROT_WRITE, MAP_SHARED,
                          NM_SHARED_FD, NM_SHARED_OFFSET);
    if (nm_failed(address))
        return;
    nm_sys(SYS_madvise, address, sizeof *nm_shared, MADV_DONTDUMP);
    nm_shared = (struct nm_shared *)address;
}

/* A session's own descriptors lie just below the usual limit, which the user may have lowered. */
static void make_room_for_descriptors(void)
{
    struct rlimit limit = { 0 };
    nm_sys(SYS_getrlimit, RLIMIT_NOFILE, &limit);
    limit.rlim_cur = NM_MAX(limit.rlim_cur, NM_PROC_FD + 1);
    nm_sys(SYS_setrlimit, RLIMIT_NOFILE, &limit);
}

static void open_proc(void)
{
    long fd = nm_sys(SYS_open, "/proc", O_PATH | O_DIRECTORY);
    if (fd < 0)
        return;
    nm_sys(SYS_dup3, fd, NM_PROC_FD, O_CLOEXEC);
    nm_sys(SYS_close, fd);
}

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    for (struct nm_next *next = __start_nm_next; next < __stop_nm_next; next++)
        nm_find_next(next);
    nm_map_shared_memory();
    if (nm_shared) {
        nm_remember_environment();
        nm_heap_start();
        nm_objects_scan();
        if (nm_shared->session.wanted) {
            make_room_for_descriptors();
            open_proc();
        }
        if (nm_shared->session.is_family) {
            nm_load_unwinder();
            nm_catch_breakpoints();
            nm_session_go_on_if_heir();
        }
        if (nm_shared->is_launched)
            nm_serve_standard_input();
    }
    errno = saved_errno;
}
