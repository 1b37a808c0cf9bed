#include "sandbox/mounts.h"

#include "base/cursor.h"
#include "base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* While we build, the scratch space is the root, and holds both trees. */
#define OLD "/old"
#define NEW "/new"

struct host_mount {
    const char *path, *type;
};

struct builder {
    const struct nm_mount_plan *plan;
    struct nm_arena arena;
    NM_ARRAY(struct host_mount) mounts;
    struct nm_buffer sockets; /* /proc/net/unix */
    unsigned layer_count;
    struct nm_error *err;
};

/* The server gets these afresh, never ours. */
static const char *const replaced[] = { "/proc", "/sys", "/dev", "/run" };

/* Paths here have no final slash, so the root is "". */
static bool is_below(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/';
}

static bool is_within(const char *path, const char *folder)
{
    return strcmp(path, folder) == 0 || is_below(path, folder);
}

static const char *join(struct builder *builder, const char *start, const char *rest)
{
    return nm_arena_format(&builder->arena, "%s%s", start, rest);
}

static enum nm_status refuse(struct builder *builder, const char *step, const char *path)
{
    return nm_fail_errno(builder->err, errno, "%s %s", step, *path != '\0' ? path : "/");
}

static bool is_replaced(const char *path)
{
    for (size_t i = 0; i < NM_COUNT(replaced); i++)
        if (is_within(path, replaced[i]))
            return true;
    return false;
}

static enum nm_status list_host_mounts(struct builder *builder)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (table == NULL)
        return refuse(builder, "reading", "/proc/self/mounts");
    for (const struct mntent *row; (row = getmntent(table)) != NULL;) {
        struct host_mount found = { join(builder, row->mnt_dir, ""),
                                    join(builder, row->mnt_type, "") };
        if (strcmp(found.path, "/") != 0)
            NM_ARENA_PUSH(&builder->arena, builder->mounts, found);
    }
    endmntent(table);
    if (!nm_proc_read(&builder->sockets, "net/unix"))
        return refuse(builder, "reading", "/proc/net/unix");
    return NM_OK;
}

static const char *type_mounted_at(const struct builder *builder, const char *path)
{
    for (size_t i = builder->mounts.count; i-- > 0;)
        if (strcmp(builder->mounts.items[i].path, path) == 0)
            return builder->mounts.items[i].type;
    return "";
}

static bool has_mounts_below(const struct builder *builder, const char *path)
{
    for (size_t i = 0; i < builder->mounts.count; i++)
        if (is_below(builder->mounts.items[i].path, path))
            return true;
    return false;
}

static bool make_folder_like(const struct builder *builder, const char *path, const char *model)
{
    struct stat about;
    if (stat(model, &about) != 0 || (mkdir(path, 0) != 0 && errno != EEXIST))
        return false;
    if (builder->plan->one_user)
        return chmod(path, (about.st_mode & 07777) | S_IRWXU) == 0;
    /* In a container, the owner may be one that has no id here. */
    return (chown(path, about.st_uid, about.st_gid) == 0 || errno == EINVAL) &&
           chmod(path, about.st_mode & 07777) == 0;
}

/* Makes each missing folder between `top` and `path`, which lies below it, under `base`. */
static void make_way(struct builder *builder, const char *base, const char *top, const char *path)
{
    size_t start = strlen(top), size = strlen(path);
    for (size_t end = start + 1; end <= size; end++) {
        if (end < size && path[end] != '/')
            continue;
        const char *part = nm_arena_text(&builder->arena, nm_span_of(path, end));
        const char *made = join(builder, base, part + start);
        if (!nm_path_exists(made) && !make_folder_like(builder, made, join(builder, OLD, part)))
            return;
    }
}

/* glibc has mount_setattr only from 2.36 on, and before that its header and the kernel's clash. */
static bool make_read_only(const char *path, unsigned flags)
{
    enum { READ_ONLY = 1 };
    const struct {
        uint64_t set, clear, propagation, user_namespace;
    } change = { .set = READ_ONLY };
    return syscall(SYS_mount_setattr, AT_FDCWD, path, flags, &change, sizeof change) == 0;
}

static bool bind_path(struct builder *builder, const char *path)
{
    return mount(join(builder, OLD, path), join(builder, NEW, path), NULL, MS_BIND | MS_REC,
                 NULL) == 0;
}

static bool show_path(struct builder *builder, const char *path)
{
    return bind_path(builder, path) && make_read_only(join(builder, NEW, path), AT_RECURSIVE);
}

static bool show_file(struct builder *builder, const char *path)
{
    const char *to = join(builder, NEW, path);
    return (nm_path_exists(to) || mknod(to, S_IFREG | 0644, 0) == 0) && show_path(builder, path);
}

/* The folder of the next layer, which counts once keep_layer is called. NULL on failure. */
static const char *start_layer(struct builder *builder, const char *path)
{
    const char *layer = nm_arena_format(&builder->arena, "/%u", builder->layer_count);
    const char *model =
        nm_path_is_folder(join(builder, OLD, path)) ? join(builder, OLD, path) : OLD;
    if (mkdir(layer, 0755) != 0)
        return NULL;
    builder->layer_count++;
    return make_folder_like(builder, join(builder, layer, "/upper"), model) ? layer : NULL;
}

static bool keep_layer(struct builder *builder, const char *layer, const char *path)
{
    return symlink(join(builder, path, "/"), join(builder, layer, "/at")) == 0;
}

static bool add_empty_layer(struct builder *builder, const char *path)
{
    const char *layer = start_layer(builder, path), *to = join(builder, NEW, path);
    return layer != NULL && (mkdir(to, 0755) == 0 || errno == EEXIST) &&
           mount(join(builder, layer, "/upper"), to, NULL, MS_BIND, NULL) == 0 &&
           keep_layer(builder, layer, path);
}

static bool add_overlay(struct builder *builder, const char *path)
{
    const struct nm_mount_plan *plan = builder->plan;
    /* Named as ".", the lower folder may have commas and colons in its path. */
    if (chdir(join(builder, OLD, path)) != 0)
        return false;
    const char *layer = start_layer(builder, path);
    if (layer == NULL || mkdir(join(builder, layer, "/work"), 0700) != 0)
        return false;
    /* A write copies up every folder above it, which fails for an owner who has no id here. */
    for (size_t i = 0; plan->is_nested && i < plan->places.count; i++)
        if (is_below(plan->places.items[i], path))
            make_way(builder, join(builder, layer, "/upper"), path, plan->places.items[i]);
    const char *options =
        nm_arena_format(&builder->arena, "lowerdir=.,upperdir=%s/upper,workdir=%s/work,%s", layer,
                        layer, plan->is_nested ? "userxattr" : "index=off,metacopy=off");
    return mount("overlay", join(builder, NEW, path), "overlay", MS_NODEV, options) == 0 &&
           keep_layer(builder, layer, path);
}

/* A read-only mount does not stop a connect, so each socket that is bound there is covered. */
static bool hide_sockets(struct builder *builder, const char *path)
{
    struct nm_cursor lines = nm_cursor_over(nm_buffer_span(&builder->sockets));
    for (struct nm_span line; nm_cursor_saved_line(&lines, &line);) {
        const char *name = strchr(nm_arena_text(&builder->arena, line), '/');
        if (name == NULL || !is_below(name, path))
            continue;
        const char *seen = join(builder, NEW, name);
        struct stat about;
        if (lstat(seen, &about) == 0 && S_ISSOCK(about.st_mode) &&
            (mount(OLD "/dev/null", seen, NULL, MS_BIND, NULL) != 0 || !make_read_only(seen, 0)))
            return false;
    }
    return true;
}

static bool is_on_root_mount(const struct builder *builder, const char *path)
{
    for (size_t i = 0; i < builder->mounts.count; i++)
        if (is_within(path, builder->mounts.items[i].path))
            return false;
    return true;
}

/* A mount that fits under no overlay, such as Lustre, is shown read-only. Another view of our
 * processes, as in a chroot, stays empty. */
static enum nm_status cover_folder(struct builder *builder, const char *path)
{
    const char *type = type_mounted_at(builder, path), *to = join(builder, NEW, path);
    if (strcmp(type, "autofs") == 0 || strcmp(type, "proc") == 0 || add_overlay(builder, path) ||
        errno == EACCES)
        return NM_OK;
    if (is_on_root_mount(builder, path))
        return refuse(builder, "mounting an overlay on", path);
    if (!nm_path_is_folder(to))
        return NM_OK; /* it lies below one that stays empty */
    if (mount(join(builder, OLD, path), to, NULL, MS_BIND, NULL) != 0 || !make_read_only(to, 0) ||
        !hide_sockets(builder, path))
        return refuse(builder, "showing, read-only,", path);
    return NM_OK;
}

/* Outside any user namespace: one overlay on the root, and one on each mount. */
static enum nm_status cover_by_mounts(struct builder *builder)
{
    NM_TRY(cover_folder(builder, ""));
    for (size_t i = 0; i < builder->mounts.count; i++) {
        const struct host_mount *host = &builder->mounts.items[i];
        struct stat about;
        if (is_replaced(host->path) || host->type != type_mounted_at(builder, host->path) ||
            fstatat(AT_FDCWD, join(builder, OLD, host->path), &about, AT_NO_AUTOMOUNT) != 0)
            continue;
        if (S_ISDIR(about.st_mode))
            NM_TRY(cover_folder(builder, host->path));
        else if (S_ISREG(about.st_mode) && !show_file(builder, host->path))
            return refuse(builder, "showing, read-only,", host->path);
    }
    return NM_OK;
}

static enum nm_status cover_by_entries(struct builder *builder, const char *path);

static enum nm_status cover_entry(struct builder *builder, const char *path)
{
    const char *from = join(builder, OLD, path), *to = join(builder, NEW, path);
    char link[PATH_MAX] = "";
    struct stat about;
    if (is_replaced(path) || lstat(from, &about) != 0)
        return NM_OK;
    if (S_ISLNK(about.st_mode) && readlink(from, link, sizeof link - 1) > 0)
        return symlink(link, to) == 0 ? NM_OK : refuse(builder, "copying the link", path);
    if (S_ISREG(about.st_mode) && !show_file(builder, path))
        return refuse(builder, "showing, read-only,", path);
    if (!S_ISDIR(about.st_mode))
        return NM_OK;
    if (!make_folder_like(builder, to, from))
        return refuse(builder, "making", path);
    return has_mounts_below(builder, path) ? cover_by_entries(builder, path)
                                           : cover_folder(builder, path);
}

/* In a user namespace no overlay may reveal what a mount hides. So a folder with a mount below it
 * is made anew, and each of its entries is covered. */
static enum nm_status cover_by_entries(struct builder *builder, const char *path)
{
    DIR *folder = opendir(join(builder, OLD, path));
    enum nm_status status = NM_OK;
    if (folder == NULL)
        return NM_OK;
    for (const struct dirent *entry; status == NM_OK && (entry = readdir(folder)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = cover_entry(builder,
                                 nm_arena_format(&builder->arena, "%s/%s", path, entry->d_name));
    closedir(folder);
    return status;
}

static enum nm_status make_devices(struct builder *builder)
{
    static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
                                           "/dev/random", "/dev/urandom", "/dev/tty" };
    static const char *const links[][2] = {
        { "/proc/self/fd", NEW "/dev/fd" },       { "/proc/self/fd/0", NEW "/dev/stdin" },
        { "/proc/self/fd/1", NEW "/dev/stdout" }, { "/proc/self/fd/2", NEW "/dev/stderr" },
        { "pts/ptmx", NEW "/dev/ptmx" },
    };
    if (!add_empty_layer(builder, "/dev") || mkdir(NEW "/dev/shm", 01777) != 0 ||
        mkdir(NEW "/dev/pts", 0755) != 0 ||
        mount("devpts", NEW "/dev/pts", "devpts", MS_NOSUID, "newinstance,ptmxmode=666") != 0)
        return refuse(builder, "making", "/dev");
    /* A device can be written through a read-only mount; its owner and mode cannot. */
    for (size_t i = 0; i < NM_COUNT(devices); i++)
        if (nm_path_exists(join(builder, OLD, devices[i])) && !show_file(builder, devices[i]))
            return refuse(builder, "making", devices[i]);
    for (size_t i = 0; i < NM_COUNT(links); i++)
        if (symlink(links[i][0], links[i][1]) != 0)
            return refuse(builder, "making a link to", links[i][0]);
    return NM_OK;
}

/* Packages expect their folders in /run, so it has those, empty. */
static enum nm_status make_run(struct builder *builder)
{
    struct nm_names names = { 0 };
    struct nm_error ignored;
    if (!add_empty_layer(builder, "/run"))
        return refuse(builder, "making", "/run");
    if (nm_folder_list(OLD "/run", &builder->arena, &names, &ignored) != NM_OK)
        return NM_OK;
    for (size_t i = 0; i < names.count; i++)
        if (nm_path_is_folder(join(builder, OLD "/run/", names.items[i])))
            make_way(builder, NEW "/run", "/run", join(builder, "/run/", names.items[i]));
    return NM_OK;
}

static enum nm_status make_kernel_views(struct builder *builder)
{
    if ((mkdir(NEW "/proc", 0555) != 0 && errno != EEXIST) ||
        mount("proc", NEW "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0)
        return refuse(builder, "mounting", "/proc");
    if (nm_path_is_folder(OLD "/sys") &&
        ((mkdir(NEW "/sys", 0555) != 0 && errno != EEXIST) || !show_path(builder, "/sys")))
        return refuse(builder, "showing, read-only,", "/sys");
    return NM_OK;
}

static enum nm_status add_users_folders(struct builder *builder)
{
    const struct nm_mount_plan *plan = builder->plan;
    for (size_t i = 0; i < plan->places.count; i++) {
        const char *path = plan->places.items[i];
        /* The caller's own folder may lie in a part that was replaced. */
        if ((is_below(path, "/run") || is_below(path, "/dev/shm")) &&
            !nm_path_exists(join(builder, NEW, path))) {
            make_way(builder, NEW, "", path);
            NM_TRY(cover_folder(builder, path));
        }
    }
    for (size_t i = 0; i < plan->shares.count; i++) {
        make_way(builder, NEW, "", plan->shares.items[i]);
        if (!bind_path(builder, plan->shares.items[i]))
            return refuse(builder, "sharing", plan->shares.items[i]);
    }
    return NM_OK;
}

static enum nm_status enter_scratch(struct builder *builder)
{
    const char *options = nm_arena_format(&builder->arena, "mode=755,size=%dm,nr_inodes=%d",
                                          NM_SCRATCH_MEGABYTES, NM_SCRATCH_FILES);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return refuse(builder, "making private the mounts under", "/");
    /* The pivot takes the tmpfs off /tmp again. */
    if (mount("tmpfs", "/tmp", "tmpfs", MS_NOSUID | MS_NODEV, options) != 0 ||
        mkdir("/tmp" OLD, 0755) != 0 || mkdir("/tmp" NEW, 0755) != 0 ||
        syscall(SYS_pivot_root, "/tmp", "/tmp" OLD) != 0)
        return refuse(builder, "making scratch space on", "/tmp");
    return NM_OK;
}

static enum nm_status build(struct builder *builder, int *scratch)
{
    NM_TRY(list_host_mounts(builder));
    NM_TRY(enter_scratch(builder));
    if (builder->plan->is_nested && !add_empty_layer(builder, ""))
        return refuse(builder, "making", "/");
    NM_TRY(builder->plan->is_nested ? cover_by_entries(builder, "") : cover_by_mounts(builder));
    NM_TRY(make_devices(builder));
    NM_TRY(make_run(builder));
    NM_TRY(make_kernel_views(builder));
    NM_TRY(add_users_folders(builder));

    /* This stacks the old root on the new one, from where it is detached. */
    *scratch = open("/", O_PATH | O_CLOEXEC);
    if (*scratch < 0 || chdir(NEW) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 ||
        umount2(".", MNT_DETACH) != 0 || chdir("/") != 0)
        return refuse(builder, "changing to the new", "/");
    return NM_OK;
}

enum nm_status nm_mounts_build(const struct nm_mount_plan *plan, int *scratch, struct nm_error *err)
{
    struct builder builder = { .plan = plan, .err = err };
    mode_t mask = umask(0);
    enum nm_status status = build(&builder, scratch);
    umask(mask);
    nm_buffer_free(&builder.sockets);
    nm_arena_free(&builder.arena);
    return status;
}

enum nm_status nm_mounts_guard_proc(struct nm_error *err)
{
    static const char *const parts[] = { "/proc/sys",  "/proc/sysrq-trigger",
                                         "/proc/irq",  "/proc/bus",
                                         "/proc/fs",   "/proc/acpi",
                                         "/proc/scsi", "/proc/dynamic_debug" };
    for (size_t i = 0; i < NM_COUNT(parts); i++)
        if (nm_path_exists(parts[i]) &&
            (mount(parts[i], parts[i], NULL, MS_BIND, NULL) != 0 || !make_read_only(parts[i], 0)))
            return nm_fail_errno(err, errno, "making %s read-only", parts[i]);
    return NM_OK;
}
