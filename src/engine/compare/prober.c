#include "engine/compare/prober.h"

#include "message/secrets.h"

enum {
    HITS_IN_A_LOOKUP = 48, /* a table of names or codes is seldom longer */
    HITS_ELSEWHERE = 4,
    BARREN_LOGS = 6, /* after so many, a comparer is armed only now and then */
    BARREN_ONE_IN = 16,
};

void nm_prober_free(struct nm_prober *prober)
{
    free(prober->probing.armed.items);
    free(prober->operands.items);
    free(prober->strings.items);
    nm_arena_free(&prober->arena);
}

void nm_prober_disarm(struct nm_prober *prober)
{
    prober->probing.armed.count = 0;
    prober->probing.strings = false;
}

void nm_prober_arm(struct nm_prober *prober, struct nm_comparer *comparer, uint32_t most_hits)
{
    NM_PUSH(prober->probing.armed, (struct nm_armed){ comparer, most_hits });
}

/* Off the frontier, only a search through a table or a limit on a value has more to tell. */
static bool is_worth_arming(struct nm_work *work, const struct nm_comparer *comparer,
                            bool even_if_barren)
{
    const struct nm_operand *right = &comparer->instruction.right;
    bool is_constant = right->kind == NM_OPERAND_CONSTANT;
    if (comparer->is_open)
        return true;
    if ((is_constant && right->value >= -1 && right->value <= 1) || nm_comparer_masks(comparer) ||
        (!is_constant && comparer->is_last && !comparer->for_equality))
        return false;
    return (even_if_barren && !is_constant) || comparer->barren_logs < BARREN_LOGS ||
           nm_rng_one_in(&work->rng, BARREN_ONE_IN);
}

void nm_prober_arm_widely(struct nm_prober *prober, bool even_if_barren)
{
    struct nm_work *work = prober->work;
    struct nm_frontier *frontier = &work->seen.frontier;
    nm_prober_disarm(prober);
    prober->probing.strings = true;
    if (!nm_job_has(&work->job, NM_PART_OPERANDS))
        return;
    nm_frontier_update(frontier);
    for (size_t i = 0; i < frontier->comparers.count; i++) {
        struct nm_comparer *comparer = frontier->comparers.items[i];
        bool may_look_up = comparer->instruction.right.kind != NM_OPERAND_CONSTANT &&
                           (comparer->for_equality || !comparer->is_last);
        if (is_worth_arming(work, comparer, even_if_barren))
            nm_prober_arm(prober, comparer, may_look_up ? HITS_IN_A_LOOKUP : HITS_ELSEWHERE);
    }
}

static void copy_log(void *context, const struct nm_run *run)
{
    struct nm_prober *prober = context;
    const struct nm_compared *compared = &run->result.compared;
    nm_arena_reset(&prober->arena);
    prober->operands.count = prober->strings.count = 0;
    /* The server would spell out the right one, and cases would come to hold it. */
    if (nm_session_has_wrong_secret(run->session))
        return;
    for (size_t i = 0; i < compared->operand_count; i++) {
        NM_PUSH(prober->operands, compared->operands[i]);
        nm_comparer_note(&compared->operands[i]);
    }
    for (size_t i = 0; i < compared->string_count; i++)
        if (!nm_word_is_secret(prober->work->protocol, compared->strings[i].left) &&
            !nm_word_is_secret(prober->work->protocol, compared->strings[i].right))
            NM_PUSH(prober->strings,
                    (struct nm_comparison){
                        nm_arena_copy(&prober->arena, compared->strings[i].left),
                        nm_arena_copy(&prober->arena, compared->strings[i].right) });
}

enum nm_status nm_prober_run(struct nm_prober *prober, const struct nm_case *test, size_t focus,
                             size_t from, struct nm_error *err)
{
    if (nm_work_is_done(prober->work)) {
        prober->operands.count = prober->strings.count = 0;
        return NM_OK;
    }
    prober->probing.from_step = from;
    struct nm_trial trial = {
        test, focus, focus, .source = prober->source, .look = copy_log, .context = prober
    };
    if (prober->probing.strings || prober->probing.armed.count > 0)
        trial.probing = &prober->probing;
    trial.is_one_of_many = trial.probing == NULL;
    struct nm_trial_result result;
    return nm_work_test(prober->work, &trial, &result, err);
}

struct nm_case nm_case_with(struct nm_arena *arena, const struct nm_case *test, size_t at,
                            struct nm_step step)
{
    struct nm_case changed = *test;
    changed.steps.capacity = test->steps.count;
    changed.steps.items = NM_NEW(arena, struct nm_step, test->steps.count);
    memcpy(changed.steps.items, test->steps.items, test->steps.count * sizeof step);
    changed.steps.items[at] = step;
    return changed;
}

bool nm_probe_cursor_next(struct nm_probe_cursor *cursor, const struct nm_corpus *corpus,
                          struct nm_place *out)
{
    for (; cursor->entry < corpus->entries.count; cursor->entry++, cursor->steps_done = 0) {
        const struct nm_entry *entry = &corpus->entries.items[cursor->entry];
        bool is_valid = entry->merit == NM_MERIT_VALID;
        size_t step = (is_valid ? 0 : entry->focus) + cursor->steps_done++;
        if (entry->merit >= NM_MERIT_CODE && step < entry->length &&
            (is_valid || step <= entry->focus + 1)) {
            *out = (struct nm_place){ cursor->entry, (uint32_t)step };
            return true;
        }
    }
    return false;
}

bool nm_claim_place(const struct nm_corpus *corpus, struct nm_place place, struct nm_map *tried,
                    struct nm_case *out)
{
    const struct nm_entry *entry = &corpus->entries.items[place.entry];
    const struct nm_visit *visit = &entry->visits[place.step];
    *out = *entry->steps;
    out->steps.count = place.step + 1;
    /* A message that opened new code after others is not the same as it was before them. */
    bool is_focus = entry->merit == NM_MERIT_CODE && place.step == entry->focus;
    uint64_t context = nm_mix(nm_mix(visit->from, visit->to), is_focus ? place.entry + 1 : 0);
    return nm_map_add(tried, nm_step_hash(&out->steps.items[place.step], context));
}
