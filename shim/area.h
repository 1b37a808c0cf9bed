/* An area lies beside a binary's code in each process, and holds the instructions that nearmiss
 * has moved out of it to watch edges and count loops. It ends with a list of where each came from,
 * so that whoever finds a thread there can tell its true place. */
#ifndef NM_SHIM_AREA_H
#define NM_SHIM_AREA_H

#include <stdint.h>

#define NM_AREA_MAGIC 0x616572612d6d6e21ULL

/* A move lasts up to the next one. */
struct nm_move {
    uint32_t at;     /* in the area */
    uint32_t origin; /* in the code */
    uint32_t size;   /* of the copied instructions; 0 for our own, on the way to the origin */
    uint32_t pushed; /* bytes by which ours have lowered the stack pointer */
};

/* The last bytes of an area. The moves come just before it, sorted by `at`. */
struct nm_area_footer {
    uint64_t magic;
    int64_t to_code; /* from the area's start */
    uint32_t move_count;
    _Atomic uint32_t is_moving; /* the code's jumps to the area are not all written yet */
};

/* The offset in the code that stands for an offset within the move. */
static inline uint32_t nm_move_origin(const struct nm_move *move, uint32_t at)
{
    return move->origin + (move->size > 0 ? at - move->at : 0);
}

#endif
