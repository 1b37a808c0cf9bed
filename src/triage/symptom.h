/* What went wrong in a run, as far as it can be told without confirming it. */
#ifndef NM_TRIAGE_SYMPTOM_H
#define NM_TRIAGE_SYMPTOM_H

#include "play/player.h"

enum nm_finding_kind { NM_CRASH, NM_HANG, NM_MEMORY, NM_ACCEPTED, NM_RESOURCE, NM_FINDING_KINDS };

enum { NM_MAX_SYMPTOMS = 16, NM_ID_SIZE = 13 };

/* Lasts as long as its run. */
struct nm_symptom {
    enum nm_finding_kind kind;
    uint64_t signature;                   /* equal for the same fault, on one build */
    const struct nm_fault *fault;         /* NULL for NM_ACCEPTED */
    const struct nm_acceptance *accepted; /* only for NM_ACCEPTED */
    const struct nm_message *after;       /* tells apart faults that have no stack; or NULL */
};

struct nm_symptoms {
    struct nm_symptom items[NM_MAX_SYMPTOMS]; /* faults first */
    size_t count;
};

void nm_symptoms_of(const struct nm_run *run, struct nm_symptoms *out);

/* The one with this signature, or NULL. */
const struct nm_symptom *nm_symptoms_find(const struct nm_symptoms *symptoms, uint64_t signature);

const char *nm_finding_kind_name(enum nm_finding_kind kind);

/* Equal for symptoms at one place in the code, whatever led there. */
uint64_t nm_symptom_origin(const struct nm_symptom *symptom);

/* The id of its finding. This reads the server's files, so it is not for every test. */
void nm_symptom_id(const struct nm_symptom *symptom, char id[NM_ID_SIZE]);

/* One line: "SIGSEGV in parse_path". */
const char *nm_symptom_title(const struct nm_symptom *symptom, struct nm_arena *arena);

#endif
