/* OUT/findings/ID: one folder for each fault, which appears whole. */
#ifndef NM_STORE_FINDING_H
#define NM_STORE_FINDING_H

#include "store/store.h"

/* How ids are made. Those of version 0 went by a file's line or an address, and change when their
 * findings are next run. */
enum { NM_ID_VERSION = 1 };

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

    struct nm_names fields;  /* escaped lines: each message that was sent, field by field */
    uint64_t first_test;     /* how many tests had run when it first showed */
    struct nm_names replies; /* the class of the reply to each step that reached the server */
    bool fixed;              /* it no longer shows */
    uint64_t build;          /* of the server that it was last run on; 0 if unknown */
    uint64_t id_version;
    struct nm_names former_ids; /* under which workers have counted its hits */
    const char *version_0_id;   /* which still stands for it in --ignore; or NULL or "" */
};

/* Only such a finding can fail a job. */
static inline bool nm_finding_stands(const struct nm_finding *finding)
{
    return finding->confirmed && !finding->fixed;
}

/* "case", "report.txt", "session.pcap", "repro.py", "history-1" and so on. */
struct nm_finding_file {
    const char *name;
    struct nm_span content;
};

struct nm_names nm_finding_ids(const struct nm_store *store, struct nm_arena *arena);

/* NM_BAD_INPUT when there is no such finding, or it is damaged. Its texts live in the arena. */
NM_MUST_USE enum nm_status nm_finding_read(const struct nm_store *store, const char *id,
                                           struct nm_arena *arena, struct nm_finding *out,
                                           struct nm_error *err);

/* Appends a file of the finding's folder. Gives 0 or an errno. */
NM_MUST_USE int nm_finding_read_file(const struct nm_store *store, const char *id, const char *name,
                                     struct nm_buffer *out);

/* Records new facts about the finding stored under `id`, whose folder moves if they give another.
 * An empty report leaves report.txt as it is, as all other files are left. */
NM_MUST_USE enum nm_status nm_finding_revise(const struct nm_store *store, const char *id,
                                             const struct nm_finding *finding,
                                             struct nm_span report, struct nm_error *err);

#endif
