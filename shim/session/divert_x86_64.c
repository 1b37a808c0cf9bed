#include "session/divert_x86_64.h"

#include "session/base/calls_x86_64.h"

#include <string.h>
#include <sys/mman.h>

enum {
    COMPARE_SIZE = 6, /* cmp $-4096, %rax */
    JUMP_SIZE = 5,
    STUB_SIZE = 32,
    STUB_AREA_SIZE = 32 << 10, /* 1,023 stubs: about twice as many calls as libc makes */
    JUMP_SEARCH_RADIUS = 2048, /* a jump to the test comes from the same small function */
};

void nm_context_enter_call(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RCX] = registers[REG_R11] = registers[REG_RIP];
    registers[REG_RIP] = (greg_t)nm_call_entry;
}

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
    at = put_relative(at, "\x48\x8d\x0d", 3, syscall + NM_SYSCALL_SIZE); /* lea to %rcx */
    at = put_relative(at, "\x4c\x8d\x1d", 3, resume);                    /* lea to %r11 */
    return put_relative(at, "\xff\x25", 2, entry_pointer);               /* jmp through */
}

/* Replaces the one instruction that loads the number, so no jump can land inside the patch. */
static void divert_at_load(uint8_t *syscall, uint8_t *stub, const void *entry_pointer)
{
    uint8_t *load = syscall - NM_LOAD_SIZE;
    put_entry(put(stub, load, NM_LOAD_SIZE), syscall, syscall + NM_SYSCALL_SIZE, entry_pointer);
    put_relative(load, "\xe9", 1, stub);
}

/* Replaces the call and the test of its result, which moves to the stub. */
static void divert_at_compare(uint8_t *syscall, uint8_t *stub, const void *entry_pointer)
{
    uint8_t *moved = stub + STUB_SIZE - COMPARE_SIZE - JUMP_SIZE;
    put_entry(stub, syscall, moved, entry_pointer);
    put_relative(put(moved, syscall + NM_SYSCALL_SIZE, COMPARE_SIZE), "\xe9", 1,
                 syscall + NM_SYSCALL_SIZE + COMPARE_SIZE);
    put_relative(syscall, "\xe9", 1, stub);
}

static bool precedes_compare(const uint8_t *syscall)
{
    const uint8_t *compare = syscall + NM_SYSCALL_SIZE;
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
        if (!nm_is_syscall(at) || stub == stubs + STUB_AREA_SIZE)
            continue;
        uintptr_t compare = (uintptr_t)at + NM_SYSCALL_SIZE;
        if (nm_follows_load(at))
            divert_at_load(at, stub, stubs);
        else if (precedes_compare(at) && !is_jumped_to(at + NM_SYSCALL_SIZE) &&
                 !is_in_use(compare, compare + COMPARE_SIZE))
            divert_at_compare(at, stub, stubs);
        else
            continue;
        stub += STUB_SIZE;
    }
    nm_sys(SYS_mprotect, stubs, STUB_AREA_SIZE, PROT_READ | PROT_EXEC);
    nm_sys(SYS_mprotect, libc->code, code_size, PROT_READ | PROT_EXEC);
}
