/* A case: the messages of one test, each a tree, on one connection or several. It lives in an
 * arena, and so needs no freeing. */
#ifndef NM_MESSAGE_CASE_H
#define NM_MESSAGE_CASE_H

#include "base/act.h"
#include "message/node.h"
#include "protocol/model.h"

enum nm_delivery {
    NM_DELIVER_WHOLE,
    NM_DELIVER_SPLIT,  /* in two writes, the first of `split_at` bytes */
    NM_DELIVER_JOINED, /* in one write with the next step, or with the close */
};

struct nm_step {
    const struct nm_message *message;
    struct nm_node *root;
    enum nm_delivery delivery;
    size_t split_at;
    unsigned connection; /* from 0 */
    enum nm_act act;     /* unless it sends, its message is the unknown one, and means nothing */
};

/* Start with { .protocol = protocol }. */
struct nm_case {
    const struct nm_protocol *protocol;
    NM_ARRAY(struct nm_step) steps;
};

/* A valid message: the default one, or with an rng a varied one. */
struct nm_step nm_step_build(struct nm_arena *arena, const struct nm_message *message,
                             struct nm_rng *rng);

/* A step that sends no message. */
struct nm_step nm_step_of_act(struct nm_arena *arena, const struct nm_protocol *protocol,
                              unsigned connection, enum nm_act act);

/* How many of its first steps are messages on the first connection. */
size_t nm_case_steps_alone(const struct nm_case *test);

/* Is it more than one client's messages? */
static inline bool nm_case_has_company(const struct nm_case *test)
{
    return nm_case_steps_alone(test) < test->steps.count;
}

/* One more than the highest connection that it names; at least 1. */
unsigned nm_case_connections(const struct nm_case *test);

/* Whether the next step can take this one's bytes along, if they are joined. */
bool nm_case_may_join(const struct nm_case *test, size_t step);

/* Clones share bytes with the original, which must outlive them. Copies stand alone. */
struct nm_step nm_step_clone(struct nm_arena *arena, const struct nm_step *step);
struct nm_case nm_case_clone(struct nm_arena *arena, const struct nm_case *original);
struct nm_case nm_case_copy(struct nm_arena *arena, const struct nm_case *original);

/* An index past the end appends. */
void nm_case_insert(struct nm_arena *arena, struct nm_case *test, size_t index,
                    struct nm_step step);
void nm_case_remove(struct nm_case *test, size_t index);

/* A clone of the step's tree with its sizes, counts and checksums filled in. Fields that need a
 * session keep the values they have. For bytes with counters and copies too, use a session. */
NM_NEVER_NULL struct nm_node *nm_step_settle(struct nm_arena *arena, const struct nm_step *step);

/* Of its message type, bytes, pins, delivery and connection: equal steps behave alike. */
uint64_t nm_step_hash(const struct nm_step *step, uint64_t seed);

#endif
