#include "executor/live/x86_traced.h"

#include "base/memory.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* Nothing reads these bytes of the vDSO's header, and they can be run. */
enum { STUB_OFFSET = 8 };

/* mov $SYS_mmap, %al; syscall; int3. The exec leaves the rest of %rax at 0. */
static const long stub = 0xcc050f09b0;

bool nm_traced_begin_mapping(pid_t pid, uint64_t vdso, uint64_t address, uint64_t size,
                             uint64_t offset, struct nm_mapping_task *out)
{
    out->stub = vdso + STUB_OFFSET;
    out->replaced = ptrace(PTRACE_PEEKTEXT, pid, out->stub, NULL);
    if (!nm_stopped_load(pid, &out->saved) || ptrace(PTRACE_POKETEXT, pid, out->stub, stub) != 0)
        return false;
    out->saved.registers.rax = 0;
    struct nm_stopped task = out->saved;
    task.registers.rip = out->stub;
    task.registers.rdi = address;
    task.registers.rsi = size;
    task.registers.rdx = PROT_READ | PROT_EXEC;
    task.registers.r10 = MAP_SHARED | MAP_FIXED;
    task.registers.r8 = NM_SHARED_FD;
    task.registers.r9 = offset;
    nm_stopped_store(&task);
    return true;
}

void nm_traced_end_mapping(const struct nm_mapping_task *task)
{
    ptrace(PTRACE_POKETEXT, task->saved.tid, task->stub, task->replaced);
    nm_stopped_store(&task->saved);
}

/* Probes */

struct visit {
    struct nm_probe_site site;
    struct nm_shared *shared;
    pid_t tid;
    uint8_t copies[2][NM_MAX_OPERAND + 1];
    unsigned reads;
};

static const uint8_t *read_memory(struct nm_probe_site *site, uintptr_t address, size_t size)
{
    struct visit *visit = (struct visit *)site;
    uint8_t *copy = visit->copies[visit->reads++ % NM_COUNT(visit->copies)];
    struct iovec ours = { copy, sizeof *visit->copies }, theirs = { (void *)address, ours.iov_len };
    return process_vm_readv(visit->tid, &ours, 1, &theirs, 1, 0) >= (ssize_t)size ? copy : NULL;
}

static void log_bytes(struct nm_probe_site *site, const void *left, const void *right, size_t size)
{
    struct nm_shared *shared = ((struct visit *)site)->shared;
    uint32_t index = shared->comparison_count;
    size = NM_MIN(size, (size_t)NM_MAX_OPERAND);
    if (!shared->logs_comparisons || index >= NM_MAX_COMPARISONS || memcmp(left, right, size) == 0)
        return;
    struct nm_shared_comparison *logged = &shared->comparisons[index];
    logged->left_size = logged->right_size = (uint8_t)size;
    memcpy(logged->left, left, size);
    memcpy(logged->right, right, size);
    shared->comparison_count++;
}

bool nm_traced_take_probe(struct nm_shared *shared, uint32_t text, uint32_t offset, uint64_t bias,
                          struct nm_stopped *task)
{
    if (shared->probes.count == 0)
        return false;
    struct user_regs_struct *held = &task->registers;
    struct user_fpregs_struct vectors;
    const uint64_t values[NGREG] = {
        [REG_R8] = held->r8,   [REG_R9] = held->r9,   [REG_R10] = held->r10,
        [REG_R11] = held->r11, [REG_R12] = held->r12, [REG_R13] = held->r13,
        [REG_R14] = held->r14, [REG_R15] = held->r15, [REG_RDI] = held->rdi,
        [REG_RSI] = held->rsi, [REG_RBP] = held->rbp, [REG_RBX] = held->rbx,
        [REG_RDX] = held->rdx, [REG_RAX] = held->rax, [REG_RCX] = held->rcx,
        [REG_RSP] = held->rsp, [REG_RIP] = held->rip, [REG_EFL] = held->eflags,
    };
    ucontext_t context = { .uc_mcontext.fpregs = (fpregset_t)&vectors };
    memcpy(context.uc_mcontext.gregs, values, sizeof values);
    struct visit visit = { { &context, bias, read_memory, log_bytes }, shared, task->tid };
    if (ptrace(PTRACE_GETFPREGS, task->tid, NULL, &vectors) != 0 ||
        !nm_take_probe(&shared->probes, text, offset, &visit.site))
        return false;
    held->rip = (uint64_t)context.uc_mcontext.gregs[REG_RIP];
    held->eflags = (uint64_t)context.uc_mcontext.gregs[REG_EFL];
    return true;
}
