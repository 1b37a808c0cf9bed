/* The protocol that a case file names, for commands that take no PROTOCOL operand. */
#ifndef NM_INPUTS_CASE_PROTOCOL_H
#define NM_INPUTS_CASE_PROTOCOL_H

#include "message/case_file.h"
#include "protocol/compile.h"

/* `named`, if not NULL; else the description of the campaign that the case lies in; else the
 * built-in one; else, with a warning, a bare protocol, which still gives the stored bytes.
 * The case's settings apply, with its secrets from its campaign, and then the options'.
 * The caller frees *out with nm_protocol_free. */
NM_MUST_USE enum nm_status nm_case_protocol(const char *path, const struct nm_case_header *header,
                                            const char *named, struct nm_compile_options options,
                                            struct nm_protocol **out, struct nm_error *err);

#endif
