/* Reproducers are made from runtime.py and checksums.py. A script gets only the helpers that it
 * calls. */
#ifndef NM_REPRO_RUNTIME_H
#define NM_REPRO_RUNTIME_H

#include "base/buffer.h"

/* The connection class, the helpers that `sessions` calls, and the main function. */
void nm_script_add_runtime(struct nm_span sessions, struct nm_buffer *out);

/* Whether a description's checksum has a helper of the same name. It takes bytes. */
bool nm_script_has_checksum(const char *name, bool *gives_number);

/* Bytes as a list of Python arguments, long runs as products. `separator` goes before each
 * argument but the list's first, which `*count` tells. */
void nm_script_add_bytes(struct nm_buffer *out, struct nm_span bytes, const char *separator,
                         size_t *count);

#endif
