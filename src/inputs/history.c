#include "inputs/history.h"

#include "message/case_file.h"

#include <errno.h>
#include <unistd.h>

#define MARK "history-"

const char *nm_history_path(const char *case_path, size_t number, struct nm_arena *arena)
{
    const char *name = nm_path_name(case_path);
    return strcmp(name, "case") == 0 ? nm_arena_format(arena, "%.*s" MARK "%zu",
                                                       (int)(name - case_path), case_path, number)
                                     : nm_arena_format(arena, "%s." MARK "%zu", case_path, number);
}

bool nm_history_is_named(const char *path)
{
    const char *name = nm_path_name(path);
    return strncmp(name, MARK, strlen(MARK)) == 0 || strstr(name, "." MARK) != NULL;
}

enum nm_status nm_history_read(const char *case_path, const struct nm_protocol *protocol,
                               struct nm_arena *arena, struct nm_scenario *out,
                               struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    enum nm_status status = NM_OK;
    for (size_t number = 1; status == NM_OK; number++) {
        const char *path = nm_history_path(case_path, number, arena);
        if (!nm_path_exists(path))
            break;
        struct nm_case test;
        nm_buffer_clear(&text);
        status = nm_file_read(path, NM_MAX_CASE_FILE_SIZE, &text, err);
        if (status == NM_OK)
            status = nm_case_read(arena, protocol, path,
                                  nm_arena_copy(arena, nm_buffer_span(&text)), &test, err);
        if (status == NM_OK)
            NM_ARENA_PUSH(arena, *out, test);
    }
    nm_buffer_free(&text);
    return status;
}

enum nm_status nm_history_write(const char *case_path, const struct nm_scenario *scenario,
                                struct nm_arena *arena, struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    enum nm_status status = NM_OK;
    /* A case from a capture may hold a secret outside of its field. */
    unsigned mode = scenario->items[0].protocol->has_stand_ins ? 0600 : 0666;
    for (size_t number = 1; status == NM_OK && number <= scenario->count; number++) {
        nm_buffer_clear(&text);
        nm_case_write(&scenario->items[number - 1], NULL, &text);
        status = nm_file_write_with_mode(
            number == scenario->count ? case_path : nm_history_path(case_path, number, arena),
            nm_buffer_span(&text), mode, err);
    }
    nm_buffer_free(&text);
    /* The history of the case that was overwritten would be taken for this one's. */
    for (size_t number = scenario->count; status == NM_OK; number++) {
        const char *stale = nm_history_path(case_path, number, arena);
        if (!nm_path_exists(stale))
            break;
        if (unlink(stale) != 0)
            status = nm_fail_errno(err, errno, "removing %s", stale);
    }
    return status;
}
