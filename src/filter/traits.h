/* What the filter sees of a mutation: its new bytes and their place, alone and together with the
 * message's type and the server's state. Each such trait is a hash. */
#ifndef NM_FILTER_TRAITS_H
#define NM_FILTER_TRAITS_H

#include "base/span.h"

struct nm_change {
    struct nm_span original, mutated;
    uint64_t type;   /* of the original message */
    uint64_t state;  /* the class of the reply before it */
    uint64_t prefix; /* tells apart the ways to that state */
};

enum { NM_MOST_TRAITS = 64 };

struct nm_traits {
    uint64_t items[NM_MOST_TRAITS];
    size_t count;
};

void nm_traits_of(const struct nm_change *change, struct nm_traits *traits);

#endif
