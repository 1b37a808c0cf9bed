/* Names for a description, made from words on the wire. */
#ifndef NM_LEARN_NAMES_H
#define NM_LEARN_NAMES_H

#include "base/arena.h"
#include "base/map.h"

/* Lower-case letters, digits and underscores. `prefix` goes first where no letter would. */
NM_NEVER_NULL const char *nm_name_from(struct nm_arena *arena, struct nm_span words,
                                       const char *prefix);

/* The name, with the suffix after it if it is one of the language's own words. */
NM_NEVER_NULL const char *nm_name_declarable(struct nm_arena *arena, const char *name,
                                             const char *suffix);

/* The name, with a number after it if it has been taken. */
NM_NEVER_NULL const char *nm_name_take(struct nm_arena *arena, struct nm_map *taken,
                                       const char *name);

#endif
