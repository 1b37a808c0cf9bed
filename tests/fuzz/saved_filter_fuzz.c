/* The input is laid over a saved filter of each kind, at the offset that its first two bytes give.
 */
#include "filter/filter.h"
#include "fuzz/harness.h"

static void observe_some(struct nm_filter *filter, int count)
{
    for (int i = 0; i < count; i++) {
        struct nm_change change = { NM_SPAN("a"), i % 2 ? NM_SPAN("b") : NM_SPAN("a") };
        if (!nm_filter_should_drop(filter, &change))
            nm_filter_observe(filter, &change, (struct nm_filter_verdict){ i % 2, 50 });
    }
}

static void load_damaged(enum nm_filter_mode mode, struct nm_buffer *saved, struct nm_span input)
{
    struct nm_filter *filter = nm_filter_new((struct nm_filter_options){ mode });
    struct nm_buffer bytes = { 0 };
    struct nm_error err;
    if (saved->size == 0) {
        observe_some(filter, 600);
        nm_filter_save(filter, saved);
    }
    nm_buffer_add(&bytes, nm_buffer_span(saved));
    if (input.size > 2)
        nm_buffer_replace(&bytes, (size_t)input.bytes[0] << 8 | input.bytes[1], input.size - 2,
                          nm_span_slice(input, 2, SIZE_MAX));
    if (nm_filter_load(filter, nm_buffer_span(&bytes), &err) == NM_OK)
        observe_some(filter, 2);
    nm_buffer_free(&bytes);
    nm_filter_free(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct nm_buffer saved[2];
    load_damaged(NM_FILTER_PAPER, &saved[0], nm_span_of(data, size));
    load_damaged(NM_FILTER_ON, &saved[1], nm_span_of(data, size));
    return 0;
}
