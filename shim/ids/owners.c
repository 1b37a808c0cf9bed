/* Remembers to whom a server gives its files, and shows that in stat, for the servers that check
 * their spool. All processes of the sandbox share the table. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TABLE_PATH "/dev/.nearmiss-owners"

enum { MAX_OWNED = 160 };

struct owned {
    dev_t device;
    ino_t inode;
    uid_t user;
    gid_t group;
};

/* Once it is full, further files stay root's. */
static struct table {
    atomic_uint count;
    struct owned files[MAX_OWNED];
} * table;

/* At the start, since the server may change its root. */
__attribute__((constructor)) static void map_table(void)
{
    int fd = open(TABLE_PATH, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    if (ftruncate(fd, sizeof *table) == 0) {
        void *mapped = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        table = mapped != MAP_FAILED ? mapped : NULL;
    }
    close(fd);
}

static struct owned *find(const struct stat *about)
{
    for (unsigned i = 0; table != NULL && i < table->count && i < MAX_OWNED; i++)
        if (table->files[i].inode == about->st_ino && table->files[i].device == about->st_dev)
            return &table->files[i];
    return NULL;
}

int fstatat(int fd, const char *file, struct stat *buf, int flag)
{
    if (syscall(SYS_newfstatat, fd, file, buf, flag) != 0)
        return -1;
    const struct owned *owned = find(buf);
    if (owned != NULL) {
        buf->st_uid = owned->user;
        buf->st_gid = owned->group;
    }
    return 0;
}

int fchownat(int fd, const char *file, uid_t owner, gid_t group, int flag)
{
    struct stat about;
    if (fstatat(fd, file, &about, flag) != 0)
        return -1;
    struct owned *owned = find(&about);
    if (owned == NULL && table != NULL && table->count < MAX_OWNED) {
        unsigned index = table->count++;
        owned = index < MAX_OWNED ? &table->files[index] : NULL;
    }
    if (owned != NULL)
        *owned =
            (struct owned){ about.st_dev, about.st_ino, owner != (uid_t)-1 ? owner : about.st_uid,
                            group != (gid_t)-1 ? group : about.st_gid };
    return 0;
}

int stat(const char *file, struct stat *buf)
{
    return fstatat(AT_FDCWD, file, buf, 0);
}

int lstat(const char *file, struct stat *buf)
{
    return fstatat(AT_FDCWD, file, buf, AT_SYMLINK_NOFOLLOW);
}

int fstat(int fd, struct stat *buf)
{
    return fstatat(fd == AT_FDCWD ? -1 : fd, "", buf, AT_EMPTY_PATH);
}

/* On a 64-bit machine, the two structures are the same. */
int fstatat64(int fd, const char *file, struct stat64 *buf, int flag)
{
    return fstatat(fd, file, (struct stat *)buf, flag);
}

int stat64(const char *file, struct stat64 *buf)
{
    return stat(file, (struct stat *)buf);
}

int lstat64(const char *file, struct stat64 *buf)
{
    return lstat(file, (struct stat *)buf);
}

int fstat64(int fd, struct stat64 *buf)
{
    return fstat(fd, (struct stat *)buf);
}

int chown(const char *file, uid_t owner, gid_t group)
{
    return fchownat(AT_FDCWD, file, owner, group, 0);
}

int lchown(const char *file, uid_t owner, gid_t group)
{
    return fchownat(AT_FDCWD, file, owner, group, AT_SYMLINK_NOFOLLOW);
}

int fchown(int fd, uid_t owner, gid_t group)
{
    return fchownat(fd, "", owner, group, AT_EMPTY_PATH);
}
