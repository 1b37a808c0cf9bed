/* The ways to change a case. Each is a row in a table; the caller chooses among the rows. */
#ifndef NM_MUTATE_MUTATE_H
#define NM_MUTATE_MUTATE_H

#include "message/case.h"
#include "mutate/bytes.h"

enum {
    NM_MAX_MUTATED_STEPS = 48, /* after the prefix: each is sent again in every test */
    NM_MAX_GROWN_STEPS = 1024, /* in all: enough to fill a queue */
};

enum nm_level {
    NM_LEVEL_HEAD,      /* SPFuzz: lengths, markers, versions and commands */
    NM_LEVEL_CONTENT,   /* SPFuzz: AFL's stages on every other field */
    NM_LEVEL_SEQUENCE,  /* SPFuzz: the order of the messages */
    NM_LEVEL_SECFUZZ,   /* its ten operators */
    NM_LEVEL_BYTES,     /* SATFuzz: any byte of a message, with no repair */
    NM_LEVEL_STRUCTURE, /* other values and shapes that the description or the corpus offers */
    NM_LEVEL_COUNT
};

/* What lasts from one mutation to the next. */
struct nm_mutator {
    const struct nm_protocol *protocol;
    struct nm_rng *rng;
    const double *message_shares; /* by message index; 0 for one that may not be sent */

    /* Finds a kept case that holds a message of this type, at *step; NULL when there is none. */
    const struct nm_case *(*find_donor)(void *context, const struct nm_message *message,
                                        size_t *step);
    void *context;

    struct nm_words words[NM_WORD_SOURCES];
    struct nm_constants commands; /* every command of the protocol */
    struct nm_buffer value;
};

/* One case being changed. Its steps may share their trees with kept cases. */
struct nm_mutation {
    struct nm_mutator *mutator;
    struct nm_arena *arena;
    struct nm_case test;
    size_t first; /* the steps before this are the prefix, and stay as they are */
    size_t focus; /* the step to change; afterwards, the one that was changed */
    bool owns_focus;
};

struct nm_strategy {
    const char *name;
    enum nm_level level;
    double weight; /* within its level */
    /* False when the case offers nothing to apply it to. */
    bool (*apply)(struct nm_mutation *mutation, const struct nm_strategy *strategy);

    /* For the rows that share an `apply`. */
    enum nm_head head;
    void (*change_field)(struct nm_mutation *mutation, struct nm_node *field);
    void (*change_bytes)(struct nm_bytes_edit *edit);
};

/* The caller sets the members down to `context` first. */
void nm_mutator_init(struct nm_mutator *mutator);
void nm_mutator_free(struct nm_mutator *mutator);

/* Takes the case's values as words to try elsewhere. */
void nm_mutator_learn_words(struct nm_mutator *mutator, const struct nm_case *valid);

size_t nm_strategy_count(void);
const struct nm_strategy *nm_strategy_at(size_t index);

/* Fills in each strategy's share for this message. Head and content divide theirs as the message's
 * fields do. `levels` has a bit for each level that is on. */
void nm_strategy_shares(const struct nm_step *step, unsigned levels, double *shares);

/* The node at a place in the walk of a tree, which finds it again in a clone; NULL past the end. */
struct nm_node *nm_node_at(struct nm_node *root, size_t place);

bool nm_mutate(struct nm_mutation *mutation, const struct nm_strategy *strategy);

/* Puts a message of any type that may be sent at the focus: a new valid one, or a kept one. */
bool nm_mutation_insert_any(struct nm_mutation *mutation);

#endif
