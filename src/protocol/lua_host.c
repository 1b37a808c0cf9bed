#include "protocol/lua_host.h"

#include "base/text.h"
#include "protocol/lua_sandbox.h"

#include <lauxlib.h>
#include <stdio.h>

struct nm_lua {
    struct nm_lua_sandbox sandbox;
    struct nm_buffer source, error;
    bool failed, reports;
};

struct nm_lua *nm_lua_new(const struct nm_hook_family *const *families)
{
    struct nm_lua *lua = nm_alloc(1, sizeof *lua);
    nm_lua_sandbox_open(&lua->sandbox, families);
    return lua;
}

void nm_lua_free(struct nm_lua *lua)
{
    if (lua == NULL)
        return;
    nm_lua_sandbox_close(&lua->sandbox);
    nm_buffer_free(&lua->source);
    nm_buffer_free(&lua->error);
    free(lua);
}

/* Past "[==[ ... ]==]" if that starts at `at`, or else `at`. */
static size_t skip_long_brackets(struct nm_span text, size_t at)
{
    size_t open = at + 1;
    while (open < text.size && text.bytes[open] == '=')
        open++;
    if (open >= text.size || text.bytes[at] != '[' || text.bytes[open] != '[')
        return at;
    size_t level = open - at - 1, equals = SIZE_MAX; /* since the latest "]" */
    for (size_t i = open + 1; i < text.size; i++) {
        if (text.bytes[i] == ']' && equals == level)
            return i + 1;
        bool counts = text.bytes[i] == '=' && equals != SIZE_MAX;
        equals = text.bytes[i] == ']' ? 0 : counts ? equals + 1 : SIZE_MAX;
    }
    return text.size;
}

/* Past the string or comment at `at`, or else past one byte. */
static size_t skip_token(struct nm_span text, size_t at)
{
    uint8_t first = text.bytes[at];
    bool comment = nm_span_starts_with(nm_span_slice(text, at, 2), NM_SPAN("--"));
    size_t start = comment ? at + 2 : at, end = skip_long_brackets(text, start);
    if (end > start)
        return end;
    if (!comment && first != '"' && first != '\'')
        return at + 1;
    for (at++; at < text.size && text.bytes[at] != '\n' && text.bytes[at] != '\r' &&
               (comment || text.bytes[at] != first);)
        at += comment || text.bytes[at] != '\\'                                    ? 1
              : nm_span_starts_with(nm_span_slice(text, at, 3), NM_SPAN("\\\r\n")) ? 3
                                                                                   : 2;
    return at + 1;
}

size_t nm_lua_block_size(struct nm_span text)
{
    for (size_t at = 0, braces = 0; at < text.size; at = skip_token(text, at)) {
        if (text.bytes[at] == '}' && braces-- == 0)
            return at;
        braces += text.bytes[at] == '{';
    }
    return NM_NOT_FOUND;
}

static void note_error(struct nm_lua *lua, const char *function, bool expected)
{
    nm_buffer_clear(&lua->error);
    if (function != NULL)
        nm_buffer_printf(&lua->error, "the Lua function '%s' failed: ", function);
    nm_text_printable(&lua->error, nm_span_slice(nm_span_of_text(lua->sandbox.error), 0, 400));
    lua->failed = true;
    if (lua->reports && (!expected || lua->sandbox.stopped)) {
        fprintf(stderr, "nearmiss: %s\nWhere it fails, its field is sent as it stands.\n",
                nm_buffer_text(&lua->error));
        lua->reports = false;
    }
}

struct block {
    const char *name;
    struct nm_span text;
};

static int run_block(lua_State *state)
{
    const struct block *block = lua_touserdata(state, 1);
    /* Text only: Lua does not check compiled code. */
    if (luaL_loadbufferx(state, (const char *)block->text.bytes, block->text.size, block->name,
                         "t") != LUA_OK)
        return lua_error(state);
    lua_call(state, 0, 0);
    return 0;
}

bool nm_lua_load(struct nm_lua *lua, const char *path, size_t line, struct nm_span text)
{
    struct nm_buffer placed = { 0 };
    nm_buffer_add_run(&placed, '\n', line - 1);
    nm_buffer_add(&placed, text);
    char *name = nm_format("@%s", path);
    struct block block = { name, nm_buffer_span(&placed) };
    bool ran = nm_lua_sandbox_run(&lua->sandbox, run_block, &block);
    free(name);
    nm_buffer_free(&placed);
    if (!ran)
        note_error(lua, NULL, false);
    nm_buffer_add_text(&lua->source, "do ");
    nm_buffer_add(&lua->source, text);
    nm_buffer_add_text(&lua->source, "\nend\n");
    return ran;
}

struct nm_span nm_lua_source(const struct nm_lua *lua)
{
    return nm_buffer_span(&lua->source);
}

struct call {
    const struct nm_hook_context *context;
    const struct nm_value *args;
    size_t arg_count;
    struct nm_value *out;
};

static int run_call(lua_State *state)
{
    const struct call *call = lua_touserdata(state, 1);
    lua_getglobal(state, call->context->hook->name);
    for (size_t i = 0; i < call->arg_count; i++)
        nm_lua_push(state, &call->args[i]);
    lua_call(state, (int)call->arg_count, 1);
    if (lua_type(state, -1) == LUA_TSTRING) {
        size_t size = 0;
        const char *bytes = lua_tolstring(state, -1, &size);
        call->out->bytes = nm_arena_copy(call->context->arena, nm_span_of(bytes, size));
    } else if (lua_isnil(state, -1)) {
        call->out->presence = NM_ABSENT;
    } else {
        int is_whole = lua_isboolean(state, -1);
        lua_Integer number =
            is_whole ? lua_toboolean(state, -1) : lua_tointegerx(state, -1, &is_whole);
        if (!is_whole)
            return luaL_error(state, "it must return a string, a whole number, a boolean or nil");
        *call->out = (struct nm_value){ .numeric = true,
                                        .number = (uint64_t)number,
                                        .is_signed = number < 0 };
    }
    return 0;
}

static bool call_function(struct call call, bool decoder)
{
    const struct nm_hook *hook = call.context->hook;
    bool ran = nm_lua_sandbox_run(&hook->lua->sandbox, run_call, &call);
    if (!ran)
        note_error(hook->lua, hook->name, decoder);
    return ran;
}

static bool compute(const struct nm_hook_context *context, const struct nm_node *field,
                    const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field;
    return call_function((struct call){ context, args, arg_count, out }, false);
}

static bool decode(const struct nm_hook_context *context, const struct nm_node *field,
                   const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field;
    return call_function((struct call){ context, args, arg_count, out }, true);
}

static int find_function(lua_State *state)
{
    const char *name = lua_touserdata(state, 1);
    if (lua_getglobal(state, name) != LUA_TFUNCTION || lua_iscfunction(state, -1))
        return luaL_error(state, "no such function");
    return 0;
}

const struct nm_hook *nm_lua_function(struct nm_lua *lua, struct nm_arena *arena, const char *name,
                                      bool decoder)
{
    if (!nm_lua_sandbox_run(&lua->sandbox, find_function, (void *)name))
        return NULL;
    struct nm_hook *hook = NM_NEW(arena, struct nm_hook, 1);
    *hook = (struct nm_hook){ name,
                              0,
                              NM_MAX_ARGUMENTS,
                              .late = true,
                              .checkable = true,
                              .compute = decoder ? decode : compute,
                              .lua = lua };
    return hook;
}

const char *nm_lua_take_error(struct nm_lua *lua)
{
    bool failed = lua->failed;
    lua->failed = false;
    return failed ? nm_buffer_text(&lua->error) : NULL;
}

void nm_lua_report_errors(struct nm_lua *lua, bool reports)
{
    lua->reports = reports;
}
