/* The library's own memory and files, which are no part of any snapshot. */
#include "descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>

enum { KEPT_SIZE = 96 << 20, TEXT_SIZE = 1 << 20 };

static uint8_t *kept;
static size_t kept_used;
static char *text;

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
        text = (char *)kept + KEPT_SIZE - TEXT_SIZE;
    }
    void *memory = kept + kept_used;
    kept_used += nm_page_up(size);
    return memory;
}

bool nm_is_kept(uintptr_t address)
{
    return address - (uintptr_t)kept < KEPT_SIZE;
}

long nm_open_proc(const char *path)
{
    return nm_fd_hide(nm_sys(SYS_openat, NM_PROC_FD, path, O_RDONLY | O_CLOEXEC));
}

const char *nm_read_proc(const char *path)
{
    long fd = nm_sys(SYS_openat, NM_PROC_FD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    long size = 0, got;
    while ((got = nm_sys(SYS_read, fd, text + size, TEXT_SIZE - 1 - size)) > 0)
        size += got;
    nm_sys(SYS_close, fd);
    text[size] = '\0';
    return got == 0 && size < TEXT_SIZE - 1 ? text : NULL;
}

bool nm_list_proc(const char *path, void (*visit)(int number))
{
    long fd = nm_open_proc(path), size;
    if (fd < 0)
        return false;
    _Alignas(struct dirent64) char entries[1024] = "";
    while ((size = nm_sys(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
        for (const char *at = entries; at < entries + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            const char *name = entry->d_name;
            if (name[0] != '.')
                visit((int)nm_take_number(&name, 10));
            at += entry->d_reclen;
        }
    }
    nm_sys(SYS_close, fd);
    return size == 0;
}
