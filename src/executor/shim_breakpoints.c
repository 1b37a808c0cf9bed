#include "executor/shim_breakpoints.h"

#include "shim/machine_x86_64.h"

static uint8_t *byte_of(const struct nm_planted_text *text, uint32_t block)
{
    return text->live + (text->module->graph.blocks.items[block].address - text->address);
}

bool nm_breakpoints_add(struct nm_breakpoints *set, uint32_t text, const struct nm_module *module)
{
    struct nm_shared_text shared = set->shared->texts[text];
    if (shared.at + 2 * (uint64_t)shared.size > NM_TEXT_POOL_SIZE)
        return false;
    struct nm_planted_text planted = { .module = module,
                                       .live = set->shared->text_pool + shared.at,
                                       .address = shared.address,
                                       .size = shared.size };
    const struct nm_block *blocks = module->graph.blocks.items;
    for (uint32_t i = 0; i < module->graph.blocks.count; i++) {
        if (blocks[i].address < shared.address) {
            planted.first_block = planted.end_block = i + 1;
        } else if (blocks[i].address - shared.address < shared.size) {
            if (*byte_of(&planted, i) != blocks[i].first_byte)
                return false;
            planted.end_block = i + 1;
        }
    }
    memcpy(planted.live + planted.size, planted.live, planted.size);
    set->texts[text] = planted;
    set->text_limit = NM_MAX(set->text_limit, text + 1);
    set->planted = false;
    return true;
}

void nm_breakpoints_lift(struct nm_breakpoints *set)
{
    for (uint32_t i = 0; i < set->text_limit; i++) {
        const struct nm_planted_text *text = &set->texts[i];
        if (text->module)
            memcpy(text->live, text->live + text->size, text->size);
    }
    set->planted = false;
}

static void plant_block(const struct nm_breakpoints *set, const struct nm_planted_text *text,
                        uint32_t block, bool even_if_covered)
{
    bool plants =
        even_if_covered || !nm_coverage_has(set->coverage, text->module->first_feature + block);
    *byte_of(text, block) =
        plants ? NM_BREAKPOINT : text->module->graph.blocks.items[block].first_byte;
}

void nm_breakpoints_plant(struct nm_breakpoints *set, bool everywhere)
{
    for (uint32_t i = 0; i < set->text_limit; i++) {
        const struct nm_planted_text *text = &set->texts[i];
        for (uint32_t block = text->first_block; block < text->end_block; block++)
            plant_block(set, text, block, everywhere);
    }
    set->planted = true;
}

void nm_breakpoints_set(struct nm_breakpoints *set, uint32_t feature, bool planted)
{
    for (uint32_t i = 0; i < set->text_limit; i++) {
        const struct nm_planted_text *text = &set->texts[i];
        if (!text->module)
            continue;
        uint32_t block = feature - text->module->first_feature;
        if (block >= text->first_block && block < text->end_block)
            plant_block(set, text, block, planted);
    }
}

bool nm_breakpoints_locate(const struct nm_breakpoints *set, const struct nm_module *module,
                           uint64_t address, struct nm_hit *place)
{
    for (; place->text < set->text_limit; place->text++) {
        const struct nm_planted_text *text = &set->texts[place->text];
        place->offset = (uint32_t)(address - text->address);
        if (text->module == module && address - text->address < text->size)
            return true;
    }
    return false;
}

void nm_breakpoints_take_hits(struct nm_breakpoints *set, struct nm_features *out)
{
    struct nm_shared *shared = set->shared;
    /* The server may still be running, and add more meanwhile. */
    uint32_t count = shared->hit_count, done = 0;
    while (count > 0) {
        for (; done < NM_MIN(count, (uint32_t)NM_MAX_HITS); done++) {
            struct nm_hit hit = shared->hits[done];
            if (hit.text >= set->text_limit || !set->texts[hit.text].module)
                continue;
            const struct nm_planted_text *text = &set->texts[hit.text];
            size_t block = nm_graph_block_at(&text->module->graph, text->address + hit.offset);
            if (block != NM_NOT_FOUND)
                NM_PUSH(*out, text->module->first_feature + (uint32_t)block);
        }
        if (atomic_compare_exchange_strong(&shared->hit_count, &count, 0))
            break;
    }
}
