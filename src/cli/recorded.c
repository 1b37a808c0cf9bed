#include "cli/recorded.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/target_options.h"

static bool is_recorded(const char *name)
{
    static const char *const names[] = {
        "set",     "only",     "skip",        "port",           "cover-library",
        "method",  "executor", "filter",      "levels",         "without",
        "fail-on", "marking",  "state-group", "sequence-group", "tls",
    };
    return nm_names_have(&(struct nm_names){ (const char **)names, NM_COUNT(names) }, name);
}

void nm_record_options(const struct nm_args *args, struct nm_settings *settings)
{
    for (size_t i = 0; i < args->given.count; i++) {
        const struct nm_given_option *given = &args->given.items[i];
        if (is_recorded(given->option->name))
            NM_ARENA_PUSH(
                args->arena, settings->options,
                (struct nm_setting){ given->option->name, given->value ? given->value : "" });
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

static bool was_given(const struct nm_args *args, const struct nm_setting *setting)
{
    if (strcmp(setting->name, "set") != 0)
        return nm_args_has(args, setting->name);
    struct nm_names values = nm_args_all(args, "set");
    return nm_names_have(&values, setting->value);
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
    bool is_connected = nm_args_has(args, "connect");
    bool is_other_server = args->server != NULL && !is_recorded_command(args->server, settings);
    for (size_t i = 0; i < settings->options.count; i++) {
        const struct nm_setting *setting = &settings->options.items[i];
        bool is_of_server = !strcmp(setting->name, "port") || !strcmp(setting->name, "executor") ||
                            !strcmp(setting->name, "cover-library");
        if (!is_recorded(setting->name) || was_given(args, setting) ||
            (is_of_server && (is_connected || is_other_server)))
            continue;
        struct nm_given_option given;
        if (nm_args_make(command, setting->name, setting->value, &given))
            NM_ARENA_PUSH(args->arena, merged.given, given);
    }
    for (size_t i = 0; i < args->given.count; i++)
        NM_ARENA_PUSH(args->arena, merged.given, args->given.items[i]);
    return merged;
}

enum nm_status nm_target_or_recorded(const struct nm_args *args, const struct nm_settings *settings,
                                     struct nm_target_config *config, struct nm_error *err)
{
    if (args->server == NULL && !nm_args_has(args, "connect") && settings != NULL &&
        settings->command.count > 0) {
        struct nm_buffer line = { 0 };
        for (size_t i = 0; i < settings->command.count; i++) {
            nm_buffer_add_byte(&line, ' ');
            nm_text_shell_word(&line, settings->command.items[i]);
        }
        config->command = (char *const *)settings->command.items;
        config->folder = nm_path_is_folder(settings->folder) ? settings->folder : NULL;
        nm_note("server, as the campaign recorded it:%s%s%s", nm_buffer_text(&line),
                config->folder ? "\nin the folder " : "", config->folder ? config->folder : "");
        nm_buffer_free(&line);
    }
    return nm_target_config_from(args, config, err);
}
