/* A message as a tree of fields. Nodes live in an arena, and the bytes that they point to are never
 * changed in place, so trees may share them. */
#ifndef NM_MESSAGE_NODE_H
#define NM_MESSAGE_NODE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/rng.h"
#include "protocol/type.h"

/* What becomes of a derived field at sending. */
enum nm_pin {
    NM_PIN_NONE,  /* it is recomputed */
    NM_PIN_VALUE, /* it keeps the value it has; a choice by an expression, its alternative */
    NM_PIN_DELTA, /* it is recomputed, and `amount` is added (to its last byte, if no number) */
    NM_PIN_FLIP,  /* it is recomputed, and the low bit of byte `amount` (modulo its size) flipped */
};

/* Whether a derived field had the right value. Set only in the trees of a session's events. */
enum nm_agreement { NM_UNCHECKED, NM_AGREES, NM_DISAGREES };

struct nm_node {
    const struct nm_type *type;
    struct nm_node *parent, *first, *next;

    /* A leaf's bytes. The parser also gives each container all of its bytes, and sets `flat`; an
     * edit clears that in every node above it. Otherwise use nm_node_bytes. */
    struct nm_span bytes;
    uint64_t number; /* an integer's value; for a choice, the value that selected it */
    int32_t amount;
    enum nm_pin pin : 2;
    enum nm_agreement agreement : 2;
    bool numeric : 1; /* `number` is meaningful */
    bool flat : 1;
    bool raw : 1;       /* a container that was replaced by plain bytes, and is now a leaf */
    bool missing : 1;   /* the parser did not find it: no bytes */
    bool cut : 1;       /* its bytes ended before its size or its stop was reached */
    bool flawed : 1;    /* from the parser: it, or something in it, is missing, cut or stray */
    bool overflows : 1; /* a size, count or offset whose derived value it cannot hold */
};

static inline bool nm_node_is_leaf(const struct nm_node *node)
{
    return node->raw || nm_type_is_leaf(node->type);
}

static inline bool nm_node_is_stray(const struct nm_node *node)
{
    return node->type == &nm_stray_type;
}

/* Making trees. With no rng a type's defaults are taken; with one, any valid values. */
NM_NEVER_NULL struct nm_node *nm_node_build(struct nm_arena *arena, const struct nm_type *type,
                                            struct nm_rng *rng);

/* A new item for a list: one of its default items, or of the alternatives that its items have. */
NM_NEVER_NULL struct nm_node *nm_node_build_item(struct nm_arena *arena, const struct nm_type *list,
                                                 struct nm_rng *rng);

/* Bytes that belong to no field; they may be inserted into any container. */
NM_NEVER_NULL struct nm_node *nm_node_stray(struct nm_arena *arena, struct nm_span bytes);

/* nm_node_clone shares the bytes, so the original's must outlive it; nm_node_copy does not. */
NM_NEVER_NULL struct nm_node *nm_node_clone(struct nm_arena *arena, const struct nm_node *node);
NM_NEVER_NULL struct nm_node *nm_node_copy(struct nm_arena *arena, const struct nm_node *node);

/* Editing. Bytes are copied. Setting a derived field pins it; setting a container's bytes makes it
 * raw. A number is cut to the field's width; in a field that is no integer it becomes digits. */
void nm_node_set_bytes(struct nm_arena *arena, struct nm_node *node, struct nm_span bytes);
void nm_node_set_number(struct nm_arena *arena, struct nm_node *node, uint64_t number);
void nm_node_set_constant(struct nm_arena *arena, struct nm_node *node,
                          const struct nm_constant *constant);
void nm_node_pin(struct nm_node *node, enum nm_pin pin, int32_t amount);

/* `node` takes over the type and content of `with`, a tree that is not used again. To change a
 * choice, replace its child with a tree built from another of its alternatives. */
void nm_node_replace(struct nm_node *node, struct nm_node *with);

/* An index past the end appends. These work on the children of any container. */
void nm_node_insert(struct nm_node *parent, size_t index, struct nm_node *child);
void nm_node_remove(struct nm_node *child);

/* Reading. */
size_t nm_node_count(const struct nm_node *parent);
struct nm_node *nm_node_child(const struct nm_node *parent, size_t index); /* or NULL */
size_t nm_node_index(const struct nm_node *child);

/* A walk, parents first: for (n = root; n != NULL; n = nm_node_walk(root, n)).
 * nm_node_skip goes on past all that lies in `node`. */
struct nm_node *nm_node_walk(const struct nm_node *root, const struct nm_node *node);
struct nm_node *nm_node_skip(const struct nm_node *root, const struct nm_node *node);

/* The first field inside with this field or type name, or NULL; "a.b" looks for b inside a. It
 * compares text, for hooks and tests. Paths are faster: see message/eval.h. */
struct nm_node *nm_node_find(const struct nm_node *root, const char *names);

/* Is it, or anything above it, marked so? */
bool nm_node_is_fixed(const struct nm_node *node);
bool nm_node_is_address(const struct nm_node *node);

/* The bytes as they stand, with no derived field recomputed, and no `aside` field below it. */
size_t nm_node_size(const struct nm_node *node);
size_t nm_node_offset(const struct nm_node *node); /* in its message, or the nearest transform */
void nm_node_write(const struct nm_node *node, struct nm_buffer *out);
struct nm_span nm_node_bytes(struct nm_arena *arena, const struct nm_node *node);

#endif
