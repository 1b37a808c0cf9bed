#include "session/base/calls_x86_64.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    HAS_RESTORER = 0x04000000,
    HAS_FSGSBASE = 2,
    RSEQ_SIGNATURE = 0x53053053,
    RSEQ_SIZE = 32,
    RSEQ_UNREGISTER = 1,
};

void nm_signal_return(void);
void nm_write_thread_pointer(uintptr_t pointer);

static bool can_write_thread_pointer, has_protection_keys;
static const ptrdiff_t *rseq_offset;

/* Before the other constructor, which may start a session. */
__attribute__((constructor(101))) static void examine_machine(void)
{
    int saved_errno = errno;
    can_write_thread_pointer = getauxval(AT_HWCAP2) & HAS_FSGSBASE;
    unsigned unused, features = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &features, &unused);
    has_protection_keys = features & bit_OSPKE;
    rseq_offset = nm_find_first("__rseq_offset");
    errno = saved_errno;
}

uintptr_t nm_thread_pointer(void)
{
    uintptr_t pointer = 0;
    nm_sys(SYS_arch_prctl, ARCH_GET_FS, &pointer);
    return pointer;
}

void nm_set_thread_pointer(uintptr_t pointer)
{
    if (can_write_thread_pointer)
        nm_write_thread_pointer(pointer);
    else
        nm_sys(SYS_arch_prctl, ARCH_SET_FS, pointer);
}

uint32_t nm_key_rights(void)
{
    uint32_t rights = 0;
    if (has_protection_keys)
        __asm__ volatile("rdpkru" : "=a"(rights) : "c"(0) : "rdx");
    return rights;
}

void nm_set_key_rights(uint32_t rights)
{
    if (rights != nm_key_rights())
        __asm__ volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

void nm_release_thread_storage(void)
{
    if (rseq_offset)
        nm_sys(SYS_rseq, nm_thread_pointer() + (uintptr_t)*rseq_offset, RSEQ_SIZE, RSEQ_UNREGISTER,
               RSEQ_SIGNATURE);
}

struct nm_syscall *nm_call_on_stack(const struct nm_syscall *call, uintptr_t stack)
{
    struct nm_syscall *copy = (struct nm_syscall *)stack - 1;
    memcpy(copy, call, offsetof(struct nm_syscall, red_zone));
    return copy;
}

/* No signal is masked meanwhile, so a handler may leave without returning. */
void nm_install_handler(int signal, void (*handler)(int, siginfo_t *, void *), int more_flags)
{
    struct nm_action action = {
        .handler = handler,
        .flags = more_flags | SA_SIGINFO | SA_NODEFER | SA_RESTART | HAS_RESTORER,
        .restorer = nm_signal_return,
    };
    nm_sys(SYS_rt_sigaction, signal, &action, NULL, sizeof action.mask);
}

void nm_run_handler(const struct nm_action *action, int signal, siginfo_t *info)
{
    ucontext_t context;
    memset(&context, 0, sizeof context);
    _Alignas(16) uint8_t vectors[512];
    __asm__ volatile("fxsave64 %0" : "=m"(vectors));
    action->handler(signal, info, &context);
    __asm__ volatile("fxrstor64 %0" : : "m"(vectors));
}

/* Contexts */

void nm_context_fail_call(ucontext_t *context, struct nm_syscall *call, long result)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RDI] = (greg_t)call;
    registers[REG_RSI] = result;
    registers[REG_RIP] = (greg_t)nm_call_return;
}

void nm_context_repeat_call(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    const struct nm_object *object = nm_object_at(nm_context_pc(context));
    const uint8_t *syscall = (const uint8_t *)nm_context_pc(context) - NM_SYSCALL_SIZE;
    if (registers[REG_RAX] != -EINTR || !object || !object->is_runtime || !nm_is_syscall(syscall) ||
        !nm_follows_load(syscall))
        return;
    registers[REG_RIP] -= NM_SYSCALL_SIZE + NM_LOAD_SIZE;
}

void nm_context_undo_jump(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    /* Into the call instruction, which is where an unwinder looks after a signal. */
    registers[REG_RIP] = *(const greg_t *)registers[REG_RSP] - 1;
    registers[REG_RSP] += sizeof(greg_t);
}
