/* What a worker has done. Every count starts from zero with each worker, a resumed or replaced one
 * too, and covers only its own tests: the overview adds them up. A NULL text is read back as "". */
#ifndef NM_STORE_STATS_H
#define NM_STORE_STATS_H

#include "base/file.h"

struct nm_class_stats {
    const char *name;
    const char *example; /* one such reply, escaped */
    uint64_t hits;
};

/* Between two reply classes, or between two states of the description. */
struct nm_transition_stats {
    const char *from, *message, *to;
    uint64_t hits;
};

struct nm_state_stats {
    const char *name;
    bool reached;        /* by a valid session */
    const char *refusal; /* if not: the reply that barred the way, escaped */
    uint64_t hits;
};

struct nm_rule_stats {
    const char *id, *source, *text;
    uint64_t covered;  /* tests that broke this rule alone */
    uint64_t violated; /* tests that broke it at all */
    const char *cause; /* why it is not covered yet */
};

struct nm_strategy_stats {
    const char *name;
    uint64_t tests, cost, kept, findings;
};

struct nm_finding_stats {
    const char *id;
    uint64_t hits;
    bool ignored; /* by --ignore */
};

/* In a bitmap, bit i % 8 of byte i / 8 says that block or edge i has been reached. */
struct nm_covered_file {
    const char *path;
    uint64_t identity; /* of the build, and of our analysis of it */
    uint64_t total;    /* blocks, or an AFL++ build's edges */
    struct nm_span reached, edges;
};

enum { NM_MOST_COVERED_FILES = 256 };

struct nm_coverage_stats {
    const char *source;    /* breakpoints, afl or none */
    uint64_t identity;     /* of the binaries */
    struct nm_span bitmap; /* in older campaigns, which list no files */
    uint64_t from_valid_sessions, total;
    NM_ARRAY(struct nm_covered_file) files;
};

uint64_t nm_bitmap_count(struct nm_span bitmap);

/* A branch that has gone only one way. Whatever is unknown is empty or 0. */
struct nm_blocker_stats {
    const char *module, *function, *file;
    uint64_t offset, line;
    uint64_t behind;             /* unreached blocks that it shuts off */
    const char *wanted;          /* by the comparison */
    bool is_string;              /* that is a string, which was given to the call */
    bool looks_up;               /* and most likely the name of a setting */
    const char *call, *variable; /* where the compared value comes from */
    bool was_probed, moves;      /* its operands have been seen; they have varied */
    const char *message;         /* a type that reaches it */
    struct nm_names mentions;    /* strings in the code behind it */
};

/* Reports list so many. Their advice draws on the smaller ones too. */
enum { NM_LISTED_BLOCKERS = 20 };

struct nm_stats {
    double seconds; /* since this worker's first test */
    uint64_t tests, messages;
    uint64_t invalid;                 /* tests that drew a rejection, no reply or a close */
    uint64_t filtered;                /* cases that the filter dropped */
    uint64_t audited, stable;         /* kept cases run again, and those that agreed */
    uint64_t imported, imported_used; /* other workers' cases, and those mutated here since */
    uint64_t suite_done;              /* by this worker */
    uint64_t suite_total;             /* for all workers; 0 unless the campaign is a finite suite */
    bool only_before_login;           /* none was given, and the default one was refused */
    const char *executor, *executor_reason;
    struct nm_coverage_stats coverage;
    NM_ARRAY(struct nm_class_stats) classes;
    NM_ARRAY(struct nm_transition_stats) transitions;
    NM_ARRAY(struct nm_state_stats) states;     /* the description's, its first state first */
    NM_ARRAY(struct nm_transition_stats) steps; /* the description's machine, for drawing */
    NM_ARRAY(struct nm_rule_stats) rules;
    NM_ARRAY(struct nm_strategy_stats) strategies;
    NM_ARRAY(struct nm_finding_stats) findings;
    NM_ARRAY(struct nm_blocker_stats) blockers; /* the largest first */
    struct nm_names warnings;
    struct nm_names baseline_reports; /* Memcheck's, and leaks, that valid sessions cause too */
};

/* A point of the time series, which the store takes from the statistics as they are saved. */
struct nm_stats_point {
    double seconds;
    uint64_t tests, coverage, rules_covered, rules_violated, states;
};

/* The figures as they stand. */
struct nm_stats_point nm_stats_point_of(const struct nm_stats *stats);

#endif
