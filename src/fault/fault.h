/* One thing that went wrong in a server: its cause, and where. */
#ifndef NM_FAULT_FAULT_H
#define NM_FAULT_FAULT_H

#include "base/span.h"

struct nm_frame {
    const char *module;          /* the file's path */
    uint64_t offset;             /* in the module, so the same in every run */
    const char *function, *file; /* NULL where unknown */
    unsigned line;
    bool own;      /* the server's code, not libc's or a sanitizer's */
    bool gives_up; /* by its name, it only ends the program for a caller that found something wrong
                    */
};

struct nm_fault {
    /* A cheap guess at which fault this is, equal between runs on one build. Equal sites are
     * confirmed once; 0 when there is nothing to go by. */
    uint64_t site;
    const char *cause;             /* "SIGSEGV", "heap-buffer-overflow", "spin", "deadlock" */
    const struct nm_frame *frames; /* innermost first; a plain target gives them all */
    size_t frame_count;
    struct nm_span report; /* the sanitizer's text, or the server's last output */
    bool is_smash;         /* a return address or its guard has been overwritten */
};

#endif
