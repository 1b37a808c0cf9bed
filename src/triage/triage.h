/* Turns symptoms into findings: each is minimised, confirmed on a plain server, and stored once. */
#ifndef NM_TRIAGE_TRIAGE_H
#define NM_TRIAGE_TRIAGE_H

#include "base/map.h"
#include "triage/evidence.h"

struct nm_known_finding {
    char id[NM_ID_SIZE];
    uint64_t hits;
    bool confirmed;
};

/* The first few cases that showed one fault. */
struct nm_sightings {
    uint64_t signature;
    struct nm_scenario cases;
};

/* The caller fills in the first group, and leaves the rest zeroes. */
struct nm_triage {
    struct nm_player_config server;
    struct nm_worker *worker;
    bool confirms_in_background; /* in other processes, while the caller goes on; see
                                    nm_triage_attend */

    NM_ARRAY(struct nm_pending *) pending; /* suspects with no verdict yet, the oldest first */
    size_t examined;                       /* so many of them are shrunk */
    double shrink_until;
    NM_ARRAY(struct nm_known_finding) findings;
    struct nm_names baseline; /* titles of the reports that valid sessions cause too */
    struct nm_map verdicts;   /* by signature: an index into findings plus 1, or `harmless` */
    NM_ARRAY(struct nm_sightings) sightings; /* of faults that are not confirmed */
    NM_ARRAY(struct nm_pending *) doubts;    /* seen under a snapshot alone, and not yet stored */
    const struct nm_suspect *shrinking;      /* or NULL */
    struct nm_map first_tests;               /* by signature, plus 1 */
    struct nm_map misses; /* by signature: how often it was seen, and not confirmed */
    struct nm_arena arena;
};

/* A case that showed a symptom. */
struct nm_suspect {
    const struct nm_case *test;
    enum nm_finding_kind kind;
    uint64_t signature;
    struct nm_scenario history; /* the sessions that the same server had before it, if any */

    /* Runs a case as the suspect was run. NULL where that cannot be done cheaply and alone. */
    enum nm_status (*rerun)(void *context, const struct nm_case *test, struct nm_run *run,
                            struct nm_error *err);
    void *context;
    const struct nm_case *shrunk; /* triage's own: what `rerun` made of it */

    unsigned ways;       /* in which one of the heap guard's faults can show; else 0 */
    uint64_t first_test; /* so many had run when it was seen */
    uint64_t *credit;    /* counts up if it turns out to be a new finding; or NULL */

    /* What was seen, which is stored if it cannot be confirmed. Or NULL. */
    bool is_from_snapshot;
    const struct nm_finding *as_seen;
    const struct nm_recording *recording;
};

void nm_triage_free(struct nm_triage *triage);

/* Counts a hit where the symptom is known. True when it needs nm_triage_add instead. */
bool nm_triage_wants(struct nm_triage *triage, const struct nm_symptom *symptom,
                     const struct nm_case *test);

/* For a symptom that it wants. */
bool nm_triage_is_first_sight(const struct nm_triage *triage, const struct nm_symptom *symptom);

/* Cases that showed a fault that is not confirmed yet; NULL for none. */
struct nm_scenario *nm_triage_sightings(const struct nm_triage *triage, uint64_t signature);

/* Takes over the arena, which holds all that the suspect points to. It runs nothing. */
void nm_triage_add(struct nm_triage *triage, const struct nm_suspect *suspect,
                   struct nm_arena *arena);

/* Have suspects been added since the last nm_triage_examine? */
bool nm_triage_has_news(const struct nm_triage *triage);

/* Shrinks those suspects, and confirms them or starts to. */
NM_MUST_USE enum nm_status nm_triage_examine(struct nm_triage *triage, struct nm_error *err);

/* Takes in the confirmations that have been made in the background, and starts on the next
 * suspects. */
NM_MUST_USE enum nm_status nm_triage_attend(struct nm_triage *triage, struct nm_error *err);

/* Waits for every confirmation. */
NM_MUST_USE enum nm_status nm_triage_finish(struct nm_triage *triage, struct nm_error *err);

bool nm_triage_has_confirmed(const struct nm_triage *triage, const char *id);
bool nm_triage_is_excused(const struct nm_triage *triage, const struct nm_symptom *symptom);

/* A finding that is in the folder already. */
void nm_triage_adopt(struct nm_triage *triage, const struct nm_finding *finding);

/* A report that a valid session causes is listed once, and is no finding. */
void nm_triage_excuse(struct nm_triage *triage, const struct nm_symptom *symptom);

#endif
