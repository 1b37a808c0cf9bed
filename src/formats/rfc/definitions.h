/* The places in an RFC that look like a grammar rule. Many are formulas or code. */
#ifndef NM_FORMATS_RFC_DEFINITIONS_H
#define NM_FORMATS_RFC_DEFINITIONS_H

#include "formats/rfc/notation.h"
#include "formats/rfc/rfc.h"

struct nm_rfc_definition {
    const struct nm_rfc *rfc;
    const struct nm_rfc_section *section;
    const char *name;
    const char *original; /* its body as the RFC has it, in one line */
    bool extends;         /* "=/" */
    bool is_bnf;
    struct nm_rfc_body body;
};

struct nm_rfc_definitions {
    struct nm_rfc_definition *items;
    size_t count, capacity;
};

/* RFC 9110, with its second copy of each, has under 300. */
enum { NM_RFC_MAX_DEFINITIONS = 20000 };

/* Appends them, in order, and stops one past the limit. */
void nm_rfc_find_definitions(const struct nm_rfc *rfc, struct nm_arena *arena,
                             struct nm_rfc_definitions *out);

#endif
