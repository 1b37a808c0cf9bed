/* What tells one fault from another. Every executor must come to the same site for a fault. */
#ifndef NM_FAULT_SITE_H
#define NM_FAULT_SITE_H

#include "base/arena.h"
#include "fault/fault.h"

/* The innermost frame of the server's own that did not merely give up for its caller; or NULL. */
const struct nm_frame *nm_site_frame(const struct nm_fault *fault);

uint64_t nm_site_at(const char *cause, const char *module, uint64_t offset);

/* One for all the code that was compiled from the frame's line; 0 where that is not known. */
uint64_t nm_site_of_line(const char *cause, const struct nm_frame *frame);

#endif
