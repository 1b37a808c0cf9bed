/* A greedy cover: the branch with the most behind it takes all of that, and the rest are weighed
 * again. A weight can only fall, so a branch is weighed again only when it has come to the top. */
#include "cover/frontier/blockers.h"

#include <fnmatch.h>

/* Weighing stops here, which keeps a large program's search short. Such a branch is a large one. */
enum { WEIGHED_BLOCKS = 2000 };

/* Where one module's code leads, and the marks of a search in it. */
struct nm_reach {
    const struct nm_module *module;
    struct nm_callees callees;
    uint32_t *first_call; /* for each block and one more: where its calls start */
    NM_ARRAY(uint32_t) calls;
    uint32_t *seen_in; /* for each block: the latest walk to pass it, or TAKEN */
    uint32_t walk;
    NM_ARRAY(uint32_t) region; /* of the latest walk, nearest first */
};

#define TAKEN UINT32_MAX

struct candidate {
    struct nm_reach *reach;
    uint32_t block, weight;
    size_t weighed_at; /* so many blockers had been found */
};

struct heap {
    struct candidate *items;
    size_t count, capacity;
};

void nm_blockers_free(struct nm_blockers *blockers)
{
    for (size_t i = 0; i < blockers->reaches.count; i++) {
        struct nm_reach *reach = blockers->reaches.items[i];
        nm_callees_free(&reach->callees);
        free(reach->first_call);
        free(reach->calls.items);
        free(reach->seen_in);
        free(reach->region.items);
        free(reach);
    }
    free(blockers->reaches.items);
    free(blockers->found.items);
}

/* Tail calls count, and so does taking a function's address: that is how a handler is set up. */
static void add_calls(struct nm_reach *reach, struct nm_decoder *decoder,
                      const struct nm_block *block)
{
    const struct nm_graph *graph = &reach->module->graph;
    struct nm_span bytes = nm_binary_bytes(reach->module->binary, block->address);
    struct nm_instruction instruction;
    for (uint32_t at = 0;
         at < block->size && nm_decode(decoder, nm_span_slice(bytes, at, SIZE_MAX),
                                       (uint32_t)block->address + at, &instruction);
         at += instruction.shape.size) {
        if (instruction.shape.reference != NM_REFERENCE_CODE &&
            instruction.shape.reference != NM_REFERENCE_ADDRESS)
            continue;
        size_t to = nm_graph_block_at(graph, instruction.target);
        if (to != NM_NOT_FOUND &&
            graph->functions.items[graph->blocks.items[to].function].entry == to)
            NM_PUSH(reach->calls, (uint32_t)to);
    }
}

static struct nm_reach *reach_of(struct nm_blockers *blockers, struct nm_decoder *decoder,
                                 const struct nm_module *module)
{
    for (size_t i = 0; i < blockers->reaches.count; i++)
        if (blockers->reaches.items[i]->module == module)
            return blockers->reaches.items[i];
    size_t count = module->graph.blocks.count;
    struct nm_reach *reach = nm_alloc(1, sizeof *reach);
    *reach =
        (struct nm_reach){ module, nm_callees_of(module), nm_alloc(count + 1, sizeof(uint32_t)),
                           .seen_in = nm_alloc(count, sizeof(uint32_t)) };
    for (size_t i = 0; i < count; i++) {
        add_calls(reach, decoder, &module->graph.blocks.items[i]);
        reach->first_call[i + 1] = (uint32_t)reach->calls.count;
    }
    NM_PUSH(blockers->reaches, reach);
    return reach;
}

static void enter(struct nm_reach *reach, uint32_t block)
{
    if (reach->seen_in[block] < reach->walk) {
        reach->seen_in[block] = reach->walk;
        NM_PUSH(reach->region, block);
    }
}

static void enter_successors(struct nm_reach *reach, uint32_t block)
{
    const struct nm_graph *graph = &reach->module->graph;
    const struct nm_block *from = &graph->blocks.items[block];
    for (uint32_t i = 0; i < from->edge_count; i++)
        enter(reach, graph->edges.items[from->first_edge + i].to);
}

/* Lists what lies behind the block and is not taken, up to about so many blocks. */
static uint32_t walk(struct nm_blockers *blockers, struct nm_reach *reach, uint32_t block,
                     size_t most)
{
    reach->walk++;
    reach->region.count = 0;
    enter_successors(reach, block);
    for (size_t i = 0; i < reach->region.count && reach->region.count < most; i++) {
        uint32_t at = reach->region.items[i];
        enter_successors(reach, at);
        for (uint32_t call = reach->first_call[at]; call < reach->first_call[at + 1]; call++)
            enter(reach, reach->calls.items[call]);
    }
    blockers->steps += reach->region.count + 1;
    return (uint32_t)NM_MIN(reach->region.count, most);
}

static void push(struct heap *heap, struct candidate candidate)
{
    if (candidate.weight == 0)
        return;
    NM_PUSH(*heap, candidate);
    size_t at = heap->count - 1;
    for (; at > 0 && heap->items[(at - 1) / 2].weight < candidate.weight; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = candidate;
}

static struct candidate pop(struct heap *heap)
{
    struct candidate top = heap->items[0], last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child +=
            child + 1 < heap->count && heap->items[child + 1].weight > heap->items[child].weight;
        if (heap->items[child].weight <= last.weight)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

static void add_candidates(struct nm_blockers *blockers, struct nm_reach *reach, struct heap *heap)
{
    const struct nm_module *module = reach->module;
    uint32_t count = (uint32_t)module->graph.blocks.count;
    reach->walk = 0;
    for (uint32_t i = 0; i < count; i++)
        reach->seen_in[i] =
            nm_coverage_has(blockers->frontier->coverage, module->first_feature + i) ? TAKEN : 0;
    blockers->steps += count;
    for (uint32_t i = 0; i < count; i++)
        if (reach->seen_in[i] == TAKEN && module->graph.blocks.items[i].edge_count > 1)
            push(heap, (struct candidate){ reach, i, walk(blockers, reach, i, WEIGHED_BLOCKS) });
}

static bool is_among(const char *name, const char *const *patterns)
{
    for (; name != NULL && *patterns != NULL; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

/* Neither a message nor a setting opens these. */
static bool is_mere_check(const struct nm_blocker *blocker, const char *first_call_behind)
{
    static const char *const added_by_compilers[] = {
        "__asan_report*", "__asan_stack_*", "__ubsan_*", "__stack_chk_fail", "__assert_fail", NULL,
    };
    static const char *const seldom_failing[] = {
        "malloc",      "calloc",      "realloc*",  "str*dup",
        "mmap*",       "*memalign",   "_Zn[aw]*",  "fork",
        "pipe*",       "dup*",        "socket*",   "fcntl*",
        "sigaction",   "sigprocmask", "listen",    "?etsockopt",
        "get????name", "accept*",     "select",    "*poll*",
        "pthread_*",   "set*[ug]id",  "setgroups", "?etrlimit*",
        "close",       "fclose",      "fstat*",    "__errno_location",
        NULL,
    };
    const struct nm_block *block = &blocker->module->graph.blocks.items[blocker->block];
    bool is_shadow_check = blocker->module->binary->has_asan && blocker->comparer == NULL &&
                           block->flow == NM_FLOW_BRANCH;
    bool reads_errno = first_call_behind != NULL && blocker->clues.literal.size == 0 &&
                       strcmp(first_call_behind, "__errno_location") == 0;
    return is_shadow_check || reads_errno || is_among(first_call_behind, added_by_compilers) ||
           is_among(blocker->clues.callee, seldom_failing);
}

static void note_mentions(struct nm_blocker *blocker, struct nm_decoder *decoder,
                          const struct nm_reach *reach)
{
    enum { BLOCKS_READ = 24 };
    size_t count = 0;
    for (size_t i = 0; i < NM_MIN(reach->region.count, BLOCKS_READ) && count < NM_MOST_MENTIONS;
         i++) {
        struct nm_span text =
            nm_first_call(decoder, &reach->callees, reach->region.items[i]).literal;
        for (size_t n = 0; n < count; n++)
            text.size = nm_span_equal(blocker->mentions[n], text) ? 0 : text.size;
        if (text.size > 0)
            blocker->mentions[count++] = text;
    }
}

static void take(struct nm_blockers *blockers, struct nm_decoder *decoder, struct candidate best)
{
    enum { STEPS_TO_DISASSEMBLE = 3000 };
    struct nm_reach *reach = best.reach;
    struct nm_blocker blocker = {
        reach->module, best.block, walk(blockers, reach, best.block, SIZE_MAX),
        nm_frontier_comparer_of(blockers->frontier, reach->module, best.block)
    };
    uint32_t shut = reach->region.items[0];
    blocker.clues = nm_clues_read(decoder, &reach->callees, best.block, shut);
    blockers->steps += STEPS_TO_DISASSEMBLE;
    if (is_mere_check(&blocker, nm_first_call(decoder, &reach->callees, shut).callee))
        return;
    note_mentions(&blocker, decoder, reach);
    for (size_t i = 0; i < reach->region.count; i++)
        reach->seen_in[reach->region.items[i]] = TAKEN;

    /* Only those that were too large to weigh come out of order. */
    NM_PUSH(blockers->found, blocker);
    struct nm_blocker *at = &blockers->found.items[blockers->found.count - 1];
    for (; at > blockers->found.items && at[-1].behind < blocker.behind; at--)
        at[0] = at[-1];
    *at = blocker;
}

void nm_blockers_find(struct nm_blockers *blockers, size_t most)
{
    const struct nm_coverage *coverage = blockers->frontier->coverage;
    struct nm_decoder decoder;
    struct nm_error err;
    struct heap heap = { 0 };
    blockers->found.count = blockers->steps = 0;
    if (nm_decoder_open(&decoder, &err) != NM_OK)
        return;
    for (size_t i = 0; i < nm_coverage_module_count(coverage); i++)
        add_candidates(blockers, reach_of(blockers, &decoder, nm_coverage_module(coverage, i)),
                       &heap);
    while (heap.count > 0 && blockers->found.count < most) {
        struct candidate top = pop(&heap);
        if (top.weighed_at == blockers->found.count) {
            take(blockers, &decoder, top);
            continue;
        }
        top.weight = walk(blockers, top.reach, top.block, WEIGHED_BLOCKS);
        top.weighed_at = blockers->found.count;
        push(&heap, top);
    }
    free(heap.items);
    nm_decoder_close(&decoder);
}
