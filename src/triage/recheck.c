#include "triage/recheck.h"

#include "base/log.h"
#include "message/case_file.h"
#include "store/overview.h"
#include "triage/scrutiny.h"

#include <errno.h>
#include <inttypes.h>

enum {
    MOST_RUNS = 2000,  /* enough for a fault of 1 in 300 */
    WATCHED_RUNS = 9,  /* as many as a fault that always shows is given */
    MOST_REFUSALS = 3, /* beyond the runs that did reach the message */
};

/* The chance that we accept of calling a fault fixed that is still there. */
static const double doubt = 0.002;

struct recheck {
    const struct nm_store *store;
    struct nm_player_config plain;
    uint64_t build; /* of the server; 0 where that cannot be told */
    struct nm_names ids;
    struct nm_worker *worker; /* NULL until a new finding needs one */
    struct nm_showing showing;
    struct nm_arena arena;
};

/* One stored finding, as its case is run. */
struct trial {
    struct nm_finding finding;
    bool is_damaged; /* then only its id is known */
    struct nm_scenario scenario;
    uint64_t reached, refused; /* runs that did not show it */

    struct nm_finding shown; /* its id is NULL unless the finding has shown */
    struct nm_finding other; /* the same, for a new fault that the case runs into */
    struct nm_recording other_recording;
    struct nm_case other_as_sent;
};

/* How many runs in a row must not show a fault that has shown in so many of so many. */
static uint64_t runs_needed(uint64_t recurred, uint64_t attempts)
{
    /* A few attempts say little of the rate, so each miss counts as one more of them. This is
     * Laplace's rule of succession. */
    double misses = (double)(attempts - NM_MIN(recurred, attempts)), chance = 1;
    uint64_t runs = 0;
    for (; chance > doubt && runs < MOST_RUNS; runs++)
        chance *= (misses + (double)runs + 1) / (misses + (double)recurred + (double)runs + 2);
    return runs;
}

static enum nm_status read_case(struct recheck *recheck, struct trial *trial, const char *name,
                                bool *is_missing, struct nm_error *err)
{
    struct nm_arena *arena = &recheck->arena;
    const char *path = nm_arena_format(arena, "%s/findings/%s/%s", nm_store_path(recheck->store),
                                       trial->finding.id, name);
    struct nm_buffer text = { 0 };
    int errnum = nm_finding_read_file(recheck->store, trial->finding.id, name, &text);
    struct nm_span kept = nm_arena_copy(arena, nm_buffer_span(&text));
    nm_buffer_free(&text);
    *is_missing = errnum == ENOENT;
    if (errnum != 0)
        return nm_fail(err, NM_BAD_INPUT, "%s: %s", path, strerror(errnum));
    struct nm_case test;
    NM_TRY(nm_case_read(arena, recheck->plain.protocol, path, kept, &test, err));
    NM_ARENA_PUSH(arena, trial->scenario, test);
    return NM_OK;
}

static enum nm_status read_scenario(struct recheck *recheck, struct trial *trial,
                                    struct nm_error *err)
{
    bool is_missing = false;
    for (size_t number = 1; !is_missing; number++) {
        const char *name = nm_arena_format(&recheck->arena, "history-%zu", number);
        if (read_case(recheck, trial, name, &is_missing, err) != NM_OK && !is_missing)
            return NM_BAD_INPUT;
    }
    return read_case(recheck, trial, "case", &is_missing, err);
}

/* The last step that the server got when the fault showed must get there now, and the steps before
 * it must go as well as they did. */
static bool has_reached_message(const struct trial *trial, const struct nm_showing *showing)
{
    const struct nm_run *run = &showing->run;
    const struct nm_names *replies = &trial->finding.replies;
    size_t steps = trial->scenario.items[trial->scenario.count - 1].steps.count;
    steps = replies->count > 0 ? NM_MIN(replies->count, steps) : steps;
    if (showing->played < trial->scenario.count || run->turn_count < steps ||
        (run->greeting != NULL && run->greeting->verdict == NM_VERDICT_REJECT))
        return false;
    for (size_t i = 0; i + 1 < steps; i++) {
        const struct nm_turn *turn = &run->turns[i];
        enum nm_verdict verdict = turn->reply != NULL ? turn->reply->verdict : NM_VERDICT_UNKNOWN;
        bool is_as_before = replies->count > 0 ? strcmp(nm_turn_class(turn), replies->items[i]) == 0
                                               : verdict != NM_VERDICT_REJECT && !turn->ended;
        if (verdict != NM_VERDICT_ACCEPT && !is_as_before)
            return false;
    }
    return true;
}

/* "SIGSEGV in parse", or "SIGSEGV in server" where a title gives only an address. */
static struct nm_span gist_of(const char *title)
{
    struct nm_span text = nm_span_of_text(title);
    return nm_span_slice(text, 0, nm_span_find(text, NM_SPAN("+0x")));
}

/* The same case, ending in the same way in the same function, shows the same fault: the statement
 * has been edited, the server has no symbols, or the id is of an earlier version. */
static bool resembles(const struct trial *trial, const struct nm_finding *seen)
{
    const struct nm_finding *stored = &trial->finding;
    return !trial->is_damaged && strcmp(seen->kind, stored->kind) == 0 &&
           nm_span_equal(gist_of(seen->title), gist_of(stored->title));
}

/* Memcheck has something to say of most sessions, and the campaign knows which of that is noise. */
static bool is_harm(const struct nm_symptom *symptom)
{
    return symptom->kind == NM_CRASH || symptom->kind == NM_HANG ||
           (symptom->kind == NM_MEMORY &&
            nm_span_find(symptom->fault->report, NM_SPAN("Sanitizer")) != NM_NOT_FOUND);
}

static void take_in_symptom(struct recheck *recheck, struct trial *trial,
                            const struct nm_symptom *symptom)
{
    struct nm_finding seen = nm_finding_of(&recheck->showing.run, symptom, &recheck->arena);
    seen.signature = symptom->signature;
    seen.confirmed = true;
    seen.build = nm_finding_build(&seen, recheck->build);
    if (strcmp(seen.id, trial->finding.id) == 0 ||
        (trial->shown.id == NULL && !trial->finding.fixed && resembles(trial, &seen))) {
        trial->shown = seen;
    } else if (trial->other.id == NULL && is_harm(symptom)) {
        trial->other = seen;
        trial->other_recording = nm_recording_copy(&recheck->showing.recording, &recheck->arena);
        trial->other_as_sent = nm_case_copy(&recheck->arena, &recheck->showing.run.as_sent);
    }
    trial->other.recurred += trial->other.id != NULL && strcmp(trial->other.id, seen.id) == 0;
}

/* A finding that does not stand has no rate to go by, and is only looked for. */
static uint64_t runs_for(const struct nm_finding *finding)
{
    return nm_finding_stands(finding) ? runs_needed(finding->recurred, finding->attempts) : 1;
}

/* Most of a plain run is the wait for a late fault. One that has cut its session short is not late,
 * so a rare one need not take minutes. */
static bool may_hurry(const struct trial *trial)
{
    const struct nm_names *replies = &trial->finding.replies;
    return trial->reached >= WATCHED_RUNS && replies->count > 0 &&
           strcmp(replies->items[replies->count - 1], "closed") == 0;
}

static enum nm_status run_trial(struct recheck *recheck, struct trial *trial, struct nm_error *err)
{
    for (uint64_t needed = runs_for(&trial->finding);
         trial->reached < needed && trial->refused < trial->reached + MOST_REFUSALS;) {
        recheck->plain.seed++;
        struct nm_player_config config = recheck->plain;
        config.target.plain = !may_hurry(trial) || nm_ways_for_finding(&trial->finding) != 0;
        NM_TRY(nm_scenario_scrutinise(&trial->scenario, &config,
                                      nm_ways_for_finding(&trial->finding), &recheck->showing,
                                      err));
        for (size_t i = 0; i < recheck->showing.symptoms.count; i++)
            take_in_symptom(recheck, trial, &recheck->showing.symptoms.items[i]);
        if (trial->shown.id != NULL)
            break;
        ++*(has_reached_message(trial, &recheck->showing) ? &trial->reached : &trial->refused);
    }
    return NM_OK;
}

static enum nm_status store_other(struct recheck *recheck, struct trial *trial,
                                  struct nm_error *err)
{
    if (recheck->worker == NULL)
        NM_TRY(nm_worker_open(recheck->store, &recheck->worker, err));
    struct nm_overview overview = { 0 };
    enum nm_status status = nm_overview_read(&overview, recheck->store, err);
    trial->other.first_test = overview.total.tests;
    nm_overview_free(&overview);
    NM_TRY(status);
    trial->other.attempts = trial->reached + trial->refused + (trial->shown.id != NULL);
    trial->other.recurred = NM_MIN(trial->other.recurred, trial->other.attempts);
    NM_ARENA_PUSH(&recheck->arena, recheck->ids, trial->other.id);
    return nm_evidence_store(recheck->worker, &trial->other, &trial->scenario,
                             &trial->other_recording, &trial->other_as_sent, err);
}

/* Its stack and conversation are now those of this build, and its past stays with it. */
static enum nm_status keep_open(struct recheck *recheck, struct trial *trial, struct nm_error *err)
{
    const struct nm_finding *old = &trial->finding;
    struct nm_finding now = trial->shown;
    now.found = old->found;
    now.first_test = old->first_test;
    now.recurred = old->recurred + 1;
    now.attempts = old->attempts + trial->reached + 1;
    now.former_ids = old->former_ids;
    if (strcmp(now.id, old->id) != 0 && nm_names_have(&recheck->ids, now.id)) {
        /* Another finding has that id, and each keeps its own case. */
        now.id = old->id;
        now.id_version = old->id_version;
    }
    if (strcmp(now.id, old->id) == 0) {
        now.version_0_id = old->version_0_id;
    } else {
        nm_note("finding %s has the id %s now: %s", old->id, now.id, now.title);
        NM_ARENA_PUSH(&recheck->arena, now.former_ids, old->id);
        NM_ARENA_PUSH(&recheck->arena, recheck->ids, now.id);
        /* Where the id has changed with the code, only its owner can say that it is still known. */
        if (old->id_version == 0 && strcmp(now.title, old->title) == 0)
            now.version_0_id = old->id;
    }
    if (old->fixed)
        nm_note("finding %s is open again: %s", now.id, now.title);
    return nm_evidence_revise(recheck->store, old->id, &now, &trial->scenario, err);
}

static enum nm_status note_absence(struct recheck *recheck, struct trial *trial,
                                   struct nm_error *err)
{
    struct nm_finding *finding = &trial->finding;
    bool is_gone = trial->reached >= runs_for(finding);
    if (nm_finding_stands(finding) && is_gone) {
        nm_note("finding %s is fixed, since %" PRIu64 " runs did not show it: %s", finding->id,
                trial->reached, finding->title);
        finding->fixed = true;
    } else if (nm_finding_stands(finding)) {
        nm_warn("finding %s stays open: its case is refused or held back before the message that "
                "mattered, so "
                "it is not known to be fixed; replay it to see where",
                finding->id);
    }
    finding->build = is_gone ? nm_finding_build(finding, recheck->build) : 0;
    finding->signature = 0; /* on this build it could be another fault's */
    return nm_evidence_revise(recheck->store, finding->id, finding, &trial->scenario, err);
}

static enum nm_status recheck_finding(struct recheck *recheck, const char *id, struct nm_error *err)
{
    struct trial trial = { 0 };
    struct nm_error damage; /* of finding.json: the overview names that */
    trial.is_damaged =
        nm_finding_read(recheck->store, id, &recheck->arena, &trial.finding, &damage) != NM_OK;
    if (trial.is_damaged)
        trial.finding = (struct nm_finding){ .id = id };
    if (read_scenario(recheck, &trial, &damage) != NM_OK) {
        nm_warn("finding %s is damaged, and cannot be run again: %s", id, damage.text);
        return NM_OK;
    }
    if (recheck->build != 0 &&
        trial.finding.build == nm_finding_build(&trial.finding, recheck->build))
        return NM_OK;
    NM_TRY(run_trial(recheck, &trial, err));
    if (trial.is_damaged && trial.shown.id != NULL)
        nm_warn("finding %s was damaged, and has been made anew from its case", id);
    if (trial.other.id != NULL)
        NM_TRY(store_other(recheck, &trial, err));
    if (trial.shown.id != NULL)
        return keep_open(recheck, &trial, err);
    return trial.is_damaged ? NM_OK : note_absence(recheck, &trial, err);
}

enum nm_status nm_recheck_findings(const struct nm_store *store, struct nm_player_config server,
                                   struct nm_error *err)
{
    struct recheck recheck = { store, nm_plain_config(server) };
    recheck.ids = nm_finding_ids(store, &recheck.arena);
    size_t count = recheck.ids.count;
    enum nm_status status = NM_OK;
    if (count > 0) {
        status = nm_player_open(&recheck.plain, &recheck.showing.player, err);
        recheck.build = status == NM_OK ? nm_showing_build(&recheck.showing) : 0;
    }
    for (size_t i = 0; i < count && status == NM_OK; i++)
        status = recheck_finding(&recheck, recheck.ids.items[i], err);
    nm_showing_free(&recheck.showing);
    nm_worker_close(recheck.worker);
    nm_arena_free(&recheck.arena);
    return status;
}
