/* The shape of the address space. What the snapshot has mapped is never really unmapped or dropped,
 * since its pages would be lost unnoticed; what a session maps is unmapped afterwards. */
#include "session/memory/mappings.h"

#include "session/base/calls_x86_64.h"
#include "session/base/keep.h"
#include "session/base/kernel.h"
#include "session/base/proc.h"
#include "session/base/state.h"
#include "session/memory/pages.h"
#include "session/memory/regions.h"
#include "session/threads/threads.h"

#include <string.h>
#include <sys/mman.h>

/* Past the first two, undoing would cost more than a new fork. */
enum {
    MAX_CHANGES = 128,
    MAX_HEAP_GROWTH = 16 << 20,
    MAX_UNSHARED = 128 << 20, /* reading more would hold up each start, and fill memory */
};

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE_MEMORY (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

enum undo { UNDO_BY_UNMAPPING, UNDO_BY_PROTECTING, UNDO_BY_RESERVING };

struct change {
    uintptr_t start, end;
    enum undo undo;
    int protection;
};

static uintptr_t *real_break; /* kept */
static uintptr_t server_break, saved_break;
static size_t change_count;
static struct change changes[MAX_CHANGES];

void nm_mappings_start(void)
{
    nm_regions_start();
    real_break = nm_keep(sizeof *real_break);
    *real_break = server_break = (uintptr_t)nm_sys(SYS_brk, 0);
}

static void move_real_break(uintptr_t to)
{
    if (to != *real_break)
        *real_break = (uintptr_t)nm_sys(SYS_brk, to);
}

static bool is_blank(const uint64_t *page)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < NM_PAGE_SIZE / sizeof *page; i++)
        bits |= page[i];
    return bits == 0;
}

static void make_private(uintptr_t start, size_t size)
{
    long copy = nm_sys(SYS_mmap, 0, size, READ_WRITE, PRIVATE_MEMORY, -1);
    if (nm_failed(copy))
        return;
    for (size_t at = 0; at < size; at += NM_PAGE_SIZE)
        if (!is_blank((const uint64_t *)(start + at)))
            memcpy((char *)copy + at, (const char *)start + at, NM_PAGE_SIZE);
    nm_sys(SYS_mremap, copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
}

void nm_mappings_let_fork_copy(void)
{
    for (const char *text = nm_read_proc("self/maps"); text && *text;) {
        struct nm_region region = nm_parse_region(&text);
        size_t size = region.end - region.start;
        if (nm_is_kept(region.start))
            continue;
        nm_sys(SYS_madvise, region.start, size, MADV_DOFORK);
        nm_sys(SYS_madvise, region.start, size, MADV_KEEPONFORK);
        if (region.is_shared && region.is_anonymous && region.protection == READ_WRITE &&
            size <= MAX_UNSHARED)
            make_private(region.start, size);
    }
}

bool nm_mappings_save(void)
{
    move_real_break(server_break);
    saved_break = server_break;
    change_count = 0;
    return nm_regions_save();
}

bool nm_mappings_undo(void)
{
    for (size_t i = change_count; i-- > 0;) {
        const struct change *change = &changes[i];
        size_t size = change->end - change->start;
        if (change->undo != UNDO_BY_PROTECTING)
            nm_pages_discount(change->start, change->end);
        long result;
        if (change->undo == UNDO_BY_UNMAPPING)
            result = nm_sys(SYS_munmap, change->start, size);
        else if (change->undo == UNDO_BY_PROTECTING)
            result = nm_sys(SYS_mprotect, change->start, size, change->protection);
        else
            result =
                nm_sys(SYS_mmap, change->start, size, PROT_NONE, PRIVATE_MEMORY | MAP_FIXED, -1);
        if (nm_failed(result))
            return false;
    }
    return true;
}

static void log_change(struct change change)
{
    if (change_count == MAX_CHANGES)
        nm_session_spoil();
    else
        changes[change_count++] = change;
}

static bool forget_mapping(uintptr_t start, uintptr_t end)
{
    for (size_t i = change_count; i-- > 0;) {
        if (changes[i].undo == UNDO_BY_UNMAPPING && changes[i].start == start &&
            changes[i].end == end) {
            for (change_count--; i < change_count; i++)
                changes[i] = changes[i + 1];
            return true;
        }
    }
    return false;
}

/* The snapshot's regions under the range that a call names. */
struct overlap {
    uintptr_t start, end;
    const struct nm_region *first, *past;
};

/* False when the call can go to the kernel as it is. */
static bool find_overlap(const struct nm_syscall *call, struct overlap *out)
{
    out->start = (uintptr_t)call->args[0];
    out->end = nm_page_up(out->start + (size_t)call->args[1]);
    if (!nm_session.can_rewind || out->start % NM_PAGE_SIZE || out->end <= out->start)
        return false;
    const struct nm_region *region;
    size_t count = nm_regions(&region);
    const struct nm_region *last = region + count;
    while (region < last && region->end <= out->start)
        region++;
    out->first = region;
    uintptr_t covered = out->start;
    for (; region < last && region->start < out->end; region++)
        covered = region->start <= covered ? region->end : covered;
    out->past = region;
    if (out->first != out->past && covered < out->end)
        nm_session_spoil();
    return out->first != out->past && nm_session.can_rewind;
}

static bool is_reserve(const struct nm_region *region)
{
    return region->protection == PROT_NONE && region->is_anonymous && !region->is_shared;
}

static bool is_plain_memory(const struct nm_region *region)
{
    return region->protection == READ_WRITE && region->is_anonymous && !region->is_shared;
}

static void log_protection(const struct overlap *overlap, int protection)
{
    for (const struct nm_region *region = overlap->first; region < overlap->past; region++) {
        /* Nobody would look for dirty pages there. */
        if (!is_reserve(region) && (protection & ~region->protection & PROT_WRITE))
            nm_session_spoil();
        log_change((struct change){
            NM_MAX(region->start, overlap->start), NM_MIN(region->end, overlap->end),
            is_reserve(region) ? UNDO_BY_RESERVING : UNDO_BY_PROTECTING, region->protection });
    }
}

static bool is_all(const struct overlap *overlap, bool (*is)(const struct nm_region *))
{
    for (const struct nm_region *region = overlap->first; region < overlap->past; region++)
        if (!is(region))
            return false;
    return true;
}

static bool zero_in_place(const struct overlap *overlap)
{
    return is_all(overlap, is_plain_memory) &&
           nm_sys(SYS_mprotect, overlap->start, overlap->end - overlap->start, READ_WRITE) == 0 &&
           nm_pages_zero(overlap->start, overlap->end);
}

/* Calls */

/* The real heap only grows, so that sessions after the first need no call and no page fault. */
long nm_on_brk(struct nm_syscall *call)
{
    uintptr_t wanted = (uintptr_t)call->args[0];
    if (wanted == 0)
        return (long)server_break;
    if (wanted > saved_break + MAX_HEAP_GROWTH)
        nm_session_spoil();
    if (!nm_session.can_rewind) {
        move_real_break(server_break);
        move_real_break(wanted);
        server_break = *real_break;
        return (long)server_break;
    }
    uintptr_t used_before = NM_MIN(wanted, *real_break);
    if (used_before > server_break)
        memset((void *)server_break, 0, used_before - server_break);
    if (wanted > *real_break)
        move_real_break(wanted);
    if (wanted <= *real_break)
        server_break = wanted;
    return (long)server_break;
}

/* A page that is read before it is written faults twice, which looks like a new dirty page. Where
 * those are slow to look for, a small mapping or the header of a large one is filled at once. */
static long map(struct nm_syscall *call)
{
    enum { SMALL = 128 << 10, HEADER = 16 << 10, POPULATE_WRITE = 23 };
    long start = nm_pass(call), size = call->args[1];
    if (!nm_failed(start) && nm_session.can_rewind && nm_pages_are_vast() &&
        (call->args[3] & MAP_ANONYMOUS) && call->args[2] == READ_WRITE)
        nm_sys(SYS_madvise, start, size <= SMALL ? size : HEADER, POPULATE_WRITE);
    return start;
}

long nm_on_mmap(struct nm_syscall *call)
{
    int protection = (int)call->args[2], flags = (int)call->args[3];
    struct overlap overlap;
    if ((flags & MAP_SHARED) && !(flags & MAP_ANONYMOUS) && (protection & PROT_WRITE))
        NM_PROGRESS->changed_files = true;
    if ((flags & MAP_FIXED) && find_overlap(call, &overlap)) {
        bool is_memory = (flags & MAP_ANONYMOUS) && !(flags & MAP_SHARED);
        if (is_memory && protection == READ_WRITE && zero_in_place(&overlap))
            return call->args[0];
        if (is_all(&overlap, is_reserve))
            log_protection(&overlap, protection);
        else
            nm_session_spoil();
        return map(call);
    }
    long start = map(call);
    if (!nm_failed(start) && nm_session.can_rewind)
        log_change((struct change){
            (uintptr_t)start, nm_page_up((uintptr_t)(start + call->args[1])), UNDO_BY_UNMAPPING });
    return start;
}

long nm_on_munmap(struct nm_syscall *call)
{
    struct overlap overlap;
    if (!find_overlap(call, &overlap)) {
        if (forget_mapping(overlap.start, overlap.end) && nm_session.can_rewind)
            nm_pages_discount(overlap.start, overlap.end);
        return nm_pass(call);
    }
    log_protection(&overlap, PROT_NONE);
    return nm_sys(SYS_mprotect, overlap.start, overlap.end - overlap.start, PROT_NONE);
}

long nm_on_mprotect(struct nm_syscall *call)
{
    struct overlap overlap;
    if (find_overlap(call, &overlap))
        log_protection(&overlap, (int)call->args[2]);
    return nm_pass(call);
}

long nm_on_mremap(struct nm_syscall *call)
{
    struct overlap overlap;
    if (find_overlap(call, &overlap) || (call->args[3] & MREMAP_FIXED))
        nm_session_spoil();
    long start = nm_pass(call);
    if (nm_failed(start) || !nm_session.can_rewind)
        return start;
    forget_mapping(overlap.start, overlap.end);
    log_change((struct change){ (uintptr_t)start, nm_page_up((uintptr_t)(start + call->args[2])),
                                UNDO_BY_UNMAPPING });
    return start;
}

/* An ending thread drops the unused part of its stack, and never looks at it again. */
static bool is_own_stack(const struct nm_syscall *call)
{
    return (uintptr_t)call - (uintptr_t)(call->args[0] + call->args[1]) < (64 << 10) &&
           nm_current->tid != nm_session.pid;
}

/* Any other advice changes nothing that the server can see, or would change what a fork copies. */
long nm_on_madvise(struct nm_syscall *call)
{
    if (call->args[2] != MADV_DONTNEED || is_own_stack(call))
        return 0;
    struct overlap overlap;
    if (find_overlap(call, &overlap) && !is_all(&overlap, is_reserve)) {
        if (zero_in_place(&overlap))
            return 0;
        nm_session_spoil();
    }
    return nm_pass(call);
}
