/* A method is a row that picks a part for each step of the one loop. */
#ifndef NM_ENGINE_METHOD_H
#define NM_ENGINE_METHOD_H

#include "mutate/mutate.h"
#include "plan/schedule.h"

/* For an option's value, in the order of the table. */
#define NM_METHOD_NAMES "auto|sfsnp|secfuzz|spfuzz|satfuzz"

/* The parts, as bits. The first are the levels of mutation: 1 << NM_LEVEL_HEAD and so on. */
enum {
    NM_PART_LEVELS = (1 << NM_LEVEL_COUNT) - 1,
    NM_PART_RULES = 1 << NM_LEVEL_COUNT,       /* directed cases for each rule */
    NM_PART_COMPARISONS = NM_PART_RULES << 1,  /* words that the server compares or holds */
    NM_PART_STACKING = NM_PART_RULES << 2,     /* several mutations a test, and a short suffix */
    NM_PART_TRIMMING = NM_PART_RULES << 3,     /* of the cases kept */
    NM_PART_YIELD = NM_PART_RULES << 4,        /* strategies are chosen by what they bring */
    NM_PART_SHARED_STATE = NM_PART_RULES << 5, /* a few tests share one running server */
    NM_PART_KEEP_CODE = NM_PART_RULES << 6,
    NM_PART_KEEP_STATES = NM_PART_RULES << 7,
    NM_PART_SWEEP = NM_PART_RULES << 8,    /* fixed values for each field */
    NM_PART_OPERANDS = NM_PART_RULES << 9, /* comparisons in the server's own code */
    NM_PART_SOLVING = NM_PART_RULES << 10,
    NM_PART_CLIMBING = NM_PART_RULES << 11,
    NM_PART_EDGES = NM_PART_RULES << 12,       /* as feedback, beside blocks */
    NM_PART_LOOPS = NM_PART_RULES << 13,       /* likewise, how often each turns */
    NM_PART_CONNECTIONS = NM_PART_RULES << 14, /* several in one test */
    NM_PART_SUITE = NM_PART_RULES << 15,       /* SFSNP's finite suite, in place of the loop */
};

struct nm_method {
    const char *name;
    enum nm_chooser chooser;
    unsigned parts;
    const char *filter; /* the default for --filter */
};

struct nm_method nm_method_at(unsigned index);

/* The bit of a part that a user may name. `levels_only` allows only the levels of mutation. */
NM_MUST_USE enum nm_status nm_method_part(const char *name, bool levels_only, unsigned *out,
                                          struct nm_error *err);

#endif
