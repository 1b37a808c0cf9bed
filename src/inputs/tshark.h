/* Has tshark, where it is installed, dissect recordings. Its dissectors have a long record of
 * faults on hostile captures, so it runs in a sandbox with no network, or not at all. */
#ifndef NM_INPUTS_TSHARK_H
#define NM_INPUTS_TSHARK_H

#include "learn/learn.h"

/* Sets evidence->dissections, or leaves it empty. `dissector` is Wireshark's name for the protocol,
 * "none" to do without, or NULL to go by the port. Only with a name is there anything to fail. */
NM_MUST_USE enum nm_status nm_tshark_dissect(struct nm_evidence *evidence, const char *dissector,
                                             struct nm_arena *arena, struct nm_error *err);

#endif
