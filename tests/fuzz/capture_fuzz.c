/* A capture is read, and each session in it is written as a capture that must read back. */
#include "formats/aflnet.h"
#include "formats/capture/pcap_writer.h"
#include "formats/capture/selection.h"
#include "fuzz/harness.h"

static void write_and_read(const struct nm_recording *recording, struct nm_arena *arena)
{
    struct nm_buffer file = { 0 };
    struct nm_capture capture;
    struct nm_error err;
    nm_pcap_write(recording, &file);
    if (nm_capture_read(nm_buffer_span(&file), arena, &capture, &err) != NM_OK ||
        capture.warnings.count > 0)
        abort();
    nm_buffer_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_span content = nm_span_of(data, size);
    struct nm_arena arena = { 0 };
    struct nm_capture capture;
    struct nm_recordings sessions = { 0 };
    struct nm_wanted selection = { 0 };
    struct nm_error err;
    if (nm_capture_read(content, &arena, &capture, &err) == NM_OK &&
        nm_select_sessions(&capture, &selection, &arena, &sessions, &err) == NM_OK)
        for (size_t i = 0; i < sessions.count; i++)
            write_and_read(&sessions.items[i], &arena);

    struct nm_recording replay = { 0 };
    if (nm_is_aflnet_replay(content) && nm_aflnet_read(content, &arena, &replay, &err) != NM_OK)
        abort();
    nm_arena_free(&arena);
    return 0;
}
