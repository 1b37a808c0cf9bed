/* A request as the description will have it: each use of an element is a field with a name of its
 * own, and links point at fields. */
#ifndef NM_FORMATS_BOOFUZZ_TREE_H
#define NM_FORMATS_BOOFUZZ_TREE_H

#include "formats/boofuzz/model.h"

struct nm_bf_field {
    struct nm_bf_element element; /* a copy, which SPFuzz's dependencies may change */
    const char *name;
    size_t number; /* in reading order, over all requests */
    struct nm_bf_field *parent, *children;
    size_t child_count;
    struct nm_bf_field *target; /* of the link */
    bool is_target;
    bool is_absent;        /* its condition fails in the default message */
    struct nm_span stop;   /* what ends it, where its layout does not say */
    bool is_unchecked;     /* of a request: its bytes cannot be read back into its fields */
    const char *type_name; /* of a block that is repeated, and so written as a type */
};

struct nm_bf_forest {
    struct nm_bf_model *model;
    NM_ARRAY(struct nm_bf_field *) fields; /* by number */
    struct nm_map by_name;                 /* an ancestor and a script's name, to a number */
    struct nm_map taken;                   /* a scope and a name, to how often it was wanted */
};

void nm_bf_forest_free(struct nm_bf_forest *forest);

/* Sets the request's `tree`. Fails past the language's limits. */
NM_MUST_USE enum nm_status nm_bf_plant(struct nm_bf_forest *forest, struct nm_bf_element *request,
                                       struct nm_error *err);

/* The nearest field with the script's name, looking outwards from another; or NULL. */
struct nm_bf_field *nm_bf_find(const struct nm_bf_forest *forest, const struct nm_bf_field *from,
                               struct nm_span name);

/* Points every link at its field, and settles conditions. */
void nm_bf_link_all(struct nm_bf_forest *forest);

/* boofuzz only writes its requests, so a string needs no end there; we read ours back to judge
 * them. For each request that the description misreads, the first pass gives its strings stops, and
 * the second leaves its derivations unchecked. False when all are read rightly. */
bool nm_bf_mend_misread(struct nm_bf_forest *forest, struct nm_span description, bool first_pass);

/* Any text as a name of the language, which no other in the scope has. */
const char *nm_bf_name(struct nm_bf_forest *forest, uint64_t scope, struct nm_span wanted,
                       const char *otherwise);

#endif
