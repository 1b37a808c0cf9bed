/* Finds the reports of sanitizers and of Valgrind's Memcheck in what a server wrote. */
#ifndef NM_FAULT_CHECKER_H
#define NM_FAULT_CHECKER_H

#include "base/cursor.h"
#include "fault/stack.h"

struct nm_checker_report {
    struct nm_span text;
    char cause[48];                /* "heap-buffer-overflow", "invalid-read", "SIGABRT" */
    bool is_signal;                /* Valgrind only says that a signal ended the process */
    struct nm_backtrace backtrace; /* its first stack */
};

/* Moves the cursor past the next report. One with no stack is none: a server may log what we sent.
 */
NM_MUST_USE bool nm_checker_next_report(struct nm_cursor *output, struct nm_checker_report *out);

/* A sanitizer's heading and all after it, in output with no whole report. It gives no stack. */
NM_MUST_USE bool nm_checker_began_report(struct nm_span output, struct nm_checker_report *out);

#endif
