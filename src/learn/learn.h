/* Infers a description from recordings. `auto` compiles the text, and `import` saves it.
 *
 * A campaign learns several times. First from its inputs alone. Then it tries that description on
 * the live server, adds what it saw to the evidence, and learns again. */
#ifndef NM_LEARN_LEARN_H
#define NM_LEARN_LEARN_H

#include "base/map.h"
#include "formats/dissection.h"

/* One input, played on the live server: a client chunk for each message, as it was sent. Replays
 * supply the replies that client-only seeds lack, and show which parts of a reply vary. */
struct nm_replay {
    size_t input; /* its place among the inputs */
    struct nm_recording recording;
};

/* A message that was broken on purpose, and what the live server said to it. */
struct nm_broken_exchange {
    struct nm_span request, reply;
};

/* A value of the requests' type byte that the live server treats unlike most. */
struct nm_other_type {
    uint8_t value;
    bool silent;
};

struct nm_evidence {
    const char *name; /* for the protocol, and made fit to be one; NULL for "auto" */
    struct nm_recordings inputs;
    struct nm_dissections dissections; /* of the inputs */
    NM_ARRAY(struct nm_replay) replays;
    NM_ARRAY(struct nm_broken_exchange) probes;
    NM_ARRAY(struct nm_other_type) other_types;

    /* Guesses that the live server has refuted: sets of offsets in requests. */
    struct nm_map no_token_at, no_length_at;
    bool keeps_writes; /* it takes the recorded writes, but not our pieces of them */
};

/* That of most of the recordings. */
enum nm_transport nm_commoner_transport(const struct nm_recordings *recordings);

/* Appends the text of a .nm file, and to `doubts` a line for each thing that is unsure. Equal
 * evidence gives equal text. A description has one transport, that of most inputs; those of the
 * other are left out. NM_BAD_INPUT when no client sent anything. */
NM_MUST_USE enum nm_status nm_learn(const struct nm_evidence *evidence, struct nm_buffer *out,
                                    struct nm_buffer *doubts, struct nm_error *err);

#endif
