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
struct nm_address_space;
struct nm_address_space *nm_address_space_open(struct nm_span maps, int root);
void nm_address_space_close(struct nm_address_space *layout);

void nm_address_space_unwind(struct nm_address_space *layout, const struct nm_stack *stack,
                             struct nm_backtrace *out);

/* The frame's strings live in the arena. Files, lines and inlined functions take longer. */
struct nm_frame nm_address_space_frame(struct nm_address_space *layout, uint64_t address,
                                       bool with_source, struct nm_arena *arena);

/* Where the function that holds the address starts, as an offset in its module; 0 if unknown. */
uint64_t nm_address_space_function(struct nm_address_space *layout, uint64_t address);

#endif
