/* One worker: it starts a server, and walks the table of stages until its limits are met. */
#ifndef NM_ENGINE_FUZZER_H
#define NM_ENGINE_FUZZER_H

#include "engine/campaign/campaign.h"
#include "engine/campaign/pool.h"

NM_MUST_USE enum nm_status nm_fuzzer_run(const struct nm_campaign *campaign,
                                         struct nm_pool_member *member, struct nm_error *err);

#endif
