#include "cover/frontier/frontier.h"

#include "cover/binary/search.h"
#include "cover/binary/x86_switch.h"
#include "cover/frontier/x86_comparers.h"

void nm_frontier_free(struct nm_frontier *frontier)
{
    free(frontier->comparers.items);
    nm_map_free(&frontier->blocks_read);
    nm_arena_free(&frontier->arena);
}

static bool has_untaken_edge(const struct nm_module *module, uint32_t block)
{
    const struct nm_block *from = &module->graph.blocks.items[block];
    for (uint32_t i = from->first_edge; i < from->first_edge + from->edge_count; i++)
        if (!nm_module_has_edge(module, i))
            return true;
    return false;
}

/* Is it a second branch on the same flags, as in a switch's tree, or the jump through a table? */
static bool goes_by_the_block_before(const struct nm_block *block)
{
    return block->flow == NM_FLOW_INDIRECT ||
           (block->flow == NM_FLOW_BRANCH && block->size == block->last_size);
}

bool nm_comparer_is_open(const struct nm_comparer *comparer)
{
    const struct nm_graph *graph = &comparer->module->graph;
    const struct nm_block *block = &graph->blocks.items[comparer->block];
    if (block->flow != NM_FLOW_BRANCH)
        return false;
    for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
        uint32_t next = graph->edges.items[i].to;
        if (comparer->is_last && goes_by_the_block_before(&graph->blocks.items[next]) &&
            has_untaken_edge(comparer->module, next))
            return true;
    }
    return has_untaken_edge(comparer->module, comparer->block);
}

static void read_new_blocks(struct nm_frontier *frontier, struct nm_decoder *decoder,
                            const struct nm_module *module)
{
    for (uint32_t block = 0; block < module->graph.blocks.count; block++) {
        uint32_t feature = module->first_feature + block;
        if (!nm_module_has(module, block) || !nm_map_add(&frontier->blocks_read, feature))
            continue;
        size_t first = frontier->comparers.count;
        nm_find_comparers(decoder, module, block, &frontier->arena, &frontier->comparers);
        if (frontier->comparers.count > first)
            *nm_map_at(&frontier->blocks_read, feature) = first + 1;
    }
}

void nm_frontier_update(struct nm_frontier *frontier)
{
    struct nm_decoder decoder;
    struct nm_error err;
    size_t covered = nm_coverage_covered(frontier->coverage);
    size_t known = frontier->comparers.count;
    if (covered != frontier->covered && nm_decoder_open(&decoder, &err) == NM_OK) {
        frontier->covered = covered;
        for (size_t i = 0; i < nm_coverage_module_count(frontier->coverage); i++)
            read_new_blocks(frontier, &decoder, nm_coverage_module(frontier->coverage, i));
        nm_decoder_close(&decoder);
    }
    /* A new edge alone can close one. */
    for (size_t i = 0; i < frontier->comparers.count; i++) {
        struct nm_comparer *comparer = frontier->comparers.items[i];
        if (comparer->is_open || i >= known)
            comparer->is_open = nm_comparer_is_open(comparer);
    }
}

struct nm_comparer *nm_frontier_comparer_of(const struct nm_frontier *frontier,
                                            const struct nm_module *module, uint32_t block)
{
    const uint64_t *first = nm_map_find(&frontier->blocks_read, module->first_feature + block);
    for (size_t i = first && *first ? *first - 1 : SIZE_MAX; i < frontier->comparers.count; i++) {
        struct nm_comparer *comparer = frontier->comparers.items[i];
        if (comparer->module != module || comparer->block != block)
            break;
        if (comparer->is_last)
            return comparer;
    }
    return NULL;
}

bool nm_comparer_masks(const struct nm_comparer *comparer)
{
    return comparer->instruction.how == NM_BY_MASKING || comparer->instruction.how == NM_BY_KEEPING;
}

static uint64_t all_bits(const struct nm_comparer *comparer)
{
    return UINT64_MAX >> (64 - 8 * NM_MIN(comparer->instruction.width, 8));
}

uint64_t nm_operands_distance(const struct nm_operands *operands)
{
    uint64_t left = operands->left, right = operands->right, all = all_bits(operands->comparer);
    if (nm_comparer_masks(operands->comparer))
        return (uint64_t)NM_MAX(__builtin_popcountll(left & right), 1);
    return NM_MIN((left - right) & all, (right - left) & all);
}

void nm_comparer_note(const struct nm_operands *operands)
{
    struct nm_comparer *comparer = operands->comparer;
    struct nm_operands closest = { comparer, comparer->left, comparer->right };
    if (comparer->was_hit && operands->left == closest.left && operands->right == closest.right)
        return;
    comparer->has_moved |= comparer->was_hit;
    if (!comparer->was_hit || nm_operands_distance(operands) < nm_operands_distance(&closest)) {
        comparer->left = operands->left;
        comparer->right = operands->right;
    }
    comparer->was_hit = true;
}

/* The table of the switch whose range the comparer checks, or NULL. */
static const struct nm_jump_table *table_behind(const struct nm_comparer *comparer)
{
    const struct nm_graph *graph = &comparer->module->graph;
    const struct nm_block *block = &graph->blocks.items[comparer->block];
    const struct nm_jump_table *tables = graph->tables.items;
    for (uint32_t i = 0; i < block->edge_count && comparer->is_last; i++) {
        uint32_t next = graph->edges.items[block->first_edge + i].to;
        size_t at;
        NM_FIRST_WHERE(at, 0, graph->tables.count, tables[at].block >= next);
        if (at < graph->tables.count && tables[at].block == next)
            return &tables[at];
    }
    return NULL;
}

/* An index for each case that has yet to be reached. */
static size_t want_cases(const struct nm_comparer *comparer, const struct nm_jump_table *table,
                         uint64_t *wants, size_t count)
{
    const struct nm_module *module = comparer->module;
    struct nm_map targets = { 0 };
    for (size_t i = 0; i < table->count && count < NM_MAX_WANTS; i++) {
        size_t block =
            nm_graph_block_at(&module->graph, nm_switch_target(module->binary, table, i));
        if (block != NM_NOT_FOUND && !nm_module_has(module, block) && nm_map_add(&targets, block))
            wants[count++] = i;
    }
    nm_map_free(&targets);
    return count;
}

size_t nm_comparer_wants(const struct nm_comparer *comparer, uint64_t have, uint64_t other,
                         uint64_t wants[NM_MAX_WANTS])
{
    size_t count = 0;
    if (nm_comparer_masks(comparer)) {
        wants[count++] = (have & other) != 0 ? have & ~other : have | other;
        return count;
    }
    if (have != other)
        wants[count++] = other;
    /* The next branch may ask more of the same flags. */
    if (comparer->is_open && (!comparer->for_equality || have == other)) {
        wants[count++] = (other + 1) & all_bits(comparer);
        wants[count++] = (other - 1) & all_bits(comparer);
    }
    const struct nm_jump_table *table = comparer->is_open ? table_behind(comparer) : NULL;
    return table != NULL ? want_cases(comparer, table, wants, count) : count;
}
