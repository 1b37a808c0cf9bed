/* Stacks: copied from a stopped task, which is quick, and read later, which needs no process. */
#ifndef NM_FAULT_STACK_H
#define NM_FAULT_STACK_H

#include "arch/machine.h"
#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "fault/fault.h"

enum { NM_MAX_FRAMES = 64 };

/* All zeroes is an empty one. */
struct nm_stack {
    struct nm_registers registers;
    uint64_t moved_from; /* its true place, if it stands in code that we have moved; else 0 */
    uint64_t pushed;     /* by us, in that case */
    uint64_t start;      /* the address of the copy's first byte */
    bool is_exhausted;   /* there is no room left below it */
    struct nm_buffer memory;
    struct nm_buffer maps; /* the process's /proc/PID/maps */
};

/* Addresses inside the running instruction and inside each call, innermost first. An unwound
 * one leaves out the repeats of a recursion, unless that has exhausted the stack. */
struct nm_backtrace {
    uint64_t addresses[NM_MAX_FRAMES];
    size_t count;
    bool is_smashed; /* it ends at a return address that no program could have */
};

/* A line of /proc/PID/maps. */
struct nm_mapping {
    uint64_t start, end, offset;
    struct nm_span mode, path;
};

NM_MUST_USE bool nm_mapping_next(struct nm_cursor *maps, struct nm_mapping *out);

/* The task is stopped by ptrace. */
NM_MUST_USE bool nm_stack_copy(struct nm_stack *stack, pid_t tid);
void nm_stack_free(struct nm_stack *stack);

/* The files that a process has mapped. They are opened below `root`, unless that is -1. */
struct nm_address_space;
struct nm_address_space *nm_address_space_open(struct nm_span maps, int root);
void nm_address_space_close(struct nm_address_space *layout);

void nm_address_space_unwind(struct nm_address_space *layout, const struct nm_stack *stack,
                             struct nm_backtrace *out);

/* Sets the fault's frames, which live in the arena. With the source, which takes longer, they have
 * files, lines and statements, and each inlined function has one. */
void nm_address_space_frames(struct nm_address_space *layout, const uint64_t *addresses,
                             size_t count, bool with_source, struct nm_arena *arena,
                             struct nm_fault *fault);

/* The same fault with the source of its frames, which is read from the files that they name. */
struct nm_fault nm_fault_with_source(const struct nm_fault *fault, struct nm_arena *arena);

/* Where the function that holds the address starts, as an offset in its module; 0 if unknown. */
uint64_t nm_address_space_function(struct nm_address_space *layout, uint64_t address);

#endif
