/* The input is laid over a saved filter, at the offset that its first two bytes give. */
#include "filter/paper/paper.h"
#include "fuzz/harness.h"

static void observe_some(struct nm_paper_filter *filter, int count)
{
    for (int i = 0; i < count; i++)
        if (!nm_paper_filter_should_drop(filter, NM_SPAN("a"), NM_SPAN("b")))
            nm_paper_filter_observe(filter, NM_SPAN("a"), i % 2 ? NM_SPAN("b") : NM_SPAN("a"),
                                    i % 2, 50);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct nm_buffer saved;
    struct nm_paper_filter *filter = nm_paper_filter_new(0);
    struct nm_buffer bytes = { 0 };
    struct nm_error err;
    if (saved.size == 0) {
        observe_some(filter, 600);
        nm_paper_filter_save(filter, &saved);
    }
    nm_buffer_add(&bytes, nm_buffer_span(&saved));
    if (size > 2)
        nm_buffer_replace(&bytes, (size_t)data[0] << 8 | data[1], size - 2,
                          nm_span_of(data + 2, size - 2));
    if (nm_paper_filter_load(filter, nm_buffer_span(&bytes), &err) == NM_OK)
        observe_some(filter, 2);
    nm_buffer_free(&bytes);
    nm_paper_filter_free(filter);
    return 0;
}
