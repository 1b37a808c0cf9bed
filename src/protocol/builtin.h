/* The descriptions in protocols/, which the build puts into the program. */
#ifndef NM_PROTOCOL_BUILTIN_H
#define NM_PROTOCOL_BUILTIN_H

#include "base/span.h"

struct nm_builtin {
    const char *name;
    struct nm_span text;
};

/* Ends with a row of zeroes. */
extern const struct nm_builtin nm_builtins[];

/* The types in protocols/library/, which any description may use. Ends likewise. */
extern const struct nm_builtin nm_libraries[];

#endif
