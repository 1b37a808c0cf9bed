#include "cli/outputs.h"

#include "base/map.h"

#include <stdio.h>
#include <sys/stat.h>

/* By identity, so that no link or other spelling of a path gets past. */
static struct nm_map inputs;

void nm_outputs_watch_inputs(const struct nm_args *args)
{
    for (size_t i = 0; i < args->operands.count; i++)
        nm_outputs_protect(args->operands.items[i]);
    for (char *const *word = args->server; word != NULL && *word != NULL; word++)
        nm_outputs_protect(*word);
    nm_file_note_reads(&inputs);
}

void nm_outputs_protect(const char *path)
{
    nm_map_add(&inputs, nm_file_identity(path));
}

static enum nm_status check(const char *path, bool may_replace, struct nm_error *err)
{
    struct stat about;
    if (lstat(path, &about) != 0)
        return NM_OK;
    bool leads_somewhere = stat(path, &about) == 0;
    if (leads_somewhere && S_ISDIR(about.st_mode))
        return nm_fail(err, NM_BAD_INPUT, "%s is a folder; name a file", path);
    if (leads_somewhere && !S_ISREG(about.st_mode))
        return NM_OK; /* a pipe or a device loses nothing */
    if (leads_somewhere && nm_map_find(&inputs, nm_file_identity(path)) != NULL)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s is an input of this command, and is never overwritten; choose another "
                       "place for the result",
                       path);
    if (!may_replace)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s already exists; choose another place for the result, or replace it "
                       "with --force",
                       path);
    return NM_OK;
}

enum nm_status nm_output_check(const struct nm_args *args, const char *path, struct nm_error *err)
{
    return check(path, nm_args_has(args, NM_OPT_FORCE), err);
}

static bool starts_with_any(const char *path, const char *const *starts)
{
    struct stat about;
    FILE *file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "rbe") : NULL;
    if (file == NULL)
        return false;
    uint8_t bytes[32];
    struct nm_span start = nm_span_of(bytes, fread(bytes, 1, sizeof bytes, file));
    fclose(file);
    while (*starts != NULL && !nm_span_starts_with(start, nm_span_of_text(*starts)))
        starts++;
    return *starts != NULL || about.st_size == 0;
}

enum nm_status nm_output_check_repeated(const struct nm_args *args, const char *path,
                                        const char *const *starts, struct nm_error *err)
{
    return check(path, nm_args_has(args, NM_OPT_FORCE) || starts_with_any(path, starts), err);
}
