#ifndef NM_INPUTS_IMPORT_H
#define NM_INPUTS_IMPORT_H

#include "inputs/inputs.h"

/* Appends the text of a description: translated if the inputs are boofuzz or SPFuzz scripts, a
 * draft if they are RFCs, and learned if they are sessions. */
NM_MUST_USE enum nm_status nm_inputs_import(const struct nm_inputs *inputs, const char *name,
                                            struct nm_buffer *out, struct nm_error *err);

#endif
