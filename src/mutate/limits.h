/* Changes that take a message to an edge of its layout: an argument too few, or a size as large as
 * its field or the transport allows. Each makes the nth of a fixed list, and is false past its end.
 * The node lies in the step, whose tree is the caller's to edit. */
#ifndef NM_MUTATE_LIMITS_H
#define NM_MUTATE_LIMITS_H

#include "mutate/mutate.h"

enum {
    NM_LARGEST_DATAGRAM = 65507,
    NM_LARGEST_FILLING = 1 << 21, /* where a varint takes its fourth byte */
};

struct nm_limit_edit {
    const struct nm_protocol *protocol;
    const struct nm_step *step;
    struct nm_arena *arena;
    size_t most; /* bytes that a value may get */
};

/* Drops the argument with the separator before it; then each of its items or words, last first. */
bool nm_is_argument(const struct nm_node *node);
bool nm_drop_argument(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth);

/* Fills the value until a size field is at its largest, a varint is about to grow or has just
 * grown, or the datagram is full. */
bool nm_is_fillable(const struct nm_node *node);
bool nm_fill_to_limit(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth);

/* A varint is any integer whose length follows its value. It gets its own number padded to each
 * length; then the greatest number of each length, and the one after it. */
bool nm_is_varint(const struct nm_node *node);
bool nm_stretch_varint(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth);

extern const struct nm_strategy nm_limit_strategies[];

#endif
