/* Chance can take long to bring one value to one field. So each field of each message that the
 * server accepts is also given fixed values, once. The rounds go over all messages in turn, and the
 * few tests that most often break a parser come first. */
#include "engine/fuzzer.h"

struct round {
    bool (*takes)(const struct nm_node *node);
    /* Makes the nth change to the node. False past the last. */
    bool (*change)(struct nm_fuzzer *fuzzer, struct nm_node *node, size_t nth);
};

static bool is_text_length(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    return type->head == NM_HEAD_LENGTH && type->kind == NM_INTEGER && type->encoding == NM_DECIMAL;
}

static bool is_item(const struct nm_node *node)
{
    return node->parent != NULL && node->parent->type->kind == NM_LIST &&
           node->parent->type->most > 1;
}

static bool is_value(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (is_text_length(node))
        return true;
    if (!nm_node_is_leaf(node) || type->head != NM_CONTENT || type->derived != NULL ||
        nm_node_is_fixed(node))
        return false;
    if (type->kind == NM_INTEGER)
        return type->encoding == NM_DECIMAL;
    return type->extent == NM_EXTENT_OPEN || type->extent == NM_EXTENT_RUN;
}

static bool set_value(struct nm_fuzzer *fuzzer, struct nm_node *leaf, enum nm_sweep_list list,
                      size_t nth)
{
    struct nm_bytes_edit edit = { &fuzzer->after, &fuzzer->rng, fuzzer->mutator.words };
    nm_buffer_replace(edit.value, 0, SIZE_MAX, leaf->bytes);
    if (!nm_bytes_sweep(&edit, list, nth))
        return false;
    nm_node_set_bytes(&fuzzer->scratch, leaf, nm_buffer_span(edit.value));
    return true;
}

static bool set_number(struct nm_fuzzer *fuzzer, struct nm_node *leaf, size_t nth)
{
    return set_value(fuzzer, leaf, NM_SWEEP_NUMBERS, nth);
}

static bool set_size(struct nm_fuzzer *fuzzer, struct nm_node *leaf, size_t nth)
{
    return set_value(fuzzer, leaf, NM_SWEEP_SIZES, nth);
}

static bool set_string(struct nm_fuzzer *fuzzer, struct nm_node *leaf, size_t nth)
{
    return set_value(fuzzer, leaf, fuzzer->protocol->textual ? NM_SWEEP_TEXT : NM_SWEEP_BYTES, nth);
}

static bool multiply(struct nm_fuzzer *fuzzer, struct nm_node *item, size_t nth)
{
    enum { ROOM = 8192 };
    static const size_t copies[] = { 20, 300 };
    if (nth == NM_COUNT(copies))
        return false;
    size_t place = nm_node_index(item);
    for (size_t left = NM_MIN(copies[nth], ROOM / (nm_node_size(item) + 1) + 1); left > 0; left--)
        nm_node_insert(item->parent, place, nm_node_clone(&fuzzer->scratch, item));
    return true;
}

static const struct round rounds[] = {
    { is_text_length, set_number }, { is_item, multiply },    { is_value, set_size },
    { is_value, set_string },       { is_value, set_number },
};

static enum nm_status sweep_field(struct nm_fuzzer *fuzzer, struct nm_place place, size_t field,
                                  struct nm_error *err)
{
    const struct nm_case *original = fuzzer->schedule->corpus.entries.items[place.entry].steps;
    for (size_t nth = 0; !nm_fuzzer_is_done(fuzzer); nth++) {
        nm_arena_reset(&fuzzer->scratch);
        struct nm_case test = *original;
        test.steps.count = NM_MIN(test.steps.count, place.step + 2);
        test = nm_case_clone(&fuzzer->scratch, &test);
        struct nm_node *node = nm_node_at(test.steps.items[place.step].root, field);
        if (!rounds[fuzzer->sweep_round].change(fuzzer, node, nth))
            break;
        struct nm_trial trial = { &test, place.step, place.step, .gives_up = true,
                                  .source = nm_fuzzer_stage(fuzzer, NM_STAGE_SWEEP) };
        struct nm_trial_result result;
        NM_TRY(nm_execute(fuzzer, &trial, &result, err));
        fuzzer->chore_costs[NM_CHORE_SWEEP] += result.cost;
        NM_TRY(nm_fuzzer_settle(fuzzer, err));
    }
    return NM_OK;
}

/* Gives the place in the tree's walk of a field that this round has yet to sweep, or NM_NOT_FOUND.
 */
static size_t claim_field(struct nm_fuzzer *fuzzer, struct nm_place place)
{
    const struct nm_entry *entry = &fuzzer->schedule->corpus.entries.items[place.entry];
    const struct nm_visit *visit = &entry->visits[place.step];
    const struct nm_node *root = entry->steps->steps.items[place.step].root;
    uint64_t salt = nm_mix(nm_mix(NM_STAGE_SWEEP, fuzzer->sweep_round), visit->message);
    size_t field = 0;
    for (const struct nm_node *node = root; node != NULL && !visit->invalid;
         node = nm_node_walk(root, node), field++) {
        /* A list's items are of one type, and differ in its alternatives. */
        const struct nm_node *named =
            node->type->kind == NM_CHOICE && node->first ? node->first : node;
        uint64_t key = nm_mix(salt, named->type->id);
        if (rounds[fuzzer->sweep_round].takes(node) && nm_map_add(&fuzzer->tried, key) &&
            key % fuzzer->campaign->workers == fuzzer->member->index)
            return field;
    }
    return NM_NOT_FOUND;
}

enum nm_status nm_run_sweep(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    const struct nm_places *valid = &fuzzer->schedule->corpus.valid;
    while (fuzzer->sweep_round < NM_COUNT(rounds) && !nm_fuzzer_is_done(fuzzer) &&
           nm_fuzzer_can_afford(fuzzer, NM_CHORE_SWEEP)) {
        if (fuzzer->places_swept == valid->count) {
            fuzzer->sweep_round++;
            fuzzer->places_swept = 0;
            continue;
        }
        struct nm_place place = valid->items[fuzzer->places_swept];
        size_t field = claim_field(fuzzer, place);
        if (field == NM_NOT_FOUND)
            fuzzer->places_swept++;
        else
            NM_TRY(sweep_field(fuzzer, place, field, err));
    }
    return NM_OK;
}
