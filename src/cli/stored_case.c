#include "cli/stored_case.h"

#include "base/clock.h"
#include "cli/protocol_options.h"
#include "cli/recorded.h"
#include "cli/target_options.h"
#include "inputs/case_protocol.h"
#include "inputs/history.h"
#include "message/case_file.h"
#include "protocol/compile.h"
#include "store/layout.h"
#include "triage/scrutiny.h"

#include <limits.h>

void nm_case_loader_free(struct nm_case_loader *loader)
{
    nm_protocol_free(loader->protocol);
    nm_overview_free(&loader->overview);
    if (loader->store != NULL)
        nm_store_close(loader->store);
    nm_buffer_free(&loader->text);
    nm_arena_free(&loader->arena);
}

static enum nm_status find_campaign(struct nm_case_loader *loader, const char *path,
                                    struct nm_error *err)
{
    const char *folder = nm_store_locate(path, &loader->arena);
    const char *open = loader->store != NULL ? nm_store_path(loader->store) : NULL;
    if (loader->has_target && (folder == open || (folder && open && strcmp(folder, open) == 0)))
        return NM_OK;
    nm_overview_free(&loader->overview);
    if (loader->store != NULL)
        nm_store_close(loader->store);
    loader->store = NULL;
    loader->protocol_key = 0;
    if (folder != NULL)
        NM_TRY(nm_store_open(folder, NM_STORE_READ, NULL, NM_SPAN(""), &loader->store, err));

    const struct nm_settings *settings = folder ? nm_store_settings(loader->store) : NULL;
    struct nm_args args =
        settings ? nm_args_with_recorded(loader->args, loader->command, settings) : *loader->args;
    loader->server = (struct nm_player_config){ .seed = nm_clock_nanoseconds() };
    NM_TRY(nm_target_or_recorded(&args, settings, &loader->server.target, err));
    nm_tls_from_args(&args, &loader->server);
    loader->server = nm_plain_config(loader->server);
    loader->has_target = true;
    return NM_OK;
}

static enum nm_status find_protocol(struct nm_case_loader *loader, const char *path,
                                    const struct nm_case_header *header, struct nm_error *err)
{
    uint64_t key = nm_span_hash(nm_span_of_text(header->protocol), header->transport + 1);
    for (size_t i = 0; i < header->settings.count; i++)
        key = nm_span_hash(nm_span_of_text(header->settings.items[i]), key);
    for (size_t i = 0; i < header->secrets.count; i++)
        key = nm_span_hash(nm_span_of_text(header->secrets.items[i]), key);
    if (key == loader->protocol_key)
        return NM_OK;
    nm_protocol_free(loader->protocol);
    loader->protocol = NULL;
    loader->protocol_key = key;
    return nm_case_protocol(path, header, nm_args_text(loader->args, NM_OPT_PROTOCOL),
                            nm_protocol_options(loader->args), &loader->protocol, err);
}

/* One of the heap guard's findings is shown as it was found. Any other case is played on a plain
 * server, and then under the guard. */
static unsigned ways_for(struct nm_case_loader *loader, const char *path)
{
    if (!loader->server.target.heap.is_wanted)
        return 0;
    char real[PATH_MAX], *slash = realpath(path, real) != NULL ? strrchr(real, '/') : NULL;
    struct nm_finding finding = { 0 };
    struct nm_error ignored;
    if (loader->store != NULL && slash != NULL) {
        *slash = '\0';
        if (nm_finding_read(loader->store, nm_path_name(real), &loader->arena, &finding,
                            &ignored) == NM_OK &&
            nm_ways_for_finding(&finding) != 0)
            return nm_ways_for_finding(&finding);
    }
    return NM_WAY_PLAIN | NM_WAYS_OF_MISUSE;
}

enum nm_status nm_case_load(struct nm_case_loader *loader, const char *path, struct nm_error *err)
{
    struct nm_arena *arena = &loader->arena;
    nm_arena_reset(arena);
    loader->scenario = (struct nm_scenario){ 0 };
    if (nm_path_is_folder(path))
        path = nm_arena_format(arena, "%s/case", path);
    loader->path = path;
    nm_buffer_clear(&loader->text);
    NM_TRY(nm_file_read(path, NM_MAX_CASE_FILE_SIZE, &loader->text, err));
    struct nm_span text = nm_arena_copy(arena, nm_buffer_span(&loader->text));
    struct nm_case_header header;
    NM_TRY(nm_case_read_header(arena, path, text, &header, err));
    NM_TRY(find_campaign(loader, path, err));
    NM_TRY(find_protocol(loader, path, &header, err));
    loader->server.protocol = loader->protocol;
    loader->ways = ways_for(loader, path);

    struct nm_case test;
    NM_TRY(nm_history_read(path, loader->protocol, arena, &loader->scenario, err));
    NM_TRY(nm_case_read(arena, loader->protocol, path, text, &test, err));
    NM_ARENA_PUSH(arena, loader->scenario, test);
    return NM_OK;
}

static const char *folder_name(const char *path, struct nm_arena *arena)
{
    char *whole = realpath(path, NULL), *slash = whole != NULL ? strrchr(whole, '/') : NULL;
    if (slash != NULL)
        *slash = '\0';
    const char *name =
        nm_arena_text(arena, nm_span_of_text(slash != NULL ? nm_path_name(whole) : ""));
    free(whole);
    return name;
}

struct nm_precedent nm_case_precedent(struct nm_case_loader *loader)
{
    struct nm_overview *overview = &loader->overview;
    struct nm_error ignored; /* then nothing is known */
    const char *folder = folder_name(loader->path, &loader->arena);
    struct nm_precedent precedent = { .is_kept_case = strcmp(folder, NM_CORPUS) == 0 };
    if (loader->store == NULL ||
        (overview->path == NULL && nm_overview_read(overview, loader->store, &ignored) != NM_OK))
        return precedent;
    for (size_t i = 0; i < overview->total.states.count; i++)
        if (!overview->total.states.items[i].reached)
            NM_ARENA_PUSH(&loader->arena, precedent.unreached,
                          overview->total.states.items[i].name);
    for (size_t i = 0; i < overview->findings.count; i++)
        if (strcmp(overview->findings.items[i].finding.id, folder) == 0 &&
            strcmp(nm_path_name(loader->path), "case") == 0)
            precedent.replies = overview->findings.items[i].finding.replies;
    return precedent;
}
