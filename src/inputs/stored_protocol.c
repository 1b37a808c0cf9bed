#include "inputs/stored_protocol.h"

#include "crypto/hooks.h"
#include "protocol/builtin.h"
#include "store/layout.h"

struct nm_names nm_stored_settings(const struct nm_store *store, struct nm_arena *arena)
{
    const struct nm_settings *stored = nm_store_settings(store);
    struct nm_names settings = { 0 };
    for (size_t i = 0; i < stored->options.count; i++)
        if (strcmp(stored->options.items[i].name, "set") == 0)
            NM_ARENA_PUSH(arena, settings, stored->options.items[i].value);
    return settings;
}

void nm_add_stored_setting(const char *path, const char *name, struct nm_arena *arena,
                           struct nm_names *settings)
{
    const char *folder = nm_store_locate(path, arena), *start = nm_arena_format(arena, "%s=", name);
    struct nm_store *store;
    struct nm_error ignored; /* what needs the value says that it is missing */
    if (folder == NULL ||
        nm_store_open(folder, NM_STORE_READ, NULL, NM_SPAN(""), &store, &ignored) != NM_OK)
        return;
    struct nm_names stored = nm_stored_settings(store, arena);
    for (size_t i = 0; i < stored.count; i++)
        if (strncmp(stored.items[i], start, strlen(start)) == 0)
            NM_ARENA_PUSH(arena, *settings, nm_arena_text(arena, nm_span_of_text(stored.items[i])));
    nm_store_close(store);
}

struct nm_names nm_builtin_secrets(const char *name, struct nm_arena *arena)
{
    struct nm_names secrets = { 0 };
    const struct nm_builtin *builtin = nm_builtins;
    while (builtin->name != NULL && strcmp(builtin->name, name) != 0)
        builtin++;
    struct nm_protocol *protocol;
    struct nm_error ignored;
    if (builtin->name == NULL ||
        nm_protocol_load(name, &(struct nm_compile_options){ nm_hook_families }, &protocol,
                         &ignored) != NM_OK)
        return secrets;
    for (size_t i = 0; i < protocol->params.count; i++)
        if (protocol->params.items[i].secret)
            NM_ARENA_PUSH(arena, secrets,
                          nm_arena_text(arena, nm_span_of_text(protocol->params.items[i].name)));
    nm_protocol_free(protocol);
    return secrets;
}

enum nm_status nm_stored_protocol(const struct nm_store *store, struct nm_compile_options options,
                                  struct nm_protocol **out, struct nm_error *err)
{
    struct nm_arena arena = { 0 };
    const char *path = nm_arena_format(&arena, "%s/" NM_DESCRIPTION_FILE, nm_store_path(store));
    options.no_files = true; /* a campaign may come from a stranger */
    options.secrets = nm_builtin_secrets(nm_store_settings(store)->protocol, &arena);
    enum nm_status status =
        nm_protocol_compile(path, nm_store_description(store), &options, out, err);
    nm_arena_free(&arena);
    return status;
}
