#include "store/json_text.h"

static int append(const char *text, size_t size, void *out)
{
    nm_buffer_add(out, nm_span_of(text, size));
    return 0;
}

void nm_json_append(struct nm_buffer *out, json_t *value, size_t flags)
{
    /* Enough digits for a date in milliseconds, and few enough that 0.1 stays 0.1. */
    json_dump_callback(value, append, out, flags | JSON_REAL_PRECISION(14));
    nm_buffer_add_byte(out, '\n');
    json_decref(value);
}
