/* A server's output is foreign bytes, and so are the names of the files that it maps. */
#include "fault/checker.h"
#include "fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_of(data, size));
    struct nm_checker_report report;
    while (nm_checker_next_report(&cursor, &report))
        if (report.backtrace.count == 0 || report.text.bytes + report.text.size > data + size ||
            strlen(report.cause) >= sizeof report.cause)
            abort();

    struct nm_mapping mapping;
    for (cursor.at = 0; nm_mapping_next(&cursor, &mapping);)
        if (mapping.path.size > size)
            abort();
    return 0;
}
