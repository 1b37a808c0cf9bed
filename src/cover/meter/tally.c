#include "cover/meter/tally.h"

static void count_one(struct nm_ratio *ratio, bool covered)
{
    ratio->covered += covered;
    ratio->total++;
}

void nm_tally_count(const struct nm_tally *tally, struct nm_counts *counts)
{
    const struct nm_graph *graph = &tally->module->graph;
    for (size_t i = 0; i < graph->functions.count; i++)
        count_one(&counts->functions, tally->reached[graph->functions.items[i].entry]);
    for (size_t i = 0; i < graph->blocks.count; i++)
        count_one(&counts->blocks, tally->reached[i]);
    for (size_t i = 0; i < graph->edges.count; i++)
        count_one(&counts->edges, tally->taken[i]);
}
