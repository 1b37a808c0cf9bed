/* The kept cases, in memory, with what the server made of each. All zeroes is an empty corpus. */
#ifndef NM_PLAN_CORPUS_H
#define NM_PLAN_CORPUS_H

#include "base/arena.h"
#include "base/rng.h"
#include "plan/yield.h"

struct nm_case;

/* Why a case was kept. */
enum nm_merit {
    NM_MERIT_NONE,
    NM_MERIT_TRANSITION,
    NM_MERIT_RULE,
    NM_MERIT_CODE,
    NM_MERIT_VALID,
};

/* One message of a case, as it was played. */
struct nm_visit {
    uint32_t message;  /* its type */
    uint32_t from, to; /* in the learned machine */
    bool invalid;      /* it drew a rejection, no reply or a close */
    bool ended;
};

struct nm_entry {
    const struct nm_case *steps;
    const char *name; /* of its file */
    const struct nm_visit *visits;
    size_t length; /* of visits: the messages that were sent */
    size_t focus;  /* the message that brought what was new */
    enum nm_merit merit;
    size_t new_code; /* blocks; 0 where it brought only an edge or a loop count */
    size_t prospect; /* blocks behind the comparisons that input moves, and it comes closest to */
    struct nm_yield yield; /* of the tests made from it */
    bool harms;            /* the server, which then may do anything */
    bool imported;         /* from another worker, and not yet mutated here */
};

/* A message of a kept case. Those before it are the prefix, and those after it the suffix. */
struct nm_place {
    uint32_t entry, step;
};

struct nm_places {
    struct nm_place *items;
    size_t count, capacity;
};

struct nm_corpus {
    NM_ARRAY(struct nm_entry) entries;
    NM_ARRAY(struct nm_places) by_message; /* each message of a valid case; the focus of others */
    struct nm_places valid;
    struct nm_arena arena; /* for the cases too */
};

void nm_corpus_free(struct nm_corpus *corpus);

/* Copies the name and the visits, of which there is at least one. Gives the entry's index. */
uint32_t nm_corpus_add(struct nm_corpus *corpus, const struct nm_entry *entry);

/* Some place that holds a message of this type; false when there is none. */
bool nm_corpus_pick(const struct nm_corpus *corpus, uint32_t message, struct nm_rng *rng,
                    struct nm_place *out);

#endif
