/* The slot in which this process takes nearmiss's orders. */
#ifndef NM_SHIM_SESSION_BASE_SLOT_H
#define NM_SHIM_SESSION_BASE_SLOT_H

#include "shim.h"

/* NULL in a lone process, before its first snapshot. */
extern struct nm_shared_slot *nm_slot;

/* Sends away whatever processes it has, and gives its new generation. */
uint32_t nm_slot_vacate(uint32_t index);
void nm_slot_enter(uint32_t index, uint32_t generation);
bool nm_slot_is_ours(void);

/* Ends the process if its slot is given to another. */
void nm_await_order(void);
void nm_answer(void);
_Noreturn void nm_leave(void);

#endif
