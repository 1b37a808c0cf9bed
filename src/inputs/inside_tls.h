/* Sessions in which TLS carries another protocol. */
#ifndef NM_INPUTS_INSIDE_TLS_H
#define NM_INPUTS_INSIDE_TLS_H

#include "formats/recording.h"

bool nm_opens_with_tls(const struct nm_recording *recording);

/* What the records carry, as far as the logged keys open them. */
NM_MUST_USE enum nm_status nm_open_tls(const struct nm_recording *recording, struct nm_span key_log,
                                       struct nm_arena *arena, struct nm_recording *out,
                                       struct nm_error *err);

#endif
