/* Any file of paths is refused or can be marked. */
#include "harness.h"

#include "plan/marks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_arena arena = { 0 };
    struct nm_paths paths = { 0 };
    struct nm_error err;
    if (nm_paths_parse(&paths, "paths", nm_span_of(data, size), &arena, &err) == NM_OK &&
        nm_paths_mark(&paths, NM_MARKING_PAIR).fuzzed == 0)
        abort();
    nm_arena_free(&arena);
    return 0;
}
