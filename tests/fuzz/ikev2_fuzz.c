#include "fuzz/harness.h"
#include "fuzz/layer_driver.h"

/* The last transform of each type is taken for the choice, and a group is one that we have. */
static void mark_as_response(struct nm_buffer *reply)
{
    enum { FLAGS_AT = 19 };
    nm_buffer_replace(reply, FLAGS_AT, 1, NM_SPAN("\x20"));
    size_t last_group = nm_span_find(nm_buffer_span(reply), NM_SPAN("\x04\0\0\x02"));
    if (last_group != NM_NOT_FOUND)
        reply->bytes[last_group + 3] = 14;
}

static const struct layer_turn turns[] = {
    { "sa_init", mark_as_response },
    { "auth", mark_as_response },
    { "rekey_ike", mark_as_response },
    { "delete_ike", mark_as_response },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    layer_drive("ikev2", turns, NM_COUNT(turns), nm_span_of(data, size));
    return 0;
}
