/* Any source file gives a statement a name, wherever the debug information says that it is. */
#include "harness.h"

#include "base/file.h"
#include "fault/statement.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 3)
        return 0;
    char path[32];
    int fd = memfd_create("source", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (!nm_write_all(fd, nm_span_of(data + 3, size - 3)))
        abort();
    struct nm_frame frame = { .function = "f", .file = path, .function_line = 1 + data[0] % 8 };
    frame.line = frame.function_line + data[1] % 16;
    struct nm_source_point points[] = { { frame.line, data[2] }, { frame.function_line, 1 } };
    nm_statement_of_code(&frame, data[2], points, NM_COUNT(points));
    nm_statement_of_script(&frame);
    close(fd);
    return 0;
}
