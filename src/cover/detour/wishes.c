#include "cover/detour/wishes.h"

#include "cover/binary/listing.h"
#include "cover/binary/symbols.h"

#include <fnmatch.h>

static void mark_critical_edges(const struct nm_graph *graph, struct nm_wishes *wishes)
{
    uint32_t *ways_in = nm_alloc(graph->blocks.count + 1, sizeof *ways_in);
    for (size_t i = 0; i < graph->functions.count; i++)
        ways_in[graph->functions.items[i].entry]++;
    for (size_t i = 0; i < graph->edges.count; i++)
        ways_in[graph->edges.items[i].to]++;
    for (size_t i = 0; i < graph->edges.count; i++) {
        struct nm_edge edge = graph->edges.items[i];
        const struct nm_block *from = &graph->blocks.items[edge.from];
        bool has_choice = from->flow == NM_FLOW_BRANCH || from->edge_count > 1;
        wishes->critical[i] = has_choice && ways_in[edge.to] > 1;
        wishes->edges[i] = wishes->critical[i] ? NM_WISH_TRAP : 0;
    }
    free(ways_in);
}

/* Not every jump backwards closes a loop: compilers put rare paths last, and return from there. An
 * edge does if it leads to a block on the path by which a depth-first walk has come. */
static void mark_back_edges(const struct nm_graph *graph, struct nm_wishes *wishes)
{
    enum { UNSEEN, ON_PATH, DONE };
    struct step {
        uint32_t block, edges_done;
    };
    NM_ARRAY(struct step) path = { 0 };
    uint8_t *states = nm_alloc(graph->blocks.count, 1);
    for (size_t i = 0; i < graph->functions.count; i++) {
        uint32_t entry = graph->functions.items[i].entry;
        if (entry >= graph->blocks.count || states[entry] != UNSEEN)
            continue;
        states[entry] = ON_PATH;
        NM_PUSH(path, (struct step){ entry, 0 });
        while (path.count > 0) {
            struct step *step = &path.items[path.count - 1];
            const struct nm_block *block = &graph->blocks.items[step->block];
            if (step->edges_done == block->edge_count) {
                states[step->block] = DONE;
                path.count--;
                continue;
            }
            uint32_t edge = block->first_edge + step->edges_done++;
            uint32_t to = graph->edges.items[edge].to;
            if (states[to] == ON_PATH) {
                wishes->edges[edge] |= NM_WISH_COUNT;
            } else if (states[to] == UNSEEN) {
                states[to] = ON_PATH;
                NM_PUSH(path, (struct step){ to, 0 });
            }
        }
    }
    free(states);
    free(path.items);
}

/* Sanitizers */

struct sanitizer {
    struct nm_map reporters; /* functions, and the loader's slots for them */
    uint64_t low, high;      /* of its own code, where that is linked in */
};

static bool is_reporter(const char *name)
{
    struct nm_span text = nm_span_of_text(name);
    return nm_span_starts_with(text, NM_SPAN("__asan_report_")) ||
           nm_span_starts_with(text, NM_SPAN("__ubsan_handle_")) ||
           nm_span_starts_with(text, NM_SPAN("__msan_warning"));
}

static bool is_sanitizers(const char *name)
{
    return fnmatch("*__[almt]san*", name, 0) == 0 || strstr(name, "__ubsan") != NULL ||
           strstr(name, "__sanitizer") != NULL;
}

static struct sanitizer find_sanitizer(const struct nm_binary *binary)
{
    struct sanitizer found = { .low = UINT64_MAX };
    struct nm_symbols symbols = nm_symbols_imports(binary);
    for (size_t i = 0; i < symbols.count; i++)
        if (is_reporter(symbols.items[i].name))
            nm_map_add(&found.reporters, symbols.items[i].address);
    free(symbols.items);
    symbols = nm_symbols_functions(binary);
    for (size_t i = 0; i < symbols.count; i++) {
        const struct nm_elf_symbol *symbol = &symbols.items[i];
        if (is_reporter(symbol->name))
            nm_map_add(&found.reporters, symbol->address);
        else if (!nm_span_starts_with(nm_span_of_text(symbol->name), NM_SPAN("__interceptor_")))
            continue;
        found.low = NM_MIN(found.low, symbol->address);
        found.high = NM_MAX(found.high, symbol->address);
    }
    free(symbols.items);
    return found;
}

/* The block's first call is to a reporter. */
static bool reports(const struct nm_binary *binary, const struct nm_block *block,
                    const struct sanitizer *sanitizer, struct nm_decoder *decoder)
{
    enum { MOST_SET_UP = 48 }; /* bytes that load the arguments */
    struct nm_instruction call;
    for (uint64_t at = block->address;
         at < block->address + NM_MIN(block->size, MOST_SET_UP) &&
         nm_decode(decoder, nm_binary_bytes(binary, at), (uint32_t)at, &call);
         at += call.shape.size) {
        if (call.shape.flow == NM_FLOW_CALL)
            return call.shape.reference != NM_REFERENCE_NONE &&
                   nm_map_find(&sanitizer->reporters, nm_listing_callee(binary, decoder, &call));
    }
    return false;
}

/* Where the branch leads unless it leads to one of the marked blocks; else NM_NOT_FOUND. */
static size_t way_past(const struct nm_graph *graph, size_t index, const bool *marked)
{
    const struct nm_block *block = &graph->blocks.items[index];
    if (block->flow != NM_FLOW_BRANCH || block->edge_count != 2)
        return NM_NOT_FOUND;
    const struct nm_edge *ways = &graph->edges.items[block->first_edge];
    return marked[ways[0].to] ? ways[1].to : marked[ways[1].to] ? ways[0].to : NM_NOT_FOUND;
}

/* ASan checks a small access in two steps, both of which go on to the same place. */
static bool is_check(const struct nm_graph *graph, size_t index, const bool *reporting)
{
    const struct nm_block *block = &graph->blocks.items[index];
    if (block->edge_count != 2)
        return false;
    const struct nm_edge *ways = &graph->edges.items[block->first_edge];
    return way_past(graph, index, reporting) != NM_NOT_FOUND ||
           way_past(graph, ways[0].to, reporting) == ways[1].to ||
           way_past(graph, ways[1].to, reporting) == ways[0].to;
}

static void leave_out_sanitizer(const struct nm_binary *binary, const struct nm_graph *graph,
                                struct nm_decoder *decoder, struct nm_wishes *wishes)
{
    struct sanitizer sanitizer = find_sanitizer(binary);
    for (size_t i = 0; i < graph->functions.count; i++) {
        const struct nm_function *function = &graph->functions.items[i];
        wishes->left_alone[i] =
            (function->address >= sanitizer.low && function->address <= sanitizer.high) ||
            (sanitizer.high != 0 && function->name != NULL && is_sanitizers(function->name));
    }
    if (sanitizer.reporters.count == 0)
        return;
    bool *reporting = nm_alloc(graph->blocks.count, sizeof *reporting);
    for (size_t i = 0; i < graph->blocks.count; i++)
        reporting[i] = reports(binary, &graph->blocks.items[i], &sanitizer, decoder);
    for (size_t i = 0; i < graph->edges.count; i++) {
        uint32_t from = graph->edges.items[i].from;
        if (reporting[from])
            wishes->edges[i] = 0;
        else if (is_check(graph, from, reporting))
            wishes->edges[i] &= NM_WISH_COUNT;
    }
    free(reporting);
    nm_map_free(&sanitizer.reporters);
}

enum nm_status nm_wishes_make(const struct nm_binary *binary, const struct nm_graph *graph,
                              unsigned kinds, struct nm_wishes *out, struct nm_error *err)
{
    struct nm_decoder decoder;
    NM_TRY(nm_decoder_open(&decoder, err));
    *out = (struct nm_wishes){ nm_alloc(graph->edges.count, 1),
                               nm_alloc(graph->edges.count, sizeof(bool)),
                               nm_alloc(graph->functions.count, sizeof(bool)) };
    mark_critical_edges(graph, out);
    if (kinds != 0) {
        mark_back_edges(graph, out);
        leave_out_sanitizer(binary, graph, &decoder, out);
    }
    for (size_t i = 0; i < graph->edges.count; i++)
        out->edges[i] &= (uint8_t)kinds;
    nm_decoder_close(&decoder);
    return NM_OK;
}

void nm_wishes_free(struct nm_wishes *wishes)
{
    free(wishes->edges);
    free(wishes->critical);
    free(wishes->left_alone);
}
