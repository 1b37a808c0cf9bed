/* What a worker tells the folder about itself, and the user about a campaign that is not working.
 */
#include "engine/fuzzer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_WARNINGS = 50, ADVICE_SECONDS = 20, ADVICE_TESTS = 10000 };

void nm_fuzzer_warn(struct nm_fuzzer *fuzzer, const char *format, ...)
{
    if (fuzzer->stats.warnings.count >= MOST_WARNINGS)
        return;
    char text[sizeof(struct nm_error)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    NM_ARENA_PUSH(&fuzzer->arena, fuzzer->stats.warnings,
                  nm_arena_text(&fuzzer->arena, nm_span_of_text(text)));
    if (fuzzer->member->index == 0)
        nm_warn("%s", text);
}

/* The class of every reply to a message, if there is just one; else NULL. */
static const char *only_answer(const struct nm_machine *machine)
{
    const char *name = NULL;
    for (size_t i = 0; i < machine->transitions.count; i++) {
        const struct nm_reply_state *state =
            &machine->states.items[machine->transitions.items[i].to];
        if (state->example.size > 0 && name != NULL && name != state->name)
            return NULL;
        name = state->example.size > 0 ? state->name : name;
    }
    return name;
}

void nm_advise(struct nm_fuzzer *fuzzer)
{
    bool is_early =
        nm_clock_seconds() - fuzzer->began < ADVICE_SECONDS && fuzzer->stats.tests < ADVICE_TESTS;
    if (fuzzer->advised || fuzzer->began == 0 || is_early)
        return;
    fuzzer->advised = true;
    const struct nm_coverage *coverage = fuzzer->server.target.coverage;
    const char *answer = only_answer(&fuzzer->schedule->machine);
    if (answer != NULL)
        nm_fuzzer_warn(fuzzer,
                       "every message, valid or not, has drawn the reply class %s; check "
                       "the protocol, --port and what the description says of replies",
                       answer);
    if (fuzzer->main.executor == NM_EXECUTOR_CONNECT)
        return;
    if (nm_coverage_source(coverage) == NM_COVERAGE_NONE)
        nm_fuzzer_warn(fuzzer, "no coverage can be had from this server, so replies and rules are "
                               "the only guide; if a library does its work, name that with "
                               "--cover-library");
    else if (nm_coverage_covered(coverage) <= fuzzer->stats.coverage.from_valid_sessions)
        nm_fuzzer_warn(fuzzer, "coverage has not moved beyond the valid sessions; check that the "
                               "server speaks this protocol on this port, and name a library that "
                               "does its work with --cover-library");
}

static void list_replies(const struct nm_fuzzer *fuzzer, struct nm_stats *stats,
                         struct nm_arena *arena)
{
    const struct nm_machine *machine = &fuzzer->schedule->machine;
    struct nm_buffer example = { 0 };
    for (size_t i = 0; i < machine->states.count; i++) {
        const struct nm_reply_state *state = &machine->states.items[i];
        if (state->example.size == 0) /* silence, a close or the start: no class of reply */
            continue;
        nm_buffer_clear(&example);
        nm_text_escape(&example, state->example);
        struct nm_class_stats row = { state->name, nm_arena_text(arena, nm_buffer_span(&example)),
                                      state->hits };
        NM_ARENA_PUSH(arena, stats->classes, row);
    }
    nm_buffer_free(&example);
    for (size_t i = 0; i < machine->transitions.count; i++) {
        const struct nm_reply_transition *seen = &machine->transitions.items[i];
        struct nm_transition_stats row = { machine->states.items[seen->from].name,
                                           fuzzer->protocol->messages[seen->message].name,
                                           machine->states.items[seen->to].name, seen->hits };
        NM_ARENA_PUSH(arena, stats->transitions, row);
    }
}

static void list_model(const struct nm_fuzzer *fuzzer, struct nm_stats *stats,
                       struct nm_arena *arena)
{
    const struct nm_protocol *protocol = fuzzer->protocol;
    for (size_t s = 0; s < protocol->state_count; s++) {
        const struct nm_state *state = &protocol->states[s];
        const struct nm_state_visit *visit = &fuzzer->state_visits[s];
        struct nm_state_stats row = { state->name, visit->reached,
                                      visit->reached ? NULL : visit->refusal, visit->hits };
        NM_ARENA_PUSH(arena, stats->states, row);
        for (size_t m = 0; m < protocol->message_count; m++) {
            if (state->next[m] == NM_NO_STATE)
                continue;
            struct nm_transition_stats step = {
                state->name, protocol->messages[m].name, protocol->states[state->next[m]].name,
                fuzzer->step_hits[s * (protocol->message_count + 1) + m]
            };
            NM_ARENA_PUSH(arena, stats->steps, step);
        }
    }
    for (size_t i = 0; i < protocol->rule_count; i++) {
        const struct nm_rule *rule = &protocol->rules[i];
        const struct nm_rule_tally *tally = &fuzzer->svcov.tallies[i];
        struct nm_rule_stats row = { rule->id,        rule->source,
                                     rule->text,      tally->covered,
                                     tally->violated, nm_svcov_cause(&fuzzer->svcov, rule, arena) };
        NM_ARENA_PUSH(arena, stats->rules, row);
    }
}

static void list_results(const struct nm_fuzzer *fuzzer, struct nm_stats *stats,
                         struct nm_arena *arena)
{
    static const char *const stage_names[NM_STAGES] = { "break-rule", "compared-word", "sweep",
                                                        "suite" };
    for (size_t i = 0; i < nm_strategy_count() + NM_STAGES; i++) {
        const struct nm_yield *yield = &fuzzer->strategy_yields[i];
        const struct nm_strategy *strategy = nm_strategy_at(i);
        struct nm_strategy_stats row = { strategy ? strategy->name
                                                  : stage_names[i - nm_strategy_count()],
                                         yield->tests, yield->cost, yield->kept, yield->findings };
        if (row.tests > 0)
            NM_ARENA_PUSH(arena, stats->strategies, row);
    }
    const struct nm_names *ignored = &fuzzer->campaign->ignored;
    for (size_t i = 0; i < fuzzer->triage.findings.count; i++) {
        const struct nm_known_finding *known = &fuzzer->triage.findings.items[i];
        struct nm_finding_stats row = { known->id, known->hits, nm_names_have(ignored, known->id) };
        NM_ARENA_PUSH(arena, stats->findings, row);
    }
    stats->baseline_reports = fuzzer->triage.baseline;
}

static void add_coverage(const struct nm_coverage *coverage, struct nm_coverage_stats *stats,
                         struct nm_arena *arena)
{
    stats->source = nm_coverage_source_name(nm_coverage_source(coverage));
    stats->identity = nm_coverage_identity(coverage);
    stats->total = nm_coverage_total(coverage);
    /* An AFL edge has a feature for each of its eight classes of hit count. */
    size_t per_unit = nm_coverage_source(coverage) == NM_COVERAGE_AFL ? 8 : 1;
    size_t limit = nm_coverage_feature_limit(coverage), size = limit / per_unit / 8 + 1;
    uint8_t *bitmap = NM_NEW(arena, uint8_t, size);
    for (uint32_t feature = 0; feature < limit; feature++)
        if (nm_coverage_has(coverage, feature))
            bitmap[feature / per_unit / 8] |= (uint8_t)(1U << (feature / per_unit % 8));
    stats->bitmap = nm_span_of(bitmap, size);
}

enum nm_status nm_save_figures(struct nm_fuzzer *fuzzer, bool finished, struct nm_error *err)
{
    struct nm_arena arena = { 0 };
    struct nm_stats stats = fuzzer->stats;
    if (!finished)
        stats.seconds = nm_clock_seconds() - fuzzer->began;
    stats.executor = nm_executor_name(fuzzer->main.executor);
    stats.executor_reason = fuzzer->executor_reason;
    add_coverage(fuzzer->server.target.coverage, &stats.coverage, &arena);
    list_replies(fuzzer, &stats, &arena);
    list_model(fuzzer, &stats, &arena);
    list_results(fuzzer, &stats, &arena);
    enum nm_status status = nm_worker_save(fuzzer->worker, &stats, finished, err);
    nm_arena_free(&arena);
    return status;
}
