/* What the readers of each language's panics share. */
#ifndef NM_FAULT_PANIC_PARTS_H
#define NM_FAULT_PANIC_PARTS_H

#include "base/cursor.h"
#include "fault/panic.h"

/* Frames of the highest rank in a stack are the server's own. */
enum nm_code_rank { NM_CODE_OF_RUNTIME, NM_CODE_OF_DEPENDENCY, NM_CODE_OF_USER };

struct nm_panic_frame {
    struct nm_span function, file; /* either may be empty */
    unsigned line;
    enum nm_code_rank rank;
};

struct nm_panic {
    const struct nm_panic_scene *scene;
    struct nm_arena *arena;
    struct nm_span cause;
    bool is_out_of_stack;
    NM_ARRAY(struct nm_panic_frame) frames; /* innermost first */
};

/* Each is given a line, and what follows it. True when that starts a panic; the cursor is then at
 * its end. */
bool nm_panic_read_rust(struct nm_span heading, struct nm_cursor *text, struct nm_panic *out);
bool nm_panic_read_go(struct nm_span heading, struct nm_cursor *text, struct nm_panic *out);
bool nm_panic_read_java(struct nm_span heading, struct nm_cursor *text, struct nm_panic *out);
bool nm_panic_read_python(struct nm_span heading, struct nm_cursor *text, struct nm_panic *out);

#endif
