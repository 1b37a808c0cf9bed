#include "fault/ending.h"

#include <signal.h>

bool nm_is_fault_signal(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

const char *nm_ending_cause(int signal, int exit_status, struct nm_arena *arena)
{
    if (signal == 0)
        return nm_arena_format(arena, "exit status %d", exit_status);
    const char *name = sigabbrev_np(signal);
    return name != NULL ? nm_arena_format(arena, "SIG%s", name)
                        : nm_arena_format(arena, "signal %d", signal);
}
