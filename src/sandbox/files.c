#include "sandbox/files.h"
#include "base/arena.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/memory.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 128 };

/* A name in a folder. What lies in no layer is still as on the real disk, and has no node yet. */
struct entry {
    const char *name;
    struct node *node;
};

/* A file or folder as it should be. */
struct node {
    struct node *parent; /* NULL for a layer's top */
    const char *name;
    const char *path;  /* the same for the server and on the real disk */
    const char *upper; /* in the scratch space */
    bool in_overlay;

    struct stat wanted;
    struct nm_span content;         /* or a link's target */
    NM_ARRAY(struct entry) entries; /* sorted */

    struct stat seen; /* in the layer, when it was last known to be right */
    bool touched;
    bool changes_with_parent; /* a link or a mount point: only its folder need be watched */
};

struct nm_file_mark {
    int root, scratch;
    struct nm_arena arena;
    NM_ARRAY(struct node *) nodes; /* each after its parent */
    size_t bytes;
    bool broken;
};

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static struct entry *find_entry(const struct node *folder, const char *name)
{
    struct entry key = { name };
    return folder->entries.count == 0 ? NULL
                                      : bsearch(&key, folder->entries.items, folder->entries.count,
                                                sizeof key, compare_entries);
}

static void load_entries(struct nm_file_mark *mark, struct node *node, int folder)
{
    struct nm_folder_listing listing = { .fd = folder };
    for (const char *name; (name = nm_folder_listing_next(&listing)) != NULL;) {
        struct entry entry = { nm_arena_text(&mark->arena, nm_span_of_text(name)) };
        NM_ARENA_PUSH(&mark->arena, node->entries, entry);
    }
    if (node->entries.count > 0)
        qsort(node->entries.items, node->entries.count, sizeof(struct entry), compare_entries);
}

/* Learns what the node should be from a model, which is a path below a descriptor. */
static bool load(struct nm_file_mark *mark, struct node *node, int base, const char *model)
{
    if (fstatat(base, model, &node->wanted, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    NM_PUSH(mark->nodes, node);
    mode_t mode = node->wanted.st_mode;
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return true;
    size_t size = (size_t)node->wanted.st_size;
    if (size > NM_MAX_MARK_BYTES - mark->bytes)
        return false;
    mark->bytes += size;
    char *bytes = NM_NEW(&mark->arena, char, size + 1);
    node->content = nm_span_of(bytes, size);
    if (S_ISLNK(mode))
        return readlinkat(base, model, bytes, size + 1) == (ssize_t)size;
    NM_SCOPED_FD fd = size == 0 ? -1 : openat(base, model, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return size == 0 || read(fd, bytes, size) == (ssize_t)size;
}

static struct node *new_child(struct nm_file_mark *mark, struct node *parent, struct entry *entry)
{
    entry->node = NM_NEW(&mark->arena, struct node, 1);
    *entry->node = (struct node){
        .parent = parent,
        .name = entry->name,
        .path = nm_arena_format(&mark->arena, "%s/%s", parent->path, entry->name),
        .upper = nm_arena_format(&mark->arena, "%s/%s", parent->upper, entry->name),
        .in_overlay = parent->in_overlay,
    };
    return entry->node;
}

static int open_view(const struct nm_file_mark *mark, const struct node *node, int flags)
{
    return nm_open_within(mark->root, node->path, flags | O_NOFOLLOW);
}

static bool is_mount_point(const struct nm_file_mark *mark, const struct node *node)
{
    NM_SCOPED_FD fd = open_view(mark, node, O_PATH);
    struct statx about;
    return statx(fd, "", AT_EMPTY_PATH, 0, &about) == 0 &&
           (about.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

/* Loads what the layer holds of this folder. A name that it hides is not in the server's view. */
static bool mark_folder(struct nm_file_mark *mark, struct node *node)
{
    NM_SCOPED_FD upper = open_folder(mark->scratch, node->upper);
    NM_SCOPED_FD view = node->in_overlay ? open_view(mark, node, O_RDONLY | O_DIRECTORY)
                                         : open_folder(mark->scratch, node->upper);
    if (upper < 0 || view < 0)
        return false;
    load_entries(mark, node, view);
    struct nm_folder_listing listing = { .fd = upper };
    for (const char *name; (name = nm_folder_listing_next(&listing)) != NULL;) {
        struct entry *entry = find_entry(node, name);
        if (entry == NULL)
            continue;
        struct node *child = new_child(mark, node, entry);
        if (!load(mark, child, upper, name))
            return false;
        child->changes_with_parent = S_ISLNK(child->wanted.st_mode) || is_mount_point(mark, child);
    }
    return true;
}

static bool mark_layers(struct nm_file_mark *mark)
{
    struct nm_folder_listing listing = { .fd = open_folder(mark->scratch, ".") };
    bool loaded = listing.fd >= 0;
    for (const char *layer; loaded && (layer = nm_folder_listing_next(&listing)) != NULL;) {
        struct nm_arena *arena = &mark->arena;
        char at[PATH_MAX] = "";
        if (readlinkat(mark->scratch, nm_arena_format(arena, "%s/at", layer), at, sizeof at - 1) <
            0)
            continue;
        struct node *top = NM_NEW(arena, struct node, 1);
        top->path = nm_arena_format(arena, "%s.", at);
        top->upper = nm_arena_format(arena, "%s/upper", layer);
        top->in_overlay =
            faccessat(mark->scratch, nm_arena_format(arena, "%s/work", layer), F_OK, 0) == 0;
        loaded = load(mark, top, mark->scratch, top->upper);
    }
    nm_fd_close(&listing.fd);
    return loaded;
}

struct nm_file_mark *nm_file_mark_take(int root, int scratch)
{
    struct nm_file_mark *mark = nm_alloc(1, sizeof *mark);
    *mark = (struct nm_file_mark){ .root = root, .scratch = scratch };
    mark->broken = scratch >= 0 && !mark_layers(mark);
    for (size_t i = 0; !mark->broken && i < mark->nodes.count; i++) {
        struct node *node = mark->nodes.items[i];
        node->seen = node->wanted;
        mark->broken = S_ISDIR(node->wanted.st_mode) && !mark_folder(mark, node);
    }
    return mark;
}

void nm_file_mark_free(struct nm_file_mark *mark)
{
    if (mark == NULL)
        return;
    nm_arena_free(&mark->arena);
    free(mark->nodes.items);
    free(mark);
}

/* The server may have taken away our own rights to it. No link is followed. */
static int open_by_force(int folder, const char *name, int flags)
{
    flags |= O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = openat(folder, name, flags, S_IRWXU);
    if (fd < 0 && errno == EACCES && fchmodat(folder, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0)
        fd = openat(folder, name, flags, S_IRWXU);
    return fd;
}

static bool remove_tree(int folder, const char *name, unsigned depth)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR || depth == MAX_DEPTH)
        return false;
    if (unlinkat(folder, name, AT_REMOVEDIR) == 0)
        return true;
    NM_SCOPED_FD fd = open_by_force(folder, name, O_RDONLY | O_DIRECTORY);
    struct nm_folder_listing listing = { .fd = fd };
    if (fd < 0 || fchmod(fd, S_IRWXU) != 0)
        return false;
    for (const char *inner; (inner = nm_folder_listing_next(&listing)) != NULL;)
        if (!remove_tree(fd, inner, depth + 1))
            return false;
    return unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

/* Gives a node to a name from the real disk, which the restore under way will then reach. */
static bool adopt(struct nm_file_mark *mark, struct node *parent, struct entry *entry)
{
    struct node *node = new_child(mark, parent, entry);
    if (!load(mark, node, AT_FDCWD, node->path))
        return false;
    if (!S_ISDIR(node->wanted.st_mode))
        return true;
    NM_SCOPED_FD folder = open_folder(AT_FDCWD, node->path);
    load_entries(mark, node, folder);
    return folder >= 0;
}

static bool repair_folder(struct nm_file_mark *mark, struct node *node, int view, bool replaced)
{
    NM_SCOPED_FD upper = open_folder(mark->scratch, node->upper);
    struct nm_folder_listing listing = { .fd = upper };
    for (const char *name; upper >= 0 && (name = nm_folder_listing_next(&listing)) != NULL;) {
        struct entry *entry = find_entry(node, name);
        if (entry == NULL ? !remove_tree(view, name, 0)
                          : entry->node == NULL && !adopt(mark, node, entry))
            return false;
    }
    /* A folder that was removed and made again hides all that the real one holds. */
    for (size_t i = 0; replaced && i < node->entries.count; i++) {
        struct entry *entry = &node->entries.items[i];
        struct stat about;
        if (entry->node == NULL && fstatat(view, entry->name, &about, AT_SYMLINK_NOFOLLOW) != 0 &&
            !adopt(mark, node, entry))
            return false;
    }
    return upper >= 0;
}

static bool repair_content(struct nm_file_mark *mark, struct node *node, int folder,
                           const struct stat *now)
{
    const char *name = node->parent != NULL ? node->name : ".";
    mode_t type = node->wanted.st_mode & S_IFMT;
    bool keeps = (now->st_mode & S_IFMT) == type && type != S_IFLNK &&
                 (type == S_IFDIR || now->st_nlink <= node->wanted.st_nlink);
    if (!keeps && !remove_tree(folder, name, 0))
        return false;
    if (type == S_IFREG) {
        /* In place, for the server may hold it open. */
        NM_SCOPED_FD fd = open_by_force(folder, name, O_WRONLY | O_CREAT);
        return fd >= 0 && nm_write_all(fd, node->content) &&
               (now->st_size == node->wanted.st_size || ftruncate(fd, node->wanted.st_size) == 0);
    }
    if (type == S_IFLNK)
        return symlinkat((const char *)node->content.bytes, folder, name) == 0;
    if (type != S_IFDIR)
        return keeps || (type == S_IFIFO && mkfifoat(folder, name, S_IRWXU) == 0);
    if (!keeps && mkdirat(folder, name, S_IRWXU) != 0)
        return false;
    NM_SCOPED_FD view = open_by_force(folder, name, O_RDONLY | O_DIRECTORY);
    return view >= 0 && ((now->st_mode & S_IRWXU) == S_IRWXU || fchmod(view, S_IRWXU) == 0) &&
           repair_folder(mark, node, view, !keeps || now->st_ino != node->seen.st_ino);
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* More than the time of change, which older kernels keep only to the tick. */
static bool is_unchanged(const struct stat *now, const struct stat *seen)
{
    return same_time(now->st_ctim, seen->st_ctim) && same_time(now->st_mtim, seen->st_mtim) &&
           now->st_ino == seen->st_ino && now->st_size == seen->st_size &&
           now->st_mode == seen->st_mode && now->st_uid == seen->st_uid &&
           now->st_gid == seen->st_gid;
}

static bool look_in_layer(const struct nm_file_mark *mark, const struct node *node,
                          struct stat *out)
{
    if (fstatat(mark->scratch, node->upper, out, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    *out = (struct stat){ 0 };
    return false;
}

/* The folder that holds it; for a layer's top, itself. */
static int open_holder(const struct nm_file_mark *mark, const struct node *node)
{
    return open_view(mark, node->parent != NULL ? node->parent : node, O_PATH | O_DIRECTORY);
}

static bool repair(struct nm_file_mark *mark, struct node *node)
{
    struct stat now;
    if ((node->changes_with_parent && !node->parent->touched) ||
        (look_in_layer(mark, node, &now) && is_unchanged(&now, &node->seen)))
        return true;
    node->touched = true;
    /* Making it anew changes its folder's times. */
    if (node->parent != NULL && now.st_ino != node->seen.st_ino)
        node->parent->touched = true;
    NM_SCOPED_FD folder = open_holder(mark, node);
    return folder >= 0 && repair_content(mark, node, folder, &now);
}

static bool repair_attributes(struct nm_file_mark *mark, struct node *node)
{
    const struct stat *wanted = &node->wanted;
    const char *name = node->parent != NULL ? node->name : ".";
    const struct timespec times[] = { wanted->st_atim, wanted->st_mtim };
    NM_SCOPED_FD folder = open_holder(mark, node);
    struct stat now;
    node->touched = false;
    if (folder < 0 || !look_in_layer(mark, node, &now))
        return false;
    /* Only root can give a file away; and where we are not root, nor could the server. */
    bool same_owner = now.st_uid == wanted->st_uid && now.st_gid == wanted->st_gid;
    if (!same_owner &&
        fchownat(folder, name, wanted->st_uid, wanted->st_gid, AT_SYMLINK_NOFOLLOW) != 0 &&
        geteuid() == 0)
        return false;
    if (!S_ISLNK(wanted->st_mode) && (now.st_mode != wanted->st_mode || !same_owner) &&
        fchmodat(folder, name, wanted->st_mode & 07777, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW) == 0 &&
           look_in_layer(mark, node, &node->seen);
}

bool nm_file_mark_restore(struct nm_file_mark *mark)
{
    for (size_t i = 0; !mark->broken && i < mark->nodes.count; i++)
        mark->broken = !repair(mark, mark->nodes.items[i]);
    /* Last, and inside out, since mending a folder's entries changes its own times. */
    for (size_t i = mark->nodes.count; !mark->broken && i-- > 0;)
        if (mark->nodes.items[i]->touched)
            mark->broken = !repair_attributes(mark, mark->nodes.items[i]);
    return !mark->broken;
}
