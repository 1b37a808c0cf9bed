/* Tells client from server in each conversation, and second connections from sessions. */
#ifndef NM_FORMATS_CAPTURE_ROLES_H
#define NM_FORMATS_CAPTURE_ROLES_H

#include "formats/capture/capture.h"
#include "formats/recording.h"

struct nm_cast {
    const struct nm_flow *conversation;
    unsigned client; /* which of its ends */
    bool is_guess;   /* nothing but who spoke first says so */
    bool is_side;    /* it is among the sides of an earlier one's recording */
    struct nm_recording recording;
};

/* One for each conversation, in the arena. Where no handshake says otherwise, an end with the
 * expected port (0 for none) is the server. */
struct nm_cast *nm_cast_roles(const struct nm_capture *capture, uint16_t expected_port,
                              struct nm_arena *arena);

/* Swaps client and server. */
void nm_cast_reverse(struct nm_cast *cast, struct nm_arena *arena);

#endif
