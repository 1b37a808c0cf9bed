#include "cover/meter/x86_stopped.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

enum { TRAP_FLAG = 1 << 8, RED_ZONE = 128 };

bool nm_stopped_load(pid_t tid, struct nm_stopped *out)
{
    out->tid = tid;
    return ptrace(PTRACE_GETREGS, tid, NULL, &out->registers) == 0;
}

void nm_stopped_store(const struct nm_stopped *task)
{
    /* This fails only for a task that was killed meanwhile. */
    ptrace(PTRACE_SETREGS, task->tid, NULL, &task->registers);
}

enum nm_trap_kind nm_stopped_trap_kind(const struct nm_stopped *task)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info) != 0)
        return NM_TRAP_OTHER;
    if (info.si_code == SI_KERNEL)
        return NM_TRAP_BREAKPOINT;
    return info.si_code == TRAP_TRACE ? NM_TRAP_STEP : NM_TRAP_OTHER;
}

uint64_t nm_stopped_pc(const struct nm_stopped *task)
{
    return task->registers.rip;
}

void nm_stopped_set_pc(struct nm_stopped *task, uint64_t pc)
{
    task->registers.rip = pc;
    /* Or the kernel would step back, to repeat a system call that a signal interrupted. */
    task->registers.orig_rax = UINT64_MAX;
}

uint64_t nm_stopped_breakpoint(const struct nm_stopped *task)
{
    return task->registers.rip - 1;
}

void nm_stopped_set_stepping(struct nm_stopped *task, bool stepping)
{
    task->registers.eflags &= ~(uint64_t)TRAP_FLAG;
    task->registers.eflags |= stepping ? TRAP_FLAG : 0;
}

uint64_t nm_stopped_spent_return_slot(const struct nm_stopped *task)
{
    return task->registers.rsp - 8;
}

uint64_t nm_stopped_call(struct nm_stopped *task, uint64_t function)
{
    nm_stopped_set_pc(task, function);
    nm_stopped_set_stepping(task, false);
    task->registers.rsp = (task->registers.rsp - RED_ZONE) / 16 * 16 - 8;
    return task->registers.rsp;
}

struct nm_span nm_stopped_mapping_code(void)
{
    /* The code sets the call's number itself, since a task in execve has yet to receive a result:
     * mov $SYS_mmap, %eax; syscall; int3 */
    return NM_SPAN("\xb8\x09\x00\x00\x00\x0f\x05\xcc");
}

void nm_stopped_map(struct nm_stopped *task, uint64_t code, uint64_t address, uint64_t size)
{
    nm_stopped_set_pc(task, code);
    task->registers.rdi = address;
    task->registers.rsi = size;
    task->registers.rdx = PROT_READ | PROT_EXEC;
    task->registers.r10 = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    task->registers.r8 = UINT64_MAX;
    task->registers.r9 = 0;
}

uint64_t nm_stopped_mapped(const struct nm_stopped *task)
{
    return task->registers.rax;
}
