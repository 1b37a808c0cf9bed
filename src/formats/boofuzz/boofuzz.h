/* A description from boofuzz scripts, or from SPFuzz's two files. The scripts are never run. */
#ifndef NM_FORMATS_BOOFUZZ_BOOFUZZ_H
#define NM_FORMATS_BOOFUZZ_BOOFUZZ_H

#include "base/arena.h"

#define NM_SCRIPT_LIMIT ((size_t)1 << 20) /* bytes in one script */

struct nm_script {
    const char *path; /* for messages */
    struct nm_span text;
};

/* Something that was not carried over. The text may quote the script: print it with nm_warn. */
struct nm_import_loss {
    const char *path;
    unsigned line;
    const char *text;
};

struct nm_import {
    struct nm_span description; /* .nm text, which also lists the losses in comments */
    size_t message_count;
    NM_ARRAY(struct nm_import_loss) losses;
};

/* Whether the content looks like such a script, and not like a session's bytes. */
bool nm_boofuzz_recognize(struct nm_span text);

/* The scripts make one description, so one may connect the requests of another. `name` is any text
 * and becomes the protocol's name. The result lives in the arena. NM_BAD_INPUT when a script is
 * past a limit, or none defines a request. */
NM_MUST_USE enum nm_status nm_boofuzz_import(const struct nm_script *scripts, size_t count,
                                             const char *name, struct nm_arena *arena,
                                             struct nm_import *out, struct nm_error *err);

#endif
