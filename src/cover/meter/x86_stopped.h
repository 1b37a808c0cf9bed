/* The registers of a task that ptrace has stopped, and the few things that we make it do. */
#ifndef NM_COVER_METER_X86_STOPPED_H
#define NM_COVER_METER_X86_STOPPED_H

#include "base/span.h"

#include <sys/types.h>
#include <sys/user.h>

struct nm_stopped {
    pid_t tid;
    struct user_regs_struct registers;
};

enum nm_trap_kind { NM_TRAP_BREAKPOINT, NM_TRAP_STEP, NM_TRAP_OTHER };

/* False when the task has died. The changes below take effect at nm_stopped_store. */
bool nm_stopped_load(pid_t tid, struct nm_stopped *out);
void nm_stopped_store(const struct nm_stopped *task);

/* What caused its SIGTRAP. */
enum nm_trap_kind nm_stopped_trap_kind(const struct nm_stopped *task);

uint64_t nm_stopped_pc(const struct nm_stopped *task);
void nm_stopped_set_pc(struct nm_stopped *task, uint64_t pc);

/* Of the breakpoint that it has just run. */
uint64_t nm_stopped_breakpoint(const struct nm_stopped *task);

/* A stepping task traps after each instruction. */
void nm_stopped_set_stepping(struct nm_stopped *task, bool stepping);

/* Where the address lies that a return has just taken from the stack. */
uint64_t nm_stopped_spent_return_slot(const struct nm_stopped *task);

/* Calls a function that takes nothing. The caller writes the return address at the place given. */
uint64_t nm_stopped_call(struct nm_stopped *task, uint64_t function);

/* Code that maps executable memory, and then traps. */
struct nm_span nm_stopped_mapping_code(void);

/* Runs that code, which the caller has put at `code`. It fails where the address is taken. */
void nm_stopped_map(struct nm_stopped *task, uint64_t code, uint64_t address, uint64_t size);
uint64_t nm_stopped_mapped(const struct nm_stopped *task);

#endif
