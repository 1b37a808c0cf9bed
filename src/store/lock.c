#include "store/lock.h"

#include "base/clock.h"
#include "store/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PAUSE_MICROSECONDS = 20000, OPEN_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

static struct flock one_byte(enum nm_lock_kind kind, off_t at)
{
    return (struct flock){ .l_type = kind == NM_LOCK_ALONE ? F_WRLCK : F_RDLCK,
                           .l_whence = SEEK_SET,
                           .l_start = at,
                           .l_len = 1 };
}

/* Below 2^31, which every version of NFS can lock. */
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
