/* describe --against: which of an RFC's sections have requirements, and which rules cite them. */
#ifndef NM_CLI_AGAINST_H
#define NM_CLI_AGAINST_H

#include "base/json.h"
#include "formats/rfc/rfc.h"
#include "protocol/model.h"

/* The caller releases it. */
json_t *nm_against_json(const struct nm_protocol *protocol, const struct nm_rfc *rfc,
                        struct nm_arena *arena);

void nm_against_text(const struct nm_protocol *protocol, const struct nm_rfc *rfc,
                     struct nm_arena *arena, struct nm_buffer *out);

#endif
