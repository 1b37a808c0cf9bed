#include "fault/build.h"

#include "base/fd.h"
#include "base/file.h"
#include "fault/stack.h"
#include "fault/symbols.h"
#include "shim/runtime_libraries.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { MOST_BYTES = 1 << 30 }; /* a larger file is the server's data, and no part of its build */

uint64_t nm_build_add_file(uint64_t hash, const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size > MOST_BYTES)
        return hash;
    NM_SCOPED_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    uint8_t block[1 << 16];
    for (ssize_t got, left = about.st_size; left > 0 && (got = read(fd, block, sizeof block)) > 0;
         left -= got)
        hash = nm_span_hash(nm_span_of(block, (size_t)got), hash);
    return hash;
}

uint64_t nm_build_of(char *const *command, const char *folder, struct nm_span maps)
{
    struct nm_arena arena = { 0 };
    uint64_t hash = 0;
    for (; *command != NULL; command++) {
        bool is_within = folder != NULL && **command != '/';
        hash = nm_build_add_file(nm_span_hash(nm_span_of_text(*command), hash),
                                 is_within ? nm_arena_format(&arena, "%s/%s", folder, *command)
                                           : *command);
    }
    /* Summed, since libraries lie in any order. */
    bool is_known = maps.size > 0;
    struct nm_cursor cursor = nm_cursor_over(maps);
    for (struct nm_mapping mapping; nm_mapping_next(&cursor, &mapping);) {
        const char *path = nm_arena_text(&arena, mapping.path);
        if (*path == '/' && nm_span_equal(mapping.mode, NM_SPAN("r-xp")) &&
            nm_module_is_own(path)) {
            hash += nm_build_add_file(0, path);
            is_known = is_known && !nm_is_interpreter(nm_path_name(path));
        }
    }
    nm_arena_free(&arena);
    return is_known ? hash : 0;
}
