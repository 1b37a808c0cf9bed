#include "store/lock.h"

#include "base/clock.h"
#include "store/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PAUSE_MICROSECONDS = 20000, OPEN_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

/* The workers' bytes start at 1, and the descriptions' follow them. All are below 2^31, which every
 * version of NFS can lock. */
enum { WORKER_BYTES = 1 << 30, FIRST_DESCRIPTION = WORKER_BYTES + 2, DESCRIPTION_BYTES = 1 << 29 };

static struct flock one_byte(enum nm_lock_kind kind, off_t at)
{
    return (struct flock){ .l_type = kind == NM_LOCK_ALONE ? F_WRLCK : F_RDLCK,
                           .l_whence = SEEK_SET,
                           .l_start = at,
                           .l_len = 1 };
}

static off_t byte_of(const char *worker)
{
    return 1 + (off_t)(nm_span_hash(nm_span_of_text(worker), 0) >> 34);
}

enum nm_status nm_lock_open(const struct nm_disk *disk, int *fd, struct nm_error *err)
{
    *fd = openat(disk->fd, NM_LOCK_FILE, O_RDWR | O_CREAT | OPEN_FLAGS, 0666);
    return nm_disk_written(disk, NM_LOCK_FILE, *fd < 0 ? errno : 0, err);
}

bool nm_lock_campaign(int fd, enum nm_lock_kind kind, double patience_seconds)
{
    struct flock lock = one_byte(kind, 0);
    double deadline = nm_clock_seconds() + patience_seconds;
    while (fcntl(fd, F_OFD_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES)) {
        if (nm_clock_seconds() >= deadline)
            return false;
        usleep(PAUSE_MICROSECONDS);
    }
    return true;
}

void nm_lock_worker(int fd, const char *worker)
{
    struct flock lock = one_byte(NM_LOCK_SHARED, byte_of(worker));
    fcntl(fd, F_OFD_SETLK, &lock);
}

bool nm_lock_worker_is_gone(const struct nm_disk *disk, const char *worker)
{
    int fd = openat(disk->fd, NM_LOCK_FILE, O_RDONLY | OPEN_FLAGS);
    if (fd < 0)
        return false;
    struct flock lock = one_byte(NM_LOCK_ALONE, byte_of(worker));
    bool gone = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
    close(fd);
    return gone;
}

static bool is_held_by_others(int fd, off_t first, off_t last)
{
    struct flock lock = one_byte(NM_LOCK_ALONE, first);
    lock.l_len = last - first + 1;
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool nm_lock_has_workers(int fd)
{
    return is_held_by_others(fd, 1, WORKER_BYTES);
}

static bool try_description(int fd, struct nm_span description)
{
    off_t own = FIRST_DESCRIPTION + (off_t)(nm_span_hash(description, 0) % DESCRIPTION_BYTES);
    struct flock lock = one_byte(NM_LOCK_SHARED, own);
    /* Lock first and look then, so that of two that come at once at least one sees the other. */
    fcntl(fd, F_OFD_SETLK, &lock);
    if (!is_held_by_others(fd, FIRST_DESCRIPTION - 1, own - 1) &&
        !is_held_by_others(fd, own + 1, FIRST_DESCRIPTION + DESCRIPTION_BYTES))
        return true;
    lock.l_type = F_UNLCK;
    fcntl(fd, F_OFD_SETLK, &lock);
    return false;
}

bool nm_lock_description(int fd, struct nm_span description, double patience_seconds)
{
    double deadline = nm_clock_seconds() + patience_seconds;
    while (!try_description(fd, description)) {
        if (nm_clock_seconds() >= deadline)
            return false;
        usleep(PAUSE_MICROSECONDS);
    }
    return true;
}
