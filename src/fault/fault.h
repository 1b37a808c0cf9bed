/* One thing that went wrong in a server: its cause, and where. */
#ifndef NM_FAULT_FAULT_H
#define NM_FAULT_FAULT_H

#include "base/span.h"

struct nm_frame {
    const char *module;          /* the file's path */
    uint64_t offset;             /* in the module, so the same in every run */
    const char *function, *file; /* NULL where unknown */
    unsigned line;
    uint64_t function_offset; /* where the compiled function starts; 0 if unknown */
    unsigned function_line;   /* where the function is defined; 0 if unknown */
    uint64_t statement;       /* see statement.h; 0 until the source has been looked for */
    bool is_inlined;          /* into the next frame, which has the same offset */
    bool own;                 /* the server's code, not libc's or a sanitizer's */
    bool gives_up; /* by its name, it only ends the program for a caller that found something wrong
                    */
};

struct nm_frames {
    struct nm_frame *items;
    size_t count, capacity;
};

struct nm_fault {
    /* By nm_site_of. Equal sites are confirmed once; 0 when there is nothing to go by. */
    uint64_t site;
    const char *cause;             /* "SIGSEGV", "heap-buffer-overflow", "spin", "deadlock" */
    const struct nm_frame *frames; /* innermost first; a plain target gives them all */
    size_t frame_count;
    struct nm_span report;            /* the sanitizer's text, or the server's last output */
    const struct nm_heap_fault *heap; /* NULL unless the heap guard has seen it */
    bool is_smash;                    /* a return address or its guard has been overwritten */
    bool is_loop; /* it lies anywhere in the innermost function of the server's own */
    bool is_out_of_stack;
    bool owns_abort; /* in a stripped static program, libc's frames seem the server's own */
};

#endif
