/* What we need beside Jansson. */
#ifndef NM_BASE_JSON_H
#define NM_BASE_JSON_H

#include "base/span.h"

#include <jansson.h>

/* A string from bytes of any kind: what is not printable UTF-8 is written as an escape. */
json_t *nm_json_text(const char *text);
json_t *nm_json_hex(struct nm_span bytes);

/* Prints one line on standard output, and releases the value. */
void nm_json_print(json_t *value);

#endif
