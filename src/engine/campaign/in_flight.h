/* SecFuzz's opposite endpoint: a real client makes the messages, and one of them is opened,
 * mutated and sealed again on its way to the server. */
#ifndef NM_ENGINE_CAMPAIGN_IN_FLIGHT_H
#define NM_ENGINE_CAMPAIGN_IN_FLIGHT_H

#include "engine/campaign/campaign.h"
#include "proxy/client.h"

/* False when the campaign's method has no level that works within one message. */
bool nm_mutates_in_flight(const struct nm_campaign *campaign);

/* Runs the client once, and aims at one of as many writes as its first run made. If a message was
 * mutated, the session joins the campaign's mutants, in the arena, with all that the client went
 * on to send. */
NM_MUST_USE enum nm_status nm_mutate_in_flight(struct nm_campaign *campaign,
                                               struct nm_client_config client,
                                               const struct nm_client_result *first_run,
                                               struct nm_rng *rng, struct nm_arena *arena,
                                               struct nm_error *err);

#endif
