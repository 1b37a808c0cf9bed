/* The heap guard stands in for malloc and its kin, in front of libc's own.
 *
 * Every block has canaries on both sides, is filled when it is made and when it is freed, and is
 * held back for a while before it is used again. On request a block is fenced instead: it touches
 * a page that faults, and faults itself once it is freed. The server goes on after an incident. */
#ifndef NM_SHIM_HEAP_HEAP_H
#define NM_SHIM_HEAP_HEAP_H

#include "shim.h"

void nm_heap_start(void);
/* In a process that has turned out to be the server. */
void nm_heap_name_allocator(void);

/* Looks for damage around recent blocks. For when the server has finished a piece of work, and of
 * no effect in a process that has been taken over by a session. */
void nm_heap_check(void);

/* Logs a descriptor that the caller has just been given, and passes it on. */
long nm_heap_note_descriptor(long fd, void *caller);

/* For a process that is rewound. It hands its faults to the guard itself. */

void nm_heap_enter_session(void);
/* True when it was an access to a fence, which has been reported and may now be made again. */
bool nm_heap_take_fault(const siginfo_t *info, ucontext_t *context);
/* Fenced blocks are not rewound, so a session that has any cannot be saved. */
bool nm_heap_has_fences(void);
/* Checks the blocks, and closes the fenced ones. Only a rewind may follow. */
void nm_heap_end_session(void);

#endif
