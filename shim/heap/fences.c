#include "heap/fences.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* For each side, half a million small blocks. It is only address space. */
#define LARGEST_LANE ((size_t)4 << 30)

enum {
    /* Each splits the kernel's map twice more, and a process may have 65,530 parts. */
    MOST_LIVE = 16384,
    /* Every fork copies those parts, so a start gets few. The later half go to likely buffers. */
    MOST_LIVE_AT_START = 1024,
    LEAST_BUFFER = 256,
    MOST_AT_START = 32768,   /* freed ones included, at some microseconds each */
    LARGEST_BLOCK = 4 << 20, /* it is filled whole, and copied whenever it grows */
};

/* A lane starts with each page's owner. A closed page follows those, and each block's pages. */
struct lane {
    uint8_t *start;
    size_t used;
};

static struct {
    struct lane lanes[2]; /* by the side of the fence */
    size_t lane_size;
    size_t live, opened;
    bool has_tried, is_rewound;
} area;

/* The lanes start on a multiple of their size, and half of it past one. A pointer that has been cut
 * to an int is then positive in one and negative in the other, whatever the start of the server. */
static void reserve(void)
{
    enum { LANES_RESERVED = 4, SHARE_OF_LIMIT = 8 };
    struct rlimit limit = { RLIM_INFINITY };
    nm_sys(SYS_getrlimit, RLIMIT_AS, &limit);
    size_t size = LARGEST_LANE;
    while (size * LANES_RESERVED > limit.rlim_cur / SHARE_OF_LIMIT)
        size /= 2;
    long start = nm_sys(SYS_mmap, 0, size * LANES_RESERVED, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    area.has_tried = true;
    if (nm_failed(start))
        return;
    area.lane_size = size;
    area.lanes[0].start = (uint8_t *)(((uintptr_t)start + size - 1) & ~(size - 1));
    area.lanes[1].start = area.lanes[0].start + size + size / 2;
}

static size_t owners_size(void)
{
    return nm_page_up(area.lane_size / NM_PAGE_SIZE * sizeof(uint32_t));
}

static const struct lane *lane_of(uintptr_t address)
{
    return &area.lanes[address >= (uintptr_t)area.lanes[1].start];
}

/* 0 for the closed page before the first block. */
static uint32_t *owner_of(uintptr_t address)
{
    uint8_t *start = lane_of(address)->start;
    return (uint32_t *)start + (address - (uintptr_t)start) / NM_PAGE_SIZE;
}

void nm_fences_prepare_to_rewind(void)
{
    area.is_rewound = true;
    if (!area.has_tried)
        reserve();
}

void nm_fences_close_all(void)
{
    for (size_t i = 0; i < NM_COUNT(area.lanes); i++)
        if (area.lanes[i].used > 0)
            nm_sys(SYS_mprotect, area.lanes[i].start, area.lanes[i].used, PROT_NONE);
}

bool nm_fences_are_in_use(void)
{
    return area.opened > 0;
}

static bool may_fence(size_t size, size_t alignment)
{
    if (size > LARGEST_BLOCK || alignment > NM_PAGE_SIZE)
        return false;
    if (nm_shared->heap.is_serving)
        return area.live < MOST_LIVE;
    size_t share = size >= LEAST_BUFFER ? 1 : 2;
    return area.live < MOST_LIVE_AT_START / share && area.opened < MOST_AT_START / share;
}

uint8_t *nm_fence_open(enum nm_fence fence, size_t size, size_t alignment, size_t margin)
{
    struct lane *lane = &area.lanes[fence == NM_FENCE_AT_START];
    if (!area.has_tried)
        reserve();
    if (!lane->start || !may_fence(size, alignment))
        return NULL;
    if (lane->used == 0) {
        if (nm_sys(SYS_mprotect, lane->start, owners_size(), PROT_READ | PROT_WRITE) < 0)
            return NULL;
        lane->used = owners_size() + NM_PAGE_SIZE;
    }
    size_t padded = fence == NM_FENCE_AT_END ? (size + alignment - 1) & ~(alignment - 1) : size;
    size_t span = nm_page_up(padded + margin);
    uint8_t *pages = lane->start + lane->used;
    if (span + NM_PAGE_SIZE > area.lane_size - lane->used ||
        nm_sys(SYS_mprotect, pages, span, PROT_READ | PROT_WRITE) < 0)
        return NULL;
    lane->used += span + NM_PAGE_SIZE;
    area.live++;
    area.opened++;
    return fence == NM_FENCE_AT_END ? pages + span - padded : pages;
}

struct pages {
    uintptr_t start, end;
};

static struct pages pages_of(const struct nm_block *block, size_t margin)
{
    uintptr_t start = (uintptr_t)nm_block_start(block), end = start + block->size;
    return block->fence == NM_FENCE_AT_END
               ? (struct pages){ nm_page_down(start - margin), nm_page_up(end) }
               : (struct pages){ start, nm_page_up(end + margin) };
}

void nm_fence_assign(const struct nm_block *block, size_t margin)
{
    struct pages pages = pages_of(block, margin);
    for (uintptr_t page = pages.start; page <= pages.end; page += NM_PAGE_SIZE)
        *owner_of(page) = block->index;
}

void nm_fence_close(const struct nm_block *block, size_t margin)
{
    struct pages pages = pages_of(block, margin);
    if (area.is_rewound)
        nm_sys(SYS_mprotect, pages.start, pages.end - pages.start, PROT_NONE);
    else
        nm_sys(SYS_mmap, pages.start, pages.end - pages.start, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
    area.live--;
}

bool nm_fences_hold(uintptr_t address)
{
    const struct lane *lane = lane_of(address);
    uintptr_t offset = address - (uintptr_t)lane->start;
    return offset < lane->used && offset >= owners_size();
}

static size_t distance(const struct nm_block *block, uintptr_t address)
{
    uintptr_t start = (uintptr_t)nm_block_start(block), end = start + block->size;
    return address < start ? start - address : address > end ? address - end : 0;
}

struct nm_block *nm_fenced_block_near(uintptr_t address)
{
    struct nm_block *own = nm_block_at(*owner_of(address));
    struct nm_block *next = nm_fences_hold(address + NM_PAGE_SIZE)
                                ? nm_block_at(*owner_of(address + NM_PAGE_SIZE))
                                : NULL;
    return !own || (next && distance(next, address) < distance(own, address)) ? next : own;
}
