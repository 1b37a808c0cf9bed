/* What a module's own tables say about an address in it, and whose code that is. */
#ifndef NM_FAULT_SYMBOLS_H
#define NM_FAULT_SYMBOLS_H

#include "base/arena.h"
#include "fault/fault.h"

#include <elfutils/libdwfl.h>

/* False for the C and C++ runtimes, sanitizers, Valgrind, and what we preload. */
bool nm_module_is_own(const char *path);

/* Appends the frames at the address. With the source, which takes longer, they have files, lines
 * and statements, and each inlined function has one. Their strings live in the arena. */
void nm_symbols_add_frames(Dwfl_Module *module, uint64_t address, bool with_source,
                           struct nm_arena *arena, struct nm_frames *out);

/* As nm_address_space_function. */
uint64_t nm_symbols_function_start(Dwfl_Module *module, uint64_t address);

#endif
