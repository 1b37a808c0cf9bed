/* What a campaign starts from: its description, given, recorded or learned, and its seeds. */
#ifndef NM_CLI_FUZZ_PROTOCOL_H
#define NM_CLI_FUZZ_PROTOCOL_H

#include "cli/args.h"
#include "engine/campaign/campaign.h"
#include "protocol/compile.h"

/* `store` is the campaign being continued, or NULL. Sets the campaign's protocol and seeds; the
 * caller frees *protocol with nm_protocol_free, whatever the result. */
NM_MUST_USE enum nm_status nm_campaign_protocol(const struct nm_args *args, const char *operand,
                                                const struct nm_store *store,
                                                struct nm_campaign *campaign,
                                                struct nm_protocol **protocol,
                                                struct nm_error *err);

#endif
