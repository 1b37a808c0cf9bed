/* A server's output is foreign bytes. */
#include "fault/panic.h"
#include "fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct nm_panic_scene scene = { true, NM_SPAN("/lib/libjvm.so /bin/python3") };
    struct nm_arena arena = { 0 };
    struct nm_fault fault;
    if (nm_panic_find(nm_span_of(data, size), &scene, &arena, &fault)) {
        bool has_own = false;
        for (size_t i = 0; i < fault.frame_count; i++)
            has_own |= fault.frames[i].own;
        if (!has_own || fault.cause[0] == '\0' || fault.report.size > size)
            abort();
    }
    nm_arena_free(&arena);
    return 0;
}
