/* The regions of the address space, as they were when the process was saved. */
#ifndef NM_SHIM_SESSION_MEMORY_REGIONS_H
#define NM_SHIM_SESSION_MEMORY_REGIONS_H

#include "shim.h"

struct nm_region {
    uintptr_t start, end;
    int protection;
    bool is_shared, is_anonymous;
    bool is_ours; /* what nearmiss shares with the server */
};

/* Takes one line of /proc/PID/maps. */
struct nm_region nm_parse_region(const char **text);

void nm_regions_start(void);
/* False when there are too many. */
bool nm_regions_save(void);
size_t nm_regions(const struct nm_region **out);

#endif
