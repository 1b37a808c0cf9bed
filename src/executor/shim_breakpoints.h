/* Plants breakpoints in the code that the server's processes share, and turns hits into features.
 * At rest, exactly the blocks and edges that the record lacks hold one, and a loop counts its
 * turns while the record lacks one of its classes. */
#ifndef NM_EXECUTOR_SHIM_BREAKPOINTS_H
#define NM_EXECUTOR_SHIM_BREAKPOINTS_H

#include "cover/map/modules.h"
#include "process/server.h"
#include "shim/shared.h"

struct nm_planted_text {
    const struct nm_module *module; /* NULL where the text is not covered */
    uint8_t *live;
    uint64_t address;
    uint32_t size, span;             /* as in shim/shared.h */
    uint32_t first_block, end_block; /* those of the module that lie in this text */
    bool has_detours, is_moving;
    NM_ARRAY(uint32_t) tripwires; /* offsets, while it is only watched for a sign that it runs */
    bool has_tripped;
    uint16_t *counters_end;
    uint8_t *awaited; /* for each loop, a bit for each class */
};

/* All zeroes, but for the first member, is a set with no text. */
struct nm_breakpoints {
    struct nm_shared *shared;
    struct nm_planted_text texts[NM_MAX_TEXTS];
    uint32_t text_limit;
    bool planted, has_tripped;
    struct nm_features counted; /* classes that loops have reached, until the hits are taken */
};

/* False, with nothing done, when the code in memory is not that module's. */
bool nm_breakpoints_add(struct nm_breakpoints *set, uint32_t text, const struct nm_module *module);

/* Likewise. A tripwire is a breakpoint at the start of a function, and gives no feature. */
bool nm_breakpoints_add_tripwires(struct nm_breakpoints *set, uint32_t text,
                                  const struct nm_binary *binary);
void nm_breakpoints_remove_tripwires(struct nm_breakpoints *set, uint32_t text);

/* After adding a module, and before any other call. */
void nm_breakpoints_finish_moves(struct nm_breakpoints *set, struct nm_server *server);

void nm_breakpoints_free(struct nm_breakpoints *set);

/* Lifts them all, as a starting server needs. */
void nm_breakpoints_lift(struct nm_breakpoints *set);

/* Brings the set to rest, or with `everywhere` puts a breakpoint on every feature. */
void nm_breakpoints_plant(struct nm_breakpoints *set, bool everywhere);

/* Plants or lifts that of one feature. One that the record lacks is never lifted. */
void nm_breakpoints_set(struct nm_breakpoints *set, uint32_t feature, bool planted);

/* Where the instruction at an address of the module's file now runs: live[offset] of a text, whose
 * byte with no trap is live[span + offset]. A module may have several texts, so the search starts
 * at place->text. False when there is no more. */
bool nm_breakpoints_locate(const struct nm_breakpoints *set, const struct nm_module *module,
                           uint64_t address, struct nm_hit *place);

/* Loops count their turns afresh for each message, or a long session would outdo any one. */
void nm_breakpoints_end_step(struct nm_breakpoints *set);

/* Appends the features hit since the last call. */
void nm_breakpoints_take_hits(struct nm_breakpoints *set, struct nm_features *out);

#endif
