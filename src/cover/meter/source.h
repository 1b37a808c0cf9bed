/* From a tally to the source code: function names, and lines in lcov's format. Symbols and DWARF
 * come from the binary, or from its debug file under /usr/lib/debug/.build-id. */
#ifndef NM_COVER_METER_SOURCE_H
#define NM_COVER_METER_SOURCE_H

#include "base/file.h"
#include "cover/meter/tally.h"

/* Appends the names, sorted, of the functions that have one and were never entered. */
void nm_source_never_entered(const struct nm_tally *tally, struct nm_arena *arena,
                             struct nm_names *out);

/* Appends a record for each source file. Counts are 0 or 1. False when there is no DWARF. */
NM_MUST_USE bool nm_source_lcov(const struct nm_tally *tally, struct nm_buffer *out);

struct nm_source_line {
    unsigned line;
    bool reached;
    const char *function; /* that starts here, in a list of functions */
};

struct nm_source_file {
    const char *path;
    NM_ARRAY(struct nm_source_line) lines, functions; /* those with code, in order */
};

struct nm_source_files {
    struct nm_source_file *items;
    size_t count, capacity;
};

/* The same facts, sorted by path. Empty when there is no DWARF. */
struct nm_source_files nm_source_files(const struct nm_tally *tally, struct nm_arena *arena);

#endif
