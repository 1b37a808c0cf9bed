#include "cli/recorded.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/target_options.h"

void nm_record_options(const struct nm_args *args, struct nm_settings *settings)
{
    for (size_t i = 0; i < args->given.count; i++) {
        const struct nm_given_option *given = &args->given.items[i];
        const struct nm_option *option = &nm_options[given->id];
        if (option->storage != NM_NOT_STORED)
            NM_ARENA_PUSH(args->arena, settings->options,
                          (struct nm_setting){ option->name, given->value ? given->value : "" });
    }
}

/* The ids and not their file, which another machine may lack. */
static const char ignored_id[] = "ignored-id";

void nm_record_ignored(const struct nm_names *ids, struct nm_arena *arena,
                       struct nm_settings *settings)
{
    for (size_t i = 0; i < ids->count; i++)
        NM_ARENA_PUSH(arena, settings->options, (struct nm_setting){ ignored_id, ids->items[i] });
}

struct nm_names nm_recorded_ignored(const struct nm_settings *settings, struct nm_arena *arena)
{
    struct nm_names ids = { 0 };
    for (size_t i = 0; i < settings->options.count; i++) {
        const struct nm_setting *setting = &settings->options.items[i];
        if (strcmp(setting->name, ignored_id) == 0)
            NM_ARENA_PUSH(arena, ids, nm_arena_text(arena, nm_span_of_text(setting->value)));
    }
    return ids;
}

static bool was_given(const struct nm_args *args, const struct nm_given_option *recorded)
{
    if (recorded->id != NM_OPT_SET)
        return nm_args_has(args, recorded->id);
    struct nm_names values = nm_args_all(args, NM_OPT_SET);
    return nm_names_have(&values, recorded->value);
}

static bool is_recorded_command(char *const *command, const struct nm_settings *settings)
{
    for (size_t i = 0; i < settings->command.count; i++)
        if (command[i] == NULL || strcmp(command[i], settings->command.items[i]) != 0)
            return false;
    return command[settings->command.count] == NULL;
}

struct nm_args nm_args_with_recorded(const struct nm_args *args, const struct nm_command *command,
                                     const struct nm_settings *settings)
{
    struct nm_args merged = *args;
    memset(&merged.given, 0, sizeof merged.given);
    bool is_other_server = nm_args_has(args, NM_OPT_CONNECT) ||
                           (args->server != NULL && !is_recorded_command(args->server, settings));
    for (size_t i = 0; i < settings->options.count; i++) {
        const struct nm_setting *setting = &settings->options.items[i];
        struct nm_given_option given;
        if (!nm_args_make(command, setting->name, setting->value, &given) ||
            was_given(args, &given))
            continue;
        if (nm_options[given.id].server == NM_FOR_CONNECTED_SERVER &&
            !nm_args_has(args, NM_OPT_CONNECT))
            continue;
        enum nm_option_storage storage = nm_options[given.id].storage;
        if (storage == NM_STORED || (storage == NM_STORED_FOR_SERVER && !is_other_server))
            NM_ARENA_PUSH(args->arena, merged.given, given);
    }
    for (size_t i = 0; i < args->given.count; i++)
        NM_ARENA_PUSH(args->arena, merged.given, args->given.items[i]);
    return merged;
}

enum nm_status nm_target_or_recorded(const struct nm_args *args, const struct nm_settings *settings,
                                     struct nm_target_config *config, struct nm_error *err)
{
    if (args->server == NULL && !nm_args_has(args, NM_OPT_CONNECT) && settings != NULL &&
        settings->command.count > 0) {
        struct nm_buffer line = { 0 };
        nm_text_shell_words(&line, settings->command.items, settings->command.count);
        config->command = (char *const *)settings->command.items;
        config->folder = nm_path_is_folder(settings->folder) ? settings->folder : NULL;
        nm_note("server, as the campaign recorded it:%s%s%s", nm_buffer_text(&line),
                config->folder ? "\nin the folder " : "", config->folder ? config->folder : "");
        nm_buffer_free(&line);
    }
    return nm_target_config_from(args, config, err);
}
