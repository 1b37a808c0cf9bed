#include "engine/campaign/blocker_stats.h"

#include "base/text.h"
#include "message/mask.h"

#include <ctype.h>
#include <inttypes.h>

void nm_blocker_namer_free(struct nm_blocker_namer *namer)
{
    for (size_t i = 0; i < namer->infos.count; i++)
        nm_debug_info_close(&namer->infos.items[i]);
    nm_map_free(&namer->known);
    nm_arena_free(&namer->names);
    nm_arena_free(&namer->list);
}

static struct nm_source_place place_of(struct nm_blocker_namer *namer,
                                       const struct nm_binary *binary, uint64_t address)
{
    uint64_t *known = nm_map_at(&namer->known, nm_mix(binary->identity, address));
    if (*known == 0) {
        size_t at = 0;
        while (at < namer->infos.count && namer->infos.items[at].binary != binary)
            at++;
        if (at == namer->infos.count)
            NM_ARENA_PUSH(&namer->names, namer->infos, nm_debug_info_open(binary));
        struct nm_source_place place =
            nm_debug_info_place(&namer->infos.items[at], address, &namer->names);
        NM_ARENA_PUSH(&namer->names, namer->places, place);
        *known = namer->places.count;
    }
    return namer->places.items[*known - 1];
}

/* The secret that holds these bytes, or that they hold; or NULL. */
static const char *secret_in(const struct nm_protocol *protocol, struct nm_span bytes)
{
    for (size_t i = 0; i < protocol->params.count && bytes.size > 0; i++) {
        const struct nm_param *param = &protocol->params.items[i];
        if (param->secret && param->given && param->value.size > 0 &&
            (nm_span_find(param->value, bytes) != NM_NOT_FOUND ||
             nm_span_find(bytes, param->value) != NM_NOT_FOUND))
            return param->name;
    }
    return NULL;
}

static const char *quoted(const struct nm_protocol *protocol, struct nm_span text,
                          struct nm_arena *arena)
{
    if (secret_in(protocol, text) != NULL)
        return nm_arena_format(arena, "<%s>", secret_in(protocol, text));
    struct nm_buffer escaped = { 0 };
    nm_text_escape(&escaped, text);
    const char *kept = nm_arena_text(arena, nm_buffer_span(&escaped));
    nm_buffer_free(&escaped);
    return nm_mask_text(protocol, kept, arena);
}

/* An operand may be some bytes of a secret in either order, or one that is written as a number. */
static const char *secret_in_number(const struct nm_protocol *protocol, uint64_t number,
                                    bool is_constant, struct nm_arena *arena)
{
    uint8_t low_first[sizeof number], high_first[sizeof number];
    size_t size = 0;
    for (uint64_t rest = number; rest > 0; rest >>= 8, size++)
        low_first[size] = high_first[sizeof number - 1 - size] = (uint8_t)rest;
    /* Code compares with single letters all the time, and masking those would tell them. */
    if (is_constant && size < 2)
        return NULL;
    const struct nm_span forms[] = {
        nm_span_of(low_first, size),
        nm_span_of(high_first + sizeof number - size, size),
        nm_span_of_text(size < 2 ? "" : nm_arena_format(arena, "%" PRIu64, number)),
    };
    const char *name = NULL;
    for (size_t i = 0; i < NM_COUNT(forms) && name == NULL; i++)
        name = secret_in(protocol, forms[i]);
    return name;
}

/* NULL where it was not seen, or is eight bytes of the server's memory: an address, or a key. */
static const char *number_text(const struct nm_protocol *protocol,
                               const struct nm_comparer *comparer, struct nm_arena *arena)
{
    bool is_constant = comparer->instruction.right.kind == NM_OPERAND_CONSTANT;
    uint64_t all = UINT64_MAX >> (64 - 8 * NM_MIN(comparer->instruction.width, 8));
    uint64_t number =
        (is_constant ? (uint64_t)comparer->instruction.right.value : comparer->right) & all;
    bool is_text = comparer->instruction.how >= NM_BY_VECTOR;
    if (!is_constant &&
        (!comparer->was_hit || is_text || (number > UINT32_MAX && !comparer->by_bytes)))
        return NULL;
    const char *secret = secret_in_number(protocol, number, is_constant, arena);
    if (secret != NULL)
        return nm_arena_format(arena, "<%s>", secret);
    if (nm_comparer_masks(comparer) || (number > UINT16_MAX && all - number > UINT8_MAX))
        return nm_arena_format(arena, "0x%" PRIx64, number);
    return number > UINT16_MAX ? nm_arena_format(arena, "-%" PRIu64, all - number + 1)
                               : nm_arena_format(arena, "%" PRIu64, number);
}

static const char *wanted_by(const struct nm_blocker *blocker, const struct nm_protocol *protocol,
                             struct nm_arena *arena)
{
    static const char *const words[] = {
        [NM_RELATION_EQUAL] = "",       [NM_RELATION_UNEQUAL] = "not ",
        [NM_RELATION_BELOW] = "below ", [NM_RELATION_AT_LEAST] = "at least ",
        [NM_RELATION_ABOVE] = "above ", [NM_RELATION_AT_MOST] = "at most ",
    };
    enum nm_relation relation = blocker->clues.relation;
    if (blocker->clues.literal.size > 0)
        return quoted(protocol, blocker->clues.literal, arena);
    if (relation == NM_RELATION_OTHER_CASE)
        return "another case of a switch";
    const char *number = blocker->comparer != NULL && relation != NM_RELATION_UNKNOWN
                             ? number_text(protocol, blocker->comparer, arena)
                             : NULL;
    if (number != NULL && nm_comparer_masks(blocker->comparer))
        return nm_arena_format(arena, "%s in the bits %s",
                               relation == NM_RELATION_EQUAL ? "clear" : "set", number);
    return number != NULL ? nm_arena_format(arena, "%s%s", words[relation], number) : NULL;
}

/* As a setting's name is, and a format or a sentence is not. */
static bool is_name(struct nm_span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum(text.bytes[i]) && strchr("_-.", text.bytes[i]) == NULL)
            return false;
    return text.size > 2 && isalpha(text.bytes[0]);
}

static struct nm_blocker_stats describe(struct nm_blocker_namer *namer,
                                        const struct nm_blocker *blocker,
                                        const struct nm_protocol *protocol,
                                        const struct nm_corpus *corpus)
{
    const struct nm_binary *binary = blocker->module->binary;
    const struct nm_block *block = &blocker->module->graph.blocks.items[blocker->block];
    const struct nm_comparer *comparer = blocker->comparer;
    const struct nm_clues *clues = &blocker->clues;
    uint64_t branch = block->address + block->size - block->last_size;
    struct nm_source_place place = place_of(namer, binary, branch);
    struct nm_blocker_stats row = {
        .module = binary->path,
        .offset = branch,
        .function = place.function,
        .file = place.file,
        .line = place.line,
        .behind = blocker->behind,
        .wanted = wanted_by(blocker, protocol, &namer->list),
        .is_string = clues->literal.size > 0,
        .call = clues->callee,
        .variable = clues->global != 0 ? place_of(namer, binary, clues->global).function : NULL,
        .was_probed = comparer != NULL && comparer->was_hit,
        .moves = comparer != NULL && comparer->has_moved,
    };
    bool compares_text = row.call != NULL && (strstr(row.call, "cmp") || strstr(row.call, "str"));
    row.looks_up = !row.moves && !compares_text && is_name(clues->literal) && *row.wanted != '<';
    if (comparer != NULL && comparer->has_place) {
        const struct nm_entry *entry = &corpus->entries.items[comparer->place.entry];
        size_t step = NM_MIN(comparer->place.step, entry->length - 1);
        row.message = protocol->messages[entry->visits[step].message].name;
    }
    for (size_t i = 0; i < NM_MOST_MENTIONS && blocker->mentions[i].size > 0; i++)
        NM_ARENA_PUSH(&namer->list, row.mentions,
                      quoted(protocol, blocker->mentions[i], &namer->list));
    return row;
}

void nm_blockers_describe(struct nm_blocker_namer *namer, const struct nm_blockers *blockers,
                          const struct nm_protocol *protocol, const struct nm_corpus *corpus,
                          struct nm_stats *stats)
{
    nm_arena_reset(&namer->list);
    memset(&stats->blockers, 0, sizeof stats->blockers);
    for (size_t i = 0; i < blockers->found.count; i++) {
        struct nm_blocker_stats row = describe(namer, &blockers->found.items[i], protocol, corpus);
        NM_ARENA_PUSH(&namer->list, stats->blockers, row);
    }
}
