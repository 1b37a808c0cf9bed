/* One suspect on freshly started servers: does it show, how small can it be, and does it recur? */
#ifndef NM_TRIAGE_CONFIRM_H
#define NM_TRIAGE_CONFIRM_H

#include "triage/triage.h"

/* It holds no pointer, so that another process can fill it in. */
struct nm_confirmation {
    bool is_in_background;       /* given: a campaign goes on meanwhile */
    _Atomic double shrink_until; /* given, at any time: by nm_clock_seconds, or 0 for no haste */

    enum nm_status status;
    struct nm_error error;
    char id[NM_ID_SIZE]; /* of the finding, or empty when the suspect is dropped */
    bool confirmed;
    uint64_t messages;
    uint64_t attempts; /* runs on fresh servers that did not show it */
};

/* Stores the finding, unless the triage has it already. */
void nm_confirm(const struct nm_triage *triage, const struct nm_suspect *suspect,
                struct nm_confirmation *confirmation);

/* Stores what was seen of a suspect that so many fresh servers did not show. */
NM_MUST_USE enum nm_status nm_store_unconfirmed(const struct nm_triage *triage,
                                                const struct nm_suspect *suspect, uint64_t attempts,
                                                struct nm_error *err);

#endif
