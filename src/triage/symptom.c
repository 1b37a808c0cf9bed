#include "triage/symptom.h"

#include "fault/heap_fault.h"
#include "fault/site.h"
#include "fault/stack.h"

#include <inttypes.h>
#include <stdio.h>

const char *nm_finding_kind_name(enum nm_finding_kind kind)
{
    static const char *const names[] = { "crash", "hang", "memory", "accepted", "resource" };
    return names[kind];
}

/* The message with which the server's last silence began, or else the last one. */
static const struct nm_message *last_heard(const struct nm_run *run)
{
    size_t count = run->turn_count;
    while (count > 1 && run->turns[count - 1].reply == NULL &&
           run->turns[count - 2].reply == NULL && !run->turns[count - 2].message->silent)
        count--;
    return count > 0 ? run->turns[count - 1].message : NULL;
}

static void add_fault(struct nm_symptoms *out, enum nm_finding_kind kind,
                      const struct nm_fault *fault, const struct nm_run *run)
{
    const struct nm_message *after = fault->site == 0 ? last_heard(run) : NULL;
    uint64_t site = after != NULL ? nm_span_hash(nm_span_of_text(after->name), 0) : fault->site;
    if (out->count < NM_MAX_SYMPTOMS)
        out->items[out->count++] =
            (struct nm_symptom){ kind, nm_mix(site, kind), fault, .after = after };
}

void nm_symptoms_of(const struct nm_run *run, struct nm_symptoms *out)
{
    const struct nm_result *result = &run->result;
    out->count = 0;
    if (result->outcome == NM_OUTCOME_UNFAITHFUL)
        return;
    if (result->outcome != NM_OUTCOME_FINISHED)
        add_fault(out,
                  result->outcome == NM_OUTCOME_CRASHED ? NM_CRASH
                  : result->outcome == NM_OUTCOME_HUNG  ? NM_HANG
                                                        : NM_MEMORY,
                  &result->fault, run);
    for (size_t i = 0; i < result->later_fault_count; i++) {
        const struct nm_fault *fault = &result->later_faults[i];
        add_fault(out, fault->heap != NULL && fault->heap->is_resource ? NM_RESOURCE : NM_MEMORY,
                  fault, run);
    }

    const struct nm_acceptance *accepted = nm_judge_accepted(run->judge);
    if (accepted != NULL && out->count < NM_MAX_SYMPTOMS) {
        uint64_t rule = nm_span_hash(nm_span_of_text(accepted->rule->id), 0);
        uint64_t signature = nm_span_hash(nm_span_of_text(accepted->request->message->name), rule);
        out->items[out->count++] = (struct nm_symptom){ NM_ACCEPTED, signature, NULL, accepted };
    }
    /* A server most often writes all its replies in one place, so the message tells nothing apart.
     */
    const struct nm_wrong_replies *wrong = nm_judge_wrong_replies(run->judge);
    for (size_t i = 0; i < wrong->count && out->count < NM_MAX_SYMPTOMS; i++) {
        uint64_t signature = nm_span_hash(nm_span_of_text(wrong->items[i].rule->id), 0);
        out->items[out->count++] =
            (struct nm_symptom){ NM_ACCEPTED, signature, NULL, &wrong->items[i] };
    }
}

const struct nm_symptom *nm_symptoms_find(const struct nm_symptoms *symptoms, uint64_t signature)
{
    for (size_t i = 0; i < symptoms->count; i++)
        if (symptoms->items[i].signature == signature)
            return &symptoms->items[i];
    return NULL;
}

uint64_t nm_symptom_origin(const struct nm_symptom *symptom)
{
    bool has_frames = symptom->fault != NULL && symptom->fault->frame_count > 0;
    /* Every block may come from one wrapper of malloc. */
    return has_frames && symptom->kind != NM_RESOURCE ? nm_site_origin(symptom->fault)
                                                      : symptom->signature;
}

void nm_symptom_id(const struct nm_symptom *symptom, char id[NM_ID_SIZE])
{
    uint64_t hash = symptom->signature;
    if (symptom->fault != NULL && symptom->fault->frame_count > 0) {
        struct nm_arena arena = { 0 };
        struct nm_fault fault = nm_fault_with_source(symptom->fault, &arena);
        hash = nm_mix(nm_site_identity(&fault), symptom->kind);
        nm_arena_free(&arena);
    }
    snprintf(id, NM_ID_SIZE, "%08" PRIx32, (uint32_t)(hash >> 32));
}

const char *nm_symptom_title(const struct nm_symptom *symptom, struct nm_arena *arena)
{
    if (symptom->kind == NM_ACCEPTED)
        return nm_arena_format(arena,
                               symptom->accepted->rule->on_replies ? "reply to %s breaks rule %s"
                                                                   : "%s accepted against rule %s",
                               symptom->accepted->request->message->name,
                               symptom->accepted->rule->id);
    const struct nm_fault *fault = symptom->fault;
    const char *cause = fault->cause != NULL ? fault->cause : nm_finding_kind_name(symptom->kind);
    for (size_t i = 0; i < fault->frame_count; i++) {
        const struct nm_frame *frame = &fault->frames[i];
        if (frame->own && frame->function != NULL)
            return nm_arena_format(arena, "%s in %s", cause, frame->function);
        if (frame->own && frame->module != NULL)
            return nm_arena_format(arena, "%s in %s+0x%" PRIx64, cause, nm_path_name(frame->module),
                                   frame->offset);
    }
    return symptom->after != NULL
               ? nm_arena_format(arena, "%s after %s", cause, symptom->after->name)
               : nm_arena_format(arena, "%s", cause);
}
