#include "fault/panic_parts.h"

#include "fault/site.h"
#include "fault/stack.h"

static bool (*const readers[])(struct nm_span, struct nm_cursor *, struct nm_panic *) = {
    nm_panic_read_rust,
    nm_panic_read_go,
    nm_panic_read_java,
    nm_panic_read_python,
};

static const char *text_or_null(struct nm_arena *arena, struct nm_span span)
{
    return span.size > 0 ? nm_arena_text(arena, span) : NULL;
}

static struct nm_fault describe(const struct nm_panic *panic, struct nm_span report)
{
    struct nm_arena *arena = panic->arena;
    size_t count = NM_MIN(panic->frames.count, NM_MAX_FRAMES);
    enum nm_code_rank highest = NM_CODE_OF_RUNTIME;
    for (size_t i = 0; i < count; i++)
        highest = NM_MAX(highest, panic->frames.items[i].rank);
    struct nm_frame *frames = NM_NEW(arena, struct nm_frame, count);
    for (size_t i = 0; i < count; i++) {
        const struct nm_panic_frame *frame = &panic->frames.items[i];
        frames[i] = (struct nm_frame){ .function = text_or_null(arena, frame->function),
                                       .file = text_or_null(arena, frame->file),
                                       .line = frame->line,
                                       .own = frame->rank == highest };
    }
    struct nm_fault fault = { .cause = nm_arena_text(arena, panic->cause),
                              .frames = frames,
                              .frame_count = count,
                              .report = nm_arena_copy(arena, report),
                              .is_out_of_stack = panic->is_out_of_stack };
    fault.site = nm_site_of(&fault);
    return fault;
}

bool nm_panic_find(struct nm_span output, const struct nm_panic_scene *scene,
                   struct nm_arena *arena, struct nm_fault *out)
{
    struct nm_cursor cursor = nm_cursor_over(output);
    struct nm_span line;
    for (size_t start = 0; nm_cursor_line(&cursor, &line); start = cursor.at) {
        struct nm_cursor furthest = cursor;
        for (size_t i = 0; i < NM_COUNT(readers); i++) {
            struct nm_panic panic = { scene, arena };
            struct nm_cursor rest = cursor;
            if (readers[i](line, &rest, &panic) && panic.frames.count > 0) {
                *out = describe(&panic, nm_span_slice(output, start, rest.at - start));
                return true;
            }
            /* A trace that was only logged is not read again. */
            if (panic.frames.count > 0)
                furthest = rest;
        }
        cursor = furthest;
    }
    return false;
}
