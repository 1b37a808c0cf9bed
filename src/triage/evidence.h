/* A finding as people get it: the conversation, the stack, and the files of its folder. */
#ifndef NM_TRIAGE_EVIDENCE_H
#define NM_TRIAGE_EVIDENCE_H

#include "store/worker.h"
#include "triage/scenario.h"

/* The run's plain text as escaped lines: "> " was sent, "< " received, and others are notes. */
struct nm_names nm_transcript(const struct nm_run *run, struct nm_arena *arena);

/* Fills in what the symptom and its run say. The caller adds how it was confirmed. */
struct nm_finding nm_finding_of(const struct nm_run *run, const struct nm_symptom *symptom,
                                struct nm_arena *arena);

/* The server's build, with the files on the finding's stack: a worker or a plug-in may have been
 * loaded only later. 0 stays 0. */
uint64_t nm_finding_build(const struct nm_finding *finding, uint64_t server_build);

/* Appends the cause and the stack, as text for a terminal or report.txt. */
void nm_finding_print_cause(const struct nm_finding *finding, struct nm_buffer *out);

/* Stores the finding, with its cases, report, capture and script. */
NM_MUST_USE enum nm_status nm_evidence_store(struct nm_worker *worker,
                                             const struct nm_finding *finding,
                                             const struct nm_scenario *scenario,
                                             const struct nm_recording *recording,
                                             const struct nm_case *as_sent, struct nm_error *err);

/* Records new facts about the finding stored under `id`, in its report too. Its cases stay. */
NM_MUST_USE enum nm_status nm_evidence_revise(const struct nm_store *store, const char *id,
                                              const struct nm_finding *finding,
                                              const struct nm_scenario *scenario,
                                              struct nm_error *err);

#endif
