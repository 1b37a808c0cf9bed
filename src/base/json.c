#include "base/json.h"

#include "base/text.h"

static json_t *encode(void (*encoder)(struct nm_buffer *, struct nm_span), struct nm_span bytes)
{
    struct nm_buffer text = { 0 };
    encoder(&text, bytes);
    json_t *value = json_string(nm_buffer_text(&text));
    nm_buffer_free(&text);
    return value;
}

json_t *nm_json_text(const char *text)
{
    return text == NULL ? json_null() : encode(nm_text_printable, nm_span_of_text(text));
}

json_t *nm_json_hex(struct nm_span bytes)
{
    return encode(nm_text_hex, bytes);
}

void nm_json_print(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENCODE_ANY);
    putchar('\n');
    json_decref(value);
}
