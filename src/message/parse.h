/* From bytes to a tree. Parsing never fails: a field that is not there is marked missing, and bytes
 * that fit no field become stray nodes, so the tree always writes back the bytes that it took.
 * Trees point into the bytes given, which must outlive them. */
#ifndef NM_MESSAGE_PARSE_H
#define NM_MESSAGE_PARSE_H

#include "message/node.h"
#include "protocol/model.h"

struct nm_scope;

struct nm_parsed {
    const struct nm_message *message; /* from nm_parse_message */
    struct nm_node *root;             /* root->bytes is what it took */
    bool starved;                     /* the bytes ended before the layout did */
};

/* With `whole`, the tree takes all the bytes, as for a datagram; otherwise only those it needs. */
struct nm_parsed nm_parse(struct nm_arena *arena, const struct nm_type *type, struct nm_span bytes,
                          bool whole);

/* Recognises the first message in bytes sent in this state, and takes at least one byte if there
 * is one. `hint`, which may be NULL, wins among messages that fit equally well. */
struct nm_parsed nm_parse_message(struct nm_arena *arena, const struct nm_protocol *protocol,
                                  size_t state, const struct nm_message *hint, struct nm_span bytes,
                                  bool whole);

/* The same in a session, for layouts that depend on it. `past` has the arena and the latest event.
 */
struct nm_parsed nm_parse_after(const struct nm_scope *past, const struct nm_type *type,
                                struct nm_span bytes, bool whole);
struct nm_parsed nm_parse_message_after(const struct nm_scope *past,
                                        const struct nm_protocol *protocol, size_t state,
                                        const struct nm_message *hint, struct nm_span bytes,
                                        bool whole);

#endif
