/* Makes a predicate true or false, by editing a message that is yet to be sent and, for a
 * predicate on history, by adding to the case before it. There is no solver: each kind of test
 * knows a few edits that may do, and the judge has the last word. */
#ifndef NM_RULES_STEER_H
#define NM_RULES_STEER_H

#include "rules/predicate.h"
#include "rules/reshape.h"
#include "rules/valid.h"

struct nm_steering {
    struct nm_composer *composer; /* holds the case before the message */
    struct nm_reshaper reshaper;
    struct nm_step step;
    bool may_change_past, changed_past;
    bool hopes; /* that the server's replies will settle, as wanted, what cannot be steered */

    size_t variant;  /* picks among the edits that would do: 0 is the nearest miss */
    const char *how; /* the last edit, in words */
};

/* False when it knows no edit. True is no promise: some effects show only in the bytes. */
bool nm_steer(struct nm_steering *steering, struct nm_node *subject,
              const struct nm_predicate *predicate, bool wanted);

/* How a rule would see a field of the step now. */
struct nm_situation nm_steering_situation(const struct nm_steering *steering,
                                          const struct nm_node *subject);

/* For the steer*.c files. */

bool nm_steer_values(struct nm_steering *steering, struct nm_node *subject,
                     const struct nm_predicate *predicate, bool wanted);
bool nm_steer_history(struct nm_steering *steering, const struct nm_predicate *predicate,
                      bool wanted);

/* Adds one of these messages to the case, with its prefix. */
bool nm_steer_send(struct nm_steering *steering, const bool *messages);

/* The field that a path means, added if it is not there. It may lie in an earlier step. */
struct nm_node *nm_steer_locate(struct nm_steering *steering, struct nm_node *subject,
                                const struct nm_path *path);

#endif
