#include "triage/triage.h"

#include "base/clock.h"
#include "triage/background.h"
#include "triage/minimise.h"

#include <stdio.h>

enum {
    SHRINK_COST = 1500000, /* microseconds for each symptom */
    LEAST_SHRINK_TRIALS = 24,
    MOST_AT_ONCE = 2,
    MOST_SIGHTINGS = 24, /* of a fault: with so many, one of 1 in 50 recurs every other start */
    MOST_SIGHTED = 64,
    DOUBT_SECONDS = 60,
    LAST_SECONDS = 5, /* for shrinking, once the campaign is over */
};

static const uint64_t harmless = UINT64_MAX;

/* A suspect that waits for its confirmation. */
struct nm_pending {
    struct nm_suspect suspect;
    struct nm_arena arena;
    uint64_t hits, attempts;
    size_t cases_tried; /* of its sightings, by the confirmation in the background */
    double doubted_at;
    struct nm_background background; /* zeroes until it has begun */
};

static void free_pending(struct nm_pending *pending)
{
    nm_background_free(&pending->background);
    nm_arena_free(&pending->arena);
    free(pending);
}

void nm_triage_free(struct nm_triage *triage)
{
    for (size_t i = 0; i < triage->pending.count; i++)
        free_pending(triage->pending.items[i]);
    for (size_t i = 0; i < triage->doubts.count; i++)
        free_pending(triage->doubts.items[i]);
    free(triage->doubts.items);
    free(triage->pending.items);
    free(triage->findings.items);
    nm_map_free(&triage->verdicts);
    nm_map_free(&triage->misses);
    nm_map_free(&triage->first_tests);
    nm_arena_free(&triage->arena);
}

static size_t place_of(const struct nm_triage *triage, const char *id)
{
    for (size_t i = 0; i < triage->findings.count; i++)
        if (strcmp(triage->findings.items[i].id, id) == 0)
            return i;
    return NM_NOT_FOUND;
}

static size_t known_finding(struct nm_triage *triage, const char *id)
{
    size_t place = place_of(triage, id);
    if (place != NM_NOT_FOUND)
        return place;
    struct nm_known_finding known = { 0 };
    snprintf(known.id, sizeof known.id, "%s", id);
    NM_PUSH(triage->findings, known);
    return triage->findings.count - 1;
}

void nm_triage_adopt(struct nm_triage *triage, const struct nm_finding *finding)
{
    size_t index = known_finding(triage, finding->id);
    triage->findings.items[index].confirmed |= nm_finding_stands(finding);
    if (nm_finding_stands(finding))
        *nm_map_at(&triage->verdicts, finding->signature) = index + 1;
}

bool nm_triage_has_confirmed(const struct nm_triage *triage, const char *id)
{
    size_t place = place_of(triage, id);
    return place != NM_NOT_FOUND && triage->findings.items[place].confirmed;
}

bool nm_triage_is_excused(const struct nm_triage *triage, const struct nm_symptom *symptom)
{
    const uint64_t *verdict = nm_map_find(&triage->verdicts, nm_symptom_origin(symptom));
    return verdict != NULL && *verdict == harmless;
}

void nm_triage_excuse(struct nm_triage *triage, const struct nm_symptom *symptom)
{
    uint64_t *verdict = nm_map_at(&triage->verdicts, nm_symptom_origin(symptom));
    if (*verdict == 0) {
        *verdict = harmless;
        NM_ARENA_PUSH(&triage->arena, triage->baseline, nm_symptom_title(symptom, &triage->arena));
    }
}

static bool is_power_of_four(uint64_t count)
{
    return (count & (count - 1)) == 0 && (count & 0x5555555555555555U) != 0;
}

struct nm_scenario *nm_triage_sightings(const struct nm_triage *triage, uint64_t signature)
{
    for (size_t i = 0; i < triage->sightings.count; i++)
        if (triage->sightings.items[i].signature == signature)
            return &triage->sightings.items[i].cases;
    return NULL;
}

static void add_sighting(struct nm_triage *triage, uint64_t signature, const struct nm_case *test)
{
    if (nm_triage_sightings(triage, signature) == NULL && triage->sightings.count < MOST_SIGHTED)
        NM_ARENA_PUSH(&triage->arena, triage->sightings, (struct nm_sightings){ signature });
    struct nm_scenario *cases = nm_triage_sightings(triage, signature);
    if (cases != NULL && cases->count < MOST_SIGHTINGS)
        NM_ARENA_PUSH(&triage->arena, *cases, nm_case_copy(&triage->arena, test));
}

static struct nm_pending *pending_for(const struct nm_triage *triage, uint64_t signature)
{
    for (size_t i = 0; i < triage->pending.count; i++)
        if (triage->pending.items[i]->suspect.signature == signature)
            return triage->pending.items[i];
    return NULL;
}

bool nm_triage_wants(struct nm_triage *triage, const struct nm_symptom *symptom,
                     const struct nm_case *test)
{
    if (nm_triage_is_excused(triage, symptom) ||
        (triage->shrinking != NULL && triage->shrinking->signature == symptom->signature))
        return false;
    const uint64_t *verdict = nm_map_find(&triage->verdicts, symptom->signature);
    /* With no site to go by, any fault may hide behind a known one. */
    bool is_vague = symptom->fault != NULL && symptom->fault->site == 0;
    if (verdict == NULL && symptom->kind != NM_HANG && symptom->kind != NM_ACCEPTED)
        add_sighting(triage, symptom->signature, test);
    struct nm_pending *pending = is_vague ? NULL : pending_for(triage, symptom->signature);
    if (pending != NULL) {
        pending->hits++;
        return false;
    }
    if (verdict == NULL || is_vague) {
        uint64_t seen = ++*nm_map_at(&triage->misses, symptom->signature);
        if (seen <= 2 || is_power_of_four(seen))
            return true;
    }
    if (verdict != NULL)
        triage->findings.items[*verdict - 1].hits++;
    return false;
}

bool nm_triage_is_first_sight(const struct nm_triage *triage, const struct nm_symptom *symptom)
{
    return nm_map_find(&triage->verdicts, symptom->signature) == NULL &&
           *nm_map_find(&triage->misses, symptom->signature) == 1;
}

struct shrinking {
    const struct nm_suspect *suspect;
    uint64_t trials, cost;
};

static enum nm_status ask_executor(void *context, const struct nm_case *candidate,
                                   enum nm_shrink_answer *answer, struct nm_error *err)
{
    struct shrinking *shrinking = context;
    const struct nm_suspect *suspect = shrinking->suspect;
    /* A case that is only slow would take up the whole limit in each trial. */
    bool has_tried_enough = shrinking->trials++ >= LEAST_SHRINK_TRIALS || suspect->kind == NM_HANG;
    if (has_tried_enough && shrinking->cost >= SHRINK_COST) {
        *answer = NM_SHRINK_ENOUGH;
        return NM_OK;
    }
    struct nm_run run;
    struct nm_symptoms symptoms;
    NM_TRY(suspect->rerun(suspect->context, candidate, &run, err));
    nm_symptoms_of(&run, &symptoms);
    shrinking->cost += run.result.cost;
    *answer = nm_symptoms_find(&symptoms, suspect->signature) ? NM_SHRINK_SAME : NM_SHRINK_OTHER;
    return NM_OK;
}

static enum nm_status shrink_on_executor(struct nm_pending *pending, struct nm_error *err)
{
    struct nm_case *test = NM_NEW(&pending->arena, struct nm_case, 1);
    struct shrinking shrinking = { &pending->suspect };
    *test = *pending->suspect.test;
    pending->suspect.shrunk = test;
    return nm_minimise(test, (struct nm_shrink_oracle){ ask_executor, &shrinking }, &pending->arena,
                       err);
}

static enum nm_status take_confirmation(struct nm_triage *triage, const struct nm_pending *pending,
                                        const struct nm_confirmation *confirmation,
                                        struct nm_error *err)
{
    if (triage->server.messages != NULL)
        *triage->server.messages += confirmation->messages;
    if (confirmation->id[0] != '\0') {
        size_t index = known_finding(triage, confirmation->id);
        struct nm_known_finding *known = &triage->findings.items[index];
        known->hits += pending->hits;
        if (confirmation->confirmed)
            *nm_map_at(&triage->verdicts, pending->suspect.signature) = index + 1;
        if (confirmation->confirmed && !known->confirmed && pending->suspect.credit != NULL)
            ++*pending->suspect.credit;
        known->confirmed |= confirmation->confirmed;
    }
    if (confirmation->status != NM_OK)
        *err = confirmation->error;
    return confirmation->status;
}

void nm_triage_add(struct nm_triage *triage, const struct nm_suspect *suspect,
                   struct nm_arena *arena)
{
    struct nm_pending *pending = nm_alloc(1, sizeof *pending);
    *pending = (struct nm_pending){ *suspect, *arena, .hits = 1 };
    *arena = (struct nm_arena){ 0 };
    uint64_t *first = nm_map_at(&triage->first_tests, suspect->signature);
    if (*first == 0)
        *first = suspect->first_test + 1;
    pending->suspect.first_test = *first - 1;
    NM_PUSH(triage->pending, pending);
}

bool nm_triage_has_news(const struct nm_triage *triage)
{
    return triage->examined < triage->pending.count;
}

/* A snapshot shows less of the stack than a fresh server, so its id may not be the one that the
 * fault gets if it is confirmed later. It therefore waits a while before it is stored. */
static bool keeps_in_doubt(struct nm_triage *triage, struct nm_pending *pending,
                           const struct nm_confirmation *confirmation)
{
    if (confirmation->confirmed || !pending->suspect.is_from_snapshot ||
        pending->suspect.as_seen == NULL)
        return false;
    for (size_t i = 0; i < triage->doubts.count; i++) {
        struct nm_pending *earlier = triage->doubts.items[i];
        if (earlier->suspect.signature == pending->suspect.signature) {
            earlier->hits += pending->hits;
            earlier->attempts += pending->attempts + confirmation->attempts;
            return false;
        }
    }
    pending->attempts += confirmation->attempts;
    pending->doubted_at = nm_clock_seconds();
    NM_PUSH(triage->doubts, pending);
    return true;
}

static enum nm_status store_doubts(struct nm_triage *triage, double since, struct nm_error *err)
{
    while (triage->doubts.count > 0 && triage->doubts.items[0]->doubted_at <= since) {
        struct nm_pending **first = triage->doubts.items, *doubt = *first;
        if (nm_map_find(&triage->verdicts, doubt->suspect.signature) == NULL) {
            NM_TRY(nm_store_unconfirmed(triage, &doubt->suspect, doubt->attempts, err));
            size_t index = known_finding(triage, doubt->suspect.as_seen->id);
            triage->findings.items[index].hits += doubt->hits;
        }
        free_pending(doubt);
        memmove(first, first + 1, --triage->doubts.count * sizeof(struct nm_pending *));
    }
    return NM_OK;
}

static enum nm_status close_pending(struct nm_triage *triage, size_t index,
                                    const struct nm_confirmation *confirmation,
                                    struct nm_error *err)
{
    struct nm_pending **place = &triage->pending.items[index];
    enum nm_status status = take_confirmation(triage, *place, confirmation, err);
    if (!keeps_in_doubt(triage, *place, confirmation))
        free_pending(*place);
    memmove(place, place + 1, (--triage->pending.count - index) * sizeof(struct nm_pending *));
    triage->examined--;
    return status;
}

enum nm_status nm_triage_examine(struct nm_triage *triage, struct nm_error *err)
{
    while (nm_triage_has_news(triage)) {
        size_t index = triage->examined++;
        struct nm_pending *pending = triage->pending.items[index];
        triage->shrinking = &pending->suspect;
        enum nm_status status = pending->suspect.rerun ? shrink_on_executor(pending, err) : NM_OK;
        triage->shrinking = NULL;
        NM_TRY(status);
        if (triage->confirms_in_background) {
            NM_TRY(nm_triage_attend(triage, err));
        } else {
            struct nm_confirmation confirmation = { 0 };
            nm_confirm(triage, &pending->suspect, &confirmation);
            NM_TRY(close_pending(triage, index, &confirmation, err));
        }
    }
    return NM_OK;
}

static size_t count_sightings(const struct nm_triage *triage, const struct nm_pending *pending)
{
    const struct nm_scenario *cases = nm_triage_sightings(triage, pending->suspect.signature);
    return cases != NULL ? cases->count : 0;
}

/* It did not recur, but many more cases have shown it meanwhile. */
static bool deserves_another_try(const struct nm_triage *triage, const struct nm_pending *pending)
{
    const struct nm_confirmation *confirmation = pending->background.confirmation;
    return confirmation->status == NM_OK && !confirmation->confirmed &&
           count_sightings(triage, pending) > 2 * pending->cases_tried;
}

enum nm_status nm_triage_attend(struct nm_triage *triage, struct nm_error *err)
{
    for (size_t i = 0; i < NM_MIN(triage->examined, MOST_AT_ONCE);) {
        struct nm_pending *pending = triage->pending.items[i];
        struct nm_background *background = &pending->background;
        if (background->confirmation == NULL) {
            pending->cases_tried = count_sightings(triage, pending);
            NM_TRY(nm_background_start(background, triage, &pending->suspect, err));
        }
        background->confirmation->shrink_until = triage->shrink_until;
        if (!nm_background_has_ended(background)) {
            i++;
        } else if (deserves_another_try(triage, pending)) {
            pending->attempts += background->confirmation->attempts;
            nm_background_free(background);
        } else {
            NM_TRY(close_pending(triage, i, background->confirmation, err));
        }
    }
    return store_doubts(triage, nm_clock_seconds() - DOUBT_SECONDS, err);
}

enum nm_status nm_triage_finish(struct nm_triage *triage, struct nm_error *err)
{
    triage->shrink_until = nm_clock_seconds() + LAST_SECONDS;
    /* The executor may be what failed, so these go to a fresh server as they are. */
    for (size_t i = triage->examined; i < triage->pending.count; i++)
        triage->pending.items[i]->suspect.rerun = NULL;
    NM_TRY(nm_triage_examine(triage, err));
    while (triage->pending.count > 0) {
        NM_TRY(nm_triage_attend(triage, err));
        nanosleep(&(struct timespec){ .tv_nsec = 5000000 }, NULL);
    }
    return store_doubts(triage, nm_clock_seconds(), err);
}
