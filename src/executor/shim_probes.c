#include "executor/shim_probes.h"

#include "cover/frontier/frontier.h"
#include "shim/machine_x86_64.h"

void nm_probe_set_free(struct nm_probe_set *set)
{
    free(set->planted.items);
    free(set->strings.items);
    free(set->operands.items);
}

static void plant(struct nm_probe_set *set, struct nm_armed armed, struct nm_hit at)
{
    struct nm_shared_probes *shared = &set->breakpoints->shared->probes;
    struct nm_shared_probe probe = { armed.comparer->instruction, at.text, at.offset,
                                     armed.most_hits };
    uint8_t *byte = set->breakpoints->texts[at.text].live + at.offset;
    if (*byte == NM_BREAKPOINT || set->planted.count == NM_MAX_PROBES)
        return;
    uint32_t place = nm_probe_table_place(probe.text, probe.offset);
    /* Bounded, since the server can write there. */
    for (size_t tries = 0; tries < set->planted.count && shared->table[place] != 0; tries++)
        place = (place + 1) % NM_PROBE_TABLE_SIZE;
    shared->probes[set->planted.count] = probe;
    NM_PUSH(set->planted, (struct nm_planted_probe){ armed.comparer, byte, *byte, place });
    shared->count = (uint32_t)set->planted.count;
    shared->table[place] = (uint16_t)set->planted.count;
    *byte = NM_BREAKPOINT;
}

void nm_probe_set_arm(struct nm_probe_set *set, const struct nm_probing *probing, size_t step)
{
    struct nm_shared *shared = set->breakpoints->shared;
    shared->probes.step = (uint32_t)step;
    if (set->is_armed)
        return;
    set->is_armed = true;
    shared->probes.hit_count = 0;
    shared->comparison_count = 0;
    if (probing->strings)
        memset(shared->comparison_filter, 0, sizeof shared->comparison_filter);
    shared->logs_comparisons = probing->strings;
    for (size_t i = 0; i < probing->armed.count; i++) {
        const struct nm_comparer *comparer = probing->armed.items[i].comparer;
        for (struct nm_hit at = { 0 };
             nm_breakpoints_locate(set->breakpoints, comparer->module, comparer->address, &at);
             at.text++)
            plant(set, probing->armed.items[i], at);
    }
}

static void read_strings(struct nm_probe_set *set, const struct nm_shared *shared)
{
    uint32_t count = NM_MIN(shared->comparison_count, (uint32_t)NM_MAX_COMPARISONS);
    set->strings.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct nm_shared_comparison *logged = &shared->comparisons[i];
        NM_PUSH(set->strings,
                (struct nm_comparison){
                    nm_span_of(logged->left, NM_MIN(logged->left_size, NM_MAX_OPERAND)),
                    nm_span_of(logged->right, NM_MIN(logged->right_size, NM_MAX_OPERAND)) });
    }
}

static void read_operands(struct nm_probe_set *set, const struct nm_shared_probes *shared)
{
    uint32_t count = NM_MIN(shared->hit_count, (uint32_t)NM_MAX_PROBE_HITS);
    set->operands.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct nm_shared_probe_hit hit = shared->hits[i];
        if (hit.probe < set->planted.count)
            NM_PUSH(set->operands, (struct nm_operands){ set->planted.items[hit.probe].comparer,
                                                         hit.left, hit.right, hit.step });
    }
}

struct nm_compared nm_probe_set_collect(struct nm_probe_set *set)
{
    struct nm_shared *shared = set->breakpoints->shared;
    if (!set->is_armed)
        return (struct nm_compared){ 0 };
    set->is_armed = shared->logs_comparisons = false;
    read_strings(set, shared);
    read_operands(set, &shared->probes);
    for (size_t i = 0; i < set->planted.count; i++) {
        *set->planted.items[i].byte = set->planted.items[i].original;
        shared->probes.table[set->planted.items[i].table_place] = 0;
    }
    set->planted.count = shared->probes.count = 0;
    return (struct nm_compared){ set->strings.items, set->strings.count, set->operands.items,
                                 set->operands.count };
}
