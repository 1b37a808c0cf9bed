/* The passes of nm_rfc_read, which pages.c runs once it has the lines. */
#ifndef NM_FORMATS_RFC_READER_H
#define NM_FORMATS_RFC_READER_H

#include "formats/rfc/rfc.h"

void nm_rfc_find_sections(struct nm_rfc *rfc, struct nm_arena *arena);
void nm_rfc_find_requirements(struct nm_rfc *rfc, struct nm_arena *arena);

/* One line that is safe to show, with each run of white space as one blank. */
const char *nm_rfc_plain_text(struct nm_span text, struct nm_arena *arena);

/* The byte there, or 0 past the end. */
static inline int nm_rfc_byte(struct nm_span text, size_t at)
{
    return at < text.size ? text.bytes[at] : 0;
}

static inline bool nm_rfc_holds(struct nm_span text, const char *part)
{
    return nm_span_find(text, nm_span_of_text(part)) != NM_NOT_FOUND;
}

#endif
