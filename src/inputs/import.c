#include "inputs/import.h"

#include "base/log.h"
#include "formats/boofuzz/boofuzz.h"
#include "formats/capture/frames.h"
#include "formats/foreign.h"
#include "inputs/files.h"
#include "inputs/learning.h"
#include "inputs/rfcs.h"

struct scripts {
    struct nm_script *items;
    size_t count, capacity;
};

/* Appends the file if it is a script. What cannot be read is left for the reader of inputs to
 * report. A script is known by content, but one named .py is never a session. */
static bool take_script(const char *path, struct nm_arena *arena, struct scripts *scripts)
{
    struct nm_buffer content = { 0 };
    struct nm_error ignored;
    bool is_python = nm_span_ends_with(nm_span_of_text(path), NM_SPAN(".py"));
    bool is_script =
        nm_file_read(path, NM_SCRIPT_LIMIT * (is_python ? 16 : 1), &content, &ignored) == NM_OK &&
        !nm_is_capture(nm_buffer_span(&content)) &&
        nm_refuse_foreign(nm_buffer_span(&content), &ignored) == NM_OK &&
        (is_python || nm_boofuzz_recognize(nm_buffer_span(&content)));
    if (is_script)
        NM_ARENA_PUSH(arena, *scripts,
                      (struct nm_script){ path, nm_arena_copy(arena, nm_buffer_span(&content)) });
    nm_buffer_free(&content);
    return is_script;
}

static enum nm_status import_scripts(const struct scripts *scripts, const char *name,
                                     struct nm_arena *arena, struct nm_buffer *out,
                                     struct nm_error *err)
{
    struct nm_import import;
    NM_TRY(nm_boofuzz_import(scripts->items, scripts->count, name, arena, &import, err));
    for (size_t i = 0; i < import.losses.count; i++) {
        const struct nm_import_loss *loss = &import.losses.items[i];
        nm_warn("%s:%u: %s", loss->path, loss->line, loss->text);
    }
    nm_buffer_add(out, import.description);
    return NM_OK;
}

static enum nm_status import_rfcs(struct nm_names files, const char *name, struct nm_arena *arena,
                                  struct nm_buffer *out, struct nm_error *err)
{
    for (size_t i = 0; i < files.count; i++)
        if (!nm_input_is_rfc(files.items[i]))
            return nm_fail(err, NM_BAD_INPUT,
                           "%s is not an RFC, and other inputs are; import them separately",
                           files.items[i]);
    const struct nm_rfc *rfcs;
    NM_TRY(nm_input_rfcs(files, arena, &rfcs, err));
    return nm_rfc_draft(rfcs, files.count, name, arena, out, err);
}

enum nm_status nm_inputs_import(const struct nm_inputs *inputs, const char *name,
                                struct nm_buffer *out, struct nm_error *err)
{
    struct nm_names files = { 0 };
    for (size_t i = 0; i < inputs->paths.count; i++)
        NM_TRY(nm_input_files(inputs->paths.items[i], inputs->arena, &files, err));
    for (size_t i = 0; i < files.count; i++)
        if (nm_input_is_rfc(files.items[i]))
            return import_rfcs(files, name, inputs->arena, out, err);

    struct scripts scripts = { 0 };
    const char *other = NULL;
    for (size_t i = 0; i < files.count; i++) {
        /* A pipe can be read only once. */
        if (!nm_input_is_regular(files.items[i]) ||
            !take_script(files.items[i], inputs->arena, &scripts))
            other = files.items[i];
    }
    if (scripts.count > 0 && other != NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s is a script and %s is not; import them separately",
                       scripts.items[0].path, other);
    if (scripts.count > 0)
        return import_scripts(&scripts, name, inputs->arena, out, err);

    return nm_inputs_describe(inputs, name, out, err);
}
