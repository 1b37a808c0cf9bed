#include "base/log.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

static void (*log_sink)(void *context, const char *line);
static void *log_context;

void nm_log_redirect(void (*sink)(void *context, const char *line), void *context)
{
    log_sink = sink;
    log_context = context;
}

NM_PRINTF(2, 0) static void emit(const char *label, const char *format, va_list args)
{
    char text[2 * sizeof(struct nm_error)];
    vsnprintf(text, sizeof text, format, args);
    struct nm_buffer line = { 0 };
    nm_buffer_add_text(&line, label);
    nm_text_printable(&line, nm_span_of_text(text));
    if (log_sink != NULL)
        log_sink(log_context, nm_buffer_text(&line));
    else
        fprintf(stderr, "%s\n", nm_buffer_text(&line));
    nm_buffer_free(&line);
}

void nm_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit("", format, args);
    va_end(args);
}

void nm_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit("warning: ", format, args);
    va_end(args);
}
