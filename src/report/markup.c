#include "report/markup.h"

#include "base/text.h"

#include <stdarg.h>

extern const char nm_file_report_style_css[]; /* the build embeds it */

static void add_escaped(struct nm_buffer *out, const char *text)
{
    struct nm_buffer printable = { 0 };
    nm_text_printable(&printable, nm_span_of_text(text));
    for (size_t i = 0; i < printable.size; i++) {
        if (strchr("<>&\"'", printable.bytes[i]) != NULL)
            nm_buffer_printf(out, "&#%d;", printable.bytes[i]);
        else
            nm_buffer_add_byte(out, printable.bytes[i]);
    }
    nm_buffer_free(&printable);
}

void nm_markup(struct nm_buffer *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    for (const char *at = format; *at != '\0'; at++) {
        if (*at != '%') {
            nm_buffer_add_byte(out, (uint8_t)*at);
        } else if (*++at == 's') {
            add_escaped(out, va_arg(args, const char *));
        } else if (*at == 'f') {
            nm_buffer_printf(out, "%.1f", va_arg(args, double));
        } else if (*at == 'z' && *++at == 'u') {
            nm_buffer_printf(out, "%zu", va_arg(args, size_t));
        } else {
            abort();
        }
    }
    va_end(args);
}

void nm_markup_open_page(struct nm_buffer *out, const char *title)
{
    nm_markup(out,
              "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
              "<meta http-equiv='Content-Security-Policy' "
              "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
              "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
              "<title>%s</title>\n",
              title);
    nm_buffer_printf(out, "<style>\n%s</style></head><body>\n", nm_file_report_style_css);
}
