/* Recognises ASN.1's basic encoding (X.690): a tag, a length and a content, nested. */
#ifndef NM_LEARN_BER_H
#define NM_LEARN_BER_H

#include "learn/parts.h"

struct nm_ber_element {
    struct nm_span whole, tag, length, content;
    bool is_constructed, is_universal;
    bool is_integer; /* or a truth value, or one of an enumeration */
};

/* Takes an element off the front. */
bool nm_ber_take(struct nm_span *rest, struct nm_ber_element *out);

/* The same, but leaves the content of a constructed one, so that calls walk a whole tree. */
bool nm_ber_step(struct nm_span *rest, struct nm_ber_element *out);

/* The tree that ends the message, after at most a short header; or nothing. */
struct nm_span nm_ber_tree_in(struct nm_span message);

/* The first tag that the protocol itself has defined, which says what the message is; or nothing.
 */
struct nm_span nm_ber_own_tag(struct nm_span tree);

/* Adds the tree's elements to a message's parts. */
void nm_ber_insert(struct nm_part *message, struct nm_arena *arena, struct nm_span tree);

#endif
