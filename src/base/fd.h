/* Small things that every user of descriptors here needs. */
#ifndef NM_BASE_FD_H
#define NM_BASE_FD_H

#include "base/buffer.h"

#include <dirent.h>
#include <unistd.h>

/* Closes it unless it is -1, and leaves it -1. errno is kept. */
void nm_fd_close(int *fd);

/* Declares a descriptor that closes when its scope ends. */
#define NM_SCOPED_FD __attribute__((cleanup(nm_fd_close))) int

/* Closes every descriptor from 3 up but these. For a process that we have just forked. */
void nm_fd_close_others(const int *kept, size_t count);

/* Replaces the buffer's content with the file's, from its start. False leaves errno set. */
NM_MUST_USE bool nm_fd_read_all(int fd, struct nm_buffer *out);

/* The same for a file under /proc, named by a format. */
NM_MUST_USE bool nm_proc_read(struct nm_buffer *out, const char *format, ...) NM_PRINTF(2, 3);

/* Copies from another process's memory, as far as it is mapped, and says how much. */
size_t nm_process_read(pid_t pid, uint64_t address, void *to, size_t size);

/* Opens the folder /proc/PID/NAME, for a listing. */
int nm_proc_folder(pid_t pid, const char *name);

/* Writes a setting to a file that exists. False leaves errno set. */
bool nm_write_setting(int folder, const char *path, const char *text);

/* Opens a path as if `root` were the root, so that no link leads out of it. */
int nm_open_within(int root, const char *path, int flags);

/* A folder's names, one at a time, with no allocation. Start with { .fd = folder }. */
struct nm_folder_listing {
    int fd;
    struct dirent64 space[8];
    ssize_t size, at;
};

/* NULL at the end, or on failure. Leaves out "." and "..". */
const char *nm_folder_listing_next(struct nm_folder_listing *listing);

#endif
