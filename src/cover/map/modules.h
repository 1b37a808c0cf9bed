/* The executors' side of a coverage record: which binaries it covers, and how a breakpoint or an
 * AFL++ map becomes features. A record holds modules or a map, never both. */
#ifndef NM_COVER_MAP_MODULES_H
#define NM_COVER_MAP_MODULES_H

#include "cover/map/coverage.h"
#include "cover/map/module.h"

/* free(items) releases it. */
struct nm_features {
    uint32_t *items;
    size_t count, capacity;
};

/* Opens a file without covering it, to learn how it was built. The record owns the result, and
 * gives the same one for the same build, by whatever path (such as /proc/PID/exe). */
NM_MUST_USE enum nm_status nm_coverage_binary(struct nm_coverage *coverage, const char *path,
                                              const struct nm_binary **out, struct nm_error *err);

/* The same for a file that the server knows by a path of its own, which becomes the binary's. */
NM_MUST_USE enum nm_status nm_coverage_binary_at(struct nm_coverage *coverage, int fd,
                                                 const char *path, const struct nm_binary **out,
                                                 struct nm_error *err);

/* Covers one of those binaries by breakpoints, and takes its words. Only the first call for it
 * does any work, so call again after each restart. The numbers of its features follow from the
 * binary, whatever the order of the calls. The module lasts as long as the record. */
NM_MUST_USE enum nm_status nm_coverage_add_module(struct nm_coverage *coverage,
                                                  const struct nm_binary *binary,
                                                  const struct nm_module **out,
                                                  struct nm_error *err);

/* Modules that come after this leave the identity as it is. */
void nm_coverage_fix_identity(struct nm_coverage *coverage);

/* The index is below 64. */
void nm_coverage_note_loaded(struct nm_coverage *coverage, size_t index);

size_t nm_coverage_module_count(const struct nm_coverage *coverage);
const struct nm_module *nm_coverage_module(const struct nm_coverage *coverage, size_t index);

/* Covers one of those binaries by its AFL++ map, and takes its words. `last_edge` is what its
 * run-time library has counted, or 0. Gives the size of the map. May be called again. */
size_t nm_coverage_use_afl(struct nm_coverage *coverage, const struct nm_binary *binary,
                           size_t last_edge);

/* The size of the map in use, or 0. */
size_t nm_coverage_afl_size(const struct nm_coverage *coverage);

/* Of the binary that gave the map. */
const char *nm_coverage_afl_path(const struct nm_coverage *coverage);

/* Whether the edge has been taken, however often. */
bool nm_coverage_has_afl_edge(const struct nm_coverage *coverage, size_t edge);

/* Reads the map after a session, and zeroes it. Features that are new are recorded and appended
 * to fresh; every feature is appended to all, unless that is NULL. */
void nm_coverage_scan_afl(struct nm_coverage *coverage, uint8_t *map, struct nm_features *fresh,
                          struct nm_features *all);

#endif
