#ifndef NM_REPORT_MASKED_H
#define NM_REPORT_MASKED_H

#include "protocol/model.h"
#include "store/overview.h"

/* Masks the protocol's secrets in every text of the overview. Workers mask what they store, but
 * those of an earlier version did not. The new texts live in the arena, so the overview is not to
 * be read again. */
void nm_overview_mask(struct nm_overview *overview, const struct nm_protocol *protocol,
                      struct nm_arena *arena);

#endif
