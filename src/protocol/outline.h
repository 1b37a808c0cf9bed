/* A protocol, written out for a reader. */
#ifndef NM_PROTOCOL_OUTLINE_H
#define NM_PROTOCOL_OUTLINE_H

#include "base/buffer.h"
#include "protocol/model.h"

/* Its params, the rule tree (state, request or reply, message, field) and its rules. */
void nm_outline_text(const struct nm_protocol *protocol, struct nm_buffer *out);

/* Its state machine, for Graphviz. */
void nm_outline_dot(const struct nm_protocol *protocol, struct nm_buffer *out);

#endif
