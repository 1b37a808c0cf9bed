/* A description names us as 127.0.0.1. To a server on another machine, that is the server itself.
 */
#ifndef NM_PLAY_OWN_ADDRESS_H
#define NM_PLAY_OWN_ADDRESS_H

#include "message/node.h"

enum { NM_OCTETS = 4 };
#define NM_LOOPBACK UINT32_C(0x7f000001)

/* The leaves that spell an IPv4 address: one, as text or in binary, or a number for each octet. */
struct nm_spelling {
    struct nm_node *leaves[NM_OCTETS];
    size_t count; /* 0 where none does */
};

/* Looks among the fields marked `address`. */
struct nm_spelling nm_address_find(struct nm_node *root, uint32_t address);

/* The message with `own` in the place of 127.0.0.1: a clone, or itself if it has none. */
struct nm_node *nm_address_put(struct nm_node *root, uint32_t own, struct nm_arena *arena);

#endif
