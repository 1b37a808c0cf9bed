/* Chance can take long to bring one value to one field. So each content field of each message
 * that the server accepts, and each length written as text, is also given every value of a fixed
 * list, once. */
#include "engine/fuzzer.h"

static bool is_swept(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (type->head == NM_HEAD_LENGTH && type->kind == NM_INTEGER)
        return type->encoding == NM_DECIMAL;
    if (!nm_node_is_leaf(node) || type->head != NM_CONTENT || type->derived != NULL ||
        nm_node_is_fixed(node))
        return false;
    if (type->kind == NM_INTEGER)
        return type->encoding == NM_DECIMAL;
    return type->extent == NM_EXTENT_OPEN || type->extent == NM_EXTENT_RUN;
}

static enum nm_status sweep_field(struct nm_fuzzer *fuzzer, struct nm_place place, size_t field,
                                  struct nm_error *err)
{
    const struct nm_case *original = fuzzer->schedule->corpus.entries.items[place.entry].steps;
    for (size_t value = 0; !nm_fuzzer_is_done(fuzzer); value++) {
        nm_arena_reset(&fuzzer->scratch);
        struct nm_case test = *original;
        test.steps.count = NM_MIN(test.steps.count, place.step + 2);
        test = nm_case_clone(&fuzzer->scratch, &test);
        struct nm_node *leaf = nm_node_at(test.steps.items[place.step].root, field);
        struct nm_bytes_edit edit = { &fuzzer->after, &fuzzer->rng, fuzzer->mutator.words };
        nm_buffer_replace(edit.value, 0, SIZE_MAX, leaf->bytes);
        if (!nm_bytes_sweep(&edit, value, fuzzer->protocol->textual))
            break;
        nm_node_set_bytes(&fuzzer->scratch, leaf, nm_buffer_span(edit.value));
        struct nm_trial trial = { &test, place.step, place.step, .gives_up = true,
                                  .source = nm_fuzzer_stage(fuzzer, NM_STAGE_SWEEP) };
        struct nm_trial_result result;
        NM_TRY(nm_execute(fuzzer, &trial, &result, err));
        fuzzer->chore_costs[NM_CHORE_SWEEP] += result.cost;
        NM_TRY(nm_fuzzer_settle(fuzzer, err));
    }
    return NM_OK;
}

enum nm_status nm_run_sweep(struct nm_fuzzer *fuzzer, struct nm_error *err)
{
    const struct nm_corpus *corpus = &fuzzer->schedule->corpus;
    while (fuzzer->places_swept < corpus->valid.count &&
           nm_fuzzer_can_afford(fuzzer, NM_CHORE_SWEEP)) {
        struct nm_place place = corpus->valid.items[fuzzer->places_swept];
        const struct nm_entry *entry = &corpus->entries.items[place.entry];
        const struct nm_visit *visit = &entry->visits[place.step];
        const struct nm_node *root = entry->steps->steps.items[place.step].root;
        size_t field = 0;
        for (const struct nm_node *node = root; node != NULL && !visit->invalid;
             node = nm_node_walk(root, node), field++) {
            uint64_t key = nm_mix(nm_mix(NM_STAGE_SWEEP, visit->message), node->type->id);
            if (is_swept(node) && nm_map_add(&fuzzer->tried, key) &&
                key % fuzzer->campaign->workers == fuzzer->seat->index)
                return sweep_field(fuzzer, place, field, err);
        }
        fuzzer->places_swept++;
    }
    return NM_OK;
}
