/* Infers a description from recordings. `auto` compiles the text, and `import` saves it.
 *
 * A campaign learns twice. First from its inputs alone. Then it plays each input on the live
 * server, twice, with that first description, and learns again with those recordings added: they
 * supply the replies that client-only seeds lack, and show which parts of a reply vary. */
#ifndef NM_LEARN_LEARN_H
#define NM_LEARN_LEARN_H

#include "formats/recording.h"

/* One input, played on the live server: a client chunk for each message, as it was sent. */
struct nm_replay {
    size_t input; /* its place among the inputs */
    struct nm_recording recording;
};

struct nm_evidence {
    const char *name; /* for the protocol, and made fit to be one; NULL for "auto" */
    struct nm_recordings inputs;
    NM_ARRAY(struct nm_replay) replays;
};

/* That of most of the recordings. */
enum nm_transport nm_commoner_transport(const struct nm_recordings *recordings);

/* Appends the text of a .nm file. Equal evidence gives equal text. A description has one
 * transport, that of most inputs; those of the other are left out. NM_BAD_INPUT when no client
 * sent anything. */
NM_MUST_USE enum nm_status nm_learn(const struct nm_evidence *evidence, struct nm_buffer *out,
                                    struct nm_error *err);

#endif
