/* Undoes writes to files that were already there, such as a log or a scoreboard. Many servers make
 * one for every message, and this is far quicker than having nearmiss look over all the files. */
#include "session/io/journal.h"

#include "session/base/keep.h"
#include "session/base/state.h"
#include "session/io/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Enough for logs and a scoreboard. Past any of these, nearmiss puts the files back. */
enum { MAX_FILES = 8, MAX_PATCHES = 32, PATCH_ROOM = 8 << 10 };

struct file {
    long fd; /* our own copy */
    bool appends, has_grown;
    struct stat before;
};

struct patch {
    const struct file *file;
    int64_t offset;
    size_t size, at;
};

static struct {
    size_t file_count, patch_count, bytes_used;
    struct file files[MAX_FILES];
    struct patch patches[MAX_PATCHES];
    uint8_t bytes[PATCH_ROOM];
} journal;

static struct file *find_file(long fd)
{
    struct nm_fd *entry = nm_fd(fd);
    if (entry->serial > 0 && entry->serial <= journal.file_count)
        return &journal.files[entry->serial - 1];
    if (journal.file_count == MAX_FILES)
        return NULL;
    struct file *file = &journal.files[journal.file_count];
    if (nm_sys(SYS_fstat, fd, &file->before) < 0 || !S_ISREG(file->before.st_mode))
        return NULL;
    file->has_grown = false;
    file->appends = nm_sys(SYS_fcntl, fd, F_GETFL) & O_APPEND;
    file->fd = nm_sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, NM_FD_LIMIT);
    if (file->fd < 0)
        return NULL;
    entry->serial = (uint32_t)++journal.file_count;
    return file;
}

static bool save_bytes(const struct file *file, int64_t offset, size_t size)
{
    if (offset < 0 || offset >= file->before.st_size)
        return offset >= 0;
    size = NM_MIN(size, (size_t)(file->before.st_size - offset));
    for (size_t i = 0; i < journal.patch_count; i++) {
        const struct patch *patch = &journal.patches[i];
        if (patch->file == file && patch->offset == offset && patch->size >= size)
            return true;
    }
    if (journal.patch_count == MAX_PATCHES || size > PATCH_ROOM - journal.bytes_used ||
        nm_sys(SYS_pread64, file->fd, journal.bytes + journal.bytes_used, size, offset) !=
            (long)size)
        return false;
    journal.patches[journal.patch_count++] =
        (struct patch){ file, offset, size, journal.bytes_used };
    journal.bytes_used += size;
    return true;
}

static bool may_keep_journal(void)
{
    if (!nm_family)
        return nm_session.role == NM_SERVING;
    if (nm_family->journal_pid == 0)
        nm_family->journal_pid = nm_session.pid;
    return nm_session.can_rewind && nm_family->journal_pid == nm_session.pid;
}

void nm_journal_write(long fd, int64_t offset, size_t size)
{
    bool can_undo = nm_shared->session.files_are_private && may_keep_journal();
    struct file *file = can_undo && !NM_PROGRESS->changed_files ? find_file(fd) : NULL;
    if (file && !file->appends && offset == NM_AT_OFFSET)
        offset = nm_sys(SYS_lseek, fd, 0, SEEK_CUR);
    if (!file || (!file->appends && !save_bytes(file, offset, size)))
        NM_PROGRESS->changed_files = true;
    else if (file->appends || offset + (int64_t)size > file->before.st_size)
        file->has_grown = true;
}

void nm_journal_keep_changes(void)
{
    if (journal.file_count > 0)
        NM_PROGRESS->changed_files = true;
    while (journal.file_count > 0)
        nm_sys(SYS_close, journal.files[--journal.file_count].fd);
    journal.patch_count = journal.bytes_used = 0;
    for (int fd = 0; (fd = nm_fd_find(NM_FD_FILE, fd)) >= 0; fd++)
        nm_fd(fd)->serial = 0;
}

void nm_journal_undo(void)
{
    bool is_undone = true;
    for (size_t i = journal.patch_count; i-- > 0;) {
        const struct patch *patch = &journal.patches[i];
        is_undone &= nm_sys(SYS_pwrite64, patch->file->fd, journal.bytes + patch->at, patch->size,
                            patch->offset) == (long)patch->size;
    }
    for (size_t i = journal.file_count; i-- > 0;) {
        const struct file *file = &journal.files[i];
        if (file->has_grown)
            is_undone &= nm_sys(SYS_ftruncate, file->fd, file->before.st_size) == 0;
        /* Only its owner may, and one that the server does not own is none that it serves. */
        const struct timespec times[] = { file->before.st_atim, file->before.st_mtim };
        nm_sys(SYS_utimensat, file->fd, NULL, times);
        nm_sys(SYS_close, file->fd);
    }
    if (!is_undone)
        NM_PROGRESS->changed_files = true;
}
