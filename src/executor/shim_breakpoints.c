#include "executor/shim_breakpoints.h"

#include "cover/binary/extents.h"
#include "cover/map/stride.h"
#include "executor/shim_detours.h"
#include "shim/machine_x86_64.h"

static uint32_t offset_of_block(const struct nm_planted_text *text, uint32_t block)
{
    return (uint32_t)(text->module->graph.blocks.items[block].address - text->address);
}

static size_t loop_count(const struct nm_planted_text *text)
{
    return text->has_detours ? text->module->detours.counter_switches.count : 0;
}

/* False where the server has written over the text's description. */
static bool lay_out(const struct nm_breakpoints *set, const struct nm_shared_text *shared,
                    struct nm_planted_text *out)
{
    if (nm_text_end(shared) > NM_TEXT_POOL_SIZE ||
        (shared->at | shared->size | shared->area_size | shared->counters_size) % NM_PAGE_SIZE != 0)
        return false;
    *out = (struct nm_planted_text){
        .live = set->shared->text_pool + shared->at,
        .address = shared->address,
        .size = shared->size,
        .span = (uint32_t)nm_text_span(shared),
        .counters_end = (uint16_t *)(set->shared->text_pool + nm_text_end(shared)),
    };
    return true;
}

static void install(struct nm_breakpoints *set, uint32_t index, const struct nm_planted_text *text)
{
    set->texts[index] = *text;
    set->text_limit = NM_MAX(set->text_limit, index + 1);
    set->planted = false;
}

bool nm_breakpoints_add_tripwires(struct nm_breakpoints *set, uint32_t text,
                                  const struct nm_binary *binary)
{
    struct nm_shared_text shared = set->shared->texts[text];
    struct nm_planted_text planted;
    if (!lay_out(set, &shared, &planted))
        return false;
    struct nm_code_ranges functions = nm_extents_find(binary);
    bool agrees = true;
    for (size_t i = 0; agrees && i < functions.count; i++) {
        uint64_t address = functions.items[i].address, at = address - planted.address;
        if (at >= planted.size)
            continue;
        agrees = planted.live[at] == nm_binary_bytes(binary, address).bytes[0];
        NM_PUSH(planted.tripwires, (uint32_t)at);
    }
    free(functions.items);
    if (!agrees || planted.tripwires.count == 0) {
        free(planted.tripwires.items);
        return false;
    }
    memcpy(planted.live + planted.span, planted.live, planted.size);
    install(set, text, &planted);
    return true;
}

static void plant_trap(const struct nm_planted_text *text, uint32_t offset, bool plants)
{
    text->live[offset] = plants ? NM_BREAKPOINT : text->live[text->span + offset];
}

static void plant_tripwires(const struct nm_planted_text *text, bool plants)
{
    for (size_t i = 0; i < text->tripwires.count; i++)
        plant_trap(text, text->tripwires.items[i], plants);
}

void nm_breakpoints_remove_tripwires(struct nm_breakpoints *set, uint32_t text)
{
    plant_tripwires(&set->texts[text], false);
    free(set->texts[text].tripwires.items);
    set->texts[text] = (struct nm_planted_text){ 0 };
}

bool nm_breakpoints_add(struct nm_breakpoints *set, uint32_t text, const struct nm_module *module)
{
    struct nm_shared_text shared = set->shared->texts[text];
    struct nm_planted_text planted;
    if (!lay_out(set, &shared, &planted))
        return false;
    planted.module = module;
    const struct nm_block *blocks = module->graph.blocks.items;
    for (uint32_t i = 0; i < module->graph.blocks.count; i++) {
        if (blocks[i].address < shared.address) {
            planted.first_block = planted.end_block = i + 1;
        } else if (blocks[i].address - shared.address + blocks[i].size <= shared.size) {
            if (planted.live[offset_of_block(&planted, i)] != blocks[i].first_byte)
                return false;
            planted.end_block = i + 1;
        }
    }
    memcpy(planted.live + planted.span, planted.live, planted.size);
    planted.has_detours = planted.is_moving = nm_shim_detours_begin(&planted, &shared);
    planted.awaited = nm_alloc(loop_count(&planted), 1);
    install(set, text, &planted);
    return true;
}

void nm_breakpoints_finish_moves(struct nm_breakpoints *set, struct nm_server *server)
{
    bool has_waited = false;
    for (uint32_t i = 0; i < set->text_limit; i++) {
        if (!set->texts[i].is_moving)
            continue;
        if (!has_waited)
            nm_shim_detours_await_threads(server);
        has_waited = true;
        nm_shim_detours_finish(&set->texts[i]);
        set->texts[i].is_moving = false;
    }
}

void nm_breakpoints_free(struct nm_breakpoints *set)
{
    for (uint32_t i = 0; i < set->text_limit; i++) {
        free(set->texts[i].awaited);
        free(set->texts[i].tripwires.items);
    }
    free(set->counted.items);
}

void nm_breakpoints_lift(struct nm_breakpoints *set)
{
    for (uint32_t i = 0; i < set->text_limit; i++) {
        const struct nm_planted_text *text = &set->texts[i];
        plant_tripwires(text, false);
        if (text->module)
            memcpy(text->live, text->live + text->span,
                   text->size + (text->has_detours ? text->module->detours.area.size : 0));
    }
    set->planted = false;
}

/* A loop counts only while one of its classes is awaited. */
static void await_classes(const struct nm_planted_text *text, size_t loop, unsigned classes)
{
    uint8_t *byte = text->live + text->size + text->module->detours.counter_switches.items[loop];
    uint8_t wanted = classes != 0 ? NM_COUNTER_ON : NM_COUNTER_OFF;
    text->awaited[loop] = (uint8_t)classes;
    if (*byte != wanted)
        *byte = wanted;
}

/* The index is a feature of the text's module, less its first. */
static void plant_feature(const struct nm_planted_text *text, uint32_t index, bool even_if_covered)
{
    const struct nm_module *module = text->module;
    bool plants = even_if_covered || !nm_module_has(module, index);
    if (index >= text->first_block && index < text->end_block) {
        plant_trap(text, offset_of_block(text, index), plants);
    } else if (text->has_detours && index < module->first_class) {
        plant_trap(text,
                   text->size + module->detours.traps.items[index - module->first_trap].offset,
                   plants);
    } else if (text->has_detours) {
        size_t loop = (index - module->first_class) / NM_TURN_CLASSES;
        unsigned bit = 1U << (index - module->first_class) % NM_TURN_CLASSES;
        await_classes(text, loop, plants ? text->awaited[loop] | bit : text->awaited[loop] & ~bit);
    }
}

void nm_breakpoints_plant(struct nm_breakpoints *set, bool everywhere)
{
    for (uint32_t i = 0; i < set->text_limit; i++) {
        const struct nm_planted_text *text = &set->texts[i];
        if (!set->planted)
            plant_tripwires(text, true);
        for (uint32_t index = 0; text->module && index < text->module->feature_count; index++)
            plant_feature(text, index, everywhere);
    }
    set->planted = true;
}

void nm_breakpoints_set(struct nm_breakpoints *set, uint32_t feature, bool planted)
{
    for (uint32_t i = 0; i < set->text_limit; i++) {
        const struct nm_planted_text *text = &set->texts[i];
        if (text->module && feature - text->module->first_feature < text->module->feature_count)
            plant_feature(text, feature - text->module->first_feature, planted);
    }
}

bool nm_breakpoints_locate(const struct nm_breakpoints *set, const struct nm_module *module,
                           uint64_t address, struct nm_hit *place)
{
    for (; place->text < set->text_limit; place->text++) {
        const struct nm_planted_text *text = &set->texts[place->text];
        if (text->module != module || address - text->address >= text->size)
            continue;
        size_t moved = text->has_detours ? nm_module_moved_to(module, address) : NM_NOT_FOUND;
        place->offset =
            (uint32_t)(moved != NM_NOT_FOUND ? text->size + moved : address - text->address);
        return true;
    }
    return false;
}

/* Hits */

static void take_hit(const struct nm_planted_text *text, uint32_t offset, struct nm_features *out)
{
    const struct nm_module *module = text->module;
    bool is_block = offset < text->size;
    size_t index = is_block ? nm_graph_block_at(&module->graph, text->address + offset)
                            : nm_detours_trap_at(&module->detours, offset - text->size);
    if (index != NM_NOT_FOUND)
        NM_PUSH(*out,
                module->first_feature + (is_block ? 0 : module->first_trap) + (uint32_t)index);
}

/* A class is hit once, as a breakpoint is. */
static void take_count(const struct nm_planted_text *text, size_t loop, unsigned turns,
                       struct nm_features *out)
{
    unsigned reached = (1U << (32 - __builtin_clz(turns / NM_LEAST_TURNS))) - 1;
    unsigned hit = reached & text->awaited[loop];
    if (hit == 0)
        return;
    uint32_t first = text->module->first_feature + text->module->first_class;
    for (unsigned left = hit; left != 0; left &= left - 1)
        NM_PUSH(*out, first + (uint32_t)loop * NM_TURN_CLASSES + (uint32_t)__builtin_ctz(left));
    await_classes(text, loop, text->awaited[loop] & ~hit);
}

static void take_counts(const struct nm_planted_text *text, struct nm_features *out)
{
    enum { STRIDE = NM_BLANK_STRIDE / sizeof(uint16_t) };
    size_t count = loop_count(text);
    for (size_t first = 0; first < count; first += STRIDE) {
        uint16_t *stride = text->counters_end - first - STRIDE;
        if (nm_stride_is_blank(stride))
            continue;
        for (size_t i = 0; i < NM_MIN(count - first, (size_t)STRIDE); i++) {
            unsigned turns = stride[STRIDE - 1 - i];
            if (turns >= NM_LEAST_TURNS)
                take_count(text, first + i, turns, out);
        }
        memset(stride, 0, NM_BLANK_STRIDE);
    }
}

void nm_breakpoints_end_step(struct nm_breakpoints *set)
{
    for (uint32_t i = 0; i < set->text_limit; i++)
        take_counts(&set->texts[i], &set->counted);
}

void nm_breakpoints_take_hits(struct nm_breakpoints *set, struct nm_features *out)
{
    struct nm_shared *shared = set->shared;
    /* The server may still be running, and add more meanwhile. */
    uint32_t count = shared->hit_count, done = 0;
    while (count > 0) {
        for (; done < NM_MIN(count, (uint32_t)NM_MAX_HITS); done++) {
            struct nm_hit hit = shared->hits[done];
            if (hit.text < set->text_limit && set->texts[hit.text].module)
                take_hit(&set->texts[hit.text], hit.offset, out);
            else if (hit.text < set->text_limit)
                set->has_tripped = set->texts[hit.text].has_tripped = true;
        }
        if (atomic_compare_exchange_strong(&shared->hit_count, &count, 0))
            break;
    }
    nm_breakpoints_end_step(set);
    for (size_t i = 0; i < set->counted.count; i++)
        NM_PUSH(*out, set->counted.items[i]);
    set->counted.count = 0;
}
