/* Builds campaign folders for the tests of the store and the reports. A failure fails the test. */
#ifndef NM_TESTS_CAMPAIGN_MAKER_H
#define NM_TESTS_CAMPAIGN_MAKER_H

#include "store/layout.h"
#include "store/overview.h"
#include "store/worker.h"

#define NO_DESCRIPTION ((struct nm_span){ 0 })

extern const struct nm_settings toy_settings;

/* These texts last until the test program ends. */
const char *path_in(const char *folder, const char *name);
const char *text_of_file(const char *folder, const char *name);

void put_file(const char *folder, const char *name, const char *text);

struct nm_store *open_campaign(const char *path, enum nm_store_mode mode);
struct nm_worker *open_worker(const struct nm_store *store);

void keep_text(struct nm_worker *worker, const char *text);
bool add_crash(struct nm_worker *worker, const char *id, bool confirmed, const char *case_text);

/* Writes the file of a worker that opened, and began testing, at a time of the test's choosing. */
void put_worker(const struct nm_store *store, double began, const struct nm_stats *stats);

#endif
