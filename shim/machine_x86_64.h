/* What the library needs to know of the processor and of its system calls. */
#ifndef NM_SHIM_MACHINE_X86_64_H
#define NM_SHIM_MACHINE_X86_64_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { NM_BREAKPOINT = 0xcc, NM_BREAKPOINT_SIZE = 1 };

/* Goes straight to the kernel, and gives -errno on failure. Missing arguments are zero. */
#define nm_sys(...) NM_SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define NM_SYS_PADDED(number, a, b, c, d, e, f, ...)                                               \
    nm_kernel((number), (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

long nm_kernel(long number, long a, long b, long c, long d, long e, long f);
/* The same under another name, so that a profile tells the server's calls from ours. */
long nm_kernel_for_server(long number, long a, long b, long c, long d, long e, long f);

static inline bool nm_failed(long result)
{
    return result < 0 && result > -4096;
}

static inline uintptr_t nm_context_pc(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

static inline uintptr_t nm_context_sp(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

/* Of a page fault. */
static inline bool nm_context_is_write(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_ERR] & 2;
}

static inline void nm_context_set_pc(ucontext_t *context, uintptr_t pc)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
}

static inline void nm_context_set_sp(ucontext_t *context, uintptr_t sp)
{
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
}

#endif
