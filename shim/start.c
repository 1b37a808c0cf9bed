/* Runs in every process that loads the library, before the program's own code. */
#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>

struct nm_shared *nm_shared;

extern struct nm_next __start_nm_next[] __attribute__((visibility("hidden")));
extern struct nm_next __stop_nm_next[] __attribute__((visibility("hidden")));

void *nm_find_next(struct nm_next *next)
{
    next->function = dlsym(RTLD_NEXT, next->name);
    return next->function;
}

/* Now, since the server may later change its root or user, or close every descriptor. */
static void map_shared_memory(void)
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
    dlerror();
    map_shared_memory();
    if (nm_shared) {
        nm_remember_environment();
        nm_objects_scan();
        if (nm_shared->session.wanted)
            open_proc();
    }
    errno = saved_errno;
}

/* An AFL++ build asks for its map this way, whatever namespace it is in. */
NM_HOOK void *shmat(int id, const void *address, int flags)
{
    if (id == NM_AFL_SHM_ID)
        map_shared_memory();
    if (id != NM_AFL_SHM_ID || !nm_shared)
        return NM_NEXT(shmat)(id, address, flags);
    if (!address)
        return nm_shared->afl_map;
    return mmap((void *)address, NM_AFL_MAP_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                NM_SHARED_FD, NM_SHARED_OFFSET + offsetof(struct nm_shared, afl_map));
}
