/* RFCs in plain text: their sections and requirements, and a draft of a description from them. */
#ifndef NM_FORMATS_RFC_RFC_H
#define NM_FORMATS_RFC_RFC_H

#include "base/file.h"

/* The longest RFC has under 2 MB. */
enum { NM_RFC_LIMIT = 4 << 20 };

struct nm_rfc_line {
    struct nm_span text; /* trimmed; empty for a blank line */
    size_t indent;
    bool opens_page;
    bool is_heading;
    size_t section; /* index */
};

struct nm_rfc_requirement {
    const char *keyword; /* "MUST" or "MUST NOT", however the sentence words it */
    const char *sentence;
};

struct nm_rfc_section {
    const char *number; /* "4.1.2", "B.1"; "0" for what precedes the first heading */
    const char *title;
    NM_ARRAY(struct nm_rfc_requirement) requirements;
};

/* Lives in the arena that it was read with. */
struct nm_rfc {
    const char *name;                   /* as a rule cites it: "RFC 959" */
    NM_ARRAY(struct nm_rfc_line) lines; /* without the heads and feet of pages */
    NM_ARRAY(struct nm_rfc_section) sections;
};

/* By the head of its first page, or by a name such as rfc959.txt. */
bool nm_rfc_recognize(const char *path, struct nm_span text);

/* The text must outlive the result. */
NM_MUST_USE enum nm_status nm_rfc_read(const char *path, struct nm_span text,
                                       struct nm_arena *arena, struct nm_rfc *out,
                                       struct nm_error *err);

/* Appends a description that compiles, with the grammar of all these RFCs, and their requirements
 * as comments. */
NM_MUST_USE enum nm_status nm_rfc_draft(const struct nm_rfc *rfcs, size_t count, const char *name,
                                        struct nm_arena *arena, struct nm_buffer *out,
                                        struct nm_error *err);

/* The numbers of this RFC's sections in a rule's source, such as "RFC 6066 5, 7; RFC 7366 2". */
struct nm_names nm_rfc_cited(const struct nm_rfc *rfc, const char *source, struct nm_arena *arena);

#endif
