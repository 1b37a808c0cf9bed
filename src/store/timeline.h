/* Lays the workers' lives on one time line, on which the pauses between runs take no time. */
#ifndef NM_STORE_TIMELINE_H
#define NM_STORE_TIMELINE_H

#include "store/layout.h"
#include "store/overview.h"

struct nm_life {
    const char *name;
    const struct nm_worker_file *file;
    bool in_last_run; /* no pause parts it from the youngest worker */
    double offset;    /* its first test, on the time line */
};

/* Sorts the lives, oldest first, and sets their in_last_run and offset. Sets the overview's
 * total.seconds and most_workers. */
void nm_timeline_lay_out(struct nm_life *lives, size_t count, struct nm_overview *overview);

/* Joins the workers' series into the overview's, which ends with its `now`. */
void nm_timeline_series(const struct nm_life *lives, size_t count, struct nm_arena *arena,
                        struct nm_overview *overview);

#endif
