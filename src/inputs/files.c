#include "inputs/files.h"

#include "base/map.h"
#include "base/rng.h"
#include "inputs/history.h"
#include "message/case_file.h"

#include <stdio.h>
#include <sys/stat.h>

enum { DEEPEST_FOLDER = 16 };

/* A folder that has the first two names stands for the rest. */
static const struct {
    const char *marks[2];
    const char *inputs[2];
} own_folders[] = {
    { { "summary.json", "corpus" }, { "corpus", "findings" } },
    { { "report.txt", "case" }, { "case" } },
};

struct walk {
    struct nm_arena *arena;
    struct nm_map folders_seen; /* links can make a loop */
    struct nm_names *out;
};

static const char *inside(struct nm_arena *arena, const char *folder, const char *name)
{
    bool has_slash = nm_span_ends_with(nm_span_of_text(folder), NM_SPAN("/"));
    return nm_arena_format(arena, "%s%s%s", folder, has_slash ? "" : "/", name);
}

static enum nm_status list_inputs(struct nm_arena *arena, const char *folder,
                                  struct nm_names *names, struct nm_error *err)
{
    for (size_t i = 0; i < NM_COUNT(own_folders); i++) {
        if (!nm_path_exists(inside(arena, folder, own_folders[i].marks[0])) ||
            !nm_path_exists(inside(arena, folder, own_folders[i].marks[1])))
            continue;
        for (size_t n = 0; n < 2 && own_folders[i].inputs[n] != NULL; n++)
            NM_ARENA_PUSH(arena, *names, own_folders[i].inputs[n]);
        return NM_OK;
    }
    return nm_folder_list(folder, arena, names, err);
}

static enum nm_status walk_path(struct walk *walk, const char *path, struct nm_error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NM_OK; /* a dangling link, or a running fuzzer's file that has gone */
    if (S_ISREG(status.st_mode))
        NM_ARENA_PUSH(walk->arena, *walk->out, path);
    if (!S_ISDIR(status.st_mode) ||
        !nm_map_add(&walk->folders_seen, nm_mix(status.st_dev, status.st_ino)))
        return NM_OK;
    struct nm_names names = { 0 };
    NM_TRY(list_inputs(walk->arena, path, &names, err));
    for (size_t i = 0; i < names.count; i++)
        NM_TRY(walk_path(walk, inside(walk->arena, path, names.items[i]), err));
    return NM_OK;
}

enum nm_status nm_input_files(const char *path, struct nm_arena *arena, struct nm_names *out,
                              struct nm_error *err)
{
    if (!nm_path_is_folder(path)) {
        NM_ARENA_PUSH(arena, *out, path);
        return NM_OK;
    }
    struct walk walk = { .arena = arena, .out = out };
    enum nm_status status = walk_path(&walk, path, err);
    nm_map_free(&walk.folders_seen);
    return status;
}

static bool is_case_file(const char *path)
{
    uint8_t start[256];
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return false;
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return nm_case_text_recognised(nm_span_of(start, size));
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_FOLDER */
static enum nm_status gather(const char *path, size_t depth, struct nm_arena *arena,
                             struct nm_names *cases, struct nm_error *err)
{
    if (!nm_path_is_folder(path)) {
        if (depth == 0 || strcmp(nm_path_name(path), "case") == 0 ||
            (!nm_history_is_named(path) && is_case_file(path)))
            NM_ARENA_PUSH(arena, *cases, path);
        return NM_OK;
    }
    if (depth == DEEPEST_FOLDER)
        return nm_fail(err, NM_BAD_INPUT, "%s: folders may nest %d deep at most", path,
                       DEEPEST_FOLDER);
    struct nm_names names;
    NM_TRY(nm_folder_list(path, arena, &names, err));
    for (size_t i = 0; i < names.count; i++)
        NM_TRY(gather(inside(arena, path, names.items[i]), depth + 1, arena, cases, err));
    return NM_OK;
}

enum nm_status nm_case_files(const char *path, struct nm_arena *arena, struct nm_names *out,
                             struct nm_error *err)
{
    return gather(path, 0, arena, out, err);
}

bool nm_input_is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}
