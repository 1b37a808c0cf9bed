#include "fuzz/harness.h"
#include "fuzz/layer_driver.h"

/* An empty host key and a public value, in a packet with no padding; and then NEWKEYS. */
static void finish_exchange(struct nm_buffer *reply)
{
    nm_buffer_clear(reply);
    nm_buffer_add(reply, NM_SPAN("\0\0\0\x2a\0\x1f\0\0\0\0\0\0\0\x20"));
    nm_buffer_add_run(reply, 0x99, 32);
    nm_buffer_add(reply, NM_SPAN("\0\0\0\x02\0\x15"));
}

static const struct layer_turn turns[] = {
    { "version" },
    { "kexinit" },
    { "exchange", finish_exchange },
    { "newkeys", nm_buffer_clear },
    { "service_request", nm_buffer_clear },
    { "key_login" },
    { "rekey" },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    layer_drive("ssh", turns, NM_COUNT(turns), nm_span_of(data, size));
    return 0;
}
