#ifndef NM_TRIAGE_FIELD_VIEW_H
#define NM_TRIAGE_FIELD_VIEW_H

#include "base/file.h"
#include "message/session.h"

/* Appends a line that names the message, and one for each of its fields. A field that is wrong has
 * "  <- " and the reason. `masked` is its bytes with the secrets masked: the fields in which they
 * differ are not shown. `broken` is a rule that this message breaks, or NULL. */
void nm_field_view_add(const struct nm_event *message, struct nm_span masked,
                       const struct nm_rule *broken, struct nm_arena *arena,
                       struct nm_names *lines);

#endif
