/* What watching a server needs to know about the processor. Each task here is stopped by ptrace. */
#ifndef NM_ARCH_MACHINE_H
#define NM_ARCH_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { NM_MAX_REGISTERS = 40 };

struct nm_registers {
    uint64_t by_dwarf_number[NM_MAX_REGISTERS];
    unsigned count;
    uint64_t pc, sp;
};

struct nm_stopped_call {
    long number; /* negative where the task is in none */
    uint64_t args[3];
};

struct nm_breakpoint {
    uint64_t address;
    long replaced;
};

extern const uint32_t nm_machine_audit_arch;

bool nm_machine_registers(pid_t tid, struct nm_registers *out);

/* The system call that the task is entering, or has yet to return from. */
bool nm_machine_call(pid_t tid, struct nm_stopped_call *out);

/* Does this copy of a stack hold the frame of a signal that came with these registers? */
bool nm_machine_holds_signal_frame(const uint8_t *stack, size_t size,
                                   const struct nm_registers *interrupted);

/* Could a process have memory at this address? */
bool nm_machine_can_map(uint64_t address);

void nm_machine_place(struct nm_registers *registers, uint64_t pc, uint64_t sp);

/* Turns the registers just after a call, whose return address is given, into the caller's. */
void nm_machine_return(struct nm_registers *registers, uint64_t return_address);

/* If it was interrupted in this system call, makes that return 0 and not start again. */
bool nm_machine_finish_call(pid_t tid, long number);

bool nm_machine_set_breakpoint(pid_t tid, uint64_t address, struct nm_breakpoint *out);

/* Takes it out. True when the task had stopped on it, and now stands at its address. */
bool nm_machine_clear_breakpoint(pid_t tid, const struct nm_breakpoint *breakpoint);

#endif
