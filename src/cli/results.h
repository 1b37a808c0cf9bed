#ifndef NM_CLI_RESULTS_H
#define NM_CLI_RESULTS_H

#include "cli/args.h"
#include "store/store.h"

/* Writes the campaign's summary.json and its reports, and prints the summary. */
NM_MUST_USE enum nm_status nm_results_publish(const struct nm_args *args,
                                              const struct nm_store *store, struct nm_error *err);

#endif
