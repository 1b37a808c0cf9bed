/* Joins what workers have reached, file by file: each may have met other files, in another order.
 */
#ifndef NM_STORE_COVERED_FILES_H
#define NM_STORE_COVERED_FILES_H

#include "store/stats.h"

/* Adds a worker's coverage of the same build to a total whose lists and bitmaps are in the arena,
 * or empty. */
void nm_covered_files_join(struct nm_coverage_stats *total, const struct nm_coverage_stats *more,
                           struct nm_arena *arena);

/* The most covered first. */
void nm_covered_files_sort(struct nm_coverage_stats *total);

#endif
