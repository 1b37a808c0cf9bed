/* What the cover command prints and writes. */
#ifndef NM_CLI_COVER_RESULTS_H
#define NM_CLI_COVER_RESULTS_H

#include "base/json.h"
#include "cover/meter/meter.h"

/* The figures so far, over all binaries. The caller releases the object. */
json_t *nm_cover_totals_json(const struct nm_meter *meter);

void nm_cover_print_json(const struct nm_meter *meter, size_t sessions, struct nm_arena *arena);
void nm_cover_print_text(const struct nm_meter *meter, size_t sessions, struct nm_arena *arena);

/* NM_BAD_INPUT when no binary has DWARF. */
NM_MUST_USE enum nm_status nm_cover_write_lcov(const struct nm_meter *meter, const char *path,
                                               struct nm_error *err);

#endif
