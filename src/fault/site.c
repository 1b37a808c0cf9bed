#include "fault/site.h"
#include "base/file.h"

static uint64_t site_of(const char *cause, const char *name, uint64_t place)
{
    return nm_span_hash(nm_span_of_text(cause), nm_span_hash(nm_span_of_text(name), place));
}

const struct nm_frame *nm_site_frame(const struct nm_fault *fault)
{
    const struct nm_frame *found = NULL;
    for (size_t i = 0; i < fault->frame_count && (found == NULL || found->gives_up); i++)
        if (fault->frames[i].own)
            found = &fault->frames[i];
    return found;
}

uint64_t nm_site_at(const char *cause, const char *module, uint64_t offset)
{
    /* A program is the same build under any name. */
    const char *name = nm_path_name(module);
    return site_of(cause, strstr(name, ".so") != NULL ? name : "", offset);
}

uint64_t nm_site_of_line(const char *cause, const struct nm_frame *frame)
{
    return frame->file != NULL && frame->line != 0
               ? site_of(cause, nm_path_name(frame->file), frame->line)
               : 0;
}
