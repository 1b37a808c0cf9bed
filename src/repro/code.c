#include "repro/code.h"

#include "base/text.h"
#include "crypto/conversions.h"
#include "crypto/digests.h"
#include "crypto/hooks.h"
#include "protocol/lua_host.h"
#include "repro/runtime.h"

struct nm_code nm_code_as_bytes(struct nm_arena *arena, struct nm_code code)
{
    if (code.text == NULL || !(code.is_number || code.is_either))
        return code;
    return NM_CODE(arena, false, code.is_live,
                   code.is_either ? "written(%s, b\"%%d\".__mod__)" : "b\"%%d\" %% (%s)",
                   code.text);
}

struct nm_code nm_code_as_number(struct nm_arena *arena, struct nm_code code)
{
    if (code.text == NULL || code.is_number)
        return code;
    return NM_CODE(arena, true, code.is_live, "int(%s)", code.text);
}

static const char *byte_order(const struct nm_type *type)
{
    return type->encoding == NM_LITTLE_ENDIAN ? "little" : "big";
}

/* Each has a function of this name in runtime.py, and one with "un" before it. */
static const char *const variable_sizes[] = {
    [NM_VARINT] = "varint",
    [NM_ZIGZAG] = "zigzag",
    [NM_BASE128] = "base128",
    [NM_BER_LENGTH] = "ber_length",
};

struct nm_code nm_code_decode(struct nm_arena *arena, const struct nm_type *type,
                              struct nm_code bytes)
{
    if (type != NULL && type->kind == NM_TRANSFORM && type->transform->quotes)
        return NM_CODE(arena, false, true, "unquoted(%s)", bytes.text);
    if (type == NULL || type->kind != NM_INTEGER)
        return bytes;
    switch (type->encoding) {
    case NM_DECIMAL:
        return nm_code_as_number(arena, bytes);
    case NM_HEXADECIMAL:
        return NM_CODE(arena, true, true, "int(%s, 16)", bytes.text);
    case NM_VARINT:
    case NM_ZIGZAG:
    case NM_BASE128:
    case NM_BER_LENGTH:
        return NM_CODE(arena, true, true, "un%s(%s)", variable_sizes[type->encoding], bytes.text);
    case NM_PREFIXED:
        return NM_CODE(arena, true, true, "unprefixed(%s, %u)", bytes.text, type->prefix_bits);
    default:
        return NM_CODE(arena, true, true, "int.from_bytes(%s, \"%s\"%s)", bytes.text,
                       byte_order(type), type->is_signed ? ", signed=True" : "");
    }
}

struct nm_code nm_code_encode(struct nm_arena *arena, const struct nm_type *type,
                              struct nm_code value)
{
    if (value.is_either)
        return NM_CODE(arena, false, true, "written(%s, lambda n: %s)", value.text,
                       nm_code_encode(arena, type, (struct nm_code){ "n", true }).text);
    if (!value.is_number)
        return value;
    if (type->kind != NM_INTEGER)
        return type->extent == NM_EXTENT_FIXED
                   ? NM_CODE(arena, false, true, "pack(%s, %zu, \"big\")", value.text, type->width)
                   : nm_code_as_bytes(arena, value);
    switch (type->encoding) {
    case NM_DECIMAL:
    case NM_HEXADECIMAL:
        return NM_CODE(arena, false, true, "b\"%%0%zu%c\" %% (%s)", NM_MAX(type->width, 1),
                       type->encoding == NM_DECIMAL ? 'd' : 'x', value.text);
    case NM_VARINT:
    case NM_ZIGZAG:
    case NM_BASE128:
    case NM_BER_LENGTH:
        return NM_CODE(arena, false, true, "%s(%s)", variable_sizes[type->encoding], value.text);
    case NM_SHORTEST:
        return NM_CODE(arena, false, true, "shortest(%s)", value.text);
    case NM_PREFIXED:
        return NM_CODE(arena, false, true, "prefixed(%s, %u, %u)", value.text, type->prefix_bits,
                       type->prefix_mark);
    default:
        return NM_CODE(arena, false, true, "pack(%s, %zu, \"%s\")", value.text, type->width,
                       byte_order(type));
    }
}

static bool is_among(const struct nm_hook *hook, const struct nm_hook_family *family)
{
    const struct nm_hook *row = family->hooks;
    while (row->name != NULL && row != hook)
        row++;
    return row == hook;
}

static struct nm_code call_with(struct nm_arena *arena, const struct nm_hook *hook,
                                struct nm_code args)
{
    bool gives_number = false;
    if (hook->lua != NULL) {
        struct nm_code call =
            NM_CODE(arena, false, args.is_live, "lua(\"%s\", %s)", hook->name, args.text);
        call.is_either = true;
        return call;
    }
    if (is_among(hook, &nm_digest_hooks))
        return NM_CODE(arena, false, args.is_live, "digest(\"%s\", %s)", hook->name, args.text);
    if (is_among(hook, &nm_conversion_hooks) && hook->checkable)
        return NM_CODE(arena, false, args.is_live, "convert(\"%s\", %s)", hook->name, args.text);
    if (is_among(hook, &nm_conversion_hooks))
        return NM_CODE(arena, true, true, "int(time.time()%s)",
                       strcmp(hook->name, "time_ms") == 0 ? " * 1000" : "");
    if (!nm_script_has_checksum(hook->name, &gives_number))
        return (struct nm_code){ 0 };
    return NM_CODE(arena, gives_number, args.is_live, "%s(join(%s))", hook->name, args.text);
}

static struct nm_code listed(struct nm_arena *arena, const struct nm_code *args, size_t count,
                             bool as_bytes)
{
    struct nm_code all = { "" };
    for (size_t i = 0; i < count; i++)
        all = NM_CODE(arena, false, all.is_live || args[i].is_live, "%s%s%s", all.text,
                      i > 0 ? ", " : "",
                      as_bytes ? nm_code_as_bytes(arena, args[i]).text : args[i].text);
    return all;
}

struct nm_code nm_code_call(struct nm_arena *arena, const struct nm_hook *hook,
                            const struct nm_code *args, size_t count)
{
    bool keeps_numbers = hook->lua != NULL || is_among(hook, &nm_conversion_hooks);
    return call_with(arena, hook, listed(arena, args, count, !keeps_numbers));
}

struct nm_code nm_code_transform(struct nm_arena *arena, const struct nm_transform *transform,
                                 const struct nm_code *args, size_t count)
{
    struct nm_code all = listed(arena, args, count, false);
    if (transform->encoder != NULL)
        return call_with(arena, transform->encoder, all);
    return NM_CODE(arena, false, all.is_live, "convert(\"%s\", %s)", transform->name, all.text);
}

void nm_code_add_lua(const struct nm_protocol *protocol, struct nm_buffer *out)
{
    struct nm_arena arena = { 0 };
    struct nm_span source = nm_lua_source(protocol->lua);
    nm_buffer_add_text(out, "LUA = (b\"\"");
    for (struct nm_span rest = source; rest.size > 0;) {
        size_t end = nm_span_find(rest, NM_SPAN("\n"));
        struct nm_span line = nm_span_slice(rest, 0, end == NM_NOT_FOUND ? end : end + 1);
        nm_buffer_add_text(out, "\n       b\"");
        nm_text_escape(out, line);
        nm_buffer_add_byte(out, '"');
        rest = nm_span_slice(rest, line.size, SIZE_MAX);
    }
    nm_buffer_add_text(out, ")\nLUA_HOOKS = {\n");
    for (const struct nm_hook_family *const *family = nm_hook_families; *family != NULL; family++)
        for (const struct nm_hook *hook = (*family)->hooks;
             (*family)->name[0] == '\0' && hook->name != NULL; hook++)
            if (hook->checkable &&
                nm_span_find(source, nm_span_of_text(hook->name)) != NM_NOT_FOUND)
                nm_buffer_printf(out, "    b\"%s\": lambda *parts: %s,\n", hook->name,
                                 call_with(&arena, hook, (struct nm_code){ "*parts" }).text);
    nm_buffer_add_text(out, "}\n");
    nm_arena_free(&arena);
}
