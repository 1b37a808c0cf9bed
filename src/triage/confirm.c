#include "triage/confirm.h"

#include "base/clock.h"
#include "fault/heap_fault.h"
#include "triage/memcheck.h"
#include "triage/minimise.h"
#include "triage/overflow.h"
#include "triage/scrutiny.h"

#include <stdio.h>
#include <sys/resource.h>

enum { ATTEMPTS = 3, SHRINK_SECONDS = 10 };

/* Beside a campaign, shrinking takes a quarter of the core, for longer. */
enum { NICENESS_IN_BACKGROUND = 5, SHRINK_SECONDS_IN_BACKGROUND = 40 };

/* Where each trial is a row of runs, the last few bytes are not worth holding up other suspects. */
enum { SHRINK_SECONDS_BY_ROWS = 3 };

struct attempt {
    const struct nm_triage *triage;
    const struct nm_suspect *suspect;
    struct nm_confirmation *confirmation;
    struct nm_player_config plain;
    struct nm_showing showing;
    const struct nm_symptom *symptom; /* in the showing; NULL when it had none */
    unsigned ways;                    /* 0 for a plain server */
    double deadline;
    struct nm_arena arena;
};

/* Executors tell faults apart differently, so where the signature is not there any fault counts. */
static const struct nm_symptom *likeliest(const struct attempt *attempt)
{
    const struct nm_symptoms *symptoms = &attempt->showing.symptoms;
    const struct nm_symptom *same = nm_symptoms_find(symptoms, attempt->suspect->signature);
    if (same != NULL || attempt->suspect->kind == NM_ACCEPTED ||
        attempt->suspect->kind == NM_RESOURCE)
        return same;
    for (size_t i = 0; i < symptoms->count && symptoms->items[i].kind != NM_ACCEPTED; i++)
        if (symptoms->items[i].kind != NM_RESOURCE &&
            !nm_triage_is_excused(attempt->triage, &symptoms->items[i]))
            return &symptoms->items[i];
    return NULL;
}

static bool shows_known_finding(const struct attempt *attempt)
{
    char id[NM_ID_SIZE];
    nm_symptom_id(attempt->symptom, id);
    return nm_triage_has_confirmed(attempt->triage, id);
}

static bool is_out_of_time(const struct attempt *attempt)
{
    double now = nm_clock_seconds(), limit = attempt->confirmation->shrink_until;
    return now > attempt->deadline || (limit > 0 && now > limit);
}

/* With no wait for a late fault, and with sleeps cut short. */
static struct nm_player_config hasty(struct nm_player_config config)
{
    config.target.plain = false;
    return config;
}

static enum nm_status show(struct attempt *attempt, const struct nm_scenario *scenario,
                           const struct nm_player_config *config, struct nm_error *err)
{
    attempt->symptom = NULL;
    NM_TRY(nm_scenario_scrutinise(scenario, config, attempt->ways, &attempt->showing, err));
    attempt->symptom = likeliest(attempt);
    if (attempt->symptom != NULL)
        attempt->ways = attempt->showing.way;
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
    struct attempt *attempt;
    struct nm_scenario *scenario;
    const struct nm_player_config *config;
    size_t session;
};

static enum nm_status ask_scenario(void *context, const struct nm_case *candidate,
                                   enum nm_shrink_answer *answer, struct nm_error *err)
{
    struct session_search *search = context;
    *answer = NM_SHRINK_ENOUGH;
    if (is_out_of_time(search->attempt))
        return NM_OK;
    struct nm_case *place = &search->scenario->items[search->session], held = *place;
    *place = *candidate;
    enum nm_status status = show(search->attempt, search->scenario, search->config, err);
    *place = held;
    *answer = search->attempt->symptom != NULL ? NM_SHRINK_SAME : NM_SHRINK_OTHER;
    return status;
}

/* Drops sessions, then shrinks those that are left, for as long as the time allows. */
static enum nm_status shrink_scenario(struct attempt *attempt, struct nm_scenario *scenario,
                                      const struct nm_player_config *config, struct nm_error *err)
{
    bool is_in_background = attempt->confirmation->is_in_background;
    attempt->deadline = nm_clock_seconds() + (attempt->ways & (NM_WAY_FILLINGS | NM_WAY_LEAKS)
                                                  ? SHRINK_SECONDS_BY_ROWS
                                              : is_in_background ? SHRINK_SECONDS_IN_BACKGROUND
                                                                 : SHRINK_SECONDS);
    if (is_in_background && getpriority(PRIO_PROCESS, 0) < NICENESS_IN_BACKGROUND)
        setpriority(PRIO_PROCESS, 0, NICENESS_IN_BACKGROUND);
    for (size_t run = scenario->count / 2; run > 0; run = run == 1 ? 0 : (run + 1) / 2) {
        for (size_t from = 0; from < scenario->count && run < scenario->count;) {
            if (is_out_of_time(attempt))
                return NM_OK;
            struct nm_scenario fewer = without(scenario, from, run, &attempt->arena);
            NM_TRY(show(attempt, &fewer, config, err));
            if (attempt->symptom == NULL) {
                from += run;
                continue;
            }
            fewer.count = attempt->showing.played;
            *scenario = fewer;
        }
    }
    struct session_search search = { attempt, scenario, config, scenario->count };
    while (search.session-- > 0) {
        struct nm_case test = scenario->items[search.session];
        NM_TRY(nm_minimise(&test, (struct nm_shrink_oracle){ ask_scenario, &search },
                           &attempt->arena, err));
        scenario->items[search.session] = test;
    }
    return NM_OK;
}

static struct nm_scenario with_history(struct attempt *attempt, size_t most)
{
    const struct nm_scenario *history = &attempt->suspect->history;
    size_t dropped = history->count - NM_MIN(most, history->count);
    struct nm_scenario scenario = without(history, 0, dropped, &attempt->arena);
    NM_ARENA_PUSH(&attempt->arena, scenario, *attempt->suspect->test);
    return scenario;
}

/* The cause may be a session that ended just before, or state that an earlier one left. */
static enum nm_status search_history(struct attempt *attempt, struct nm_scenario *scenario,
                                     struct nm_error *err)
{
    struct nm_player_config quick = hasty(attempt->plain);
    *scenario = with_history(attempt, SIZE_MAX);
    NM_TRY(show(attempt, scenario, &quick, err));
    if (attempt->symptom != NULL && !shows_known_finding(attempt)) {
        scenario->count = attempt->showing.played;
        NM_TRY(shrink_scenario(attempt, scenario, &quick, err));
        NM_TRY(show(attempt, scenario, &attempt->plain, err));
    }
    if (attempt->symptom != NULL)
        return NM_OK;

    /* A plain server is watched for a while after each session, which catches a late fault. */
    enum { RECENT = 16 };
    *scenario = with_history(attempt, RECENT);
    NM_TRY(show(attempt, scenario, &attempt->plain, err));
    if (attempt->symptom == NULL || shows_known_finding(attempt))
        return NM_OK;
    scenario->count = attempt->showing.played;
    NM_TRY(shrink_scenario(attempt, scenario, &attempt->plain, err));
    return show(attempt, scenario, &attempt->plain, err);
}

/* Leaves a symptom in the attempt if some scenario shows one on a plain server. */
static enum nm_status find_scenario(struct attempt *attempt, struct nm_scenario *scenario,
                                    struct nm_error *err)
{
    const struct nm_suspect *suspect = attempt->suspect;
    if (suspect->shrunk != NULL) {
        *scenario = with_history(attempt, 0);
        scenario->items[0] = *suspect->shrunk;
        NM_TRY(show(attempt, scenario, &attempt->plain, err));
        if (attempt->symptom != NULL || (suspect->kind == NM_HANG && suspect->history.count == 0))
            return NM_OK;
    }
    *scenario = with_history(attempt, 0);
    NM_TRY(show(attempt, scenario, &attempt->plain, err));
    if (attempt->symptom == NULL)
        return suspect->history.count > 0 ? search_history(attempt, scenario, err) : NM_OK;
    if (attempt->symptom->kind == NM_HANG || shows_known_finding(attempt))
        return NM_OK;
    struct nm_player_config quick = hasty(attempt->plain);
    NM_TRY(show(attempt, scenario, &quick, err));
    NM_TRY(shrink_scenario(attempt, scenario, attempt->symptom ? &quick : &attempt->plain, err));
    NM_TRY(show(attempt, scenario, &attempt->plain, err));
    if (attempt->symptom != NULL)
        return NM_OK;
    *scenario = with_history(attempt, 0);
    return show(attempt, scenario, &attempt->plain, err);
}

/* The fault may depend on what the server draws when it starts, or on timing. Then each of the
 * cases that have shown it is another chance, on each fresh server. */
static enum nm_status search_by_chance(struct attempt *attempt, struct nm_scenario *scenario,
                                       struct nm_error *err)
{
    enum { MOST_SESSIONS = 400, PATIENT_SECONDS = 6 }; /* 400 all but surely show one of 1 in 50 */
    const struct nm_scenario *cases =
        nm_triage_sightings(attempt->triage, attempt->suspect->signature);
    if (cases == NULL || attempt->suspect->as_seen == NULL ||
        nm_executor_traits(attempt->plain.target.executor)->is_remote)
        return NM_OK;
    /* With few cases, more may be about to come. */
    attempt->deadline = nm_clock_seconds() + (double)NM_MIN(cases->count, PATIENT_SECONDS);
    uint64_t *attempts = &attempt->confirmation->attempts;
    while (attempt->symptom == NULL && *attempts < MOST_SESSIONS && !is_out_of_time(attempt)) {
        struct nm_player_config brisk = attempt->plain;
        brisk.seed = ++attempt->plain.seed;
        brisk.target.expects_no_late_fault = true;
        NM_TRY(show(attempt, cases, &brisk, err));
        *attempts += attempt->showing.played - (attempt->symptom != NULL);
    }
    if (attempt->symptom != NULL)
        *scenario = without(&(struct nm_scenario){ &cases->items[attempt->showing.played - 1], 1 },
                            0, 0, &attempt->arena);
    return NM_OK;
}

/* What a plain server showed. It outlasts the showing, since a fault may not come again. */
struct exhibit {
    struct nm_scenario scenario;
    struct nm_finding finding;
    struct nm_recording recording;
    struct nm_case as_sent;
    enum nm_finding_kind kind;
    uint64_t signature;
    unsigned ways;
};

static struct exhibit exhibit_of(struct attempt *attempt, const struct nm_scenario *scenario)
{
    struct nm_finding finding =
        nm_finding_of(&attempt->showing.run, attempt->symptom, &attempt->arena);
    finding.build = nm_finding_build(&finding, nm_showing_build(&attempt->showing));
    return (struct exhibit){ *scenario,
                             finding,
                             nm_recording_copy(&attempt->showing.recording, &attempt->arena),
                             nm_case_copy(&attempt->arena, &attempt->showing.run.as_sent),
                             attempt->symptom->kind,
                             attempt->symptom->signature,
                             attempt->ways };
}

/* Even a seeming smash may be the caller's view of a damaged frame pointer. A server that we do not
 * start has no stack to tell by. A damaged pointer may also lead into the heap guard's fences. */
static bool may_be_overflow(const struct attempt *attempt)
{
    const struct nm_symptom *symptom = attempt->symptom;
    if (symptom->kind == NM_MEMORY)
        return symptom->fault->heap != NULL && symptom->fault->heap->may_be_stray;
    return (symptom->kind == NM_CRASH || symptom->kind == NM_HANG) && symptom->fault->site != 0;
}

/* Addresses differ from start to start, so a small overflow does harm only at times. */
static enum nm_status show_until_harm(struct attempt *attempt, const struct nm_scenario *scenario,
                                      struct nm_error *err)
{
    enum { MOST_ATTEMPTS = 20, PATIENT_SECONDS = 5 };
    double deadline = nm_clock_seconds() + PATIENT_SECONDS;
    for (size_t tries = 1;; tries++) {
        NM_TRY(show(attempt, scenario, &attempt->plain, err));
        if (attempt->symptom != NULL || tries == MOST_ATTEMPTS ||
            (tries >= ATTEMPTS && nm_clock_seconds() > deadline))
            return NM_OK;
    }
}

/* Replaces the exhibit if its fault is a matter of length, and a longer value smashes the stack. */
static enum nm_status complete_overflow(struct attempt *attempt, struct exhibit *exhibit,
                                        struct nm_error *err)
{
    size_t earlier = exhibit->scenario.count - 1;
    struct nm_scenario scenario = without(&exhibit->scenario, earlier, 1, &attempt->arena);
    NM_ARENA_PUSH(&attempt->arena, scenario, exhibit->scenario.items[earlier]);
    struct nm_case *last = &scenario.items[scenario.count - 1];
    struct nm_overflow_probes probes;
    if (!nm_overflow_probes(last, &attempt->arena, &probes))
        return NM_OK;
    bool smashes = false;
    attempt->ways = 0;
    for (size_t i = 0; i < NM_OVERFLOW_LENGTHS && !smashes; i++) {
        *last = probes.longer[i];
        NM_TRY(show(attempt, &scenario, &attempt->plain, err));
        if (attempt->symptom != NULL && attempt->symptom->signature == exhibit->signature &&
            (exhibit->kind == NM_HANG || attempt->symptom->fault->is_smash))
            return NM_OK;
        smashes = attempt->symptom != NULL && attempt->symptom->kind == NM_CRASH &&
                  attempt->symptom->fault->is_smash;
    }
    if (!smashes)
        return NM_OK;
    struct exhibit smash = exhibit_of(attempt, &scenario);
    attempt->ways = exhibit->ways;
    if (exhibit->ways != 0) {
        /* A misuse of the heap that comes before the smash is a fault of its own. */
        NM_TRY(show(attempt, &scenario, &attempt->plain, err));
        if (attempt->symptom != NULL && attempt->symptom->signature == exhibit->signature)
            return NM_OK;
    }
    struct nm_case longer = *last;
    *last = probes.filled;
    NM_TRY(show_until_harm(attempt, &scenario, err));
    *last = longer;
    if (attempt->symptom != NULL)
        *exhibit = smash;
    return NM_OK;
}

static enum nm_status store_confirmed(struct attempt *attempt, const struct exhibit *exhibit,
                                      struct nm_error *err)
{
    const struct nm_scenario *scenario = &exhibit->scenario;
    struct nm_finding finding = exhibit->finding;
    /* A hang takes seconds to show, each time. */
    uint64_t attempts = exhibit->kind == NM_HANG ? 1 : ATTEMPTS;
    attempt->ways = exhibit->ways;
    finding.confirmed = true;
    finding.signature = attempt->suspect->signature;
    finding.first_test = attempt->suspect->first_test;
    for (finding.recurred = finding.attempts = 1; finding.attempts < attempts; finding.attempts++) {
        /* A server that we do not start may be gone for good by now; the finding stands. */
        attempt->plain.seed++;
        if (show(attempt, scenario, &attempt->plain, err) != NM_OK)
            break;
        finding.recurred +=
            nm_symptoms_find(&attempt->showing.symptoms, exhibit->signature) != NULL;
    }
    finding.attempts += attempt->confirmation->attempts;
    return nm_evidence_store(attempt->triage->worker, &finding, scenario, &exhibit->recording,
                             &exhibit->as_sent, err);
}

enum nm_status nm_store_unconfirmed(const struct nm_triage *triage,
                                    const struct nm_suspect *suspect, uint64_t attempts,
                                    struct nm_error *err)
{
    enum { HISTORY_STORED = 16 };
    struct attempt attempt = { triage, suspect };
    struct nm_finding finding = *suspect->as_seen;
    finding.signature = suspect->signature;
    finding.first_test = suspect->first_test;
    finding.attempts = NM_MAX(attempts, 1);
    struct nm_scenario scenario = with_history(&attempt, HISTORY_STORED);
    enum nm_status status = nm_evidence_store(triage->worker, &finding, &scenario,
                                              suspect->recording, &(struct nm_case){ 0 }, err);
    nm_arena_free(&attempt.arena);
    return status;
}

static enum nm_status give_up(struct attempt *attempt, struct nm_error *err)
{
    const struct nm_suspect *suspect = attempt->suspect;
    struct nm_confirmation *confirmation = attempt->confirmation;
    if (suspect->as_seen == NULL || suspect->is_from_snapshot)
        return NM_OK;
    snprintf(confirmation->id, sizeof confirmation->id, "%s", suspect->as_seen->id);
    return nm_store_unconfirmed(attempt->triage, suspect, confirmation->attempts, err);
}

/* What the heap guard has reported is shown under it, and else on a plain server. A crash that a
 * plain server does not have may come of the guard's filling, where memory is misused. */
static enum nm_status find_in_some_way(struct attempt *attempt, struct nm_scenario *scenario,
                                       struct nm_error *err)
{
    const struct nm_suspect *suspect = attempt->suspect;
    attempt->ways = suspect->ways;
    NM_TRY(find_scenario(attempt, scenario, err));
    if (attempt->symptom != NULL || suspect->as_seen == NULL || suspect->kind == NM_HANG ||
        !attempt->plain.target.heap.is_wanted)
        return NM_OK;
    attempt->ways = suspect->ways != 0 ? 0 : NM_WAY_END_FENCED | NM_WAY_START_FENCED;
    *scenario = with_history(attempt, 0);
    NM_TRY(show(attempt, scenario, &attempt->plain, err));
    if (attempt->symptom != NULL && !shows_known_finding(attempt))
        NM_TRY(find_scenario(attempt, scenario, err));
    if (attempt->symptom == NULL)
        attempt->ways = suspect->ways;
    return NM_OK;
}

/* Adds Memcheck's opinion to a finding that needed the guard. What the guard has caught in the act
 * stands in any case; a crash under it, or bytes that follow its filling, may have other causes. */
static bool is_borne_out(struct attempt *attempt, struct exhibit *exhibit)
{
    const struct nm_heap_fault *heap = attempt->symptom->fault->heap;
    if (exhibit->kind == NM_RESOURCE)
        return true;
    const char *note;
    enum nm_opinion opinion =
        nm_ask_memcheck(&exhibit->scenario, attempt->plain, &attempt->showing.run,
                        attempt->symptom->fault, &attempt->arena, &note);
    exhibit->finding.cause =
        nm_arena_format(&attempt->arena, "%s\n\n%s", exhibit->finding.cause, note);
    return heap == NULL ? opinion == NM_OPINION_AGREES
                        : !heap->is_inferred || opinion != NM_OPINION_DISAGREES;
}

static enum nm_status confirm(struct attempt *attempt, struct nm_error *err)
{
    struct nm_scenario scenario;
    enum nm_status status = find_in_some_way(attempt, &scenario, err);
    attempt->confirmation->attempts = attempt->symptom == NULL;
    if (status == NM_OK && attempt->symptom == NULL)
        status = search_by_chance(attempt, &scenario, err);
    if (status != NM_OK || attempt->symptom == NULL) {
        /* Even if the server will not come back, what led up to that is worth having. */
        struct nm_error storing;
        enum nm_status stored = give_up(attempt, status == NM_OK ? err : &storing);
        return status != NM_OK ? status : stored;
    }
    struct exhibit exhibit = exhibit_of(attempt, &scenario);
    bool is_new = !shows_known_finding(attempt);
    bool is_doubted = exhibit.ways != 0 && is_new && !is_borne_out(attempt, &exhibit);
    /* The exhibit stands even if the server will not start again. */
    if (is_new && may_be_overflow(attempt))
        (void)complete_overflow(attempt, &exhibit, err);
    if (is_doubted && exhibit.ways != 0)
        return give_up(attempt, err);
    snprintf(attempt->confirmation->id, sizeof attempt->confirmation->id, "%s", exhibit.finding.id);
    attempt->confirmation->confirmed = true;
    return nm_triage_has_confirmed(attempt->triage, exhibit.finding.id)
               ? NM_OK
               : store_confirmed(attempt, &exhibit, err);
}

void nm_confirm(const struct nm_triage *triage, const struct nm_suspect *suspect,
                struct nm_confirmation *confirmation)
{
    struct attempt attempt = { triage, suspect, confirmation, nm_plain_config(triage->server) };
    attempt.plain.messages = &confirmation->messages;
    confirmation->status = confirm(&attempt, &confirmation->error);
    nm_showing_free(&attempt.showing);
    nm_arena_free(&attempt.arena);
}
