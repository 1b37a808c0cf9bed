/* Reads /proc, through a descriptor that outlasts a change of the server's root. */
#include "session/base/proc.h"

#include "session/base/keep.h"

#include <dirent.h>
#include <fcntl.h>

/* Room for the maps of about 8,000 regions, which is as many as a snapshot holds. */
enum { TEXT_SIZE = 1 << 20 };

static char *text;

void nm_proc_start(void)
{
    text = nm_keep(TEXT_SIZE);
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
