#include "calls_x86_64.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
    SYSCALL_SIZE = 2,
    LOAD_SIZE = 5,    /* mov $number, %eax */
    COMPARE_SIZE = 6, /* cmp $-4096, %rax */
    JUMP_SIZE = 5,
    STUB_SIZE = 32,
    STUB_AREA_SIZE = 32 << 10,
    JUMP_SEARCH_RADIUS = 2048,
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

__attribute__((constructor)) static void examine_machine(void)
{
    int saved_errno = errno;
    can_write_thread_pointer = getauxval(AT_HWCAP2) & HAS_FSGSBASE;
    unsigned unused, features = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &features, &unused);
    has_protection_keys = features & bit_OSPKE;
    rseq_offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
    dlerror();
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
void nm_install_handler(int signal, void (*handler)(int, siginfo_t *, void *))
{
    struct nm_action action = {
        .handler = handler,
        .flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART | HAS_RESTORER,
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

static bool is_syscall(const uint8_t *code)
{
    return code[0] == 0x0f && code[1] == 0x05;
}

static bool follows_load(const uint8_t *syscall)
{
    const uint8_t *load = syscall - LOAD_SIZE;
    bool loads_r8 = load[-1] == 0x41;
    return load[0] == 0xb8 && load[2] <= 1 && load[3] == 0 && load[4] == 0 && !loads_r8;
}

void nm_context_enter_call(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RCX] = registers[REG_R11] = registers[REG_RIP];
    registers[REG_RIP] = (greg_t)nm_call_entry;
}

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
    const uint8_t *syscall = (const uint8_t *)nm_context_pc(context) - SYSCALL_SIZE;
    if (registers[REG_RAX] != -EINTR || !object || !object->is_runtime || !is_syscall(syscall) ||
        !follows_load(syscall))
        return;
    registers[REG_RIP] -= SYSCALL_SIZE + LOAD_SIZE;
}

void nm_context_undo_jump(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    /* Into the call instruction, which is where an unwinder looks after a signal. */
    registers[REG_RIP] = *(const greg_t *)registers[REG_RSP] - 1;
    registers[REG_RSP] += sizeof(greg_t);
}

/* Diverting libc */

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
    memcpy(at, bytes, size);
    return at + size;
}

/* An instruction that ends with the distance to the target. */
static uint8_t *put_relative(uint8_t *at, const char *opcode, size_t size, const void *target)
{
    at = put(at, opcode, size);
    int32_t distance = (int32_t)((const uint8_t *)target - (at + sizeof distance));
    return put(at, &distance, sizeof distance);
}

static uint8_t *put_entry(uint8_t *at, const uint8_t *syscall, const uint8_t *resume,
                          const void *entry_pointer)
{
    at = put_relative(at, "\x48\x8d\x0d", 3, syscall + SYSCALL_SIZE); /* lea to %rcx */
    at = put_relative(at, "\x4c\x8d\x1d", 3, resume);                 /* lea to %r11 */
    return put_relative(at, "\xff\x25", 2, entry_pointer);            /* jmp through */
}

/* Replaces the one instruction that loads the number, so no jump can land inside the patch. */
static void divert_at_load(uint8_t *syscall, uint8_t *stub, const void *entry_pointer)
{
    uint8_t *load = syscall - LOAD_SIZE;
    put_entry(put(stub, load, LOAD_SIZE), syscall, syscall + SYSCALL_SIZE, entry_pointer);
    put_relative(load, "\xe9", 1, stub);
}

/* Replaces the call and the test of its result, which moves to the stub. */
static void divert_at_compare(uint8_t *syscall, uint8_t *stub, const void *entry_pointer)
{
    uint8_t *moved = stub + STUB_SIZE - COMPARE_SIZE - JUMP_SIZE;
    put_entry(stub, syscall, moved, entry_pointer);
    put_relative(put(moved, syscall + SYSCALL_SIZE, COMPARE_SIZE), "\xe9", 1,
                 syscall + SYSCALL_SIZE + COMPARE_SIZE);
    put_relative(syscall, "\xe9", 1, stub);
}

static bool precedes_compare(const uint8_t *syscall)
{
    const uint8_t *compare = syscall + SYSCALL_SIZE;
    return compare[0] == 0x48 && compare[1] == 0x3d && compare[2] <= 1 && compare[3] == 0xf0 &&
           compare[4] == 0xff && compare[5] == 0xff;
}

/* Errs towards yes: it reads every byte nearby as if an instruction began there. */
static bool is_jumped_to(const uint8_t *target)
{
    for (const uint8_t *at = target - JUMP_SEARCH_RADIUS; at < target + JUMP_SEARCH_RADIUS; at++) {
        if ((at[0] == 0xeb || (at[0] & 0xf0) == 0x70) && at + 2 + (int8_t)at[1] == target)
            return true;
        if (at[0] != 0xe9 && (at[-1] != 0x0f || (at[0] & 0xf0) != 0x80))
            continue;
        int32_t distance;
        memcpy(&distance, at + 1, sizeof distance);
        if (target - (at + JUMP_SIZE) == distance)
            return true;
    }
    return false;
}

static uint8_t *map_stubs_near(const struct nm_object *libc)
{
    static const uintptr_t reach = 1U << 30;
    for (uintptr_t gap = reach / 16; gap < reach; gap += reach / 16) {
        long stubs = nm_sys(SYS_mmap, libc->low - gap, STUB_AREA_SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (nm_failed(stubs))
            break;
        if ((uintptr_t)stubs - (libc->low - reach) < 2 * reach)
            return (uint8_t *)stubs;
        nm_sys(SYS_munmap, stubs, STUB_AREA_SIZE);
    }
    return NULL;
}

void nm_divert_libc(bool (*is_in_use)(uintptr_t from, uintptr_t to))
{
    const struct nm_object *libc = nm_object_named("libc.so");
    uint8_t *stubs = libc ? map_stubs_near(libc) : NULL;
    if (!stubs)
        return;
    size_t code_size = libc->code_end - libc->code;
    if (nm_sys(SYS_mprotect, libc->code, code_size, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return;
    *(uintptr_t *)stubs = (uintptr_t)nm_call_entry;
    uint8_t *stub = stubs + STUB_SIZE, *end = (uint8_t *)libc->code_end - NM_PAGE_SIZE;
    for (uint8_t *at = (uint8_t *)libc->code + NM_PAGE_SIZE; at < end; at++) {
        if (!is_syscall(at) || stub == stubs + STUB_AREA_SIZE)
            continue;
        uintptr_t compare = (uintptr_t)at + SYSCALL_SIZE;
        if (follows_load(at))
            divert_at_load(at, stub, stubs);
        else if (precedes_compare(at) && !is_jumped_to(at + SYSCALL_SIZE) &&
                 !is_in_use(compare, compare + COMPARE_SIZE))
            divert_at_compare(at, stub, stubs);
        else
            continue;
        stub += STUB_SIZE;
    }
    nm_sys(SYS_mprotect, stubs, STUB_AREA_SIZE, PROT_READ | PROT_EXEC);
    nm_sys(SYS_mprotect, libc->code, code_size, PROT_READ | PROT_EXEC);
}
