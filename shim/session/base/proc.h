/* Files under /proc. */
#ifndef NM_SHIM_SESSION_BASE_PROC_H
#define NM_SHIM_SESSION_BASE_PROC_H

#include "shim.h"

void nm_proc_start(void);

/* A file under /proc, as text that lasts until the next call. NULL when it cannot be read whole. */
const char *nm_read_proc(const char *path);
/* Calls back with each name in a folder under /proc that is a number. */
bool nm_list_proc(const char *path, void (*visit)(int number));
/* Opens it under a number that the server cannot touch. */
long nm_open_proc(const char *path);

#endif
