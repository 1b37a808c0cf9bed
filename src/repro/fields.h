/* The fields of a message that a reproducer must compute as it runs: tokens from the server's
 * replies, and the sizes and checksums that cover them. All else is sent as stored. */
#ifndef NM_REPRO_FIELDS_H
#define NM_REPRO_FIELDS_H

#include "message/session.h"

/* A Python variable that takes the place of some of a message's bytes. */
struct nm_script_variable {
    const char *name;
    size_t offset;
    struct nm_span stored;
    bool has_fixed_size;
};

struct nm_script_variables {
    struct nm_script_variable *items;
    size_t count, capacity;
};

/* One step, sent to no server. Keep the struct for the whole session, and change the middle. */
struct nm_script_step {
    const struct nm_protocol *protocol;
    struct nm_arena *arena;
    unsigned connection;

    const struct nm_event *before;
    const struct nm_node *tree;
    struct nm_span bytes;

    struct nm_script_variables own, earlier;
    const struct nm_script_step *outer; /* where `tree` is the content of a transform */
};

/* Appends a statement for each variable that the step needs. */
void nm_script_assign(struct nm_script_step *step, struct nm_buffer *out);

/* Appends some of the step's bytes as arguments, as nm_script_add_bytes does, with variables. */
void nm_script_add_range(const struct nm_script_step *step, size_t from, size_t to,
                         const char *separator, size_t *count, struct nm_buffer *out);

/* Python for a number over the whole message, such as its port; NULL when there is none. */
const char *nm_script_number(const struct nm_script_step *step, const struct nm_expr *expr);

#endif
