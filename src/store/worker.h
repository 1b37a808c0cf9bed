/* One process's part in a campaign: what it adds to the folder, and what it learns from it. A
 * worker is never taken up again. One that resumes or replaces another is new, reads the cases by
 * nm_worker_sync, and finds the earlier figures in the overview. */
#ifndef NM_STORE_WORKER_H
#define NM_STORE_WORKER_H

#include "store/finding.h"
#include "store/stats.h"

/* A case worth keeping, with all that it reaches. */
struct nm_kept {
    struct nm_span text;
    uint64_t identity;        /* of the binaries that the features are of; 0: not known, run it */
    const uint32_t *features; /* in any order; read back sorted */
    size_t feature_count;
    const uint64_t *transitions;
    size_t transition_count;
    const char *rule; /* the id of the rule that it covers; NULL or "" for none */
    uint64_t cost;    /* the engine's own, kept for it */

    /* Set by the store. */
    const char *name;   /* of its file in corpus/ */
    const char *worker; /* that kept it; "" for a file that was only put in corpus/ */
    double time;        /* in seconds since 1970 */
};

/* What is passed to these lasts for the call. They may call the functions below, but not sync. */
struct nm_sync_handler {
    enum nm_status (*on_case)(void *context, const struct nm_kept *kept, struct nm_error *err);
    void (*on_finding)(void *context, const struct nm_finding *finding); /* may be NULL */
    void *context;
};

struct nm_worker;

/* Call it in the worker's own process. The store must outlive the worker. */
NM_MUST_USE enum nm_status nm_worker_open(const struct nm_store *store, struct nm_worker **out,
                                          struct nm_error *err);
void nm_worker_close(struct nm_worker *worker);

const char *nm_worker_name(const struct nm_worker *worker);
const struct nm_store *nm_worker_store(const struct nm_worker *worker);

/* Does nothing for a text that this worker has met under the same identity. */
NM_MUST_USE enum nm_status nm_worker_keep(struct nm_worker *worker, const struct nm_kept *kept,
                                          struct nm_error *err);

/* The first call hands over every case and finding in the folder, oldest first; later calls, those
 * that others have added since. A case comes once for each identity that it was kept under. With
 * nothing new it costs three system calls. A damaged file gets a warning and is passed over. */
NM_MUST_USE enum nm_status nm_worker_sync(struct nm_worker *worker,
                                          const struct nm_sync_handler *handler,
                                          struct nm_error *err);

/* The first finding under an id stays, unless this one is confirmed and that one is not. One that
 * was fixed is open again. */
NM_MUST_USE enum nm_status nm_worker_add_finding(struct nm_worker *worker,
                                                 const struct nm_finding *finding,
                                                 const struct nm_finding_file *files,
                                                 size_t file_count, bool *added,
                                                 struct nm_error *err);

/* Every second or two, and once with `finished` at the end. */
NM_MUST_USE enum nm_status nm_worker_save(struct nm_worker *worker, const struct nm_stats *stats,
                                          bool finished, struct nm_error *err);

/* A file of the engine's own, such as "filter.bin". Loading appends the one that the youngest
 * worker saved under that name, and is false when there is none. */
NM_MUST_USE enum nm_status nm_worker_save_blob(struct nm_worker *worker, const char *name,
                                               struct nm_span content, struct nm_error *err);
NM_MUST_USE bool nm_worker_load_blob(const struct nm_worker *worker, const char *name,
                                     struct nm_buffer *out);

#endif
