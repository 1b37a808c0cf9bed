/* A Lua state that reaches nothing outside itself, with a budget for all that runs in it. */
#ifndef NM_PROTOCOL_LUA_SANDBOX_H
#define NM_PROTOCOL_LUA_SANDBOX_H

#include "protocol/expr.h"
#include "protocol/hook.h"

#include <lua.h>

/* It must not move while it is open. */
struct nm_lua_sandbox {
    lua_State *state;
    const char *error; /* of the latest run that failed; it lasts until the next run */
    bool stopped;      /* that run went over its budget, or reached for the machine */

    struct nm_arena arena; /* for the hooks that Lua calls */
    size_t memory;
    uint64_t steps, began;
};

void nm_lua_sandbox_open(struct nm_lua_sandbox *sandbox,
                         const struct nm_hook_family *const *families);
void nm_lua_sandbox_close(struct nm_lua_sandbox *sandbox);

/* Calls the function with a fresh budget, and `context` as its one argument. */
NM_MUST_USE bool nm_lua_sandbox_run(struct nm_lua_sandbox *sandbox, lua_CFunction function,
                                    void *context);

/* A number that has no bytes becomes an integer, and all else a string. */
void nm_lua_push(lua_State *state, const struct nm_value *value);

#endif
