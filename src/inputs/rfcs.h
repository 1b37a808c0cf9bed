/* RFCs as files: for a draft of a description, and to hold a description against. */
#ifndef NM_INPUTS_RFCS_H
#define NM_INPUTS_RFCS_H

#include "formats/rfc/rfc.h"

/* False too for what cannot be read, or can be read only once. */
bool nm_input_is_rfc(const char *path);

/* One for each path, in the arena. */
NM_MUST_USE enum nm_status nm_input_rfcs(struct nm_names paths, struct nm_arena *arena,
                                         const struct nm_rfc **out, struct nm_error *err);

#endif
