#include "heap/accesses.h"

#include "heap/canaries.h"
#include "heap/fences.h"
#include "heap/heap.h"
#include "heap/reports.h"

#include <sys/mman.h>

static struct sigaction server_action;

static void describe_access(struct nm_block *block, uintptr_t address, struct nm_heap_incident *out)
{
    block->is_reported = true;
    nm_block_describe(block, out);
    out->offset = (int64_t)(address - (uintptr_t)nm_block_start(block));
    out->cause = block->state == NM_BLOCK_FREED ? NM_HEAP_USE_AFTER_FREE
                 : out->offset < 0              ? NM_HEAP_UNDERFLOW
                                                : NM_HEAP_OVERFLOW;
}

void nm_check_sent_bytes(const void *bytes, size_t size, void *caller)
{
    uintptr_t address = (uintptr_t)bytes;
    struct nm_block *block =
        size > 0 && nm_fences_hold(address) ? nm_fenced_block_near(address) : NULL;
    if (!block || block->is_reported)
        return;
    size_t offset = address - (uintptr_t)nm_block_start(block);
    if (block->state == NM_BLOCK_LIVE && offset <= block->size) {
        if (size <= block->size - offset)
            return;
        address += block->size - offset;
    }
    struct nm_heap_incident incident;
    describe_access(block, address, &incident);
    incident.access = NM_HEAP_SEND;
    incident.is_contained = true;
    nm_heap_stack_take(&incident.noticed, (uintptr_t)caller, true);
    nm_heap_report(&nm_shared->heap.misuse, &incident);
}

bool nm_heap_take_fault(const siginfo_t *info, ucontext_t *context)
{
    uintptr_t address = (uintptr_t)info->si_addr, pc = nm_context_pc(context);
    if (info->si_signo != SIGSEGV || info->si_code != SEGV_ACCERR || address == pc ||
        !nm_fences_hold(address))
        return false;
    /* No lock, which the thread may hold: a fenced block's record is never given to another. */
    struct nm_block *block = nm_fenced_block_near(address);
    if (block && !block->is_reported) {
        struct nm_heap_incident incident;
        describe_access(block, address, &incident);
        incident.access = nm_context_is_write(context) ? NM_HEAP_WRITE : NM_HEAP_READ;
        nm_heap_stack_take(&incident.noticed, pc, true);
        /* That is no return address, but the access itself. */
        if (incident.noticed.count > 0 && incident.noticed.places[0] == pc - 1)
            incident.noticed.places[0] = pc;
        nm_heap_report(&nm_shared->heap.misuse, &incident);
    }
    return nm_sys(SYS_mprotect, nm_page_down(address), NM_PAGE_SIZE, PROT_READ | PROT_WRITE) == 0;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    if (nm_heap_take_fault(info, context))
        return;
    /* The instruction then faults again, and the server gets just what it would have got. */
    NM_NEXT(sigaction)(signal, &server_action, NULL);
    if (info->si_code <= 0)
        raise(signal);
}

void nm_catch_fence_faults(void)
{
    struct sigaction ours = { .sa_sigaction = on_fault,
                              .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK };
    struct sigaction old;
    if (NM_NEXT(sigaction)(SIGSEGV, &ours, &old) == 0 && old.sa_sigaction != on_fault)
        server_action = old;
}
