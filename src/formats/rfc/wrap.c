#include "formats/rfc/wrap.h"

enum { WIDTH = 100 };

static size_t word_size(const char *text, bool keeps_strings)
{
    size_t size = 0;
    for (bool quoted = false; text[size] != '\0' && (quoted || text[size] != ' '); size++)
        quoted ^= keeps_strings && text[size] == '"';
    return size;
}

static void wrap(struct nm_buffer *out, const char *first, const char *later, const char *text,
                 bool keeps_strings)
{
    size_t line = out->size;
    nm_buffer_add_text(out, first);
    for (bool is_first = true; *text != '\0'; is_first = false) {
        size_t size = word_size(text, keeps_strings);
        if (!is_first && out->size - line + 1 + size > WIDTH) {
            line = out->size + 1;
            nm_buffer_printf(out, "\n%s", later);
        } else if (!is_first) {
            nm_buffer_add_byte(out, ' ');
        }
        nm_buffer_add(out, nm_span_of(text, size));
        text += size + (text[size] == ' ');
    }
    nm_buffer_add_byte(out, '\n');
}

void nm_rfc_wrap(struct nm_buffer *out, const char *first, const char *later, const char *text)
{
    wrap(out, first, later, text, false);
}

void nm_rfc_wrap_abnf(struct nm_buffer *out, const char *first, const char *later, const char *text)
{
    wrap(out, first, later, text, true);
}
