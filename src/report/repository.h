#ifndef NM_REPORT_REPOSITORY_H
#define NM_REPORT_REPOSITORY_H

#include "base/arena.h"

/* The path from the root of the Git repository that holds the file, or else from the working
 * folder. NULL for a file that is in neither. */
const char *nm_repository_path(const char *file, struct nm_arena *arena);

#endif
