/* Picks out of a capture the sessions that the user means. */
#ifndef NM_FORMATS_CAPTURE_SELECTION_H
#define NM_FORMATS_CAPTURE_SELECTION_H

#include "formats/capture/capture.h"
#include "formats/recording.h"

/* All zeroes: nothing is known, so the capture must hold one service. */
struct nm_wanted {
    size_t conversation;     /* this one alone, counted from 1; or 0 */
    uint16_t port;           /* the server's; or 0 */
    uint16_t likely_port;    /* preferred where the capture has it */
    const char *port_option; /* the option that sets `port`, for messages; NULL for --port */

    /* Set where the protocol is known. `fit` gives the share of the client's messages that it
     * recognises, from 0 to 1. */
    double (*fit)(void *context, const struct nm_recording *recording);
    void *context;

    bool knows_transport;
    enum nm_transport transport;
};

/* Appends recordings that live in the arena, and warns in the capture of holes in them. Where
 * it is not clear which are meant, NM_BAD_INPUT lists the conversations. */
NM_MUST_USE enum nm_status nm_select_sessions(struct nm_capture *capture,
                                              const struct nm_wanted *wanted,
                                              struct nm_arena *arena, struct nm_recordings *out,
                                              struct nm_error *err);

#endif
