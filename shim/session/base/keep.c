#include "session/base/keep.h"

#include <fcntl.h>
#include <sys/mman.h>

/* The originals of dirty pages take 64 MB. Only what is touched costs memory. */
enum { KEPT_SIZE = 96 << 20 };

static uint8_t *kept;
static size_t kept_used;

void *nm_keep(size_t size)
{
    if (!kept) {
        /* The guard pages stop the kernel from merging it with a mapping of the server's. */
        long area = nm_sys(SYS_mmap, 0, KEPT_SIZE + 2 * NM_PAGE_SIZE, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
        if (nm_failed(area) ||
            nm_sys(SYS_mprotect, area + NM_PAGE_SIZE, KEPT_SIZE, PROT_READ | PROT_WRITE) < 0)
            nm_sys(SYS_exit_group, 1);
        kept = (uint8_t *)area + NM_PAGE_SIZE;
    }
    void *memory = kept + kept_used;
    kept_used += nm_page_up(size);
    return memory;
}

bool nm_is_kept(uintptr_t address)
{
    return address - (uintptr_t)kept < KEPT_SIZE;
}

long nm_fd_hide(long fd)
{
    if (fd < 0)
        return fd;
    long copy = nm_sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, NM_FD_LIMIT);
    nm_sys(SYS_close, fd);
    return copy;
}
