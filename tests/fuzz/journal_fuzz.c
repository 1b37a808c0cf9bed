#include "fuzz/harness.h"
#include "store/journal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_arena arena = { 0 };
    struct nm_buffer again = { 0 };
    struct nm_journal_note note, reread;
    if (nm_journal_decode(nm_span_of(data, size), &arena, &note)) {
        nm_journal_encode(&note, &again);
        if (!nm_journal_decode(nm_buffer_span(&again), &arena, &reread) ||
            reread.kept.feature_count != note.kept.feature_count)
            abort();
    }
    nm_buffer_free(&again);
    nm_arena_free(&arena);
    return 0;
}
