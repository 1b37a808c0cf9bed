#include "engine/stages/stage.h"

extern const struct nm_stage_kind nm_valid_stage, nm_spares_stage, nm_heap_stage, nm_mutants_stage,
    nm_imports_stage, nm_suite_stage, nm_sweep_stage, nm_compare_stage, nm_rules_stage,
    nm_havoc_stage, nm_company_stage, nm_solve_stage, nm_climb_stage, nm_blockers_stage,
    nm_advice_stage, nm_audit_stage;

const struct nm_stage_kind *const nm_stage_kinds[] = {
    &nm_valid_stage,    /* valid sessions */
    &nm_heap_stage,     /* faults that raise no signal */
    &nm_mutants_stage,  /* a real client's, mutated in flight */
    &nm_spares_stage,   /* the valid sessions that the opening left */
    &nm_imports_stage,  /* other workers' cases */
    &nm_suite_stage,    /* a finite suite */
    &nm_sweep_stage,    /* fixed values for each field */
    &nm_compare_stage,  /* what the server compares our bytes with */
    &nm_solve_stage,    /* operands that are worked out from our bytes */
    &nm_climb_stage,    /* counters and state variables */
    &nm_rules_stage,    /* cases that break one rule */
    &nm_havoc_stage,    /* random mutations */
    &nm_company_stage,  /* several connections at once */
    &nm_blockers_stage, /* what shuts off the most code */
    &nm_advice_stage,   /* warnings */
    &nm_audit_stage,    /* kept cases, on a fresh server */
    NULL,
};
