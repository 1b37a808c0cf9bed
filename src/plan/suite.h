/* SFSNP's finite suite. For each marked step of each path, one field at a time is made invalid,
 * with the path's valid steps before and after it. Then come the messages out of order. */
#ifndef NM_PLAN_SUITE_H
#define NM_PLAN_SUITE_H

#include "message/case.h"
#include "plan/marks.h"

struct nm_suite;

struct nm_suite_case {
    struct nm_case test;
    size_t step;                /* the wrong one */
    const struct nm_rule *rule; /* the first that it violates; NULL where no rule can say */
};

/* The protocol's paths, over the messages that may be sent. With a file, which may be NULL, they
 * are read from its text, and must follow the state machine. Indexes are the protocol's own. */
NM_MUST_USE enum nm_status nm_suite_paths(const struct nm_protocol *protocol, const char *file,
                                          struct nm_span text, struct nm_arena *arena,
                                          struct nm_paths *out, struct nm_error *err);

/* `paths` are marked already. Equal arguments give equal suites, so workers can share one by
 * index. Neighbouring cases share their prefix. The caller frees it. */
NM_NEVER_NULL struct nm_suite *nm_suite_new(const struct nm_protocol *protocol,
                                            const struct nm_paths *paths);
void nm_suite_free(struct nm_suite *suite);

size_t nm_suite_size(const struct nm_suite *suite);

/* The case lives in the arena, and shares its trees with the suite: clone it before changing it. */
struct nm_suite_case nm_suite_case(const struct nm_suite *suite, size_t index,
                                   struct nm_arena *arena);

#endif
