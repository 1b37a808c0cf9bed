#include "inputs/rfcs.h"

#include "formats/capture/frames.h"
#include "inputs/files.h"

#include <stdio.h>

/* Room for the top of a first page. */
enum { FRONT_SIZE = 4096 };

bool nm_input_is_rfc(const char *path)
{
    FILE *file = nm_input_is_regular(path) ? fopen(path, "rbe") : NULL;
    if (file == NULL)
        return false;
    uint8_t bytes[FRONT_SIZE];
    struct nm_span front = nm_span_of(bytes, fread(bytes, 1, sizeof bytes, file));
    fclose(file);
    return !nm_is_capture(front) && nm_rfc_recognize(path, front);
}

enum nm_status nm_input_rfcs(struct nm_names paths, struct nm_arena *arena,
                             const struct nm_rfc **out, struct nm_error *err)
{
    struct nm_rfc *rfcs = NM_NEW(arena, struct nm_rfc, paths.count + 1);
    struct nm_buffer content = { 0 };
    enum nm_status status = NM_OK;
    for (size_t i = 0; status == NM_OK && i < paths.count; i++) {
        nm_buffer_clear(&content);
        status = nm_file_read(paths.items[i], NM_RFC_LIMIT, &content, err);
        if (status == NM_OK)
            status = nm_rfc_read(paths.items[i], nm_arena_copy(arena, nm_buffer_span(&content)),
                                 arena, &rfcs[i], err);
    }
    nm_buffer_free(&content);
    *out = rfcs;
    return status;
}
