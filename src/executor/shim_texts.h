/* Follows the code that a server runs. The library shares that of every program and library that
 * might matter, and analysing all of it would take too long. So a text that no listening process
 * vouches for only gets a tripwire on each function, and is covered once one is hit. */
#ifndef NM_EXECUTOR_SHIM_TEXTS_H
#define NM_EXECUTOR_SHIM_TEXTS_H

#include "executor/shim_breakpoints.h"

/* All zeroes, but for the first two members, is one that has seen no text. */
struct nm_shim_texts {
    struct nm_breakpoints *breakpoints;
    struct nm_coverage *coverage;
    const struct nm_binary *binaries[NM_MAX_TEXTS]; /* NULL where it could not be read */
    uint32_t count;                                 /* of the texts that have been opened */
    bool is_settled[NM_MAX_TEXTS];                  /* covered, or given up */
};

/* Tells the library what the user has added and removed. */
NM_MUST_USE enum nm_status nm_shim_texts_name(struct nm_shared *shared, struct nm_names added,
                                              struct nm_names removed, struct nm_error *err);

/* Reads the files of the texts that are new. False when there is none. */
bool nm_shim_texts_open(struct nm_shim_texts *texts, struct nm_server *server);

/* After a start, and after nm_shim_texts_open: covers what listens, and watches the rest. */
void nm_shim_texts_start(struct nm_shim_texts *texts, struct nm_server *server);

/* After a session's hits have been taken. True when the session ran, or may have run, code that is
 * only now watched. */
bool nm_shim_texts_follow(struct nm_shim_texts *texts, struct nm_server *server);

#endif
