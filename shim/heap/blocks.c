#include "heap/blocks.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>

/* Few servers need a second chunk, so a test seldom has to map one. */
enum { CHUNK_BLOCKS = 1 << 16, MAX_CHUNKS = 1 << 12 };

struct chunk {
    struct nm_block *blocks;
    struct nm_block_stacks *stacks;
};

static struct {
    pthread_mutex_t lock;
    bool is_locked, is_busy;
    uint32_t highest, newest, spare; /* the spare ones are chained by `older` */
    struct chunk chunks[MAX_CHUNKS];
} table;

/* As in libc, a lone thread takes no lock, so a signal's handler that allocates does not hang. */
void nm_blocks_lock(void)
{
    if (!__libc_single_threaded) {
        pthread_mutex_lock(&table.lock);
        table.is_locked = true;
    }
    table.is_busy = true;
}

bool nm_blocks_try_lock(void)
{
    if (table.is_busy || (!__libc_single_threaded && pthread_mutex_trylock(&table.lock) != 0))
        return false;
    table.is_locked = !__libc_single_threaded;
    table.is_busy = true;
    return true;
}

void nm_blocks_unlock(void)
{
    table.is_busy = false;
    if (!table.is_locked)
        return;
    table.is_locked = false;
    pthread_mutex_unlock(&table.lock);
}

/* Through libc, so that a session undoes it. */
static void *map_zeroes(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct nm_block *nm_block_at(uint32_t index)
{
    if (index == 0 || index > table.highest)
        return NULL;
    return &table.chunks[index / CHUNK_BLOCKS].blocks[index % CHUNK_BLOCKS];
}

static uint32_t take_index(void)
{
    uint32_t index = table.spare;
    if (index != 0) {
        table.spare = nm_block_at(index)->older;
        return index;
    }
    index = table.highest + 1;
    if (index / CHUNK_BLOCKS == MAX_CHUNKS)
        return 0;
    struct chunk *chunk = &table.chunks[index / CHUNK_BLOCKS];
    if (!chunk->blocks)
        chunk->blocks = map_zeroes(CHUNK_BLOCKS * sizeof *chunk->blocks);
    return chunk->blocks ? ++table.highest : 0;
}

struct nm_block *nm_block_add(const struct nm_block *block)
{
    uint32_t index = take_index();
    struct nm_block *record = nm_block_at(index);
    if (!record)
        return NULL;
    *record = *block;
    record->index = index;
    record->older = table.newest;
    if (table.newest != 0)
        nm_block_at(table.newest)->newer = index;
    table.newest = index;
    return record;
}

void nm_block_retire(struct nm_block *block)
{
    if (block->older != 0)
        nm_block_at(block->older)->newer = block->newer;
    if (block->newer != 0)
        nm_block_at(block->newer)->older = block->older;
    else
        table.newest = block->older;
    block->state = NM_BLOCK_FREED;
}

void nm_block_discard(struct nm_block *block)
{
    block->state = NM_BLOCK_UNUSED;
    block->older = table.spare;
    table.spare = block->index;
}

struct nm_block *nm_block_newest(void)
{
    return nm_block_at(table.newest);
}

struct nm_block *nm_block_around(uintptr_t address)
{
    for (uint32_t index = table.highest; index > 0; index--) {
        struct nm_block *block = nm_block_at(index);
        if (block->state != NM_BLOCK_UNUSED &&
            address - (uintptr_t)nm_block_start(block) <= block->size)
            return block;
    }
    return NULL;
}

struct nm_block_stacks *nm_block_stacks(const struct nm_block *block)
{
    struct chunk *chunk = &table.chunks[block->index / CHUNK_BLOCKS];
    if (!chunk->stacks)
        chunk->stacks = map_zeroes(CHUNK_BLOCKS * sizeof *chunk->stacks);
    return chunk->stacks ? &chunk->stacks[block->index % CHUNK_BLOCKS] : NULL;
}
