/* What the strategies share: their tables, and ways to pick a field and to change it. */
#ifndef NM_MUTATE_FIELDS_H
#define NM_MUTATE_FIELDS_H

#include "mutate/mutate.h"

/* Each ends with a row of zeroes. */
extern const struct nm_strategy nm_head_strategies[], nm_content_strategies[],
    nm_sequence_strategies[], nm_secfuzz_strategies[], nm_structure_strategies[];

/* How likely a node is to be picked; 0 for never. */
typedef double nm_node_weight(const struct nm_node *node, const void *context);

/* A node of the tree, outside its fixed parts; NULL when none has any weight. */
struct nm_node *nm_pick_node(struct nm_rng *rng, const struct nm_node *root, nm_node_weight *weight,
                             const void *context);

/* The same for the step in focus, whose tree becomes the mutation's own, to be edited. */
struct nm_node *nm_mutation_pick(struct nm_mutation *mutation, nm_node_weight *weight,
                                 const void *context);

/* Any leaf, with the fields that carry a message's content the likeliest. */
double nm_weigh_leaf(const struct nm_node *node, const void *context);

/* A field like this one from a kept case, or NULL. */
const struct nm_node *nm_mutation_donor(struct nm_mutation *mutation, const struct nm_node *like);

/* The field's bytes, to be changed and then handed to nm_mutation_set. */
struct nm_bytes_edit nm_mutation_edit(struct nm_mutation *mutation, const struct nm_node *field);
void nm_mutation_set(struct nm_mutation *mutation, struct nm_node *field);

/* A type of message by its share, or NULL when none may be sent. */
const struct nm_message *nm_mutation_any_message(struct nm_mutation *mutation);

/* Inserts the step, on the connection of the one that was there, and moves the focus to it. False
 * when the case is full. */
bool nm_mutation_insert(struct nm_mutation *mutation, size_t at, struct nm_step step);

/* nesting.c: wraps a value of a recursive type in more levels, or takes levels away. */
bool nm_mutate_nesting(struct nm_mutation *mutation, const struct nm_strategy *strategy);

/* Changes for any kind of leaf. */
void nm_field_randomise(struct nm_mutation *mutation, struct nm_node *field);
void nm_field_zero(struct nm_mutation *mutation, struct nm_node *field);
void nm_field_empty(struct nm_mutation *mutation, struct nm_node *field);

/* Sets one of the constants, or a number within one that is a range. There is at least one. */
void nm_field_set_one_of(struct nm_mutation *mutation, struct nm_node *field,
                         const struct nm_constants *constants);

#endif
