#include "session/stacks/report.h"

#include "session/base/proc.h"
#include "session/base/real_signals.h"
#include "session/base/state.h"
#include "session/stacks/return_traps.h"
#include "session/stacks/trace.h"

#include <string.h>

static struct {
    int signal; /* 0 when there is none */
    size_t count;
    uintptr_t places[NM_MAX_FAULT_FRAMES];
    uint32_t reply_size;
} suspect;

static void tell_place(int signal, const uintptr_t *places, size_t count)
{
    struct nm_shared_progress *progress = NM_PROGRESS;
    if (progress->verdict != NM_SESSION_OPEN)
        return;
    const char *maps = nm_family ? nm_read_proc("self/maps") : NULL;
    nm_shared->session.maps[0] = '\0';
    if (maps)
        nm_append(nm_shared->session.maps, sizeof nm_shared->session.maps, maps);
    progress->signal = signal;
    progress->frame_count = (uint32_t)NM_MIN(count, NM_MAX_FAULT_FRAMES);
    memcpy(nm_shared->session.frames, places, progress->frame_count * sizeof *places);
}

static _Noreturn void stop_spoilt(enum nm_session_status verdict)
{
    /* It may have stopped anywhere, or have written over the logs of what to undo. */
    nm_session_spoil();
    nm_session_stop(verdict);
}

void nm_report_fault(enum nm_session_status verdict, int signal, const uintptr_t *places,
                     size_t count)
{
    if (nm_has_suspect())
        nm_convict_suspect();
    tell_place(signal, places, count);
    stop_spoilt(verdict);
}

void nm_fault_here(enum nm_session_status verdict, int signal)
{
    nm_clear_return_traps();
    const struct nm_trace *trace = nm_trace_stack(0);
    nm_report_fault(verdict, signal, trace->places, trace->count);
}

void nm_report_exit(int status)
{
    nm_clear_return_traps();
    const struct nm_trace *trace = nm_trace_stack(0);
    tell_place(0, trace->places, trace->count);
    NM_PROGRESS->exit_status = status;
    nm_session_stop(NM_SESSION_EXIT);
}

void nm_suspect_fault(int signal, const uintptr_t *places, size_t count)
{
    suspect.signal = signal;
    suspect.count = NM_MIN(count, NM_MAX_FAULT_FRAMES);
    memcpy(suspect.places, places, suspect.count * sizeof *places);
    suspect.reply_size = NM_PROGRESS->reply_size;
}

bool nm_has_suspect(void)
{
    return suspect.signal != 0;
}

void nm_acquit_suspect(void)
{
    suspect.signal = 0;
}

void nm_convict_suspect(void)
{
    tell_place(suspect.signal, suspect.places, suspect.count);
    stop_spoilt(NM_SESSION_SIGNAL);
}

/* All threads share the stack for signals, so none may wait on it. */
void nm_try_suspect_at_wait(void)
{
    if (!nm_has_suspect())
        return;
    if (nm_is_signal_stack((uintptr_t)__builtin_frame_address(0)))
        nm_convict_suspect();
    nm_acquit_suspect();
}

void nm_try_suspect_at_exit(int status)
{
    if (nm_has_suspect() && (status != 0 || NM_PROGRESS->reply_size == suspect.reply_size))
        nm_convict_suspect();
    nm_try_suspect_at_wait();
}
