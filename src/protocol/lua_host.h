/* A description's own functions, in Lua. They reach nothing outside their state, and each call has
 * a budget, so that a stranger's description is safe to open. */
#ifndef NM_PROTOCOL_LUA_HOST_H
#define NM_PROTOCOL_LUA_HOST_H

#include "protocol/hook.h"

/* The checkable hooks of the families with no name become global functions. */
NM_NEVER_NULL struct nm_lua *nm_lua_new(const struct nm_hook_family *const *families);

/* NULL is allowed. */
void nm_lua_free(struct nm_lua *lua);

/* The size of the Lua that the text starts with: up to the brace that it does not open itself.
 * NM_NOT_FOUND when there is none. */
size_t nm_lua_block_size(struct nm_span text);

/* Runs a block, which starts on this line of this file. */
NM_MUST_USE bool nm_lua_load(struct nm_lua *lua, const char *path, size_t line,
                             struct nm_span text);

/* All the blocks so far, as one chunk. */
struct nm_span nm_lua_source(const struct nm_lua *lua);

/* A global function that a block defined, as a hook in the arena; or NULL. A `decoder` is given
 * bytes that need not make sense, so it may raise errors unreported. */
const struct nm_hook *nm_lua_function(struct nm_lua *lua, struct nm_arena *arena, const char *name,
                                      bool decoder);

/* Why the latest block or call that failed did so, or NULL. Taking it clears it. */
const char *nm_lua_take_error(struct nm_lua *lua);

/* For when nobody takes errors: the first one then goes to standard error. */
void nm_lua_report_errors(struct nm_lua *lua, bool reports);

#endif
