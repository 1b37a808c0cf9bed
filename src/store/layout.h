/* What is where in a campaign folder, for the files of the store to agree on. */
#ifndef NM_STORE_LAYOUT_H
#define NM_STORE_LAYOUT_H

#include "store/finding.h"
#include "store/schema.h"
#include "store/stats.h"

#define NM_CAMPAIGN_FILE "campaign.json"
#define NM_DESCRIPTION_FILE "description.nm"
#define NM_SUMMARY_FILE "summary.json"
#define NM_LOCK_FILE "lock"
#define NM_CORPUS "corpus"
#define NM_JOURNAL "journal"
#define NM_FINDINGS "findings"
#define NM_FINDING_FILE "finding.json" /* in findings/ID */
#define NM_WORKERS "workers"
#define NM_WORKER_FILE "stats.json" /* in workers/NAME */

/* A worker that has saved nothing for so long is taken for dead. */
enum { NM_WORKER_SILENCE_SECONDS = 30 };

struct nm_campaign_file {
    uint64_t format;
    struct nm_settings campaign;
};

struct nm_worker_file {
    const char *host;
    double opened, began, updated; /* in seconds since 1970; began is its first test */
    uint64_t saves;
    bool finished;
    struct nm_stats stats;
    NM_ARRAY(struct nm_stats_point) series;
};

extern const struct nm_schema nm_format_schema; /* a campaign file's format, and no more */
extern const struct nm_schema nm_campaign_schema, nm_worker_schema, nm_stats_schema,
    nm_finding_schema;

/* "workers/NAME/stats.json" and "findings/ID/finding.json". */
struct nm_disk_name nm_worker_file_name(const char *worker);
struct nm_disk_name nm_finding_file_name(const char *id);

bool nm_worker_file_is_alive(const struct nm_worker_file *file);

/* This machine's name, as a worker's file gives it. */
struct nm_disk_name nm_worker_host(void);

/* Puts the files in place as a folder, in one step. *added is false when there is one already,
 * unless `replace` is set. */
NM_MUST_USE enum nm_status nm_place_files(const struct nm_disk *disk, const char *folder,
                                          const struct nm_finding_file *files, size_t count,
                                          bool replace, bool *added, struct nm_error *err);

#endif
