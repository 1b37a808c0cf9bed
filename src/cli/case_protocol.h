/* The protocol that a case file names, for commands that take no PROTOCOL operand. */
#ifndef NM_CLI_CASE_PROTOCOL_H
#define NM_CLI_CASE_PROTOCOL_H

#include "cli/args.h"
#include "message/case_file.h"

/* What --protocol names; else the description of the campaign that the case lies in; else the
 * built-in one; else, with a warning, a bare protocol, which still gives the stored bytes.
 * The case's settings apply, and then --set.
 * The caller frees *out with nm_protocol_free. */
NM_MUST_USE enum nm_status nm_case_protocol(const struct nm_args *args, const char *path,
                                            const struct nm_case_header *header,
                                            struct nm_protocol **out, struct nm_error *err);

#endif
