#include "base/fd.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>

void nm_fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void nm_fd_close_others(const int *kept, size_t count)
{
    for (int from = 3;;) {
        int next = INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (kept[i] >= from && kept[i] < next)
                next = kept[i];
        if (next > from)
            syscall(SYS_close_range, from, next - 1, 0);
        if (next == INT_MAX)
            return;
        from = next + 1;
    }
}

bool nm_fd_read_all(int fd, struct nm_buffer *out)
{
    enum { STEP = 16384 };
    nm_buffer_clear(out);
    for (;;) {
        ssize_t got = pread(fd, nm_buffer_reserve(out, STEP), STEP, (off_t)out->size);
        if (got <= 0)
            return got == 0;
        out->size += (size_t)got;
    }
}

bool nm_proc_read(struct nm_buffer *out, const char *format, ...)
{
    char path[128] = "/proc/";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + strlen(path), sizeof path - strlen(path), format, arguments);
    va_end(arguments);
    NM_SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && nm_fd_read_all(fd, out);
}

bool nm_write_setting(int folder, const char *path, const char *text)
{
    NM_SCOPED_FD fd = openat(folder, path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && nm_write_all(fd, nm_span_of_text(text));
}

int nm_open_within(int root, const char *path, int flags)
{
    struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
                            .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
    int fd;
    do /* A rename or a mount anywhere on the machine makes the kernel ask for another try. */
        fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN);
    return fd;
}

int nm_proc_folder(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

const char *nm_folder_listing_next(struct nm_folder_listing *listing)
{
    for (;;) {
        if (listing->at >= listing->size) {
            listing->at = 0;
            listing->size = getdents64(listing->fd, listing->space, sizeof listing->space);
            if (listing->size <= 0)
                return NULL;
        }
        const struct dirent64 *entry = (void *)((char *)listing->space + listing->at);
        listing->at += entry->d_reclen;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
}

size_t nm_process_read(pid_t pid, uint64_t address, void *to, size_t size)
{
    struct iovec ours = { to, size }, theirs = { (void *)address, size };
    ssize_t got = process_vm_readv(pid, &ours, 1, &theirs, 1, 0);
    return got > 0 ? (size_t)got : 0;
}
