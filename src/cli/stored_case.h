/* A stored case, with the description and the server that it is to be played with. */
#ifndef NM_CLI_STORED_CASE_H
#define NM_CLI_STORED_CASE_H

#include "cli/command.h"
#include "store/overview.h"
#include "triage/refusal.h"
#include "triage/scenario.h"

/* Start with { args, command }. Neighbouring cases share what is loaded for the first. */
struct nm_case_loader {
    const struct nm_args *args;
    const struct nm_command *command;

    struct nm_scenario scenario;    /* the case, after the history that a finding brings */
    struct nm_player_config server; /* a plain one */
    unsigned ways;                  /* in which it is to be shown; see triage/scrutiny.h */

    const char *path; /* of the case */
    struct nm_store *store;
    struct nm_overview overview; /* once it is needed */
    struct nm_protocol *protocol;
    uint64_t protocol_key;
    bool has_target;
    struct nm_buffer text;
    struct nm_arena arena;
};

/* `path` is a case, or a finding's folder. The scenario lasts until the next call. */
NM_MUST_USE enum nm_status nm_case_load(struct nm_case_loader *loader, const char *path,
                                        struct nm_error *err);

/* What the campaign of the case that was loaded last knows of it. It lasts until the next load. */
struct nm_precedent nm_case_precedent(struct nm_case_loader *loader);

void nm_case_loader_free(struct nm_case_loader *loader);

#endif
