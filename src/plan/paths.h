/* SFSNP's test sequences: walks through a state machine that between them take every transition.
 * Everything here lives in the arena that is passed in. */
#ifndef NM_PLAN_PATHS_H
#define NM_PLAN_PATHS_H

#include "base/file.h"

/* Indexes into a plan's names. */
struct nm_path_step {
    size_t from, message, to;
    bool fuzz; /* see marks.h */
};

struct nm_test_path {
    struct nm_path_step *items;
    size_t count, capacity;
    size_t line; /* where a file gave it, or 0 */
};

struct nm_paths {
    struct nm_names states, messages;
    NM_ARRAY(struct nm_test_path) all;
};

/* Adds paths from `start` that cover every transition it can reach, loops included. Each ends in
 * a state that has no way out, where it can reach one. The names must be set already. */
void nm_paths_cover(struct nm_paths *paths, const struct nm_test_path *transitions, size_t start,
                    struct nm_arena *arena);

/* Adds a path for each line of "STATE MESSAGE STATE ...", and the names that are new.
 * "#" starts a comment. `file` is for errors. */
NM_MUST_USE enum nm_status nm_paths_parse(struct nm_paths *paths, const char *file,
                                          struct nm_span text, struct nm_arena *arena,
                                          struct nm_error *err);

/* The text has a zero byte after it. */
NM_MUST_USE enum nm_status nm_paths_read_text(const char *file, struct nm_arena *arena,
                                              struct nm_span *out, struct nm_error *err);

/* Equal for two steps that take the same transition. */
uint64_t nm_path_step_key(const struct nm_path_step *step);

#endif
