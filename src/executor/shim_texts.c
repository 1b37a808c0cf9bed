#include "executor/shim_texts.h"

#include "base/log.h"

#include <unistd.h>

/* The loader knows a library by a link such as libx.so.1, where the user may name libx.so.1.2. */
static struct nm_span short_name(const char *given)
{
    const char *name = nm_path_name(given), *suffix = strstr(name, ".so.");
    return nm_span_of(name, suffix ? (size_t)(suffix - name) + strlen(".so") : strlen(name));
}

enum nm_status nm_shim_texts_name(struct nm_shared *shared, struct nm_names added,
                                  struct nm_names removed, struct nm_error *err)
{
    if (added.count + removed.count > NM_MAX_NAMED_FILES)
        return nm_fail(err, NM_BAD_INPUT, "at most %d files can be named to cover or not",
                       NM_MAX_NAMED_FILES);
    for (size_t i = 0; i < added.count + removed.count; i++) {
        struct nm_named_file *file = &shared->named_files[i];
        const char *given = i < added.count ? added.items[i] : removed.items[i - added.count];
        struct nm_span name = short_name(given);
        if (name.size == 0 || name.size >= sizeof file->name)
            return nm_fail(err, NM_BAD_INPUT, "'%s' is not the name of a library or a program",
                           given);
        memcpy(file->name, name.bytes, name.size);
        file->is_left_out = i >= added.count;
    }
    return NM_OK;
}

static void note_named_files(const struct nm_shim_texts *texts)
{
    const struct nm_named_file *files = texts->breakpoints->shared->named_files;
    for (size_t i = 0; i < NM_MAX_NAMED_FILES && files[i].name[0] != '\0'; i++)
        if (files[i].is_loaded)
            nm_coverage_note_loaded(texts->coverage, i);
}

static const struct nm_binary *open_binary(struct nm_coverage *coverage, struct nm_server *server,
                                           const struct nm_shared_text *text)
{
    char path[sizeof text->path + 1] = "";
    memcpy(path, text->path, sizeof text->path);
    const struct nm_binary *binary;
    struct nm_error err;
    int fd = nm_server_open_file(server, path);
    enum nm_status status = fd < 0 ? nm_coverage_binary(coverage, path, &binary, &err)
                                   : nm_coverage_binary_at(coverage, fd, path, &binary, &err);
    if (fd >= 0)
        close(fd);
    if (status != NM_OK && text->serves)
        nm_warn("no coverage of %s: %s", path, err.text);
    return status == NM_OK ? binary : NULL;
}

bool nm_shim_texts_open(struct nm_shim_texts *texts, struct nm_server *server)
{
    const struct nm_shared *shared = texts->breakpoints->shared;
    uint32_t before = texts->count, count = shared->text_count;
    note_named_files(texts);
    for (; texts->count < NM_MIN(count, (uint32_t)NM_MAX_TEXTS); texts->count++) {
        texts->binaries[texts->count] =
            open_binary(texts->coverage, server, &shared->texts[texts->count]);
        texts->is_settled[texts->count] = texts->binaries[texts->count] == NULL;
    }
    return texts->count > before;
}

static enum nm_status cover(struct nm_shim_texts *texts, uint32_t text, struct nm_error *err)
{
    const struct nm_module *module;
    NM_TRY(nm_coverage_add_module(texts->coverage, texts->binaries[text], &module, err));
    if (!nm_breakpoints_add(texts->breakpoints, text, module))
        return nm_fail(err, NM_BAD_SERVER, "the file differs from the code that is running");
    return NM_OK;
}

static bool is_known(const struct nm_shim_texts *texts, uint32_t text)
{
    for (size_t i = 0; i < nm_coverage_module_count(texts->coverage); i++)
        if (nm_coverage_module(texts->coverage, i)->binary == texts->binaries[text])
            return true;
    return false;
}

/* Programs first, and not by the order of loading, which may vary from one start to the next. */
static int compare_texts(const void *left, const void *right, void *context)
{
    const struct nm_shim_texts *texts = context;
    const struct nm_shared_text *shared = texts->breakpoints->shared->texts;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (shared[a].is_program != shared[b].is_program)
        return shared[a].is_program ? -1 : 1;
    return strcmp(texts->binaries[a]->path, texts->binaries[b]->path);
}

static void settle(struct nm_shim_texts *texts, struct nm_server *server, bool is_start)
{
    struct nm_breakpoints *set = texts->breakpoints;
    uint32_t due[NM_MAX_TEXTS], count = 0;
    for (uint32_t i = 0; i < texts->count; i++) {
        if (texts->is_settled[i])
            continue;
        if (set->texts[i].has_tripped || (is_start && set->shared->texts[i].serves) ||
            is_known(texts, i))
            due[count++] = i;
        else if (set->texts[i].tripwires.count == 0)
            texts->is_settled[i] = !nm_breakpoints_add_tripwires(set, i, texts->binaries[i]);
    }
    qsort_r(due, count, sizeof *due, compare_texts, texts);
    for (uint32_t i = 0; i < count; i++) {
        struct nm_error err;
        texts->is_settled[due[i]] = true;
        nm_breakpoints_remove_tripwires(set, due[i]);
        if (cover(texts, due[i], &err) != NM_OK)
            nm_warn("no coverage of %s: %s", texts->binaries[due[i]]->path, err.text);
    }
    nm_breakpoints_finish_moves(set, server);
}

void nm_shim_texts_start(struct nm_shim_texts *texts, struct nm_server *server)
{
    settle(texts, server, true);
    nm_coverage_fix_identity(texts->coverage);
}

bool nm_shim_texts_follow(struct nm_shim_texts *texts, struct nm_server *server)
{
    bool has_news = nm_shim_texts_open(texts, server) || texts->breakpoints->has_tripped;
    texts->breakpoints->has_tripped = false;
    if (has_news)
        settle(texts, server, false);
    return has_news;
}
