/* What has been seen to run in one binary. */
#ifndef NM_COVER_METER_TALLY_H
#define NM_COVER_METER_TALLY_H

#include "cover/map/modules.h"

struct nm_tally {
    const char *path;
    const struct nm_module *module;
    bool *reached;    /* for each block */
    bool *taken;      /* for each edge */
    size_t abandoned; /* blocks too costly to watch further, whose other edges go unseen */
};

struct nm_ratio {
    size_t covered, total;
};

struct nm_counts {
    struct nm_ratio functions, blocks, edges;
};

/* Adds the tally's figures to the counts. */
void nm_tally_count(const struct nm_tally *tally, struct nm_counts *counts);

#endif
