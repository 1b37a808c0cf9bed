/* Any file is unpacked within the limit or refused, and then named or let through. */
#include "formats/foreign.h"
#include "formats/packed.h"
#include "fuzz/harness.h"

enum { LIMIT = 1 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_buffer content = { 0 };
    struct nm_error err = { 0 };
    nm_buffer_add(&content, nm_span_of(data, size));
    enum nm_status status = nm_unpack(&content, LIMIT, &err);
    if (status == NM_OK && content.size > NM_MAX(size, (size_t)LIMIT))
        abort();
    if (status == NM_OK)
        status = nm_refuse_foreign(nm_buffer_span(&content), &err);
    if (status != NM_OK && err.text[0] == 0)
        abort();
    nm_buffer_free(&content);
    return 0;
}
