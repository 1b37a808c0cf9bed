#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct nm_error *err, const char *cause)
{
    size_t used = strlen(err->text);
    snprintf(err->text + used, sizeof err->text - used, ": %s", cause);
}

void nm_error_write(struct nm_error *err, int errnum, const char *format, ...)
{
    /* Through a copy, because the old text may be one of the arguments. */
    struct nm_error written;
    va_list args;
    va_start(args, format);
    vsnprintf(written.text, sizeof written.text, format, args);
    va_end(args);
    if (errnum != 0)
        append_cause(&written, strerror(errnum));
    *err = written;
}

void nm_error_prefix(struct nm_error *err, const char *format, ...)
{
    struct nm_error prefixed;
    va_list args;
    va_start(args, format);
    vsnprintf(prefixed.text, sizeof prefixed.text, format, args);
    va_end(args);
    append_cause(&prefixed, err->text);
    *err = prefixed;
}
