#include "store/disk.h"

#include "base/clock.h"
#include "base/rng.h"
#include "store/layout.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_PREFIX ".draft-"

enum { DEEPEST_FOLDER = 3 };

struct nm_disk_name nm_disk_name(const char *format, ...)
{
    struct nm_disk_name name;
    va_list args;
    va_start(args, format);
    vsnprintf(name.text, sizeof name.text, format, args);
    va_end(args);
    return name;
}

bool nm_disk_is_plain_name(const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < size; i++)
        if (!isalnum((uint8_t)name[i]) && (i == 0 || strchr("._-", name[i]) == NULL))
            return false;
    return size > 0 && size <= NAME_MAX;
}

double nm_disk_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + round((double)now.tv_nsec / 1e6) / 1e3;
}

uint64_t nm_disk_unique(void)
{
    uint64_t drawn;
    if (getrandom(&drawn, sizeof drawn, GRND_NONBLOCK) != sizeof drawn)
        drawn = nm_mix(nm_clock_nanoseconds(), (uint64_t)getpid());
    return drawn;
}

bool nm_disk_has(const struct nm_disk *disk, const char *name)
{
    return nm_disk_stamp(disk, name) != 0;
}

bool nm_disk_is_folder(const struct nm_disk *disk, const char *name)
{
    struct stat about;
    return fstatat(disk->fd, name, &about, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(about.st_mode);
}

uint64_t nm_disk_stamp(const struct nm_disk *disk, const char *name)
{
    struct stat about;
    if (fstatat(disk->fd, name, &about, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    uint64_t changed = nm_mix((uint64_t)about.st_mtim.tv_sec, (uint64_t)about.st_mtim.tv_nsec);
    return nm_mix(nm_mix(changed, about.st_ino), (uint64_t)about.st_size) | 1;
}

double nm_disk_age(const struct nm_disk *disk, const char *name)
{
    struct stat about;
    if (fstatat(disk->fd, name, &about, AT_SYMLINK_NOFOLLOW) != 0)
        return HUGE_VAL;
    return nm_disk_time() - (double)about.st_mtim.tv_sec - (double)about.st_mtim.tv_nsec / 1e9;
}

/* One step at a time, since O_NOFOLLOW guards only the last. Opening each folder also makes an NFS
 * client ask whether it has changed, and so forget that a name in it was missing. */
static int open_inside(int folder, const char *name, int flags)
{
    const char *slash = strchr(name, '/');
    if (slash == NULL)
        return openat(folder, name, flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct nm_disk_name step = nm_disk_name("%.*s", (int)(slash - name), name);
    int inner = open_inside(folder, step.text, O_DIRECTORY);
    if (inner < 0)
        return -1;
    int fd = open_inside(inner, slash + 1, flags);
    int errnum = errno;
    close(inner);
    errno = errnum;
    return fd;
}

static int read_regular(int fd, struct nm_buffer *out)
{
    struct stat about;
    if (fstat(fd, &about) != 0)
        return errno;
    if (!S_ISREG(about.st_mode))
        return EINVAL;
    if (about.st_size > NM_DISK_FILE_LIMIT)
        return EFBIG;
    for (size_t left = (size_t)about.st_size; left > 0;) {
        ssize_t got = read(fd, nm_buffer_reserve(out, left), left);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got < 0 ? errno : EIO;
        out->size += (size_t)got;
        left -= (size_t)got;
    }
    return 0;
}

int nm_disk_read(const struct nm_disk *disk, const char *name, struct nm_buffer *out)
{
    int fd = open_inside(disk->fd, name, O_NOCTTY);
    if (fd < 0)
        return errno;
    int errnum = read_regular(fd, out);
    close(fd);
    return errnum;
}

static DIR *open_folder(int parent, const char *name)
{
    int fd = open_inside(parent, name, O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder == NULL && fd >= 0)
        close(fd);
    return folder;
}

/* The next name other than . and .., or NULL after closing the folder, which may be NULL. */
static const char *next_name(DIR *folder)
{
    if (folder == NULL)
        return NULL;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    closedir(folder);
    return NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct nm_names nm_disk_list(const struct nm_disk *disk, const char *folder, struct nm_arena *arena)
{
    struct nm_names names = { 0 };
    DIR *opened = open_folder(disk->fd, folder);
    for (const char *name; (name = next_name(opened)) != NULL;)
        if (nm_disk_is_plain_name(name))
            NM_ARENA_PUSH(arena, names, nm_arena_text(arena, nm_span_of_text(name)));
    if (names.count > 1)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    return names;
}

size_t nm_disk_count(const struct nm_disk *disk, const char *folder)
{
    size_t count = 0;
    DIR *opened = open_folder(disk->fd, folder);
    for (const char *name; (name = next_name(opened)) != NULL;)
        count += nm_disk_is_plain_name(name);
    return count;
}

enum nm_status nm_disk_make_folder(const struct nm_disk *disk, const char *name,
                                   struct nm_error *err)
{
    if (mkdirat(disk->fd, name, 0777) == 0)
        return NM_OK;
    if (errno != EEXIST)
        return nm_disk_written(disk, name, errno, err);
    int fd = open_inside(disk->fd, name, O_DIRECTORY);
    if (fd < 0)
        return nm_fail(err, NM_BAD_INPUT, "%s/%s: not a folder (a link to one is not followed)",
                       disk->path, name);
    close(fd);
    return NM_OK;
}

static void remove_tree(int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || depth > DEEPEST_FOLDER)
        return;
    DIR *folder = open_folder(parent, name);
    for (const char *inner; (inner = next_name(folder)) != NULL;)
        remove_tree(dirfd(folder), inner, depth + 1);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void nm_disk_remove(const struct nm_disk *disk, const char *name)
{
    remove_tree(disk->fd, name, 0);
}

struct nm_disk_name nm_disk_draft_name(void)
{
    return nm_disk_name(DRAFT_PREFIX "%016" PRIx64, nm_disk_unique());
}

void nm_disk_remove_drafts(const struct nm_disk *disk)
{
    DIR *folder = open_folder(disk->fd, ".");
    for (const char *name; (name = next_name(folder)) != NULL;)
        if (nm_span_starts_with(nm_span_of_text(name), NM_SPAN(DRAFT_PREFIX)))
            nm_disk_remove(disk, name);
}

int nm_disk_fill(const struct nm_disk *disk, const char *name, struct nm_span content)
{
    mode_t mode = nm_span_starts_with(content, NM_SPAN("#!")) ? 0777 : 0666;
    mode &= disk->is_private ? 0700 : 0777;
    int fd = openat(disk->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;
    int errnum = nm_write_all(fd, content) ? 0 : errno;
    /* NFS reports a full disk only here. */
    if (close(fd) != 0 && errnum == 0)
        errnum = errno;
    return errnum;
}

int nm_disk_claim(const struct nm_disk *disk, const char *draft, const char *name)
{
    if (linkat(disk->fd, draft, disk->fd, name, 0) == 0)
        return 0;
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
        return errno;
    /* FAT and some shared folders have no hard links. NFS has them, and lacks this. */
    return renameat2(disk->fd, draft, disk->fd, name, RENAME_NOREPLACE) == 0 ? 0 : errno;
}

enum nm_status nm_disk_replace(const struct nm_disk *disk, const char *name, struct nm_span content,
                               struct nm_error *err)
{
    struct nm_disk_name draft = nm_disk_draft_name();
    int errnum = nm_disk_fill(disk, draft.text, content);
    if (errnum == 0 && renameat(disk->fd, draft.text, disk->fd, name) != 0)
        errnum = errno;
    if (errnum != 0)
        nm_disk_remove(disk, draft.text);
    return nm_disk_written(disk, name, errnum, err);
}

enum nm_status nm_disk_add(const struct nm_disk *disk, const char *name, struct nm_span content,
                           bool *added, struct nm_error *err)
{
    struct nm_disk_name draft = nm_disk_draft_name();
    int errnum = nm_disk_fill(disk, draft.text, content);
    if (errnum == 0)
        errnum = nm_disk_claim(disk, draft.text, name);
    nm_disk_remove(disk, draft.text);
    if (added != NULL)
        *added = errnum == 0;
    return nm_disk_written(disk, name, errnum == EEXIST ? 0 : errnum, err);
}

enum nm_status nm_disk_written(const struct nm_disk *disk, const char *name, int errnum,
                               struct nm_error *err)
{
    if (errnum == 0)
        return NM_OK;
    if ((errnum != ENOSPC && errnum != EDQUOT) || !nm_disk_has(disk, NM_CAMPAIGN_FILE))
        return nm_fail_errno(err, errnum, "cannot write %s/%s", disk->path, name);
    return nm_fail(err, NM_SYSTEM,
                   "cannot write %s/%s: %s\n"
                   "What the campaign has stored is whole. Make room, and go on with --resume.",
                   disk->path, name, strerror(errnum));
}
