/* What the tracer does to a stopped task in our library's place. */
#ifndef NM_EXECUTOR_LIVE_X86_TRACED_H
#define NM_EXECUTOR_LIVE_X86_TRACED_H

#include "cover/meter/x86_stopped.h"
#include "shim/machine_x86_64.h"
#include "shim/shared.h"

struct nm_mapping_task {
    struct nm_stopped saved;
    uint64_t stub;
    long replaced;
};

/* At its exec: has it map that part of the shared file as code, and then trap. */
bool nm_traced_begin_mapping(pid_t pid, uint64_t vdso, uint64_t address, uint64_t size,
                             uint64_t offset, struct nm_mapping_task *out);
/* At that trap. */
void nm_traced_end_mapping(const struct nm_mapping_task *task);

/* As nm_take_probe. The caller stores the registers. */
bool nm_traced_take_probe(struct nm_shared *shared, uint32_t text, uint32_t offset, uint64_t bias,
                          struct nm_stopped *task);

#endif
