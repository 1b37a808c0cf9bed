/* Where a server compared something of ours with a value of its own, that value can be put in its
 * place. These find the places in a message, by looking for what the server had. */
#ifndef NM_MUTATE_SUBSTITUTE_H
#define NM_MUTATE_SUBSTITUTE_H

#include "mutate/view.h"

/* The splices, and their bytes, live in the arena. */
struct nm_splices {
    struct nm_arena *arena;
    struct nm_splice *items;
    size_t count, capacity;
};

struct nm_substitution {
    const struct nm_view *view;
    bool is_text;
    size_t most_places;
};

void nm_substitute_string(const struct nm_substitution *where, struct nm_span ours,
                          struct nm_span theirs, struct nm_splices *out);

/* As a field's own value; in each width and byte order that holds both; as decimal or hex text; and
 * as a few letters, which is how a compiler compares a short string. The likeliest come first. */
void nm_substitute_integer(const struct nm_substitution *where, uint64_t have, uint64_t want,
                           size_t width, struct nm_splices *out);

/* An integer of so many bytes, as a signed one. */
int64_t nm_sign_extend(uint64_t value, size_t width);

#endif
