#include "engine/campaign/stats.h"

#include "base/rng.h"
#include "base/text.h"
#include "message/mask.h"

static void list_replies(const struct nm_seen *seen, struct nm_stats *stats, struct nm_arena *arena)
{
    const struct nm_machine *machine = seen->replies.machine;
    struct nm_buffer example = { 0 }, masked = { 0 };
    for (size_t i = 0; i < machine->states.count; i++) {
        const struct nm_reply_state *state = &machine->states.items[i];
        if (state->example.size == 0) /* silence, a close or the start: no class of reply */
            continue;
        nm_buffer_clear(&example);
        nm_buffer_clear(&masked);
        nm_mask_values(seen->replies.protocol, state->example, &masked);
        nm_text_escape(&example, nm_buffer_span(&masked));
        struct nm_class_stats row = { state->name, nm_arena_text(arena, nm_buffer_span(&example)),
                                      state->hits };
        NM_ARENA_PUSH(arena, stats->classes, row);
    }
    nm_buffer_free(&example);
    nm_buffer_free(&masked);
    for (size_t i = 0; i < machine->transitions.count; i++) {
        const struct nm_reply_transition *made = &machine->transitions.items[i];
        struct nm_transition_stats row = { machine->states.items[made->from].name,
                                           seen->replies.protocol->messages[made->message].name,
                                           machine->states.items[made->to].name, made->hits };
        NM_ARENA_PUSH(arena, stats->transitions, row);
    }
}

static void list_model(const struct nm_seen *seen, struct nm_stats *stats, struct nm_arena *arena)
{
    const struct nm_protocol *protocol = seen->replies.protocol;
    for (size_t s = 0; s < protocol->state_count; s++) {
        const struct nm_state *state = &protocol->states[s];
        const struct nm_state_visit *visit = &seen->replies.states[s];
        struct nm_state_stats row = { state->name, visit->reached,
                                      visit->reached ? NULL : visit->refusal, visit->hits };
        NM_ARENA_PUSH(arena, stats->states, row);
        for (size_t m = 0; m < protocol->message_count; m++) {
            if (state->next[m] == NM_NO_STATE)
                continue;
            struct nm_transition_stats step = { state->name, protocol->messages[m].name,
                                                protocol->states[state->next[m]].name,
                                                *nm_step_hits(&seen->replies, s, m) };
            NM_ARENA_PUSH(arena, stats->steps, step);
        }
    }
    for (size_t i = 0; i < protocol->rule_count; i++) {
        const struct nm_rule *rule = &protocol->rules[i];
        const struct nm_rule_tally *tally = &seen->svcov.tallies[i];
        struct nm_rule_stats row = { rule->id,        rule->source,
                                     rule->text,      tally->covered,
                                     tally->violated, nm_svcov_cause(&seen->svcov, rule, arena) };
        NM_ARENA_PUSH(arena, stats->rules, row);
    }
}

static void list_results(const struct nm_runner *runner, const struct nm_sources *sources,
                         struct nm_stats *stats, struct nm_arena *arena)
{
    for (size_t i = 0; i < sources->count; i++) {
        const struct nm_yield *yield = sources->items[i].yield;
        struct nm_strategy_stats row = { sources->items[i].name, yield->tests, yield->cost,
                                         yield->kept, yield->findings };
        if (row.tests > 0)
            NM_ARENA_PUSH(arena, stats->strategies, row);
    }
    const struct nm_names *ignored = &runner->job->campaign->ignored;
    for (size_t i = 0; i < runner->triage.findings.count; i++) {
        const struct nm_known_finding *known = &runner->triage.findings.items[i];
        struct nm_finding_stats row = { known->id, known->hits, nm_names_have(ignored, known->id) };
        NM_ARENA_PUSH(arena, stats->findings, row);
    }
    stats->baseline_reports = runner->triage.baseline;
}

static void set_bit(uint8_t *bitmap, size_t index, bool is_set)
{
    bitmap[index / 8] |= (uint8_t)(is_set << index % 8);
}

static struct nm_covered_file describe_module(const struct nm_module *module,
                                              struct nm_arena *arena)
{
    size_t block_count = module->graph.blocks.count, edge_count = module->graph.edges.count;
    uint8_t *blocks = NM_NEW(arena, uint8_t, block_count / 8 + 1);
    uint8_t *edges = NM_NEW(arena, uint8_t, edge_count / 8 + 1);
    for (size_t i = 0; i < block_count; i++)
        set_bit(blocks, i, nm_module_has(module, i));
    for (size_t i = 0; i < edge_count; i++)
        set_bit(edges, i, nm_module_knows_edge(module, i));
    return (struct nm_covered_file){ module->binary->path,
                                     nm_mix(module->binary->identity, edge_count), block_count,
                                     nm_span_of(blocks, block_count / 8 + 1),
                                     nm_span_of(edges, edge_count / 8 + 1) };
}

static struct nm_covered_file describe_afl_map(const struct nm_coverage *coverage,
                                               struct nm_arena *arena)
{
    size_t size = nm_coverage_afl_size(coverage);
    uint8_t *edges = NM_NEW(arena, uint8_t, size / 8 + 1);
    for (size_t i = 0; i < size; i++)
        set_bit(edges, i, nm_coverage_has_afl_edge(coverage, i));
    return (struct nm_covered_file){ nm_coverage_afl_path(coverage), nm_coverage_identity(coverage),
                                     nm_coverage_total(coverage), nm_span_of(edges, size / 8 + 1) };
}

static void add_coverage(const struct nm_coverage *coverage, struct nm_coverage_stats *stats,
                         struct nm_arena *arena)
{
    stats->source = nm_coverage_source_name(nm_coverage_source(coverage));
    stats->identity = nm_coverage_identity(coverage);
    stats->total = nm_coverage_total(coverage);
    if (nm_coverage_source(coverage) == NM_COVERAGE_AFL)
        NM_ARENA_PUSH(arena, stats->files, describe_afl_map(coverage, arena));
    for (size_t i = 0; i < nm_coverage_module_count(coverage); i++)
        if (nm_coverage_module(coverage, i)->graph.blocks.count > 0)
            NM_ARENA_PUSH(arena, stats->files,
                          describe_module(nm_coverage_module(coverage, i), arena));
}

enum nm_status nm_stats_save(const struct nm_runner *runner, const struct nm_sources *sources,
                             bool finished, struct nm_error *err)
{
    struct nm_arena arena = { 0 };
    struct nm_stats stats = runner->job->stats;
    if (!finished)
        stats.seconds = nm_job_seconds(runner->job);
    stats.executor = runner->main.traits->name;
    stats.executor_reason = runner->executor_reason;
    add_coverage(runner->seen->coverage, &stats.coverage, &arena);
    list_replies(runner->seen, &stats, &arena);
    list_model(runner->seen, &stats, &arena);
    list_results(runner, sources, &stats, &arena);
    enum nm_status status = nm_worker_save(runner->job->worker, &stats, finished, err);
    nm_arena_free(&arena);
    return status;
}
