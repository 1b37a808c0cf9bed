#include "triage/inquiry.h"

#include "base/clock.h"
#include "triage/minimise.h"
#include "triage/overflow.h"

#include <stdio.h>
#include <sys/resource.h>

enum { ATTEMPTS = 3, SHRINK_SECONDS = 10 };

/* Beside a campaign, shrinking takes a quarter of the core, for longer. */
enum { NICENESS_ASIDE = 5, SHRINK_SECONDS_ASIDE = 40 };

struct inquiry {
    const struct nm_triage *triage;
    const struct nm_suspect *suspect;
    struct nm_ruling *ruling;
    struct nm_player_config plain;
    struct nm_showing showing;
    const struct nm_symptom *symptom; /* in the showing; NULL when it had none */
    double deadline;
    struct nm_arena arena;
};

/* Executors tell faults apart differently, so where the signature is not there any fault counts. */
static const struct nm_symptom *likeliest(const struct inquiry *inquiry)
{
    const struct nm_symptoms *symptoms = &inquiry->showing.symptoms;
    const struct nm_symptom *same = nm_symptoms_find(symptoms, inquiry->suspect->signature);
    if (same != NULL || inquiry->suspect->kind == NM_ACCEPTED)
        return same;
    for (size_t i = 0; i < symptoms->count && symptoms->items[i].kind != NM_ACCEPTED; i++)
        if (!nm_triage_is_excused(inquiry->triage, &symptoms->items[i]))
            return &symptoms->items[i];
    return NULL;
}

static bool shows_known_finding(const struct inquiry *inquiry)
{
    char id[NM_ID_SIZE];
    nm_symptom_id(inquiry->symptom, id);
    return nm_triage_has_confirmed(inquiry->triage, id);
}

static bool is_out_of_time(const struct inquiry *inquiry)
{
    double now = nm_clock_seconds(), limit = inquiry->ruling->shrink_until;
    return now > inquiry->deadline || (limit > 0 && now > limit);
}

/* With no wait for a late fault, and with sleeps cut short. */
static struct nm_player_config hasty(struct nm_player_config config)
{
    config.target.plain = false;
    return config;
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
    if (is_out_of_time(search->inquiry))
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
    bool is_aside = inquiry->ruling->is_aside;
    inquiry->deadline = nm_clock_seconds() + (is_aside ? SHRINK_SECONDS_ASIDE : SHRINK_SECONDS);
    if (is_aside && getpriority(PRIO_PROCESS, 0) < NICENESS_ASIDE)
        setpriority(PRIO_PROCESS, 0, NICENESS_ASIDE);
    for (size_t run = scenario->count / 2; run > 0; run = run == 1 ? 0 : (run + 1) / 2) {
        for (size_t from = 0; from < scenario->count && run < scenario->count;) {
            if (is_out_of_time(inquiry))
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
    struct nm_player_config quick = hasty(inquiry->plain);
    *scenario = with_history(inquiry, SIZE_MAX);
    NM_TRY(show(inquiry, scenario, &quick, err));
    if (inquiry->symptom != NULL && !shows_known_finding(inquiry)) {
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
    if (inquiry->symptom == NULL || shows_known_finding(inquiry))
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
    if (suspect->shrunk != NULL) {
        *scenario = with_history(inquiry, 0);
        scenario->items[0] = *suspect->shrunk;
        NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
        if (inquiry->symptom != NULL || (suspect->kind == NM_HANG && suspect->history.count == 0))
            return NM_OK;
    }
    *scenario = with_history(inquiry, 0);
    NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
    if (inquiry->symptom == NULL)
        return suspect->history.count > 0 ? search_history(inquiry, scenario, err) : NM_OK;
    if (inquiry->symptom->kind == NM_HANG || shows_known_finding(inquiry))
        return NM_OK;
    struct nm_player_config quick = hasty(inquiry->plain);
    NM_TRY(show(inquiry, scenario, &quick, err));
    NM_TRY(shrink_scenario(inquiry, scenario, inquiry->symptom ? &quick : &inquiry->plain, err));
    NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
    if (inquiry->symptom != NULL)
        return NM_OK;
    *scenario = with_history(inquiry, 0);
    return show(inquiry, scenario, &inquiry->plain, err);
}

/* What a plain server showed. It outlasts the showing, since a fault may not come again. */
struct exhibit {
    struct nm_scenario scenario;
    struct nm_finding finding;
    struct nm_recording recording;
    enum nm_finding_kind kind;
    uint64_t signature;
};

static struct exhibit exhibit_of(struct inquiry *inquiry, const struct nm_scenario *scenario)
{
    return (struct exhibit){
        *scenario, nm_finding_of(&inquiry->showing.run, inquiry->symptom, &inquiry->arena),
        nm_recording_copy(&inquiry->showing.recording, &inquiry->arena), inquiry->symptom->kind,
        inquiry->symptom->signature
    };
}

/* Even a seeming smash may be the caller's view of a damaged frame pointer. A server that we do not
 * start has no stack to tell by. */
static bool may_be_overflow(const struct inquiry *inquiry)
{
    const struct nm_symptom *symptom = inquiry->symptom;
    return (symptom->kind == NM_CRASH || symptom->kind == NM_HANG) && symptom->fault->site != 0;
}

/* Addresses differ from start to start, so a small overflow does harm only at times. */
static enum nm_status show_until_harm(struct inquiry *inquiry, const struct nm_scenario *scenario,
                                      struct nm_error *err)
{
    enum { MOST_ATTEMPTS = 20, PATIENT_SECONDS = 5 };
    double deadline = nm_clock_seconds() + PATIENT_SECONDS;
    for (size_t attempt = 1;; attempt++) {
        NM_TRY(show(inquiry, scenario, &inquiry->plain, err));
        if (inquiry->symptom != NULL || attempt == MOST_ATTEMPTS ||
            (attempt >= ATTEMPTS && nm_clock_seconds() > deadline))
            return NM_OK;
    }
}

/* Replaces the exhibit if its fault is a matter of length, and a longer value smashes the stack. */
static enum nm_status complete_overflow(struct inquiry *inquiry, struct exhibit *exhibit,
                                        struct nm_error *err)
{
    size_t earlier = exhibit->scenario.count - 1;
    struct nm_scenario scenario = without(&exhibit->scenario, earlier, 1, &inquiry->arena);
    NM_ARENA_PUSH(&inquiry->arena, scenario, exhibit->scenario.items[earlier]);
    struct nm_case *last = &scenario.items[scenario.count - 1];
    struct nm_overflow_probes probes;
    if (!nm_overflow_probes(last, &inquiry->arena, &probes))
        return NM_OK;
    bool smashes = false;
    for (size_t i = 0; i < NM_OVERFLOW_LENGTHS && !smashes; i++) {
        *last = probes.longer[i];
        NM_TRY(show(inquiry, &scenario, &inquiry->plain, err));
        if (inquiry->symptom != NULL && inquiry->symptom->signature == exhibit->signature &&
            (exhibit->kind == NM_HANG || inquiry->symptom->fault->is_smash))
            return NM_OK;
        smashes = inquiry->symptom != NULL && inquiry->symptom->kind == NM_CRASH &&
                  inquiry->symptom->fault->is_smash;
    }
    if (!smashes)
        return NM_OK;
    struct exhibit smash = exhibit_of(inquiry, &scenario);
    struct nm_case longer = *last;
    *last = probes.filled;
    NM_TRY(show_until_harm(inquiry, &scenario, err));
    *last = longer;
    if (inquiry->symptom != NULL)
        *exhibit = smash;
    return NM_OK;
}

static enum nm_status store_confirmed(struct inquiry *inquiry, const struct exhibit *exhibit,
                                      struct nm_error *err)
{
    const struct nm_scenario *scenario = &exhibit->scenario;
    struct nm_finding finding = exhibit->finding;
    /* A hang takes seconds to show, each time. */
    uint64_t attempts = exhibit->kind == NM_HANG ? 1 : ATTEMPTS;
    finding.confirmed = true;
    finding.signature = inquiry->suspect->signature;
    for (finding.recurred = finding.attempts = 1; finding.attempts < attempts; finding.attempts++) {
        /* A server that we do not start may be gone for good by now; the finding stands. */
        inquiry->plain.seed++;
        if (show(inquiry, scenario, &inquiry->plain, err) != NM_OK)
            break;
        finding.recurred +=
            nm_symptoms_find(&inquiry->showing.symptoms, exhibit->signature) != NULL;
    }
    return nm_dossier_store(inquiry->triage->worker, &finding, scenario, &exhibit->recording, err);
}

static enum nm_status store_unconfirmed(struct inquiry *inquiry, struct nm_error *err)
{
    enum { HISTORY_STORED = 16 };
    const struct nm_suspect *suspect = inquiry->suspect;
    if (suspect->as_seen == NULL)
        return NM_OK;
    snprintf(inquiry->ruling->id, sizeof inquiry->ruling->id, "%s", suspect->as_seen->id);
    struct nm_finding finding = *suspect->as_seen;
    finding.signature = suspect->signature;
    finding.attempts = 1;
    struct nm_scenario scenario = with_history(inquiry, HISTORY_STORED);
    return nm_dossier_store(inquiry->triage->worker, &finding, &scenario, suspect->recording, err);
}

static enum nm_status inquire(struct inquiry *inquiry, struct nm_error *err)
{
    struct nm_scenario scenario;
    enum nm_status status = find_scenario(inquiry, &scenario, err);
    if (status != NM_OK || inquiry->symptom == NULL) {
        /* Even if the server will not come back, what led up to that is worth having. */
        struct nm_error storing;
        enum nm_status stored = store_unconfirmed(inquiry, status == NM_OK ? err : &storing);
        return status != NM_OK ? status : stored;
    }
    struct exhibit exhibit = exhibit_of(inquiry, &scenario);
    /* The exhibit stands even if the server will not start again. */
    if (may_be_overflow(inquiry) && !shows_known_finding(inquiry))
        (void)complete_overflow(inquiry, &exhibit, err);
    snprintf(inquiry->ruling->id, sizeof inquiry->ruling->id, "%s", exhibit.finding.id);
    inquiry->ruling->confirmed = true;
    return nm_triage_has_confirmed(inquiry->triage, exhibit.finding.id)
               ? NM_OK
               : store_confirmed(inquiry, &exhibit, err);
}

void nm_inquire(const struct nm_triage *triage, const struct nm_suspect *suspect,
                struct nm_ruling *ruling)
{
    struct inquiry inquiry = { triage, suspect, ruling, nm_plain_config(triage->server) };
    inquiry.plain.messages = &ruling->messages;
    ruling->status = inquire(&inquiry, &ruling->error);
    nm_showing_free(&inquiry.showing);
    nm_arena_free(&inquiry.arena);
}
