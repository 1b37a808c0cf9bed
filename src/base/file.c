#include "base/file.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/rng.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_STEP = 16384 };

static struct nm_map *files_read;

bool nm_names_have(const struct nm_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static enum nm_status unreadable(const char *path, int errnum, struct nm_error *err)
{
    return nm_fail(err, NM_BAD_INPUT, "%s: %s", path, strerror(errnum));
}

static enum nm_status read_all(int fd, const char *path, size_t limit, struct nm_buffer *out,
                               struct nm_error *err)
{
    struct stat about;
    bool too_large =
        fstat(fd, &about) == 0 && S_ISREG(about.st_mode) && (uint64_t)about.st_size > limit;
    for (size_t start = out->size; !too_large; too_large = out->size - start > limit) {
        ssize_t got = read(fd, nm_buffer_reserve(out, READ_STEP), READ_STEP);
        if (got == 0)
            return NM_OK;
        if (got > 0)
            out->size += (size_t)got;
        else if (errno != EINTR)
            return unreadable(path, errno, err);
    }
    return nm_fail(err, NM_BAD_INPUT, "%s: larger than the limit of %zu bytes", path, limit);
}

uint64_t nm_file_identity(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 ? nm_mix(about.st_dev, about.st_ino) : 0;
}

void nm_file_note_reads(struct nm_map *identities)
{
    files_read = identities;
}

enum nm_status nm_file_read(const char *path, size_t limit, struct nm_buffer *out,
                            struct nm_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return unreadable(path, errno, err);
    if (files_read != NULL)
        nm_map_add(files_read, nm_file_identity(path));
    enum nm_status status = read_all(fd, path, limit, out, err);
    close(fd);
    return status;
}

bool nm_write_all(int fd, struct nm_span content)
{
    while (content.size > 0) {
        ssize_t written = write(fd, content.bytes, content.size);
        if (written < 0 && errno != EINTR)
            return false;
        content = nm_span_slice(content, (size_t)NM_MAX(written, 0), SIZE_MAX);
    }
    return true;
}

/* Gives 0 or an errno. */
static int write_to(const char *path, int flags, unsigned mode, struct nm_span content)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | flags, mode);
    if (fd < 0)
        return errno;
    int errnum = nm_write_all(fd, content) ? 0 : errno;
    if (close(fd) != 0 && errnum == 0)
        errnum = errno;
    return errnum;
}

static int write_and_rename(const char *path, unsigned mode, struct nm_span content)
{
    /* The time is in the name because machines that share a folder do not share process ids. */
    char *draft = nm_format("%.*s.draft-%d-%" PRIx64, (int)(nm_path_name(path) - path), path,
                            (int)getpid(), nm_clock_nanoseconds());
    int errnum = write_to(draft, O_CREAT | O_EXCL, mode, content);
    if (errnum == 0 && rename(draft, path) != 0)
        errnum = errno;
    if (errnum != 0)
        unlink(draft);
    free(draft);
    return errnum;
}

enum nm_status nm_file_write(const char *path, struct nm_span content, struct nm_error *err)
{
    return nm_file_write_with_mode(path, content, 0666, err);
}

enum nm_status nm_file_write_with_mode(const char *path, struct nm_span content, unsigned mode,
                                       struct nm_error *err)
{
    /* A rename would replace /dev/null or a pipe with a file. */
    struct stat about;
    bool special = stat(path, &about) == 0 && !S_ISREG(about.st_mode);
    int errnum = special ? write_to(path, 0, mode, content) : write_and_rename(path, mode, content);
    return errnum == 0 ? NM_OK : nm_fail_errno(err, errnum, "cannot write %s", path);
}

bool nm_path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool nm_path_is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

const char *nm_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

enum nm_status nm_folder_make(const char *path, struct nm_error *err)
{
    char *parent = nm_copy_text(path);
    for (char *slash = strchr(parent, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0777); /* a failure that matters fails the last step too */
        *slash = '/';
    }
    free(parent);
    int errnum = mkdir(path, 0777) == 0 ? 0 : errno;
    if (errnum == 0 || nm_path_is_folder(path))
        return NM_OK;
    return nm_fail_errno(err, errnum, "cannot make the folder %s", path);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

enum nm_status nm_folder_list(const char *path, struct nm_arena *arena, struct nm_names *out,
                              struct nm_error *err)
{
    *out = (struct nm_names){ 0 };
    DIR *folder = opendir(path);
    if (folder == NULL)
        return unreadable(path, errno, err);
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (entry->d_name[0] != '.')
            NM_ARENA_PUSH(arena, *out, nm_arena_text(arena, nm_span_of_text(entry->d_name)));
    closedir(folder);
    if (out->count > 1)
        qsort(out->items, out->count, sizeof *out->items, compare_names);
    return NM_OK;
}
