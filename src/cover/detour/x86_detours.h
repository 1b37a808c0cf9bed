/* Plans how to learn which edges a binary takes, at the price of one trap for each.
 *
 * A breakpoint on a branch would have to stay until both ways were seen, and most hot branches only
 * ever go one way. So the end of the block is moved to an area beside the binary, where each way
 * has a trap of its own that becomes a no-op once it has fired:
 *
 *     cmp ...            jmp detour       detour: cmp ...
 *     jne taken    =>                             jne 1f
 *     next:              next:                    int3;  jmp next
 *                                              1: int3;  jmp taken
 *
 * Calls are never moved, so return addresses, exceptions and stack traces stay as they were.
 * A switch's table is pointed at such traps too, and a way that closes a loop can count its turns.
 */
#ifndef NM_COVER_DETOUR_X86_DETOURS_H
#define NM_COVER_DETOUR_X86_DETOURS_H

#include "base/buffer.h"
#include "cover/detour/wishes.h"
#include "shim/area.h"

/* How the edges that leave a block are seen. */
enum nm_exit_method {
    NM_EXIT_NONE,   /* it has none */
    NM_EXIT_AREA,   /* by traps in the area */
    NM_EXIT_ONCE,   /* it has one: by a breakpoint on its last instruction */
    NM_EXIT_RETURN, /* it ends in a call: by a breakpoint where that returns */
    NM_EXIT_STEP,   /* by stepping over its last instruction each time, until all are seen */
};

struct nm_edge_trap {
    uint32_t offset; /* in the area */
    uint32_t edge;
};

/* A change to the binary's own bytes. */
struct nm_patch {
    uint64_t address;
    enum { NM_PATCH_JUMP, NM_PATCH_SHORT_JUMP, NM_PATCH_RELATIVE, NM_PATCH_ABSOLUTE } kind;
    uint64_t to;   /* an offset in the area; for a short jump, an address in the binary */
    uint64_t base; /* of a relative entry: its table's address */
};

/* The byte at a counter's switch. Counter i is the 16 bits at 2 * (i + 1) before the area. */
enum { NM_COUNTER_ON = 0, NM_COUNTER_OFF = 32 };

/* The area starts with a trap that belongs to no edge. */
struct nm_detours {
    uint8_t *methods; /* for each block */
    struct nm_buffer area;
    NM_ARRAY(uint32_t) outward; /* where the area holds a distance to something in the binary */
    NM_ARRAY(struct nm_edge_trap) traps; /* by offset */
    NM_ARRAY(struct nm_patch) patches;
    NM_ARRAY(uint32_t) counter_switches; /* offsets in the area */
    NM_ARRAY(struct nm_move) moves;      /* their origins are addresses in the binary */
};

/* Wishes that are NULL ask for a trap on every edge. Otherwise only code is patched. */
NM_MUST_USE enum nm_status nm_detours_plan(const struct nm_binary *binary,
                                           const struct nm_graph *graph,
                                           const struct nm_wishes *wishes, struct nm_detours *out,
                                           struct nm_error *err);
void nm_detours_free(struct nm_detours *detours);

/* In these two, area_at is the area's address as the file would have it: less the load bias. */
void nm_detours_link_area(const struct nm_detours *detours, uint64_t area_at,
                          struct nm_buffer *out);

/* Applies the patches that fall in a copy of the segment. False when none does. */
bool nm_detours_patch(const struct nm_detours *detours, uint64_t area_at,
                      const struct nm_segment *segment, uint8_t *copy);

/* The index of the trap at the offset, or NM_NOT_FOUND. */
size_t nm_detours_trap_at(const struct nm_detours *detours, uint64_t offset);

#endif
