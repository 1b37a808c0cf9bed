#include "arch/machine.h"

#include "base/error.h"

#include <errno.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

enum { DWARF_SP = 7, DWARF_PC = 16, INT3 = 0xcc };

/* The kernel's own ERESTARTSYS to ERESTART_RESTARTBLOCK, which only a tracer sees. */
enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };

const uint32_t nm_machine_audit_arch = AUDIT_ARCH_X86_64;

bool nm_machine_registers(pid_t tid, struct nm_registers *out)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0)
        return false;
    const uint64_t ordered[] = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                 r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip };
    *out = (struct nm_registers){ .count = NM_COUNT(ordered), .pc = r.rip, .sp = r.rsp };
    memcpy(out->by_dwarf_number, ordered, sizeof ordered);
    return true;
}

bool nm_machine_call(pid_t tid, struct nm_stopped_call *out)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0)
        return false;
    *out = (struct nm_stopped_call){ (long)r.orig_rax, { r.rdi, r.rsi, r.rdx } };
    return true;
}

bool nm_machine_holds_signal_frame(const uint8_t *stack, size_t size,
                                   const struct nm_registers *interrupted)
{
    /* They are neighbours in the kernel's sigcontext. */
    const uint64_t saved[] = { interrupted->sp, interrupted->pc };
    return size > 0 && memmem(stack, size, saved, sizeof saved) != NULL;
}

bool nm_machine_can_map(uint64_t address)
{
    enum { USER_ADDRESS_BITS = 47 };
    return address >> USER_ADDRESS_BITS == 0;
}

void nm_machine_place(struct nm_registers *registers, uint64_t pc, uint64_t sp)
{
    registers->by_dwarf_number[DWARF_PC] = registers->pc = pc;
    registers->by_dwarf_number[DWARF_SP] = registers->sp = sp;
}

void nm_machine_return(struct nm_registers *registers, uint64_t return_address)
{
    nm_machine_place(registers, return_address, registers->sp + sizeof return_address);
}

bool nm_machine_finish_call(pid_t tid, long number)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0 ||
        ((long)r.orig_rax != number && r.orig_rax != SYS_restart_syscall) ||
        -r.rax < FIRST_RESTART_CODE || -r.rax > LAST_RESTART_CODE)
        return false;
    r.rax = 0;
    return ptrace(PTRACE_SETREGS, tid, NULL, &r) == 0;
}

bool nm_machine_set_breakpoint(pid_t tid, uint64_t address, struct nm_breakpoint *out)
{
    errno = 0;
    *out = (struct nm_breakpoint){ address, ptrace(PTRACE_PEEKTEXT, tid, address, NULL) };
    return errno == 0 &&
           ptrace(PTRACE_POKETEXT, tid, address, (out->replaced & ~0xffL) | INT3) == 0;
}

bool nm_machine_clear_breakpoint(pid_t tid, const struct nm_breakpoint *breakpoint)
{
    struct user_regs_struct r;
    ptrace(PTRACE_POKETEXT, tid, breakpoint->address, breakpoint->replaced);
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0 || r.rip != breakpoint->address + 1)
        return false;
    r.rip = breakpoint->address;
    return ptrace(PTRACE_SETREGS, tid, NULL, &r) == 0;
}
