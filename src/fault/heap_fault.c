#include "fault/heap_fault.h"

#include "base/file.h"
#include "fault/stack.h"

#include <inttypes.h>

#define MARK ", seen by the heap guard"

static void add_stack(const char *heading, const struct nm_fault *stack, struct nm_buffer *out)
{
    struct nm_arena arena = { 0 };
    struct nm_fault described = nm_fault_with_source(stack, &arena);
    if (described.frame_count > 0)
        nm_buffer_printf(out, "\n\n%s:", heading);
    for (size_t i = 0; i < described.frame_count; i++) {
        const struct nm_frame *frame = &described.frames[i];
        nm_buffer_printf(out, "\n  #%-2zu %s", i, frame->function != NULL ? frame->function : "?");
        if (frame->file != NULL)
            nm_buffer_printf(out, " at %s:%u", frame->file, frame->line);
        if (frame->module != NULL)
            nm_buffer_printf(out, " (%s+0x%" PRIx64 ")", nm_path_name(frame->module),
                             frame->offset);
    }
    nm_arena_free(&arena);
}

void nm_heap_fault_describe(const struct nm_fault *fault, struct nm_buffer *out)
{
    const struct nm_heap_fault *heap = fault->heap;
    nm_buffer_printf(out, "%s" MARK "\n\n%s", fault->cause, heap->account);
    add_stack("The block was allocated here", &heap->allocated, out);
    add_stack("It was freed here", &heap->freed, out);
    add_stack("The damage was noticed here", &heap->noticed, out);
}

bool nm_is_heap_description(const char *text)
{
    return nm_span_ends_with(nm_span_of(text, strcspn(text, "\n")), NM_SPAN(MARK));
}
