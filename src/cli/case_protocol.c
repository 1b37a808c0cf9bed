#include "cli/case_protocol.h"

#include "base/log.h"
#include "cli/protocol_options.h"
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

enum nm_status nm_case_protocol(const struct nm_args *args, const char *path,
                                const struct nm_case_header *header, struct nm_protocol **out,
                                struct nm_error *err)
{
    struct nm_compile_options options = nm_protocol_options(args);
    struct nm_names given = options.settings;
    options.settings = (struct nm_names){ 0 };
    for (size_t i = 0; i < header->settings.count; i++)
        NM_ARENA_PUSH(args->arena, options.settings, header->settings.items[i]);
    for (size_t i = 0; i < given.count; i++)
        NM_ARENA_PUSH(args->arena, options.settings, given.items[i]);
    options.ignore_unknown_settings = true;
    const char *named = nm_args_text(args, "protocol");
    if (named != NULL)
        return nm_protocol_load(named, &options, out, err);
    options.no_files = true; /* a campaign may come from a stranger */

    const char *description = campaign_description(args->arena, path);
    if (description != NULL) {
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
