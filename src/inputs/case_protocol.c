#include "inputs/case_protocol.h"

#include "base/log.h"
#include "inputs/stored_protocol.h"
#include "protocol/builtin.h"
#include "store/layout.h"

/* A case is in OUT/corpus, or in OUT/findings/ID. */
static const char *campaign_description(struct nm_arena *arena, const char *path)
{
    static const char *const ways_up[] = { "../", "../../" };
    int folder = (int)(nm_path_name(path) - path);
    for (size_t i = 0; i < NM_COUNT(ways_up); i++) {
        const char *candidate =
            nm_arena_format(arena, "%.*s%s" NM_DESCRIPTION_FILE, folder, path, ways_up[i]);
        if (nm_path_exists(candidate))
            return candidate;
    }
    return NULL;
}

static enum nm_status find(const char *path, const struct nm_case_header *header, const char *named,
                           struct nm_compile_options options, struct nm_arena *arena,
                           struct nm_protocol **out, struct nm_error *err)
{
    if (named != NULL)
        return nm_protocol_load(named, &options, out, err);
    options.no_files = true; /* a campaign may come from a stranger */

    const char *description = campaign_description(arena, path);
    if (description != NULL) {
        options.secrets = nm_builtin_secrets(header->protocol, arena);
        NM_TRY(nm_protocol_load(description, &options, out, err));
        if (strcmp((*out)->name, header->protocol) == 0)
            return NM_OK;
        nm_protocol_free(*out);
    }
    for (const struct nm_builtin *builtin = nm_builtins; builtin->name != NULL; builtin++)
        if (strcmp(builtin->name, header->protocol) == 0)
            return nm_protocol_load(builtin->name, &options, out, err);
    nm_warn(
        "%s: no description of %s was found, so the stored bytes are used, with no live tokens; "
        "name one with --protocol",
        path, header->protocol);
    *out = nm_protocol_bare(header->protocol, header->transport, header->port);
    return NM_OK;
}

enum nm_status nm_case_protocol(const char *path, const struct nm_case_header *header,
                                const char *named, struct nm_compile_options options,
                                struct nm_protocol **out, struct nm_error *err)
{
    struct nm_arena arena = { 0 };
    struct nm_names given = options.settings;
    options.settings = (struct nm_names){ 0 };
    for (size_t i = 0; i < header->settings.count; i++)
        NM_ARENA_PUSH(&arena, options.settings, header->settings.items[i]);
    for (size_t i = 0; i < header->secrets.count; i++)
        nm_add_stored_setting(path, header->secrets.items[i], &arena, &options.settings);
    for (size_t i = 0; i < given.count; i++)
        NM_ARENA_PUSH(&arena, options.settings, given.items[i]);
    options.ignore_unknown_settings = true;
    options.stored_settings = &header->settings;
    enum nm_status status = find(path, header, named, options, &arena, out, err);
    nm_arena_free(&arena);
    return status;
}
