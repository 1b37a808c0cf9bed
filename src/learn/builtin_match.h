/* Finds a built-in description that reads a user's sessions, so that nothing need be learned. */
#ifndef NM_LEARN_BUILTIN_MATCH_H
#define NM_LEARN_BUILTIN_MATCH_H

#include "base/file.h"
#include "formats/recording.h"
#include "protocol/model.h"

/* The name of the one that reads the recordings best, or NULL if none does. Appends a description
 * that extends it, with the port and the parameters that the recordings show and `settings` does
 * not give. `name` is for the protocol, or NULL to keep the built-in's. */
const char *nm_match_builtin(const struct nm_recordings *recordings, struct nm_names settings,
                             const char *name, struct nm_buffer *out);

/* Whether the protocol reads nearly all the messages and replies. */
bool nm_protocol_reads(const struct nm_protocol *protocol, const struct nm_recordings *recordings);

#endif
