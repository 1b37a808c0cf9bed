/* What the guard tells nearmiss: incidents, and the log by which leaks are found. */
#ifndef NM_SHIM_HEAP_REPORTS_H
#define NM_SHIM_HEAP_REPORTS_H

#include "shim.h"

/* Loads the unwinder. Until then, a stack is only its innermost place. */
void nm_heap_stacks_start(void);

/* The calling thread's, from the frame that goes on at `place`. It may allocate. */
void nm_heap_stack_take(struct nm_heap_stack *out, uintptr_t place, bool is_whole);

/* The same in every start of the server. */
uint32_t nm_heap_site_of(const struct nm_heap_stack *stack);

void nm_heap_report(struct nm_heap_report *report, const struct nm_heap_incident *incident);

static inline bool nm_heap_logs(void)
{
    return __builtin_expect(nm_shared && nm_shared->heap.watch.logs, 0);
}

/* The stack may be NULL. */
void nm_heap_log(enum nm_heap_event_kind kind, uintptr_t address, size_t size,
                 const struct nm_heap_stack *stack);

#endif
