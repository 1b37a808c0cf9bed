/* Python expressions for a description's integers, functions and transforms. */
#ifndef NM_REPRO_CODE_H
#define NM_REPRO_CODE_H

#include "protocol/model.h"
#include "protocol/transform.h"

/* It has no text when the value is absent, or cannot be computed there. */
struct nm_code {
    const char *text;
    bool is_number;
    bool is_live;   /* it may differ from what was stored */
    bool is_either; /* from Lua: only running it tells a number from bytes */
};

#define NM_CODE(arena, number, live, ...)                                                          \
    ((struct nm_code){ nm_arena_format((arena), __VA_ARGS__), (number), (live) })

struct nm_code nm_code_as_bytes(struct nm_arena *arena, struct nm_code code);
struct nm_code nm_code_as_number(struct nm_arena *arena, struct nm_code code);

/* Between a field's bytes and its value. The type to decode may be NULL. */
struct nm_code nm_code_decode(struct nm_arena *arena, const struct nm_type *type,
                              struct nm_code bytes);
struct nm_code nm_code_encode(struct nm_arena *arena, const struct nm_type *type,
                              struct nm_code value);

struct nm_code nm_code_call(struct nm_arena *arena, const struct nm_hook *hook,
                            const struct nm_code *args, size_t count);

/* The first argument is the content. */
struct nm_code nm_code_transform(struct nm_arena *arena, const struct nm_transform *transform,
                                 const struct nm_code *args, size_t count);

/* Appends the definitions that Python's lua() needs. */
void nm_code_add_lua(const struct nm_protocol *protocol, struct nm_buffer *out);

#endif
