/* The options of `fuzz` that say how to fuzz, for how long, and what fails the run. */
#ifndef NM_CLI_FUZZ_OPTIONS_H
#define NM_CLI_FUZZ_OPTIONS_H

#include "cli/args.h"
#include "engine/campaign/campaign.h"

/* Fills in the method, the limits and the ignored findings. The target is set already. */
NM_MUST_USE enum nm_status nm_campaign_from_args(const struct nm_args *args,
                                                 struct nm_campaign *campaign,
                                                 struct nm_error *err);

/* The kinds of finding that set exit status 1. */
NM_MUST_USE enum nm_status nm_failing_kinds(const struct nm_args *args, struct nm_names *out,
                                            struct nm_error *err);

#endif
