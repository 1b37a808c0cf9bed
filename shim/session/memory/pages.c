/* Puts dirty pages back. A runner shares every page with the saved process until it writes to it,
 * and pagemap tells which pages are its alone. Those stay so, and are copied back after every
 * session, from originals that were read once from the saved process. While the kernel counts no
 * new page fault there can be no new dirty page, and pagemap is not read. */
#include "session/memory/pages.h"

#include "session/base/keep.h"
#include "session/base/proc.h"
#include "session/memory/bindings.h"
#include "session/memory/regions.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MAX_DIRTY_PAGES = 16384, /* 64 MB: to copy more back takes longer than a fork */
    ENTRIES_PER_READ = 4096,
    SPARSE_PAGES = 1024,       /* from here on, it pays to ask first which parts are in use */
    MAX_PLAIN_PAGES = 1 << 20, /* the most to read where that cannot be asked */
    RANGES_PER_SCAN = 256,
    WARM_SESSIONS = 16, /* by then, the pages that every session dirties are known */
    /* Far more than the fork itself: each page then faults and is looked for again. */
    FORK_COST_IN_PAGES = 200000,
    BRIDGED_GAP = 64 * NM_PAGE_SIZE, /* to read over it is quicker than a second call */
};

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

/* PAGEMAP_SCAN, from Linux 6.7. Older headers lack it. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, ranges, range_count, max_pages;
    uint64_t inverted, all_of, any_of, returned;
};

struct scan_range {
    uint64_t start, end, categories;
};

#define SCAN_IOCTL _IOWR('f', 16, struct scan_request)
enum { SCAN_PRESENT = 1 << 3, SCAN_SWAPPED = 1 << 4 };

struct dirty_page {
    uintptr_t address;
    uint8_t *original;
};

/* A fork starts with all of this zeroed. */
struct runner {
    bool has_looked;
    long faults; /* that are known to have dirtied no further page of the snapshot */
    size_t count, merged_count, merge_at, original_count;
    size_t sessions, warm_count, excess;
    struct dirty_page *dirty, *merged; /* sorted; each is one of the lists below */
    struct dirty_page lists[2][MAX_DIRTY_PAGES];
    uint64_t entries[ENTRIES_PER_READ];
    struct scan_range ranges[RANGES_PER_SCAN];
    _Alignas(NM_PAGE_SIZE) uint8_t originals[MAX_DIRTY_PAGES][NM_PAGE_SIZE];
};

typedef bool visit_page(uintptr_t address, uint64_t entry);

static struct runner *runner;
static long saved_memory = -1;
static long *pagemap; /* kept, but not zeroed by a fork */
static bool can_scan, is_vast;

void nm_pages_start(void)
{
    pagemap = nm_keep(sizeof *pagemap);
    *pagemap = -1;
    runner = nm_keep(sizeof *runner);
    nm_sys(SYS_madvise, runner, sizeof *runner, MADV_WIPEONFORK);
}

static bool is_rewound(const struct nm_region *region)
{
    return (region->protection & PROT_WRITE) && !region->is_shared && !nm_is_kept(region->start);
}

static long scan(uintptr_t *start, uintptr_t end)
{
    struct scan_request request = { .size = sizeof request,
                                    .start = *start,
                                    .end = end,
                                    .ranges = (uintptr_t)runner->ranges,
                                    .range_count = RANGES_PER_SCAN,
                                    .any_of = SCAN_PRESENT | SCAN_SWAPPED };
    long count = nm_sys(SYS_ioctl, *pagemap, SCAN_IOCTL, &request);
    *start = count == RANGES_PER_SCAN ? runner->ranges[count - 1].end : end;
    return count;
}

static bool open_pagemap(void)
{
    if (*pagemap >= 0)
        nm_sys(SYS_close, *pagemap);
    *pagemap = nm_open_proc("self/pagemap");
    return *pagemap >= 0;
}

bool nm_pages_save(void)
{
    if (saved_memory >= 0)
        nm_sys(SYS_close, saved_memory);
    saved_memory = nm_open_proc("self/mem");
    if (saved_memory < 0 || !open_pagemap())
        return false;
    uintptr_t page = (uintptr_t)pagemap;
    can_scan = scan(&page, page + NM_PAGE_SIZE) >= 0;

    const struct nm_region *regions;
    size_t count = nm_regions(&regions), pages = 0;
    for (size_t i = 0; i < count; i++)
        if (is_rewound(&regions[i]))
            pages += (regions[i].end - regions[i].start) / NM_PAGE_SIZE;
    is_vast = pages > MAX_PLAIN_PAGES;
    return can_scan || !is_vast;
}

bool nm_pages_are_vast(void)
{
    return is_vast;
}

bool nm_pages_follow_fork(void)
{
    runner->dirty = runner->lists[0];
    runner->merged = runner->lists[1];
    return open_pagemap();
}

/* Walking */

static bool visit_dense(uintptr_t start, uintptr_t end, visit_page *visit)
{
    while (start < end) {
        size_t count = NM_MIN((end - start) / NM_PAGE_SIZE, ENTRIES_PER_READ);
        size_t size = count * sizeof *runner->entries;
        if (nm_sys(SYS_pread64, *pagemap, runner->entries, size,
                   start / NM_PAGE_SIZE * sizeof *runner->entries) != (long)size)
            return false;
        for (size_t i = 0; i < count; i++, start += NM_PAGE_SIZE)
            if ((runner->entries[i] & (PAGE_PRESENT | PAGE_SWAPPED)) &&
                !visit(start, runner->entries[i]))
                return false;
    }
    return true;
}

/* Visits the pages that are in use. A sanitizer's shadow is terabytes of mostly nothing. */
static bool visit_range(uintptr_t start, uintptr_t end, visit_page *visit)
{
    if (!can_scan || (end - start) / NM_PAGE_SIZE < SPARSE_PAGES)
        return visit_dense(start, end, visit);
    while (start < end) {
        long count = scan(&start, end);
        if (count < 0)
            return false;
        for (long i = 0; i < count; i++) {
            uintptr_t from = runner->ranges[i].start;
            while (i + 1 < count &&
                   runner->ranges[i + 1].start - runner->ranges[i].end < BRIDGED_GAP)
                i++;
            if (!visit_dense(from, runner->ranges[i].end, visit))
                return false;
        }
    }
    return true;
}

static bool zero_page(uintptr_t address, uint64_t entry)
{
    (void)entry;
    memset((void *)address, 0, NM_PAGE_SIZE);
    return true;
}

bool nm_pages_zero(uintptr_t start, uintptr_t end)
{
    return visit_range(start, end, zero_page);
}

static bool discount_page(uintptr_t address, uint64_t entry)
{
    (void)address;
    runner->faults += (entry & PAGE_EXCLUSIVE) && !(entry & PAGE_OF_FILE);
    return true;
}

void nm_pages_discount(uintptr_t start, uintptr_t end)
{
    if (runner->has_looked)
        visit_range(start, end, discount_page);
}

/* Finding dirty pages */

static void merge_known_below(uintptr_t address)
{
    while (runner->merge_at < runner->count && runner->dirty[runner->merge_at].address < address)
        runner->merged[runner->merged_count++] = runner->dirty[runner->merge_at++];
}

static bool merge_if_new(uintptr_t address, uint64_t entry)
{
    if ((entry & PAGE_OF_FILE) || !(entry & (PAGE_EXCLUSIVE | PAGE_SWAPPED)))
        return true;
    merge_known_below(address);
    if (runner->merge_at < runner->count && runner->dirty[runner->merge_at].address == address)
        return true;
    if (runner->original_count == MAX_DIRTY_PAGES)
        return false;
    uint8_t *original = runner->originals[runner->original_count++];
    runner->merged[runner->merged_count++] = (struct dirty_page){ address, original };
    return true;
}

/* Those from `first_new` on are in the order of their addresses, so neighbours take one read. */
static bool read_originals(const uint8_t *first_new)
{
    for (size_t i = 0; i < runner->count; i++) {
        const struct dirty_page *first = &runner->dirty[i];
        if (first->original < first_new)
            continue;
        size_t size = NM_PAGE_SIZE;
        for (; i + 1 < runner->count && runner->dirty[i + 1].address == first->address + size &&
               runner->dirty[i + 1].original == first->original + size;
             i++)
            size += NM_PAGE_SIZE;
        if (nm_sys(SYS_pread64, saved_memory, first->original, size, first->address) != (long)size)
            return false;
    }
    return true;
}

static bool find_dirty_pages(void)
{
    const uint8_t *first_new = (const uint8_t *)(runner->originals + runner->original_count);
    runner->merged_count = runner->merge_at = 0;
    const struct nm_region *regions;
    size_t count = nm_regions(&regions);
    for (size_t i = 0; i < count; i++) {
        if (!is_rewound(&regions[i]))
            continue;
        uintptr_t start = regions[i].start;
        while (i + 1 < count && is_rewound(&regions[i + 1]) &&
               regions[i + 1].start == regions[i].end)
            i++;
        if (!visit_range(start, regions[i].end, merge_if_new))
            return false;
    }
    merge_known_below(UINTPTR_MAX);
    struct dirty_page *spare = runner->dirty;
    runner->dirty = runner->merged;
    runner->merged = spare;
    runner->count = runner->merged_count;
    return read_originals(first_new);
}

/* A page that one odd session dirtied is copied after every later one, until a fork is cheaper. */
static bool is_worn_out(void)
{
    if (++runner->sessions <= WARM_SESSIONS)
        runner->warm_count = runner->count;
    runner->excess += runner->count - runner->warm_count;
    return runner->excess > FORK_COST_IN_PAGES;
}

bool nm_pages_find_dirty(bool is_forking)
{
    struct rusage usage = { 0 };
    nm_sys(SYS_getrusage, RUSAGE_SELF, &usage);
    long faults = usage.ru_minflt + usage.ru_majflt;
    if ((!runner->has_looked || faults != runner->faults) && !find_dirty_pages())
        return false;
    runner->faults = faults;
    runner->has_looked = !is_forking;
    return true;
}

static void *original_of(uintptr_t address)
{
    size_t low = 0, high = runner->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (runner->dirty[middle].address == address)
            return runner->dirty[middle].original;
        if (runner->dirty[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

bool nm_pages_rewind(void)
{
    if (!nm_pages_find_dirty(false) || is_worn_out())
        return false;
    if (runner->sessions <= WARM_SESSIONS || runner->sessions % WARM_SESSIONS == 0)
        nm_keep_bindings(original_of);
    const struct dirty_page *dirty = runner->dirty;
    for (size_t i = 0, count = runner->count; i < count; i++)
        memcpy((void *)dirty[i].address, dirty[i].original, NM_PAGE_SIZE);
    return true;
}
