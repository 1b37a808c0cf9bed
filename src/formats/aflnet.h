/* AFLNet's replay files: each message after its size, as four little-endian bytes. Its seed files
 * are raw streams. */
#ifndef NM_FORMATS_AFLNET_H
#define NM_FORMATS_AFLNET_H

#include "formats/recording.h"

/* Whether the sizes account for the content exactly. */
bool nm_is_aflnet_replay(struct nm_span content);

/* Adds a client chunk for each message. */
NM_MUST_USE enum nm_status nm_aflnet_read(struct nm_span content, struct nm_arena *arena,
                                          struct nm_recording *recording, struct nm_error *err);

/* Appends the client's chunks, each as a message. */
void nm_aflnet_write(const struct nm_recording *recording, struct nm_buffer *out);

#endif
