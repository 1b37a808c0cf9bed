#include "protocol/lua_sandbox.h"

#include <lauxlib.h>
#include <lualib.h>
#include <time.h>

enum {
    MAX_STEPS = 20000000, /* a tenth of a second; enough to compress a few hundred KB */
    MAX_MEMORY = 64 << 20,
    BYTES_PER_STEP = 64, /* allocated: joining long strings is one instruction, but much work */
    STEPS_PER_LOOK = 500,
    MAX_SECONDS = 2, /* of processor time, for work that Lua does in C, where no step is counted */
};

/* A match cannot be interrupted, so one that could take more than about a second is refused. */
#define MAX_MATCHING 2e9

static struct nm_lua_sandbox *sandbox_of(lua_State *state)
{
    void *sandbox = NULL;
    lua_getallocf(state, &sandbox);
    return sandbox;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct nm_lua_sandbox *sandbox = context;
    size_t others = sandbox->memory - (block != NULL ? old_size : 0);
    if (size > MAX_MEMORY - others)
        return NULL;
    sandbox->memory = others + size;
    sandbox->steps += size / BYTES_PER_STEP;
    if (size > 0)
        return nm_resize(block, 1, size);
    free(block);
    return NULL;
}

static int stop(lua_State *state, int level, const char *why)
{
    sandbox_of(state)->stopped = true;
    luaL_where(state, level);
    lua_pushstring(state, why);
    lua_concat(state, 2);
    return lua_error(state);
}

static void check_budget(lua_State *state, int level)
{
    struct nm_lua_sandbox *sandbox = sandbox_of(state);
    if (sandbox->steps > MAX_STEPS)
        stop(state, level,
             lua_pushfstring(state, "stopped after %d steps; does it loop?", MAX_STEPS));
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    uint64_t now = (uint64_t)used.tv_sec * 1000 + (uint64_t)used.tv_nsec / 1000000 + 1;
    if (sandbox->began == 0)
        sandbox->began = now;
    if (now - sandbox->began > (uint64_t)MAX_SECONDS * 1000)
        stop(state, level,
             lua_pushfstring(state, "stopped after %d seconds; does it loop?", MAX_SECONDS));
}

static void count_steps(lua_State *state, lua_Debug *where)
{
    (void)where;
    sandbox_of(state)->steps += STEPS_PER_LOOK;
    check_budget(state, 0);
}

/* The guards below stand in for a function of Lua's library, which is their upvalue. */
static int call_guarded(lua_State *state)
{
    lua_pushvalue(state, lua_upvalueindex(1));
    lua_insert(state, 1);
    lua_call(state, lua_gettop(state) - 1, LUA_MULTRET);
    return lua_gettop(state);
}

/* How many ways a pattern can be tried on a text: each repetition multiplies them. */
static double matching_work(const char *pattern, size_t size, size_t text_size)
{
    double work = (double)size, choices = 0;
    bool in_set = false;
    if (size == 0 || pattern[0] != '^')
        work *= (double)text_size / ++choices + 1;
    for (size_t i = 0; i < size; i++) {
        bool repeats = !in_set && (pattern[i] == '*' || pattern[i] == '+' || pattern[i] == '-');
        if (pattern[i] == '%') {
            i++; /* a balance or a back reference also runs along the text */
            repeats = !in_set && (pattern[i] == 'b' || (pattern[i] >= '0' && pattern[i] <= '9'));
            i += !in_set && pattern[i] == 'b' ? 2 : 0;
        } else if (pattern[i] == '[' || pattern[i] == ']') {
            in_set = pattern[i] == '[';
        } else if (pattern[i] == '?' && !in_set) {
            work *= 2;
        }
        if (repeats)
            work *= (double)text_size / ++choices + 1;
    }
    return work;
}

static int match_within_budget(lua_State *state, bool plain)
{
    size_t text_size = 0, size = 0;
    luaL_checklstring(state, 1, &text_size);
    const char *pattern = luaL_checklstring(state, 2, &size);
    double work = plain ? (double)size * (double)text_size / BYTES_PER_STEP
                        : matching_work(pattern, size, text_size);
    if (work > MAX_MATCHING)
        return stop(state, 1, "this pattern could take too long on so long a text");
    if (work > MAX_STEPS)
        check_budget(state, 1);
    return call_guarded(state);
}

static int guard_match(lua_State *state)
{
    return match_within_budget(state, false);
}

static int guard_find(lua_State *state)
{
    return match_within_budget(state, lua_toboolean(state, 4));
}

static int next_match(lua_State *state)
{
    check_budget(state, 1);
    return call_guarded(state);
}

static int guard_gmatch(lua_State *state)
{
    guard_match(state);
    lua_pushcclosure(state, next_match, 1);
    return 1;
}

/* Repeating nothing needs no memory, and so has no other limit. */
static int guard_rep(lua_State *state)
{
    lua_Integer times = luaL_checkinteger(state, 2);
    if (times > MAX_MEMORY)
        return stop(state, 1,
                    lua_pushfstring(state, "it needs more than %d MB of memory", MAX_MEMORY >> 20));
    sandbox_of(state)->steps += (uint64_t)NM_MAX(times, 0) / 8;
    if (times > STEPS_PER_LOOK)
        check_budget(state, 1);
    return call_guarded(state);
}

/* With a place, these move all that follows, and a table with gaps can claim any length. */
static int shift_within_budget(lua_State *state, bool has_place)
{
    luaL_checktype(state, 1, LUA_TTABLE);
    if (has_place) {
        sandbox_of(state)->steps += NM_MIN(lua_rawlen(state, 1) / 8, (lua_Unsigned)MAX_STEPS + 1);
        check_budget(state, 1);
    }
    return call_guarded(state);
}

static int guard_insert(lua_State *state)
{
    return shift_within_budget(state, lua_gettop(state) > 2);
}

static int guard_remove(lua_State *state)
{
    return shift_within_budget(state, lua_gettop(state) > 1);
}

/* With no Lua function to call, a sort counts no steps, however long the strings it compares. */
static int less_than(lua_State *state)
{
    bool less = false;
    if (lua_isnil(state, lua_upvalueindex(1))) {
        less = lua_compare(state, 1, 2, LUA_OPLT);
    } else {
        less = call_guarded(state) > 0 && lua_toboolean(state, 1);
    }
    check_budget(state, 2);
    lua_pushboolean(state, less);
    return 1;
}

static int guard_sort(lua_State *state)
{
    lua_settop(state, 2);
    lua_pushcclosure(state, less_than, 1);
    return call_guarded(state);
}

static const struct {
    const char *library, *name;
    lua_CFunction guard; /* NULL: the function is taken away */
} guarded[] = {
    { "string", "find", guard_find },    { "string", "match", guard_match },
    { "string", "gsub", guard_match },   { "string", "gmatch", guard_gmatch },
    { "string", "rep", guard_rep },      { "string", "dump", NULL },
    { "table", "insert", guard_insert }, { "table", "remove", guard_remove },
    { "table", "sort", guard_sort },     { "table", "move", NULL },
    { "math", "random", NULL },          { "math", "randomseed", NULL },
};

/* pcall and coroutines could catch the error that stops a loop, and a finaliser runs uncounted. */
static const char *const withheld[] = {
    "io",        "os",           "package",      "require",        "dofile", "loadfile",
    "load",      "debug",        "print",        "warn",           "pcall",  "xpcall",
    "coroutine", "setmetatable", "getmetatable", "collectgarbage",
};

static int read_unset_global(lua_State *state)
{
    const char *name = lua_type(state, 2) == LUA_TSTRING ? lua_tostring(state, 2) : "";
    for (size_t i = 0; i < NM_COUNT(withheld); i++)
        if (strcmp(name, withheld[i]) == 0)
            return stop(state, 1,
                        lua_pushfstring(state,
                                        "'%s' is not available: a description's Lua only computes, "
                                        "and has no access to the machine",
                                        name));
    return 0;
}

void nm_lua_push(lua_State *state, const struct nm_value *value)
{
    if (value->numeric && value->bytes.size == 0)
        lua_pushinteger(state, (lua_Integer)value->number);
    else
        lua_pushlstring(state, (const char *)value->bytes.bytes, value->bytes.size);
}

static int call_hook(lua_State *state)
{
    struct nm_lua_sandbox *sandbox = sandbox_of(state);
    const struct nm_hook *hook = lua_touserdata(state, lua_upvalueindex(1));
    const struct nm_hook_context context = { .arena = &sandbox->arena, .hook = hook };
    struct nm_value args[NM_MAX_ARGUMENTS] = { 0 }, result = { 0 };
    size_t count = (size_t)lua_gettop(state), total = 0;
    if (count < hook->least_args || count > NM_MIN(hook->most_args, NM_MAX_ARGUMENTS))
        return luaL_error(state, "wrong number of arguments to '%s'", hook->name);
    for (size_t i = 0; i < count; i++) {
        args[i].bytes.bytes =
            (const uint8_t *)luaL_checklstring(state, (int)i + 1, &args[i].bytes.size);
        total += args[i].bytes.size;
    }
    sandbox->steps += total;
    if (total > STEPS_PER_LOOK)
        check_budget(state, 1);
    nm_arena_reset(&sandbox->arena);
    if (!hook->compute(&context, NULL, args, count, &result) || result.presence != NM_KNOWN)
        return 0;
    nm_lua_push(state, &result);
    return 1;
}

static void add_hooks(lua_State *state, const struct nm_hook_family *family)
{
    for (const struct nm_hook *hook = family->hooks; hook != NULL && hook->name != NULL; hook++) {
        if (!hook->checkable)
            continue;
        lua_pushlightuserdata(state, (void *)hook);
        lua_pushcclosure(state, call_hook, 1);
        lua_setglobal(state, hook->name);
    }
}

static int furnish(lua_State *state)
{
    static const luaL_Reg libraries[] = {
        { LUA_GNAME, luaopen_base }, { "string", luaopen_string }, { "table", luaopen_table },
        { "math", luaopen_math },    { "utf8", luaopen_utf8 },
    };
    for (const struct nm_hook_family *const *family = lua_touserdata(state, 1);
         family != NULL && *family != NULL; family++)
        if ((*family)->name[0] == '\0')
            add_hooks(state, *family);
    for (size_t i = 0; i < NM_COUNT(libraries); i++)
        luaL_requiref(state, libraries[i].name, libraries[i].func, true);
    for (size_t i = 0; i < NM_COUNT(guarded); i++) {
        lua_getglobal(state, guarded[i].library);
        if (guarded[i].guard != NULL) {
            lua_getfield(state, -1, guarded[i].name);
            lua_pushcclosure(state, guarded[i].guard, 1);
        } else {
            lua_pushnil(state);
        }
        lua_setfield(state, -2, guarded[i].name);
        lua_pop(state, 1);
    }
    for (size_t i = 0; i < NM_COUNT(withheld); i++) {
        lua_pushnil(state);
        lua_setglobal(state, withheld[i]);
    }
    lua_pushglobaltable(state);
    lua_newtable(state);
    lua_pushcfunction(state, read_unset_global);
    lua_setfield(state, -2, "__index");
    lua_setmetatable(state, -2);
    return 0;
}

void nm_lua_sandbox_open(struct nm_lua_sandbox *sandbox,
                         const struct nm_hook_family *const *families)
{
    sandbox->state = lua_newstate(allocate, sandbox);
    if (sandbox->state == NULL || !nm_lua_sandbox_run(sandbox, furnish, (void *)families))
        abort(); /* only our own code has run, far within the budget */
}

void nm_lua_sandbox_close(struct nm_lua_sandbox *sandbox)
{
    lua_close(sandbox->state);
    nm_arena_free(&sandbox->arena);
}

bool nm_lua_sandbox_run(struct nm_lua_sandbox *sandbox, lua_CFunction function, void *context)
{
    lua_State *state = sandbox->state;
    sandbox->steps = sandbox->began = 0;
    sandbox->stopped = false;
    lua_settop(state, 0);
    lua_sethook(state, count_steps, LUA_MASKCOUNT, STEPS_PER_LOOK);
    lua_pushcfunction(state, function);
    lua_pushlightuserdata(state, context);
    int status = lua_pcall(state, 1, 0, 0);
    if (status == LUA_OK)
        return true;
    sandbox->error = lua_type(state, -1) == LUA_TSTRING ? lua_tostring(state, -1) : "an error";
    /* The buffers of Lua's library raise an ordinary error, in the words of a memory error. */
    if (status == LUA_ERRMEM || strcmp(sandbox->error, "not enough memory") == 0) {
        nm_arena_reset(&sandbox->arena);
        sandbox->error = nm_arena_format(&sandbox->arena, "it needs more than %d MB of memory",
                                         MAX_MEMORY >> 20);
        sandbox->stopped = true;
    }
    return false;
}
