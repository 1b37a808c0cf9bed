#include "cover/map/module.h"

#include "cover/binary/search.h"

/* An edge's proof is one of these, or else the feature of its trap. */
#define BY_ITS_ENDS UINT32_MAX
#define NO_PROOF (UINT32_MAX - 1)

static int by_origin(const void *left, const void *right)
{
    const struct nm_move *a = left, *b = right;
    return (a->origin > b->origin) - (a->origin < b->origin);
}

static void index_detours(struct nm_module *module, const struct nm_wishes *wishes)
{
    const struct nm_detours *detours = &module->detours;
    module->first_trap = (uint32_t)module->graph.blocks.count;
    module->first_class = module->first_trap + (uint32_t)detours->traps.count;
    module->feature_count =
        module->first_class + NM_TURN_CLASSES * (uint32_t)detours->counter_switches.count;
    module->reached = nm_alloc(module->feature_count / 8 + 1, 1);

    module->edge_proofs = nm_alloc(module->graph.edges.count, sizeof *module->edge_proofs);
    for (size_t i = 0; i < module->graph.edges.count; i++)
        module->edge_proofs[i] = wishes->critical[i] ? NO_PROOF : BY_ITS_ENDS;
    for (uint32_t i = 0; i < detours->traps.count; i++)
        module->edge_proofs[detours->traps.items[i].edge] = module->first_trap + i;

    for (size_t i = 0; i < detours->moves.count; i++)
        if (detours->moves.items[i].size > 0)
            NM_PUSH(module->stretches, detours->moves.items[i]);
    if (module->stretches.count > 0)
        qsort(module->stretches.items, module->stretches.count, sizeof(struct nm_move), by_origin);
}

static enum nm_status analyse(struct nm_module *module, unsigned kinds, struct nm_error *err)
{
    struct nm_wishes wishes;
    NM_TRY(nm_wishes_make(module->binary, &module->graph, kinds, &wishes, err));
    enum nm_status status = NM_OK;
    if (kinds != 0)
        status = nm_detours_plan(module->binary, &module->graph, &wishes, &module->detours, err);
    if (status == NM_OK)
        index_detours(module, &wishes);
    nm_wishes_free(&wishes);
    return status;
}

enum nm_status nm_module_new(const struct nm_binary *binary, const struct nm_graph *graph,
                             unsigned kinds, struct nm_module **out, struct nm_error *err)
{
    struct nm_module *module = nm_alloc(1, sizeof *module);
    module->binary = binary;
    module->graph = *graph;
    enum nm_status status = analyse(module, kinds, err);
    if (status == NM_OK)
        *out = module;
    else
        nm_module_free(module);
    return status;
}

void nm_module_free(struct nm_module *module)
{
    nm_detours_free(&module->detours);
    free(module->stretches.items);
    free(module->edge_proofs);
    free(module->reached);
    free(module);
}

bool nm_module_has_edge(const struct nm_module *module, size_t edge)
{
    struct nm_edge ends = module->graph.edges.items[edge];
    uint32_t proof = module->edge_proofs[edge];
    if (proof < NO_PROOF)
        return nm_module_has(module, proof);
    return nm_module_has(module, ends.from) && nm_module_has(module, ends.to);
}

bool nm_module_knows_edge(const struct nm_module *module, size_t edge)
{
    return module->edge_proofs[edge] != NO_PROOF && nm_module_has_edge(module, edge);
}

size_t nm_module_moved_to(const struct nm_module *module, uint64_t address)
{
    const struct nm_move *stretches = module->stretches.items;
    size_t i;
    NM_FIRST_WHERE(i, 0, module->stretches.count, stretches[i].origin > address);
    if (i == 0 || address - stretches[i - 1].origin >= stretches[i - 1].size)
        return NM_NOT_FOUND;
    return stretches[i - 1].at + (address - stretches[i - 1].origin);
}
