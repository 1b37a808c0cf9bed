#ifndef NM_STORE_MERGE_H
#define NM_STORE_MERGE_H

#include "store/store.h"

/* Joins campaigns of one protocol in the folder `path`, which the caller then has open in *out.
 * The result depends only on the set of inputs: not on their order, on repeats, or on how they were
 * merged before. A campaign that is already in `path` is one more input, and loses nothing.
 *
 * `distil` keeps only a small set of the cases, with the same features, transitions and rules. */
NM_MUST_USE enum nm_status nm_merge(const struct nm_names *inputs, const char *path, bool distil,
                                    struct nm_store **out, struct nm_error *err);

#endif
