/* Runs one case, and takes in all that it shows: replies, rules, code and faults. */
#include "engine/fuzzer.h"

/* What each kind of find is worth to the choices that led to it. */
static const double gain_of_code = 1, gain_of_rule = 0.3, gain_of_transition = 0.02;

uint64_t nm_rule_key(const char *id)
{
    return nm_span_hash(nm_span_of_text(id), 1);
}

/* By names, so that it means the same to every worker. */
uint64_t nm_visit_key(const struct nm_fuzzer *fuzzer, const struct nm_visit *visit)
{
    const struct nm_reply_state *states = fuzzer->schedule->machine.states.items;
    uint64_t key = nm_span_hash(nm_span_of_text(states[visit->from].name), 0);
    key = nm_span_hash(nm_span_of_text(fuzzer->protocol->messages[visit->message].name), key);
    return nm_span_hash(nm_span_of_text(states[visit->to].name), key);
}

/* The learned machine's state after so many turns. */
static uint32_t state_after(struct nm_fuzzer *fuzzer, const struct nm_run *run, size_t turns)
{
    const struct nm_event *reply = turns > 0 ? run->turns[turns - 1].reply : run->greeting;
    const char *name = turns > 0 ? nm_turn_class(&run->turns[turns - 1])
                       : reply   ? reply->class_name
                                 : "start";
    struct nm_span example = reply == NULL ? NM_SPAN("")
                             : reply->root ? reply->root->bytes
                                           : reply->wire;
    return nm_machine_state(&fuzzer->schedule->machine, name, example);
}

static struct nm_visit visit_of(struct nm_fuzzer *fuzzer, const struct nm_run *run, size_t index,
                                uint32_t from)
{
    const struct nm_turn *turn = &run->turns[index];
    struct nm_visit visit = { (uint32_t)turn->message->index, from,
                              state_after(fuzzer, run, index + 1), .ended = turn->ended };
    /* Where the description gives no verdict, a reply that valid sessions never draw is a refusal.
     */
    if (turn->reply == NULL)
        visit.invalid = !turn->message->silent;
    else if (turn->reply->verdict == NM_VERDICT_UNKNOWN)
        visit.invalid = !fuzzer->schedule->machine.states.items[visit.to].in_valid_session;
    else
        visit.invalid = turn->reply->verdict == NM_VERDICT_REJECT;
    return visit;
}

void nm_novelty_observe(struct nm_fuzzer *fuzzer, struct nm_novelty *novelty,
                        const struct nm_run *run)
{
    size_t count = NM_MIN(novelty->test.steps.count, run->turn_count);
    struct nm_visit *visits = NM_NEW(&fuzzer->novelty_arena, struct nm_visit, count);
    for (size_t i = 0; i < count; i++)
        visits[i] =
            visit_of(fuzzer, run, i, i > 0 ? visits[i - 1].to : state_after(fuzzer, run, 0));
    novelty->visits = visits;
    novelty->cost = run->result.cost;
    novelty->exit_status = run->result.exit_status;
    novelty->test.steps.count = count;
    novelty->focus = NM_MIN(novelty->focus, count - 1);
}

static void count_model_steps(struct nm_fuzzer *fuzzer, const struct nm_run *run,
                              const struct nm_turn *turn)
{
    if (turn->first_event >= turn->end_event)
        return;
    const struct nm_event *event = run->session->events.items[turn->first_event];
    fuzzer->state_visits[event->state].hits++;
    fuzzer
        ->step_hits[event->state * (fuzzer->protocol->message_count + 1) + turn->message->index]++;
}

/* Was it one message, and its reply? Where several run together, a triple means nothing. */
static bool is_one_exchange(const struct nm_run *run, const struct nm_turn *turn)
{
    const struct nm_event *const *events = run->session->events.items;
    for (size_t i = turn->first_event; i < turn->end_event; i++) {
        const struct nm_event *event = events[i];
        if (event->from == NM_CLIENT ? i != turn->first_event || event->adrift
                                     : event->request != events[turn->first_event])
            return false;
    }
    return turn->first_event < turn->end_event;
}

/* Counts the transition. True when the case is to be kept for it. Large cases would fill the corpus
 * and slow all that is made from them, so one stands only for a reply that is new to its message.
 */
static bool claims_transition(struct nm_fuzzer *fuzzer, const struct nm_run *run, size_t turn,
                              struct nm_visit visit)
{
    /* A server that echoes what it is sent can make up classes without end. */
    enum { LARGE_CASE = 1500, MOST_TRANSITIONS = 8192 };
    bool is_new_class = fuzzer->schedule->machine.states.items[visit.to].hits == 0;
    nm_machine_step(&fuzzer->schedule->machine, visit.from, visit.message, visit.to, visit.ended);
    if (fuzzer->transitions_claimed >= MOST_TRANSITIONS && !is_new_class)
        return false;
    uint64_t key = nm_visit_key(fuzzer, &visit);
    if (nm_map_find(&fuzzer->known, key) != NULL)
        return false;
    size_t size = 0;
    for (size_t i = 0; i < run->turns[turn].end_event; i++)
        if (run->session->events.items[i]->from == NM_CLIENT)
            size += run->session->events.items[i]->wire.size;
    bool is_new_reply = nm_map_add(&fuzzer->known, nm_mix(visit.message, visit.to));
    bool claims = (size <= LARGE_CASE || is_new_reply) && nm_map_add(&fuzzer->known, key);
    fuzzer->transitions_claimed += claims;
    return claims;
}

/* Gives the last turn that made a transition that no worker has a case for, or NM_NOT_FOUND. */
static size_t learn_transitions(struct nm_fuzzer *fuzzer, const struct nm_trial *trial,
                                struct nm_trial_result *result)
{
    const struct nm_run *run = &result->run;
    struct nm_machine *machine = &fuzzer->schedule->machine;
    size_t first = NM_MIN(trial->prefix, run->turn_count), novel = NM_NOT_FOUND;
    uint32_t state = state_after(fuzzer, run, first);
    if (first == 0)
        machine->states.items[state].hits++;
    for (size_t i = first; i < run->turn_count; i++) {
        struct nm_visit visit = visit_of(fuzzer, run, i, state);
        state = visit.to;
        machine->states.items[state].in_valid_session |= trial->is_valid;
        if (is_one_exchange(run, &run->turns[i]) &&
            trial->test->steps.items[i].delivery != NM_DELIVER_JOINED &&
            claims_transition(fuzzer, run, i, visit))
            novel = i;
        if (i == trial->focus) {
            result->message = visit.message;
            result->invalid = visit.invalid;
        }
        count_model_steps(fuzzer, run, &run->turns[i]);
    }
    return novel;
}

static void queue(struct nm_fuzzer *fuzzer, struct nm_novelty novelty, const struct nm_run *run)
{
    struct nm_arena *arena = &fuzzer->novelty_arena;
    size_t count = run->result.new_feature_count;
    nm_novelty_observe(fuzzer, &novelty, run);
    if (novelty.test.steps.count == 0)
        return;
    novelty.test = nm_case_copy(arena, &novelty.test);

    novelty.features = (struct nm_features){ NM_NEW(arena, uint32_t, count), count, count };
    for (size_t i = 0; i < count; i++)
        novelty.features.items[i] = run->result.new_features[i];
    NM_PUSH(fuzzer->novelties, novelty);
}

/* A case that harms the server is a finding, and would be a poor start for others. */
static bool is_sound(const struct nm_run *run)
{
    const struct nm_result *result = &run->result;
    return result->outcome == NM_OUTCOME_FINISHED ||
           (result->outcome == NM_OUTCOME_MEMORY && run->turn_count > 0 &&
            !run->turns[run->turn_count - 1].ended);
}

static void weigh_novelty(struct nm_fuzzer *fuzzer, const struct nm_trial *trial,
                          struct nm_trial_result *result)
{
    const struct nm_run *run = &result->run;
    struct nm_novelty novelty = { *trial->test, trial->focus };
    size_t transition = learn_transitions(fuzzer, trial, result);
    if (transition != NM_NOT_FOUND && nm_fuzzer_has(fuzzer, NM_PART_KEEP_STATES)) {
        novelty.merit = NM_MERIT_TRANSITION;
        result->gain += gain_of_transition;
    }
    if (nm_svcov_add(&fuzzer->svcov, run->judge)) {
        const struct nm_rule *rule = nm_judge_sole_violation(run->judge);
        if (rule != NULL && nm_map_add(&fuzzer->known, nm_rule_key(rule->id))) {
            novelty.merit = NM_MERIT_RULE;
            novelty.rule = rule;
            result->gain += gain_of_rule;
        }
    }
    if (run->result.new_feature_count > 0) {
        novelty.merit = NM_MERIT_CODE;
        result->gain += gain_of_code;
    }
    if (novelty.merit == NM_MERIT_TRANSITION) {
        novelty.focus = transition;

        novelty.test.steps.count = transition + 1;
    }
    if (trial->is_valid) {
        novelty.merit = NM_MERIT_VALID;
        novelty.test = *trial->test;
    }
    if (novelty.merit != NM_MERIT_NONE && (is_sound(run) || trial->is_valid))
        queue(fuzzer, novelty, run);
}

enum nm_status nm_execute_chore(struct nm_fuzzer *fuzzer, const struct nm_case *test,
                                const struct nm_play_options *options, struct nm_run *run,
                                struct nm_error *err)
{
    NM_TRY(nm_instance_play(&fuzzer->main, test, options, run, err));
    fuzzer->cost += run->result.cost;
    if (run->result.new_feature_count > 0 && is_sound(run))
        queue(fuzzer, (struct nm_novelty){ *test, SIZE_MAX, NM_MERIT_CODE }, run);
    return NM_OK;
}

static enum nm_status rerun(void *context, const struct nm_case *test, struct nm_run *run,
                            struct nm_error *err)
{
    struct nm_play_options options = { .prefix = test->steps.count - 1, .once = true };
    return nm_execute_chore(context, test, &options, run, err);
}

/* Memcheck finds something in most servers. A sanitizer's report is a fault wherever it comes. */
static bool is_baseline(const struct nm_trial *trial, const struct nm_symptom *symptom)
{
    return trial->is_valid && symptom->kind == NM_MEMORY &&
           nm_span_find(symptom->fault->report, NM_SPAN("Sanitizer")) == NM_NOT_FOUND;
}

/* All that triage needs is copied out first, since the run ends when another begins. */
static struct nm_suspect suspect_of(struct nm_fuzzer *fuzzer, const struct nm_instance *instance,
                                    const struct nm_trial *trial, const struct nm_run *run,
                                    const struct nm_symptom *symptom, struct nm_arena *arena)
{
    struct nm_case sent = *trial->test, *test = NM_NEW(arena, struct nm_case, 1);
    sent.steps.count = NM_MIN(sent.steps.count, NM_MAX(run->turn_count, 1));
    *test = nm_case_copy(arena, &sent);
    struct nm_suspect suspect = { test, symptom->kind, symptom->signature,
                                  nm_instance_history(instance, run, arena), .context = fuzzer };
    suspect.credit = trial->source != NULL ? &trial->source->findings : NULL;
    if (instance == &fuzzer->main && instance->executor != NM_EXECUTOR_CONNECT &&
        test->steps.count > 0)
        suspect.rerun = rerun;
    if (instance->ring != NULL &&
        (symptom->kind == NM_CRASH || symptom->kind == NM_MEMORY ||
         (symptom->kind == NM_HANG && instance->executor == NM_EXECUTOR_CONNECT))) {
        struct nm_finding *finding = NM_NEW(arena, struct nm_finding, 1);
        *finding = nm_finding_of(run, symptom, arena);
        suspect.as_seen = finding;
        suspect.recording = nm_run_recording(run, arena);
    }
    return suspect;
}

static enum nm_status examine(struct nm_fuzzer *fuzzer, const struct nm_instance *instance,
                              const struct nm_trial *trial, struct nm_trial_result *result,
                              struct nm_error *err)
{
    struct nm_symptoms symptoms;
    nm_symptoms_of(&result->run, &symptoms);
    struct nm_suspect suspects[NM_MAX_SYMPTOMS];
    struct nm_arena arenas[NM_MAX_SYMPTOMS] = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < symptoms.count && !fuzzer->member->stop; i++) {
        const struct nm_symptom *symptom = &symptoms.items[i];
        if (is_baseline(trial, symptom)) {
            nm_triage_excuse(&fuzzer->triage, symptom);
        } else if (nm_triage_wants(&fuzzer->triage, symptom)) {
            suspects[count] =
                suspect_of(fuzzer, instance, trial, &result->run, symptom, &arenas[count]);
            count++;
        }
    }
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < count; i++) {
        result->examined = true;
        nm_fuzzer_start_clock(fuzzer);
        if (status == NM_OK)
            status = nm_triage_examine(&fuzzer->triage, &suspects[i], &arenas[i], err);
        nm_arena_free(&arenas[i]);
    }
    return status;
}

/* NULL where there is none. It is started afresh often enough for its whole history to be known. */
static struct nm_instance *shared_instance(struct nm_fuzzer *fuzzer)
{
    struct nm_instance *instance = &fuzzer->shared;
    if (fuzzer->main.executor > NM_EXECUTOR_FORK || fuzzer->shared_failed)
        return NULL;
    if (instance->player == NULL || instance->sessions >= NM_INSTANCE_MEMORY) {
        struct nm_error err;
        if (instance->player != NULL && fuzzer->server.times_cost)
            fuzzer->chore_costs[NM_CHORE_SHARED_STATE] += (uint64_t)(fuzzer->start_seconds * 1e6);
        fuzzer->shared_failed =
            nm_instance_open(instance, fuzzer->server, NM_EXECUTOR_REUSE, &err) != NM_OK;
        if (fuzzer->shared_failed) {
            nm_fuzzer_warn(fuzzer, "no second server can run beside the first: %s", err.text);
            return NULL;
        }
    }
    return instance;
}

static enum nm_status play(struct nm_fuzzer *fuzzer, const struct nm_trial *trial,
                           struct nm_instance **instance, struct nm_trial_result *result,
                           struct nm_error *err)
{
    struct nm_play_options options = { .prefix = trial->prefix,
                                       .give_up_after = trial->gives_up ? trial->focus + 1 : 0,
                                       .spares_captives = true };
    if (trial->prefix == 0) {
        /* No other case is known to start like it, but it may start like one that is saved. */
        options.prefix = trial->is_valid ? trial->test->steps.count - 1 : trial->focus;
        options.once = true;
    }
    struct nm_run *run = &result->run;
    *instance = trial->on_shared_server ? shared_instance(fuzzer) : NULL;
    if (*instance == NULL) {
        *instance = &fuzzer->main;
        NM_TRY(nm_instance_play(*instance, trial->test, &options, run, err));
        result->cost += run->result.cost;
        if (run->result.outcome != NM_OUTCOME_UNFAITHFUL || shared_instance(fuzzer) == NULL)
            return NM_OK;
        if (run->result.new_feature_count > 0)
            queue(fuzzer, (struct nm_novelty){ *trial->test, trial->focus, NM_MERIT_CODE }, run);
        *instance = &fuzzer->shared;
    }
    NM_TRY(nm_instance_play(*instance, trial->test, &options, run, err));
    result->cost += run->result.cost;
    return NM_OK;
}

enum nm_status nm_execute(struct nm_fuzzer *fuzzer, const struct nm_trial *trial,
                          struct nm_trial_result *result, struct nm_error *err)
{
    if (trial->source != NULL)
        nm_fuzzer_start_clock(fuzzer);
    *result = (struct nm_trial_result){ .message = (uint32_t)fuzzer->protocol->unknown->index,
                                        .invalid = true };
    struct nm_instance *instance;
    NM_TRY(play(fuzzer, trial, &instance, result, err));
    result->outcome = result->run.result.outcome;
    result->cost = NM_MAX(result->cost, 1);
    fuzzer->cost += result->cost;
    weigh_novelty(fuzzer, trial, result);

    bool was_held_back = result->run.withheld && result->run.turn_count <= trial->focus;
    if (trial->source != NULL && !was_held_back) {
        fuzzer->stats.tests++;
        fuzzer->member->tests++;
        fuzzer->stats.invalid += result->invalid;
        nm_yield_record(trial->source, result->cost, result->gain);
        trial->source->kept += result->gain > 0;
    }
    return examine(fuzzer, instance, trial, result, err);
}
