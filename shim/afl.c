/* Gives an AFL++ build its map, and tells nearmiss how much of it is in use. */
#include "shim.h"

#include <sys/mman.h>
#include <sys/shm.h>

static void *attached;

/* AFL++'s run-time library counts the edges of the program and of its libraries here. */
static uint32_t last_edge(void)
{
    const uint32_t *last = nm_find_first("__afl_final_loc");
    return last ? *last : 0;
}

/* It asks this way, whatever namespace it is in, and again whenever it finds more edges. */
NM_HOOK void *shmat(int id, const void *address, int flags)
{
    if (id != NM_AFL_SHM_ID)
        return NM_NEXT(shmat)(id, address, flags);
    if (attached && !address)
        return attached;
    /* At a fixed address, the program itself may lie close behind. */
    size_t size = address ? NM_MAX(last_edge() + 1, NM_AFL_LEAST_MAP) : NM_AFL_MAP_SIZE;
    long map = nm_sys(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (address ? MAP_FIXED : 0), NM_SHARED_FD, NM_AFL_MAP_OFFSET);
    if (nm_failed(map))
        return MAP_FAILED;
    attached = (void *)map;
    return attached;
}

void nm_afl_publish_size(void)
{
    if (attached)
        nm_shared->afl_last_edge = NM_MAX(nm_shared->afl_last_edge, last_edge());
}
