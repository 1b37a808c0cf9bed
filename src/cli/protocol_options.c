#include "cli/protocol_options.h"

#include "base/cursor.h"
#include "crypto/hooks.h"
#include "message/verify.h"

enum { LARGEST_VALUE_FILE = 1 << 20 };

static enum nm_status first_line(const char *path, struct nm_arena *arena, const char **out,
                                 struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    enum nm_status status = nm_file_read(path, LARGEST_VALUE_FILE, &text, err);
    struct nm_cursor lines = nm_cursor_over(nm_span_skip_bom(nm_buffer_span(&text)));
    struct nm_span line = NM_SPAN("");
    if (status == NM_OK && (!nm_cursor_saved_line(&lines, &line) || line.size == 0))
        status = nm_fail(err, NM_BAD_INPUT, "%s: the first line is empty", path);
    if (status == NM_OK && memchr(line.bytes, 0, line.size) != NULL)
        status = nm_fail(err, NM_BAD_INPUT,
                         "%s: the value holds a zero byte; save the file as UTF-8", path);
    *out = nm_arena_text(arena, line);
    nm_buffer_free(&text);
    return status;
}

static enum nm_status fetch(struct nm_given_option *given, struct nm_arena *arena,
                            struct nm_error *err)
{
    const char *equals = strchr(given->value, '='), *value;
    if (equals == NULL)
        return nm_fail(err, NM_BAD_INPUT, "expected %s", nm_options[given->id].value);
    if (given->id == NM_OPT_SET_FILE) {
        NM_TRY(first_line(equals + 1, arena, &value, err));
    } else {
        /* A CI job that lacks a secret gets an empty variable. */
        value = getenv(equals + 1);
        if (value == NULL || *value == '\0')
            return nm_fail(err, NM_BAD_INPUT,
                           "the variable is empty or not set; give its name, with no $");
    }
    given->id = NM_OPT_SET;
    given->value =
        nm_arena_format(arena, "%.*s=%s", (int)(equals - given->value), given->value, value);
    return NM_OK;
}

enum nm_status nm_settings_fetch(struct nm_args *args, struct nm_error *err)
{
    for (size_t i = 0; i < args->given.count; i++) {
        struct nm_given_option *given = &args->given.items[i];
        if ((given->id == NM_OPT_SET_FILE || given->id == NM_OPT_SET_ENV) &&
            fetch(given, args->arena, err) != NM_OK) {
            /* What follows the name may be the secret itself, typed by mistake. */
            nm_error_prefix(err, "--%s %.*s", nm_options[given->id].name,
                            (int)strcspn(given->value, "="), given->value);
            return NM_BAD_INPUT;
        }
    }
    /* As settings, they are stored with campaigns and cases. */
    if (nm_args_has(args, NM_OPT_PLAY) && nm_args_choice(args, NM_OPT_PLAY) == 1)
        NM_ARENA_PUSH(args->arena, args->given,
                      (struct nm_given_option){ NM_OPT_SET, NM_PLAYING_SERVER });
    if (nm_args_has(args, NM_OPT_TRANSPORT)) {
        const char *setting =
            nm_arena_format(args->arena, "transport=%s", nm_args_text(args, NM_OPT_TRANSPORT));
        NM_ARENA_PUSH(args->arena, args->given, (struct nm_given_option){ NM_OPT_SET, setting });
    }
    return NM_OK;
}

struct nm_compile_options nm_protocol_options(const struct nm_args *args)
{
    return (struct nm_compile_options){ .hooks = nm_hook_families,
                                        .verify = nm_protocol_verify,
                                        .settings = nm_args_all(args, NM_OPT_SET),
                                        .only = nm_args_list(args, NM_OPT_ONLY),
                                        .skip = nm_args_list(args, NM_OPT_SKIP) };
}

enum nm_status nm_protocol_from_args(const char *operand, const struct nm_args *args,
                                     struct nm_protocol **out, struct nm_error *err)
{
    struct nm_compile_options options = nm_protocol_options(args);
    return nm_protocol_load(operand, &options, out, err);
}
