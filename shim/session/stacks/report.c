#include "session/stacks/report.h"

#include "session/base/state.h"
#include "session/stacks/return_traps.h"
#include "session/stacks/trace.h"

#include <string.h>

void nm_report_fault(enum nm_session_status verdict, int signal, const uintptr_t *places,
                     size_t count)
{
    struct nm_shared_progress *progress = NM_PROGRESS;
    if (progress->verdict == NM_SESSION_OPEN) {
        progress->signal = signal;
        progress->frame_count = (uint32_t)NM_MIN(count, NM_MAX_FAULT_FRAMES);
        memcpy(nm_shared->session.frames, places, progress->frame_count * sizeof *places);
    }
    /* It may have stopped anywhere, or have written over the logs of what to undo. */
    nm_session_spoil();
    nm_session_stop(verdict);
}

void nm_fault_here(enum nm_session_status verdict, int signal)
{
    nm_clear_return_traps();
    const struct nm_trace *trace = nm_trace_stack(0);
    nm_report_fault(verdict, signal, trace->places, trace->count);
}
