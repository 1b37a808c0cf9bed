#ifndef NM_ENGINE_CAMPAIGN_STORED_FINDINGS_H
#define NM_ENGINE_CAMPAIGN_STORED_FINDINGS_H

#include "engine/campaign/campaign.h"

/* Before a campaign goes on: runs its findings again if the server has been rebuilt, and adds to
 * the ignored ids, in the arena, the new ones of those that are named by an id of version 0. */
NM_MUST_USE enum nm_status nm_campaign_review_findings(struct nm_campaign *campaign,
                                                       struct nm_arena *arena,
                                                       struct nm_error *err);

#endif
