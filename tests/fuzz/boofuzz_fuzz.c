#include "formats/boofuzz/boofuzz.h"
#include "fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_script script = { "script.py", nm_span_of(data, size) };
    struct nm_arena arena = { 0 };
    struct nm_import import;
    struct nm_error err;
    nm_boofuzz_recognize(script.text);
    if (nm_boofuzz_import(&script, 1, "fuzzed", &arena, &import, &err) == NM_OK &&
        import.message_count == 0)
        abort();
    nm_arena_free(&arena);
    return 0;
}
