#ifndef NM_STORE_JSON_TEXT_H
#define NM_STORE_JSON_TEXT_H

#include "base/buffer.h"
#include "base/json.h"

/* Appends the value and a newline, laid out by Jansson's flags, and releases the value. */
void nm_json_append(struct nm_buffer *out, json_t *value, size_t flags);

#endif
