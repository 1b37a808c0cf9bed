/* Stacks: copied from a stopped task, which is quick, and read later, which needs no process. */
#ifndef NM_TARGET_STACK_H
#define NM_TARGET_STACK_H

#include "base/cursor.h"
#include "target/machine.h"
#include "target/target.h"

enum { NM_MAX_FRAMES = 64 };

/* All zeroes is an empty one. */
struct nm_stack {
    struct nm_registers registers;
    uint64_t start; /* the address of the copy's first byte */
    struct nm_buffer memory;
    struct nm_buffer maps; /* the process's /proc/PID/maps */
};

/* Addresses inside the running instruction and inside each call, innermost first. */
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
struct nm_layout;
struct nm_layout *nm_layout_open(struct nm_span maps, int root);
void nm_layout_close(struct nm_layout *layout);

void nm_layout_unwind(struct nm_layout *layout, const struct nm_stack *stack,
                      struct nm_backtrace *out);

/* The frame's strings live in the arena. Files, lines and inlined functions take longer. */
struct nm_frame nm_layout_frame(struct nm_layout *layout, uint64_t address, bool with_source,
                                struct nm_arena *arena);

/* Where the function that holds the address starts, as an offset in its module; 0 if unknown. */
uint64_t nm_layout_function(struct nm_layout *layout, uint64_t address);

#endif
