/* What blocks the way, in words that the advice and the page give alike. */
#ifndef NM_REPORT_BLOCKERS_H
#define NM_REPORT_BLOCKERS_H

#include "store/overview.h"

/* Such as "parse_path at src/path.c:40" or "server+0x1a2b". */
void nm_blocker_place_text(const struct nm_blocker_stats *blocker, struct nm_buffer *out);

/* What its comparison asks for, such as "level to be above 3". Nothing if that is unknown. */
void nm_blocker_wish_text(const struct nm_blocker_stats *blocker, struct nm_buffer *out);

/* Each appends a piece of advice. False when it has none. */
bool nm_advise_on_settings(const struct nm_overview *overview, struct nm_buffer *out);
bool nm_advise_on_messages(const struct nm_overview *overview, struct nm_buffer *out);

#endif
