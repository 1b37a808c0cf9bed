#include "cover/meter/spaces.h"

#include "base/cursor.h"
#include "base/log.h"
#include "cover/binary/symbols.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_PROC_FILE = 64 << 20 };

bool nm_library_is_named(const char *path, const char *name)
{
    const char *file = nm_path_name(path);
    name = nm_path_name(name);
    size_t size = strlen(name);
    return strncmp(file, name, size) == 0 && (file[size] == '\0' || file[size] == '.');
}

static bool is_wanted(const struct nm_spaces *spaces, const char *path)
{
    for (size_t i = 0; i < spaces->libraries.count; i++)
        if (nm_library_is_named(path, spaces->libraries.items[i]))
            return true;
    return false;
}

/* NULL for what is no ELF file. The process may have mounts of its own, or a new root. */
static const struct nm_binary *open_mapped(struct nm_spaces *spaces, pid_t tid, const char *path)
{
    char *theirs = nm_format("/proc/%d/root%s", tid, path);
    const struct nm_binary *binary = NULL;
    struct nm_error ignored;
    if (nm_coverage_binary(spaces->binaries, nm_path_exists(theirs) ? theirs : path, &binary,
                           &ignored) != NM_OK)
        binary = NULL;
    free(theirs);
    return binary;
}

static bool is_program(const struct nm_spaces *spaces, pid_t tid, const char *path)
{
    char link[64], target[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    ssize_t size = readlink(link, target, sizeof target);
    const struct nm_binary *binary;
    struct nm_error ignored;
    return size > 0 && nm_span_equal(nm_span_of(target, (size_t)size), nm_span_of_text(path)) &&
           nm_coverage_binary(spaces->binaries, link, &binary, &ignored) == NM_OK &&
           binary == spaces->program;
}

static struct nm_probes *measure(struct nm_spaces *spaces, const struct nm_binary *binary,
                                 const char *path)
{
    for (size_t i = 0; i < spaces->measured.count; i++)
        if (spaces->measured.items[i]->tally.module->binary == binary)
            return spaces->measured.items[i];
    const struct nm_module *module;
    struct nm_probes *probes;
    struct nm_error err;
    if (nm_coverage_add_module(spaces->binaries, binary, &module, &err) != NM_OK ||
        nm_probes_new(path, module, &probes, &err) != NM_OK) {
        nm_warn("%s is not measured: %s", path, err.text);
        return NULL;
    }
    NM_PUSH(spaces->measured, probes);
    return probes;
}

static struct nm_function_hook find_hook(const struct nm_binary *binary, const char *function)
{
    uint64_t address = nm_symbols_find(binary, function);
    struct nm_span code = nm_binary_bytes(binary, address);
    return address != 0 && code.size > 0 ? (struct nm_function_hook){ address, code.bytes[0] }
                                         : (struct nm_function_hook){ 0 };
}

static struct nm_mapped_file examine(struct nm_spaces *spaces, pid_t tid, const char *path)
{
    bool program = is_program(spaces, tid, path), wanted = program || is_wanted(spaces, path);
    bool is_loader = strncmp(nm_path_name(path), "ld-", 3) == 0;
    bool has_exit = spaces->hooks_exit && (program || nm_library_is_named(path, "libc"));
    struct nm_mapped_file file = { 0 };
    if (wanted || is_loader || has_exit)
        file.binary = program ? spaces->program : open_mapped(spaces, tid, path);
    if (file.binary == NULL)
        return file;
    if (is_loader)
        file.hooks[NM_HOOKED_LOADER] = find_hook(file.binary, "_dl_debug_state");
    if (has_exit)
        file.hooks[NM_HOOKED_EXIT] = find_hook(file.binary, "_exit");
    /* The loader is already running when the first trap comes, too late to move its code. */
    if (wanted && !is_loader)
        file.probes = measure(spaces, file.binary, path);
    return file;
}

static const struct nm_mapped_file *find_file(struct nm_spaces *spaces, pid_t tid,
                                              struct nm_span path)
{
    uint64_t *place = nm_map_at(&spaces->file_by_path, nm_span_hash(path, 0));
    if (*place == 0) {
        struct nm_mapped_file file = examine(spaces, tid, nm_arena_text(&spaces->arena, path));
        NM_PUSH(spaces->files, file);
        *place = spaces->files.count;
    }
    return &spaces->files.items[*place - 1];
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void add_mapping(struct nm_spaces *spaces, struct nm_space *space, struct nm_span line)
{
    struct nm_cursor cursor = nm_cursor_over(line);
    struct nm_span words[5];
    for (size_t i = 0; i < NM_COUNT(words); i++)
        if (!nm_cursor_word(&cursor, &words[i]))
            return;
    struct nm_span path = nm_span_trim(nm_cursor_rest(&cursor));
    struct nm_span first = nm_span_slice(words[0], 0, nm_span_find(words[0], NM_SPAN("-")));
    uint64_t start, offset, bias;
    if (!nm_span_ends_with(words[1], NM_SPAN("xp")) || !nm_span_starts_with(path, NM_SPAN("/")) ||
        !nm_span_to_number(first, 16, &start) || !nm_span_to_number(words[2], 16, &offset))
        return;
    const struct nm_mapped_file *file = find_file(spaces, space->tid, path);
    if (file->binary == NULL || !nm_binary_bias(file->binary, start, offset, &bias))
        return;
    for (size_t i = 0; i < NM_HOOKED_KINDS; i++)
        if (file->hooks[i].address != 0)
            space->hooks[i] =
                (struct nm_function_hook){ bias + file->hooks[i].address, file->hooks[i].byte };
    if (file->probes != NULL) {
        struct nm_placement placement = { file->probes, bias };
        placement.area = nm_probes_find_area(&placement, space->memory);
        NM_PUSH(space->placements, placement);
    }
}

static struct nm_span read_proc(struct nm_spaces *spaces, pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    struct nm_error ignored;
    nm_buffer_clear(&spaces->text);
    if (nm_file_read(path, MAX_PROC_FILE, &spaces->text, &ignored) != NM_OK)
        nm_buffer_clear(&spaces->text);
    return nm_buffer_span(&spaces->text);
}

static pid_t find_parent(struct nm_spaces *spaces, pid_t tid)
{
    struct nm_cursor status = nm_cursor_over(read_proc(spaces, tid, "status"));
    struct nm_span label = NM_SPAN("\nPPid:"), word;
    uint64_t parent;
    return nm_cursor_skip(&status, nm_span_find(status.span, label)) &&
                   nm_cursor_skip(&status, label.size) && nm_cursor_word(&status, &word) &&
                   nm_span_to_number(word, 10, &parent)
               ? (pid_t)parent
               : 0;
}

static void drop(struct nm_space *space)
{
    if (space->tid != 0)
        close(space->memory);
    free(space->placements.items);
    *space = (struct nm_space){ 0 };
}

static bool load(struct nm_spaces *spaces, struct nm_space *space, pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    int memory = open(path, O_RDWR | O_CLOEXEC);
    if (memory < 0)
        return false;
    *space = (struct nm_space){ .tid = tid, .parent = find_parent(spaces, tid), .memory = memory };
    struct nm_cursor maps = nm_cursor_over(read_proc(spaces, tid, "maps"));
    for (struct nm_span line; nm_cursor_line(&maps, &line);)
        add_mapping(spaces, space, line);
    return true;
}

struct nm_space *nm_spaces_get(struct nm_spaces *spaces, pid_t tid)
{
    struct nm_space *space = spaces->cache;
    for (size_t i = 0; i < NM_CACHED_SPACES && space->tid != tid; i++)
        if (spaces->cache[i].tid == tid || spaces->cache[i].last_use < space->last_use)
            space = &spaces->cache[i];
    if (space->tid != tid) {
        drop(space);
        if (!load(spaces, space, tid))
            return NULL;
    }
    space->last_use = ++spaces->uses;
    return space;
}

void nm_spaces_forget(struct nm_spaces *spaces)
{
    for (size_t i = 0; i < NM_CACHED_SPACES; i++)
        drop(&spaces->cache[i]);
}

void nm_spaces_free(struct nm_spaces *spaces)
{
    nm_spaces_forget(spaces);
    for (size_t i = 0; i < spaces->measured.count; i++)
        nm_probes_free(spaces->measured.items[i]);
    free(spaces->measured.items);
    free(spaces->files.items);
    nm_map_free(&spaces->file_by_path);
    nm_buffer_free(&spaces->text);
    nm_arena_free(&spaces->arena);
}
