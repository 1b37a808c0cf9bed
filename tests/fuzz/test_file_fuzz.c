#include "fuzz/harness.h"
#include "plan/schedule.h"
#include "plan/test_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_schedule *schedule = nm_schedule_new(1);
    struct nm_error err = { 0 };
    if (nm_test_file_read(&schedule->selector, &schedule->machine, nm_span_of(data, size), &err) !=
            NM_OK &&
        !err.text[0])
        abort();
    nm_schedule_free(schedule);
    return 0;
}
