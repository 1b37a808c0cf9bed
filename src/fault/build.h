/* Tells one build of a server from another, by what its files hold. */
#ifndef NM_FAULT_BUILD_H
#define NM_FAULT_BUILD_H

#include "base/span.h"

/* Folds in the content of a regular file; any other path leaves the hash as it is. */
uint64_t nm_build_add_file(uint64_t hash, const char *path);

/* Of the command's words, the files that they name from `folder`, which may be NULL, and the
 * server's own code in a process's /proc/PID/maps. 0 where the code may lie elsewhere, as under an
 * interpreter. */
uint64_t nm_build_of(char *const *command, const char *folder, struct nm_span maps);

#endif
