/* What the heap guard knows of a fault, beyond its cause and its main stack. */
#ifndef NM_FAULT_HEAP_FAULT_H
#define NM_FAULT_HEAP_FAULT_H

#include "base/buffer.h"
#include "fault/fault.h"
#include "shim/heap/shared.h"

#define NM_CAUSE_MEMORY_LEAK "memory-leak"
#define NM_CAUSE_DESCRIPTOR_LEAK "descriptor-leak"
#define NM_CAUSE_HEAP_IN_REPLY "heap-bytes-in-reply"

struct nm_heap_fault {
    const char *account; /* a sentence or two */
    bool is_resource;    /* something is used up, and nothing is damaged */
    bool is_inferred;    /* from a comparison or a search, and not caught in the act */
    bool may_be_stray;   /* a damaged pointer could do this: it did not run off a block's edge */
    enum nm_fence fence; /* that the session asked for */
    /* Only their frames count. One with none is not known, or is the fault's own stack. */
    struct nm_fault allocated, freed, noticed;
};

/* Appends the account and those stacks, with their source. The fault has `heap`. */
void nm_heap_fault_describe(const struct nm_fault *fault, struct nm_buffer *out);

/* Whether a finding's cause was written by that function. */
bool nm_is_heap_description(const char *text);

#endif
