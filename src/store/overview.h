/* The whole campaign at one moment, over all the workers that it has ever had. */
#ifndef NM_STORE_OVERVIEW_H
#define NM_STORE_OVERVIEW_H

#include "store/finding.h"
#include "store/stats.h"

struct nm_overview_finding {
    struct nm_finding finding;
    uint64_t hits;
    bool ignored;
};

struct nm_overview_worker {
    const char *name, *host, *executor;
    double seconds;
    uint64_t tests, imported, imported_used;
    bool running, finished; /* neither: it was killed */
};

/* All zeroes is an empty overview. */
struct nm_overview {
    const char *path;
    const struct nm_settings *settings;

    /* Counts are summed and lists joined. `seconds` is the time during which any worker was
     * testing. Coverage is that of the binaries last run; the warnings, of the last run. */
    struct nm_stats total;
    struct nm_stats_point now;
    double tests_per_second, invalid_rate;
    double stability; /* 1 until a case has been audited */
    uint64_t corpus;
    size_t most_workers, running_workers;          /* most: at any one time */
    size_t other_builds;                           /* whose coverage is left out */
    NM_ARRAY(struct nm_overview_finding) findings; /* oldest first */
    size_t standing_findings, fixed_findings;      /* the rest are not confirmed */
    NM_ARRAY(struct nm_overview_worker) workers;
    NM_ARRAY(struct nm_stats_point) series;

    struct nm_overview_cache *cache; /* so that only files that changed are read again */
};

/* Brings the overview up to date. Its texts and lists last until the next call, and need the store
 * to stay open. A damaged file gets one warning and is passed over. */
NM_MUST_USE enum nm_status nm_overview_read(struct nm_overview *overview,
                                            const struct nm_store *store, struct nm_error *err);
void nm_overview_free(struct nm_overview *overview);

/* Appends the text of summary.json. */
void nm_overview_summary(const struct nm_overview *overview, struct nm_buffer *out);

/* Reads the overview, and writes summary.json from it. */
NM_MUST_USE enum nm_status nm_overview_publish(struct nm_overview *overview,
                                               const struct nm_store *store, struct nm_error *err);

/* True when summary.json is stale. A process that joined, and has no screen to feed, publishes
 * only then, so that a hundred machines do not each read all the others' statistics. */
bool nm_overview_is_due(const struct nm_store *store);

#endif
