/* What the traced processes have in their memory: measured binaries, and functions that we hook. */
#ifndef NM_COVER_METER_SPACES_H
#define NM_COVER_METER_SPACES_H

#include "base/file.h"
#include "base/map.h"
#include "cover/meter/probes.h"

enum nm_function_hook_kind {
    NM_HOOKED_LOADER, /* the dynamic loader calls it around each change to the libraries */
    NM_HOOKED_EXIT,   /* _exit, which writes no gcov counts */
    NM_HOOKED_KINDS,
};

struct nm_function_hook {
    uint64_t address; /* 0 where there is none */
    uint8_t byte;     /* what its breakpoint replaces */
};

/* One task's view. */
struct nm_space {
    pid_t tid, parent;
    int memory;
    NM_ARRAY(struct nm_placement) placements;
    struct nm_function_hook hooks[NM_HOOKED_KINDS];
    uint64_t last_use;
};

/* A file that some process has mapped. */
struct nm_mapped_file {
    const struct nm_binary *binary; /* NULL when it is of no interest */
    struct nm_probes *probes;       /* NULL unless it is measured */
    struct nm_function_hook hooks[NM_HOOKED_KINDS];
};

enum { NM_CACHED_SPACES = 32 };

/* Set the first four members, and leave the rest zero. */
struct nm_spaces {
    struct nm_coverage *binaries;
    const struct nm_binary *program;
    struct nm_names libraries;
    bool hooks_exit;

    NM_ARRAY(struct nm_probes *) measured; /* in the order of their first appearance */
    NM_ARRAY(struct nm_mapped_file) files;
    struct nm_map file_by_path;
    struct nm_space cache[NM_CACHED_SPACES];
    uint64_t uses;
    struct nm_buffer text;
    struct nm_arena arena;
};

void nm_spaces_free(struct nm_spaces *spaces);

/* The task's space, or NULL when it cannot be read. It lasts for NM_CACHED_SPACES - 1 more calls.
 */
struct nm_space *nm_spaces_get(struct nm_spaces *spaces, pid_t tid);

/* For when some process has changed its mappings. */
void nm_spaces_forget(struct nm_spaces *spaces);

/* Whether the name stands for the library: "libssl" and "libssl.so.3" both do for libssl.so.3. */
bool nm_library_is_named(const char *path, const char *name);

#endif
