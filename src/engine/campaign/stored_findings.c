#include "engine/campaign/stored_findings.h"

#include "base/log.h"
#include "triage/recheck.h"

static void follow_ignored(struct nm_campaign *campaign, struct nm_arena *arena)
{
    struct nm_names ids = nm_finding_ids(campaign->store, arena);
    for (size_t i = 0; i < ids.count; i++) {
        struct nm_finding finding;
        struct nm_error damage;
        if (nm_finding_read(campaign->store, ids.items[i], arena, &finding, &damage) != NM_OK ||
            !nm_names_have(&campaign->ignored, finding.version_0_id) ||
            nm_names_have(&campaign->ignored, finding.id))
            continue;
        nm_note("in the --ignore file, replace %s by %s: a new campaign knows only the new id",
                finding.version_0_id, finding.id);
        NM_ARENA_PUSH(arena, campaign->ignored, finding.id);
    }
}

enum nm_status nm_campaign_review_findings(struct nm_campaign *campaign, struct nm_arena *arena,
                                           struct nm_error *err)
{
    /* Workers that are running have done it, and a server that is not ours shows no build. */
    if (campaign->server.target.command != NULL && !nm_store_has_workers(campaign->store)) {
        struct nm_player_config server = campaign->server;
        server.seed = campaign->seed;
        NM_TRY(nm_recheck_findings(campaign->store, server, err));
    }
    follow_ignored(campaign, arena);
    return NM_OK;
}
