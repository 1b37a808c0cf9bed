/* How a process ended. */
#ifndef NM_FAULT_ENDING_H
#define NM_FAULT_ENDING_H

#include "base/arena.h"

/* One that only a program's own error raises, as SIGSEGV or SIGABRT. */
bool nm_is_fault_signal(int number);

/* "SIGPIPE" or, where the signal is 0, "exit status 1". */
const char *nm_ending_cause(int signal, int exit_status, struct nm_arena *arena);

#endif
