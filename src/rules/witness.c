#include "rules/witness.h"

#include "base/map.h"
#include "rules/breaker.h"

enum {
    ATTEMPTS_PER_PREFIX = 6,
    SPARE_VARIANTS = 6,  /* tried beyond the number of witnesses wanted */
    MOST_VARIANTS = 120, /* tried for a rule that has no witness yet */
    DRAWS = 3,
    MOST_ITEMS = 256, /* added to a list, when nothing else has broken a rule */
};

struct search {
    struct nm_composer *composer;
    const struct nm_rule *rule;
    struct nm_rng *rng;
    struct nm_arena *scratch;
    bool on_history;
    uint64_t last_effort; /* of the composer */
};

static bool may_go_on(const struct search *search)
{
    return search->composer->effort < search->last_effort;
}

static bool is_on_unknown_only(const struct nm_protocol *protocol, const struct nm_rule *rule)
{
    for (size_t i = 0; i < protocol->message_count; i++)
        if (rule->messages[i])
            return false;
    return rule->messages[protocol->message_count];
}

/* The messages that could carry a violation take turns. NULL when none may be sent. */
static const struct nm_message *message_for(const struct search *search, size_t turn)
{
    const struct nm_protocol *protocol = search->composer->protocol;
    bool any = is_on_unknown_only(protocol, search->rule);
    size_t count = 0;
    for (size_t i = 0; i < protocol->message_count; i++)
        count += protocol->messages[i].enabled && (any || search->rule->messages[i]);
    size_t passed_over = count == 0 ? 0 : turn % count;
    for (size_t i = 0; i < protocol->message_count; i++)
        if (protocol->messages[i].enabled && (any || search->rule->messages[i]) &&
            passed_over-- == 0)
            return &protocol->messages[i];
    return NULL;
}

static struct nm_witness finish(const struct search *search, const struct nm_attempt *attempt)
{
    struct nm_composer *composer = search->composer;
    size_t step = composer->test.steps.count;
    nm_compose_step(composer, attempt->step);
    nm_compose_suffix(composer);
    return (struct nm_witness){ search->rule, composer->test, step, attempt->how,
                                attempt->confirmed };
}

/* A rule on history may need what the usual prefix would send to be left out. */
static bool begin(const struct search *search, const struct nm_message *message, bool varied)
{
    struct nm_composer *composer = search->composer;
    struct nm_rng *rng = search->rng;
    nm_composer_begin(composer, search->scratch, varied ? rng : NULL);
    if (search->on_history && nm_rng_one_in(rng, 2))
        return nm_compose_reach(composer, nm_rng_below(rng, composer->protocol->state_count));
    return nm_compose_prefix(composer, message);
}

/* A prefix can be costly, so several attempts share one while they leave it as it is. */
static bool attempt_variant(const struct search *search, struct nm_attempt *attempt,
                            bool varied_way)
{
    bool has_prefix = false;
    for (size_t i = 0; i < ATTEMPTS_PER_PREFIX && may_go_on(search); i++, attempt->varied = true) {
        if (!has_prefix && !begin(search, attempt->message, varied_way))
            continue;
        if (nm_break_rule(search->composer, attempt, search->rng))
            return true;
        has_prefix = !attempt->changed_past && !search->on_history;
    }
    return false;
}

static struct search start_search(struct nm_composer *composer, const struct nm_rule *rule,
                                  struct nm_rng *rng, struct nm_arena *scratch)
{
    return (struct search){
        composer, rule, rng, scratch, nm_rule_uses(rule, NM_TEST_STATE, NM_TEST_REPLIED), UINT64_MAX
    };
}

bool nm_witness_draw(struct nm_composer *composer, const struct nm_rule *rule, struct nm_rng *rng,
                     struct nm_arena *arena, struct nm_witness *out)
{
    struct search search = start_search(composer, rule, rng, arena);
    for (size_t i = 0; i < DRAWS && rule->implied_by.count == 0; i++) {
        struct nm_attempt attempt = { .rule = rule, .varied = true, .may_change_past = true };
        attempt.message = message_for(&search, nm_rng_below(rng, 1U << 16));
        attempt.variant = nm_rng_below(rng, 32);
        if (attempt.message != NULL && attempt_variant(&search, &attempt, nm_rng_one_in(rng, 2))) {
            *out = finish(&search, &attempt);
            return true;
        }
    }
    return false;
}

struct collection {
    struct nm_witnesses *witnesses;
    struct nm_arena *arena;
    struct nm_map kept; /* the wrong steps, each with its state */
};

static void keep_if_new(const struct search *search, const struct nm_attempt *attempt,
                        struct collection *collection)
{
    if (!nm_map_add(&collection->kept,
                    nm_step_hash(&attempt->step, search->composer->session.state)))
        return;
    struct nm_witness witness = finish(search, attempt);
    witness.test = nm_case_copy(collection->arena, &witness.test);
    NM_ARENA_PUSH(collection->arena, *collection->witnesses, witness);
}

/* Each of the rule's messages in each state that forbids it. */
static void find_out_of_order(const struct search *search, struct collection *collection)
{
    struct nm_composer *composer = search->composer;
    const struct nm_protocol *protocol = composer->protocol;
    for (size_t state = 0; state < protocol->state_count && may_go_on(search); state++) {
        bool is_there = false;
        for (size_t i = 0; i < protocol->message_count && !protocol->states[state].captive; i++) {
            const struct nm_message *message = &protocol->messages[i];
            if (!search->rule->messages[i] || !message->enabled || message->captive ||
                nm_protocol_next(protocol, state, message) != NM_NO_STATE)
                continue;
            if (!is_there) {
                nm_arena_reset(search->scratch);
                nm_composer_begin(composer, search->scratch, NULL);
            }
            if (!nm_compose_reach(composer, state))
                break;
            struct nm_attempt attempt = { .rule = search->rule, .message = message };
            size_t steps = composer->test.steps.count;
            if (nm_break_rule(composer, &attempt, search->rng))
                keep_if_new(search, &attempt, collection);
            is_there = composer->test.steps.count == steps;
        }
    }
}

/* A counter or a copy can be wrong only after the message that it follows from. */
static void find_after_sources(const struct search *search, struct collection *collection)
{
    struct nm_composer *composer = search->composer;
    const struct nm_protocol *protocol = composer->protocol;
    for (size_t i = 0; i < protocol->message_count && collection->kept.count == 0; i++) {
        const struct nm_message *source = &protocol->messages[i];
        bool is_source = false;
        for (size_t slot = 0; slot < protocol->memories.count; slot++) {
            const struct nm_path *path = protocol->memories.items[slot];
            is_source |=
                path->origin == NM_FROM_SENT && (path->messages == NULL || path->messages[i]) &&
                (path->names.count == 0 || nm_type_holds(source->type, path->names.items[0]));
        }
        for (size_t variant = 0; is_source && source->enabled && variant < DRAWS; variant++) {
            struct nm_attempt attempt = { .rule = search->rule,
                                          .message = message_for(search, variant),
                                          .variant = variant };
            nm_arena_reset(search->scratch);
            nm_composer_begin(composer, search->scratch, NULL);
            if (nm_compose_message(composer, source) &&
                nm_compose_prefix(composer, attempt.message) &&
                nm_break_rule(composer, &attempt, search->rng))
                keep_if_new(search, &attempt, collection);
        }
    }
}

/* Where no item may be long, a whole is made too long by many items. */
static void find_by_lengthening(const struct search *search, struct collection *collection)
{
    struct nm_composer *composer = search->composer;
    struct nm_attempt attempt = { .rule = search->rule,
                                  .message = message_for(search, 0),
                                  .how = "many items",
                                  .confirmed = true };
    nm_arena_reset(search->scratch);
    nm_composer_begin(composer, search->scratch, NULL);
    if (!nm_compose_prefix(composer, attempt.message))
        return;
    struct nm_step plain = nm_step_build(search->scratch, attempt.message, NULL);
    for (struct nm_node *list = plain.root; list != NULL; list = nm_node_walk(plain.root, list)) {
        size_t added = 0;
        for (size_t step = 1; list->type->most > 1 && list->first != NULL && added < MOST_ITEMS;
             step += step / 4 + 1) {
            for (; added < step; added++)
                nm_node_insert(list, 0, nm_node_clone(search->scratch, list->first));
            nm_compose_trial(composer, &plain);
            if (nm_judge_sole_violation(&composer->trial_judge) == search->rule) {
                attempt.step = plain;
                keep_if_new(search, &attempt, collection);
                return;
            }
            if (!nm_judge_is_valid(&composer->trial_judge))
                break;
        }
        for (; added > 0; added--)
            nm_node_remove(list->first);
    }
}

static void find_until(uint64_t last_effort, struct nm_composer *composer,
                       const struct nm_rule *rule, size_t wanted, uint64_t seed,
                       struct nm_arena *arena, struct nm_witnesses *out)
{
    struct nm_arena scratch = { 0 };
    struct nm_rng rng = { nm_span_hash(nm_span_of_text(rule->id), seed) };
    struct search search = start_search(composer, rule, &rng, &scratch);
    search.last_effort = last_effort;
    struct collection collection = { .witnesses = out, .arena = arena };
    if (rule->implied_by.count > 0 || message_for(&search, 0) == NULL)
        return;
    if (search.on_history)
        find_out_of_order(&search, &collection);

    size_t usual = wanted + SPARE_VARIANTS;
    for (size_t variant = 0; collection.kept.count < wanted &&
                             variant < (collection.kept.count == 0 ? MOST_VARIANTS : usual);
         variant++) {
        /* Once the first few have failed, message and variant must not keep in step. */
        size_t turn = variant < usual ? variant : nm_rng_below(&rng, 1U << 16);
        struct nm_attempt attempt = { .rule = rule,
                                      .message = message_for(&search, turn),
                                      .variant =
                                          variant < usual ? variant : nm_rng_below(&rng, usual),
                                      .may_change_past = true };
        nm_arena_reset(&scratch);
        if (attempt_variant(&search, &attempt, variant >= usual && variant % 2 == 0))
            keep_if_new(&search, &attempt, &collection);
    }
    if (collection.kept.count == 0 && !rule->live && may_go_on(&search))
        find_after_sources(&search, &collection);
    if (collection.kept.count == 0 && !rule->live && may_go_on(&search))
        find_by_lengthening(&search, &collection);
    nm_composer_begin(composer, arena, NULL);
    nm_map_free(&collection.kept);
    nm_arena_free(&scratch);
}

void nm_witnesses_find(struct nm_composer *composer, const struct nm_rule *rule, size_t wanted,
                       uint64_t seed, struct nm_arena *arena, struct nm_witnesses *out)
{
    find_until(UINT64_MAX, composer, rule, wanted, seed, arena, out);
}

/* A third of the effort is shared equally, and the rest goes to the rules that need it first. */
void nm_witnesses_find_all(struct nm_composer *composer, size_t wanted, uint64_t effort,
                           uint64_t seed, struct nm_arena *arena, struct nm_witnesses *out)
{
    const struct nm_protocol *protocol = composer->protocol;
    struct nm_witnesses *by_rule = NM_NEW(arena, struct nm_witnesses, protocol->rule_count + 1);
    size_t most = 0;
    uint64_t last_effort = composer->effort + effort / 3 * 2;
    for (size_t i = 0; i < protocol->rule_count; i++) {
        last_effort += effort / 3 / protocol->rule_count;
        find_until(last_effort, composer, &protocol->rules[i], wanted, seed, arena, &by_rule[i]);
        most = NM_MAX(most, by_rule[i].count);
    }
    for (size_t round = 0; round < most; round++)
        for (size_t i = 0; i < protocol->rule_count; i++)
            if (round < by_rule[i].count)
                NM_ARENA_PUSH(arena, *out, by_rule[i].items[round]);
}

static const struct nm_judge *judge_as_recording(struct nm_composer *composer,
                                                 const struct nm_case *test)
{
    nm_session_reset(&composer->trial, 0);
    nm_session_reset(&composer->session, 0);
    nm_judge_reset(&composer->trial_judge);
    for (size_t i = 0; i < test->steps.count; i++)
        nm_session_feed(&composer->trial, NM_CLIENT,
                        nm_session_send(&composer->session, &test->steps.items[i], true).bytes);
    nm_session_flush(&composer->trial);
    nm_judge_until(&composer->trial_judge, &composer->trial, SIZE_MAX);
    return &composer->trial_judge;
}

static bool has_blocked_rule(const struct nm_judge *judge)
{
    for (size_t i = 0; i < judge->applied.count; i++)
        if ((judge->outcomes[judge->applied.items[i]->index] & NM_RULE_BLOCKED) != 0)
            return true;
    return false;
}

bool nm_witness_make_standalone(struct nm_composer *composer, struct nm_witness *witness,
                                struct nm_arena *arena)
{
    const struct nm_judge *judge = judge_as_recording(composer, &witness->test);
    if (nm_judge_sole_violation(judge) != witness->rule || has_blocked_rule(judge)) {
        witness->test.steps.count = witness->step + 1;
        judge = judge_as_recording(composer, &witness->test);
    }
    nm_composer_begin(composer, arena, NULL);
    return nm_judge_sole_violation(judge) == witness->rule;
}
