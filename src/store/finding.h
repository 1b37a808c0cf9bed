/* OUT/findings/ID: one folder for each fault, which appears whole. */
#ifndef NM_STORE_FINDING_H
#define NM_STORE_FINDING_H

#include "store/store.h"

struct nm_finding_frame {
    const char *module, *function, *file; /* NULL or "" where unknown */
    uint64_t offset, line;
};

struct nm_finding {
    const char *id;    /* letters and digits */
    const char *kind;  /* crash, hang, memory or accepted */
    const char *title; /* one line */
    const char *cause; /* the signal, or the sanitizer's report; may span lines */
    const char *rule;  /* the id of the rule that the case breaks, if any */
    bool confirmed;
    uint64_t recurred, attempts;
    uint64_t signature; /* the engine's own: what tells this fault before it is confirmed */
    NM_ARRAY(struct nm_finding_frame) frames; /* innermost first */
    struct nm_names
        conversation; /* escaped lines: "> " was sent, "< " received, others are notes */
    double found;     /* set by the store, in seconds since 1970 */
};

/* "case", "report.txt", "session.pcap", "repro.py", "history-1" and so on. */
struct nm_finding_file {
    const char *name;
    struct nm_span content;
};

/* NM_BAD_INPUT when there is no such finding. Its texts live in the arena. */
NM_MUST_USE enum nm_status nm_finding_read(const struct nm_store *store, const char *id,
                                           struct nm_arena *arena, struct nm_finding *out,
                                           struct nm_error *err);

#endif
