#include "triage/triage.h"

#include "base/clock.h"
#include "triage/minimise.h"

#include <stdio.h>

enum {
    ATTEMPTS = 3,
    SHRINK_COST = 1500000, /* counted microseconds for each symptom */
    LEAST_SHRINK_TRIALS = 24,
    HISTORY_SECONDS = 10,
};

static const uint64_t harmless = UINT64_MAX;

void nm_triage_free(struct nm_triage *triage)
{
    free(triage->findings.items);
    nm_map_free(&triage->verdicts);
    nm_map_free(&triage->misses);
    nm_arena_free(&triage->arena);
}

static size_t known_finding(struct nm_triage *triage, const char *id)
{
    for (size_t i = 0; i < triage->findings.count; i++)
        if (strcmp(triage->findings.items[i].id, id) == 0)
            return i;
    struct nm_known_finding known = { 0 };
    snprintf(known.id, sizeof known.id, "%s", id);
    NM_PUSH(triage->findings, known);
    return triage->findings.count - 1;
}

void nm_triage_adopt(struct nm_triage *triage, const struct nm_finding *finding)
{
    size_t index = known_finding(triage, finding->id);
    triage->findings.items[index].confirmed |= finding->confirmed;
    if (finding->confirmed)
        *nm_map_at(&triage->verdicts, finding->signature) = index + 1;
}

void nm_triage_excuse(struct nm_triage *triage, const struct nm_symptom *symptom)
{
    uint64_t *verdict = nm_map_at(&triage->verdicts, symptom->signature);
    if (*verdict == 0) {
        *verdict = harmless;
        NM_ARENA_PUSH(&triage->arena, triage->baseline, nm_symptom_title(symptom, &triage->arena));
    }
}

static bool is_power_of_four(uint64_t count)
{
    return (count & (count - 1)) == 0 && (count & 0x5555555555555555U) != 0;
}

bool nm_triage_wants(struct nm_triage *triage, const struct nm_symptom *symptom)
{
    const uint64_t *verdict = nm_map_find(&triage->verdicts, symptom->signature);
    /* With no site to go by, any fault may hide behind a known one. */
    bool is_vague = symptom->fault != NULL && symptom->fault->site == 0;
    if (verdict != NULL && *verdict == harmless)
        return false;
    if (verdict == NULL || is_vague) {
        uint64_t seen = ++*nm_map_at(&triage->misses, symptom->signature);
        if (seen <= 2 || is_power_of_four(seen))
            return true;
    }
    if (verdict != NULL)
        triage->findings.items[*verdict - 1].hits++;
    return false;
}

/* One suspect's way through triage. */
struct inquiry {
    struct nm_triage *triage;
    const struct nm_suspect *suspect;
    struct nm_player_config plain;
    struct nm_showing showing;
    const struct nm_symptom *symptom; /* in the showing; NULL when it had none */
    uint64_t trials, cost;
    double deadline;
    struct nm_arena arena;
};

static enum nm_status ask_executor(void *context, const struct nm_case *candidate,
                                   enum nm_shrink_answer *answer, struct nm_error *err)
{
    struct inquiry *inquiry = context;
    const struct nm_suspect *suspect = inquiry->suspect;
    if (inquiry->trials++ >= LEAST_SHRINK_TRIALS && inquiry->cost >= SHRINK_COST) {
        *answer = NM_SHRINK_ENOUGH;
        return NM_OK;
    }
    struct nm_run run;
    struct nm_symptoms symptoms;
    NM_TRY(suspect->rerun(suspect->context, candidate, &run, err));
    nm_symptoms_of(&run, &symptoms);
    inquiry->cost += run.result.cost;
    *answer = nm_symptoms_find(&symptoms, suspect->signature) ? NM_SHRINK_SAME : NM_SHRINK_OTHER;
    return NM_OK;
}

/* Executors tell faults apart differently, so where the signature is not there any fault counts. */
static const struct nm_symptom *likeliest(const struct inquiry *inquiry)
{
    const struct nm_symptoms *symptoms = &inquiry->showing.symptoms;
    const struct nm_symptom *same = nm_symptoms_find(symptoms, inquiry->suspect->signature);
    if (same != NULL || inquiry->suspect->kind == NM_ACCEPTED)
        return same;
    for (size_t i = 0; i < symptoms->count && symptoms->items[i].kind != NM_ACCEPTED; i++) {
        const uint64_t *verdict =
            nm_map_find(&inquiry->triage->verdicts, symptoms->items[i].signature);
        if (verdict == NULL || *verdict != harmless)
            return &symptoms->items[i];
    }
    return NULL;
}

static enum nm_status show(struct inquiry *inquiry, const struct nm_scenario *scenario,
                           const struct nm_player_config *config, struct nm_error *err)
{
    inquiry->symptom = NULL;
    NM_TRY(nm_scenario_play(scenario, config, &inquiry->showing, err));
    inquiry->symptom = likeliest(inquiry);
    return NM_OK;
}

static struct nm_scenario without(const struct nm_scenario *scenario, size_t from, size_t count,
                                  struct nm_arena *arena)
{
    struct nm_scenario rest = { 0 };
    for (size_t i = 0; scenario->items != NULL && i < scenario->count; i++)
        if (i < from || i >= from + count)
            NM_ARENA_PUSH(arena, rest, scenario->items[i]);
    return rest;
}

struct session_search {
    struct inquiry *inquiry;
    struct nm_scenario *scenario;
    const struct nm_player_config *config;
    size_t session;
};

static enum nm_status ask_scenario(void *context, const struct nm_case *candidate,
                                   enum nm_shrink_answer *answer, struct nm_error *err)
{
    struct session_search *search = context;
    *answer = NM_SHRINK_ENOUGH;
    if (nm_clock_seconds() > search->inquiry->deadline)
        return NM_OK;
    struct nm_case *place = &search->scenario->items[search->session], held = *place;
    *place = *candidate;
    enum nm_status status = show(search->inquiry, search->scenario, search->config, err);
    *place = held;
    *answer = search->inquiry->symptom != NULL ? NM_SHRINK_SAME : NM_SHRINK_OTHER;
    return status;
}

/* Drops sessions, then shrinks those that are left, for as long as the time allows. */
static enum nm_status shrink_scenario(struct inquiry *inquiry, struct nm_scenario *scenario,
                                      const struct nm_player_config *config, struct nm_error *err)
{
    inquiry->deadline = nm_clock_seconds() + HISTORY_SECONDS;
    for (size_t run = scenario->count / 2; run > 0; run = run == 1 ? 0 : (run + 1) / 2) {
        for (size_t from = 0; from < scenario->count && run < scenario->count;) {
            if (nm_clock_seconds() > inquiry->deadline)
                return NM_OK;
            struct nm_scenario fewer = without(scenario, from, run, &inquiry->arena);
            NM_TRY(show(inquiry, &fewer, config, err));
            if (inquiry->symptom == NULL) {
                from += run;
                continue;
            }
            fewer.count = inquiry->showing.played;
            *scenario = fewer;
        }
    }
    struct session_search search = { inquiry, scenario, config, scenario->count };
    while (search.session-- > 0) {
        struct nm_case test = scenario->items[search.session];
        NM_TRY(nm_minimise(&test, (struct nm_shrink_oracle){ ask_scenario, &search },
                           &inquiry->arena, err));
        scenario->items[search.session] = test;
    }
    return NM_OK;
}

static struct nm_scenario with_history(struct inquiry *inquiry, size_t most)
{
    const struct nm_scenario *history = &inquiry->suspect->history;
    size_t dropped = history->count - NM_MIN(most, history->count);
    struct nm_scenario scenario = without(history, 0, dropped, &inquiry->arena);
    NM_ARENA_PUSH(&inquiry->arena, scenario, *inquiry->suspect->test);
    return scenario;
}

/* The cause may be a session that ended just before, or state that an earlier one left. */
static enum nm_status search_history(struct inquiry *inquiry, struct nm_scenario *scenario,
                                     struct nm_error *err)
{
    struct nm_player_config quick = inquiry->plain;
    quick.target.plain = false;
    *scenario = with_history(inquiry, SIZE_MAX);
    NM_TRY(show(inquiry, scenario, &quick, err));
    if (inquiry->symptom != NULL) {
        scenario->count = inquiry->showing.played;
        NM_TRY(shrink_scenario(inquiry, scenario, &quick, err));
        NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
    }
    if (inquiry->symptom != NULL)
        return NM_OK;

    /* A plain server is watched for a while after each session, which catches a late fault. */
    enum { RECENT = 16 };
    *scenario = with_history(inquiry, RECENT);
    NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
    if (inquiry->symptom == NULL)
        return NM_OK;
    scenario->count = inquiry->showing.played;
    NM_TRY(shrink_scenario(inquiry, scenario, &inquiry->plain, err));
    return show(inquiry, scenario, &inquiry->plain, err);
}

/* Leaves a symptom in the inquiry if some scenario shows one on a plain server. */
static enum nm_status find_scenario(struct inquiry *inquiry, struct nm_scenario *scenario,
                                    struct nm_error *err)
{
    const struct nm_suspect *suspect = inquiry->suspect;
    if (suspect->rerun != NULL) {
        *scenario = with_history(inquiry, 0);
        NM_TRY(nm_minimise(&scenario->items[0], (struct nm_shrink_oracle){ ask_executor, inquiry },
                           &inquiry->arena, err));
        NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
        if (inquiry->symptom != NULL || (suspect->kind == NM_HANG && suspect->history.count == 0))
            return NM_OK;
    }
    *scenario = with_history(inquiry, 0);
    NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
    if (inquiry->symptom == NULL)
        return suspect->history.count > 0 ? search_history(inquiry, scenario, err) : NM_OK;
    if (inquiry->symptom->kind == NM_HANG)
        return NM_OK;
    NM_TRY(shrink_scenario(inquiry, scenario, &inquiry->plain, err));
    NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
    if (inquiry->symptom != NULL)
        return NM_OK;
    *scenario = with_history(inquiry, 0);
    return show(inquiry, scenario, &inquiry->plain, err);
}

static enum nm_status store_confirmed(struct inquiry *inquiry, const struct nm_scenario *scenario,
                                      struct nm_error *err)
{
    struct nm_finding finding =
        nm_finding_of(&inquiry->showing.run, inquiry->symptom, &inquiry->arena);
    struct nm_recording recording = nm_recording_copy(&inquiry->showing.recording, &inquiry->arena);
    uint64_t signature = inquiry->symptom->signature;
    /* A hang takes seconds to show, each time. */
    uint64_t attempts = inquiry->symptom->kind == NM_HANG ? 1 : ATTEMPTS;
    finding.confirmed = true;
    finding.signature = inquiry->suspect->signature;
    for (finding.recurred = finding.attempts = 1; finding.attempts < attempts; finding.attempts++) {
        /* A server that we do not start may be gone for good by now; the finding stands. */
        inquiry->plain.seed++;
        if (show(inquiry, scenario, &inquiry->plain, err) != NM_OK)
            break;
        finding.recurred += nm_symptoms_find(&inquiry->showing.symptoms, signature) != NULL;
    }
    return nm_dossier_store(inquiry->triage->worker, &finding, scenario, &recording, err);
}

static enum nm_status store_unconfirmed(struct inquiry *inquiry, struct nm_error *err)
{
    enum { HISTORY_STORED = 16 };
    const struct nm_suspect *suspect = inquiry->suspect;
    struct nm_triage *triage = inquiry->triage;
    triage->unconfirmed++;
    if (suspect->as_seen == NULL)
        return NM_OK;
    size_t index = known_finding(triage, suspect->as_seen->id);
    triage->findings.items[index].hits++;
    struct nm_finding finding = *suspect->as_seen;
    finding.signature = suspect->signature;
    finding.attempts = 1;
    struct nm_scenario scenario = with_history(inquiry, HISTORY_STORED);
    return nm_dossier_store(triage->worker, &finding, &scenario, suspect->recording, err);
}

static enum nm_status inquire(struct inquiry *inquiry, bool *is_new, struct nm_error *err)
{
    struct nm_scenario scenario;
    enum nm_status status = find_scenario(inquiry, &scenario, err);
    if (status != NM_OK || inquiry->symptom == NULL) {
        /* Even if the server will not come back, what led up to that is worth having. */
        struct nm_error storing;
        enum nm_status stored = store_unconfirmed(inquiry, status == NM_OK ? err : &storing);
        return status != NM_OK ? status : stored;
    }
    struct nm_triage *triage = inquiry->triage;
    char id[NM_ID_SIZE];
    nm_symptom_id(inquiry->symptom, id);
    size_t index = known_finding(triage, id);
    struct nm_known_finding *known = &triage->findings.items[index];
    *nm_map_at(&triage->verdicts, inquiry->suspect->signature) = index + 1;
    known->hits++;
    *is_new = !known->confirmed;
    known->confirmed = true;
    return *is_new ? store_confirmed(inquiry, &scenario, err) : NM_OK;
}

enum nm_status nm_triage_examine(struct nm_triage *triage, const struct nm_suspect *suspect,
                                 bool *is_new, struct nm_error *err)
{
    struct inquiry inquiry = { triage, suspect, nm_plain_config(triage->server) };
    *is_new = false;
    enum nm_status status = inquire(&inquiry, is_new, err);
    nm_showing_free(&inquiry.showing);
    nm_arena_free(&inquiry.arena);
    return status;
}
