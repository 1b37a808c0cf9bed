/* Reads runs as walks through two machines: that of the description's states, and the one that is
 * learned from the classes of the server's replies. */
#ifndef NM_ENGINE_FEEDBACK_REPLIES_H
#define NM_ENGINE_FEEDBACK_REPLIES_H

#include "engine/feedback/echoes.h"
#include "plan/corpus.h"
#include "plan/machine.h"
#include "play/player.h"

struct nm_state_visit {
    bool reached;        /* by a valid session */
    const char *refusal; /* the reply that barred the way */
    uint64_t hits;
};

struct nm_replies_seen {
    const struct nm_protocol *protocol;
    struct nm_machine *machine;
    struct nm_state_visit *states; /* the description's */
    uint64_t *step_hits;
    struct nm_echoes echoes;
    struct nm_buffer sent;       /* scratch */
    bool keeps_every_transition; /* as SATFuzz does, whose selectors choose among them */
};

void nm_replies_seen_init(struct nm_replies_seen *seen, const struct nm_protocol *protocol,
                          struct nm_machine *machine);
void nm_replies_seen_free(struct nm_replies_seen *seen);

/* How often a type of message was sent in one of the description's states. */
uint64_t *nm_step_hits(const struct nm_replies_seen *seen, size_t state, size_t message);

/* The learned machine's state after so many turns. */
uint32_t nm_state_after(struct nm_replies_seen *seen, const struct nm_run *run, size_t turns);

struct nm_visit nm_visit_of(struct nm_replies_seen *seen, const struct nm_run *run, size_t turn,
                            uint32_t from);

/* Does it matter which class the visit started in? Most refusals change nothing, and what follows
 * the replies of valid sessions is tested from those. That leaves acceptances off their way. */
bool nm_visit_has_context(const struct nm_replies_seen *seen, const struct nm_visit *visit);

/* What one kept case is enough for: the message and its reply's class, in their context if they
 * have one. By names, so that it means the same to every worker. */
uint64_t nm_visit_key(const struct nm_replies_seen *seen, const struct nm_visit *visit);

#endif
