#include "fault/lost_blocks.h"

#include "base/fd.h"
#include "fault/stack.h"

#include <fcntl.h>
#include <stdio.h>

enum { PAGE = 4096, PAGES_PER_LOOK = 4096, POINTER = 8 };

/* Only a sanitizer's shadow is this large, and it holds no pointers. */
static const uint64_t shadow_size = UINT64_C(1) << 40;
/* Above these bits, a pointer may carry a tag. */
static const uint64_t address_bits = (UINT64_C(1) << 48) - 1;
static const uint64_t page_in_use = UINT64_C(3) << 62, page_of_file = UINT64_C(1) << 61;

struct edge {
    size_t to, next;
};

/* Indexes here are one higher than the block's, so that 0 is none. */
struct node {
    size_t first_edge;
    size_t owner; /* the lost block that it hangs from, or `in_reach` */
};

static const size_t in_reach = SIZE_MAX;

struct search {
    pid_t pid;
    int pagemap;
    struct nm_searched_block *blocks;
    size_t count;
    uint64_t low, span;
    struct node *nodes;
    NM_ARRAY(struct edge) edges;
    NM_ARRAY(size_t) roots, waiting;
};

static int compare_blocks(const void *left, const void *right)
{
    const struct nm_searched_block *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static size_t block_at(const struct search *search, uint64_t address, uint64_t slack)
{
    size_t low = 0, high = search->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (search->blocks[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct nm_searched_block *block = &search->blocks[low - (low > 0)];
    return address - block->address < block->size + slack ? low : 0;
}

static void note_pointer(struct search *search, uint64_t place, uint64_t value)
{
    size_t to = block_at(search, value, 1), from = to != 0 ? block_at(search, place, 0) : 0;
    if (to != 0 && from == 0) {
        NM_PUSH(search->roots, to);
    } else if (to != from) {
        NM_PUSH(search->edges, (struct edge){ to, search->nodes[from].first_edge });
        search->nodes[from].first_edge = search->edges.count;
    }
}

static bool scan_page(struct search *search, uint64_t page)
{
    uint8_t bytes[PAGE + POINTER] = { 0 };
    if (nm_process_read(search->pid, page, bytes, sizeof bytes) < PAGE)
        return false;
    for (size_t at = 0; at < PAGE; at++) {
        uint64_t value;
        memcpy(&value, bytes + at, sizeof value);
        if ((value & address_bits) - search->low <= search->span)
            note_pointer(search, page + at, value & address_bits);
    }
    return true;
}

static bool scan_mapping(struct search *search, const struct nm_mapping *mapping)
{
    bool is_writable = mapping->mode.bytes[1] == 'w';
    uint64_t entries[PAGES_PER_LOOK];
    for (uint64_t page = mapping->start; page < mapping->end;) {
        size_t count = NM_MIN((mapping->end - page) / PAGE, PAGES_PER_LOOK);
        if (pread(search->pagemap, entries, count * sizeof *entries,
                  (off_t)(page / PAGE * sizeof *entries)) != (ssize_t)(count * sizeof *entries))
            return false;
        for (size_t i = 0; i < count; i++, page += PAGE)
            if ((entries[i] & page_in_use) && (is_writable || !(entries[i] & page_of_file)) &&
                !scan_page(search, page) && is_writable)
                return false;
    }
    return true;
}

static bool scan_process(struct search *search)
{
    struct nm_buffer maps = { 0 };
    bool is_read = nm_proc_read(&maps, "%d/maps", search->pid) && maps.size > 0;
    struct nm_cursor cursor = nm_cursor_over(nm_buffer_span(&maps));
    for (struct nm_mapping mapping; is_read && nm_mapping_next(&cursor, &mapping);) {
        /* What we share with the server holds the log of these very blocks. */
        bool is_ours = nm_span_starts_with(mapping.path, NM_SPAN("/memfd:nearmiss"));
        if (nm_span_starts_with(mapping.mode, NM_SPAN("r")) && mapping.mode.size > 1 && !is_ours &&
            mapping.end - mapping.start < shadow_size)
            is_read = scan_mapping(search, &mapping);
    }
    nm_buffer_free(&maps);
    return is_read;
}

/* Gives the owner everything that can be reached from the block, and is not in reach anyway. */
static void claim(struct search *search, size_t first, size_t owner)
{
    NM_PUSH(search->waiting, first);
    while (search->waiting.count > 0) {
        struct node *node = &search->nodes[search->waiting.items[--search->waiting.count]];
        if (node->owner == in_reach || node->owner == owner)
            continue;
        node->owner = owner;
        for (size_t edge = node->first_edge; edge != 0; edge = search->edges.items[edge - 1].next)
            NM_PUSH(search->waiting, search->edges.items[edge - 1].to);
    }
}

static void judge(struct search *search)
{
    for (size_t i = 0; i < search->roots.count; i++)
        claim(search, search->roots.items[i], in_reach);
    for (size_t i = 1; i <= search->count; i++)
        if (search->nodes[i].owner == 0)
            claim(search, i, i);
    for (size_t i = 1; i <= search->count; i++) {
        size_t owner = search->nodes[i].owner;
        search->blocks[i - 1].is_lost = owner == i;
        if (owner != in_reach)
            search->blocks[owner - 1].lost_bytes += search->blocks[i - 1].size;
    }
}

bool nm_find_lost_blocks(pid_t pid, struct nm_searched_block *blocks, size_t count)
{
    if (count == 0)
        return true;
    qsort(blocks, count, sizeof *blocks, compare_blocks);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/pagemap", pid);
    NM_SCOPED_FD pagemap = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t low = blocks[0].address, high = blocks[count - 1].address + blocks[count - 1].size;
    struct search search = {
        pid, pagemap, blocks, count, low, high - low, nm_alloc(count + 1, sizeof(struct node))
    };
    bool is_read = pagemap >= 0 && scan_process(&search);
    if (is_read)
        judge(&search);
    free(search.nodes);
    free(search.edges.items);
    free(search.roots.items);
    free(search.waiting.items);
    return is_read;
}
