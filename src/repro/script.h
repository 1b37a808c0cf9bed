/* A reproducer that needs only Python's standard library. */
#ifndef NM_REPRO_SCRIPT_H
#define NM_REPRO_SCRIPT_H

#include "message/case.h"

/* Appends a script, run as `repro.py HOST PORT`, that plays the cases in order, each on its own
 * connections. It takes tokens from the live replies, repairs what depends on them, and makes
 * second connections. For a sealed session it says to use `nearmiss replay`. The title may be any
 * text. */
void nm_script_write(const struct nm_case *cases, size_t count, const char *title,
                     struct nm_buffer *out);

#endif
