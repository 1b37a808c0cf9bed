/* Lines for the user, on standard error. Control codes in them are escaped. */
#ifndef NM_BASE_LOG_H
#define NM_BASE_LOG_H

#include "base/error.h"

void nm_note(const char *format, ...) NM_PRINTF(1, 2);
void nm_warn(const char *format, ...) NM_PRINTF(1, 2);

/* Sends the lines elsewhere, as a live screen needs; NULL restores standard error. */
void nm_log_redirect(void (*sink)(void *context, const char *line), void *context);

#endif
