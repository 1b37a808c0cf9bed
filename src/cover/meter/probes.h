/* The traps in one binary: putting them into a process, and what it means when one fires. */
#ifndef NM_COVER_METER_PROBES_H
#define NM_COVER_METER_PROBES_H

#include "cover/detour/x86_detours.h"
#include "cover/meter/tally.h"
#include "cover/meter/x86_stopped.h"

struct nm_probes {
    struct nm_tally tally;
    struct nm_detours detours;
    bool *called;        /* for each block that ends in a call: it was made */
    uint16_t *steps;     /* for each block: those spent on its edges */
    uint8_t *first_byte; /* for each block, once the detours are in */
};

/* A binary in a process. `memory` is a descriptor of /proc/PID/mem. */
struct nm_placement {
    struct nm_probes *probes;
    uint64_t bias;
    uint64_t area; /* 0 until the probes are installed */
};

/* What to do about a trap that fired. */
struct nm_trap_action {
    uint8_t byte;      /* what belongs in its place */
    bool needed_here;  /* step over it, and put it back */
    bool needed_later; /* leave it in the processes that this one was forked from */
};

/* The path and the module must outlive the probes. */
NM_MUST_USE enum nm_status nm_probes_new(const char *path, const struct nm_module *module,
                                         struct nm_probes **out, struct nm_error *err);
void nm_probes_free(struct nm_probes *probes);

/* Fills the area, which the process has mapped, and plants traps for all that is not yet seen. */
NM_MUST_USE bool nm_probes_install(const struct nm_placement *placement, int memory);

/* The area of an installation in this process or one that it was forked from; 0 for none. */
uint64_t nm_probes_find_area(const struct nm_placement *placement, int memory);

/* Records what the task's breakpoint shows. False when it is not one of these. */
NM_MUST_USE bool nm_probes_fired(const struct nm_placement *placement, int memory,
                                 const struct nm_stopped *task, struct nm_trap_action *out);

/* Records the edge, if it is one, from the instruction that a task stepped over to where it is. */
void nm_probes_stepped(const struct nm_placement *placement, uint64_t from, uint64_t to);

/* These are false when the process has gone, or has nothing at the address. */
bool nm_memory_read(int memory, uint64_t address, void *out, size_t size);
bool nm_memory_write(int memory, uint64_t address, struct nm_span bytes);
bool nm_memory_write_byte(int memory, uint64_t address, uint8_t byte);

#endif
