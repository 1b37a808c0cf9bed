/* Finds a panic or an uncaught exception of Rust, Go, Java or Python in what a server wrote. A
 * trace that the server caught and logged is none. */
#ifndef NM_FAULT_PANIC_H
#define NM_FAULT_PANIC_H

#include "base/arena.h"
#include "base/error.h"
#include "fault/fault.h"

/* What is known beside the text. */
struct nm_panic_scene {
    bool any_has_failed; /* some process has ended with a status other than 0 */
    struct nm_span maps; /* the server's /proc/PID/maps, which show its runtime */
};

/* The first one. The fault lives in the arena. */
NM_MUST_USE bool nm_panic_find(struct nm_span output, const struct nm_panic_scene *scene,
                               struct nm_arena *arena, struct nm_fault *out);

#endif
