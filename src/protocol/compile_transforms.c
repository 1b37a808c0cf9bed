/* TRANSFORM of LAYOUT. */
#include "protocol/compiler.h"
#include "protocol/lua_host.h"
#include "protocol/transform.h"

static const struct nm_hook *read_function(struct nm_compiler *c, bool decoder)
{
    const struct nm_token *at = nm_peek(c, 0);
    const char *name = nm_expect_name(c, "a Lua function")->name.text;
    struct nm_lua *lua = c->protocol->lua;
    const struct nm_hook *hook = lua != NULL ? nm_lua_function(lua, c->arena, name, decoder) : NULL;
    if (hook == NULL)
        nm_refuse(c, at, "no lua { ... } block defines a global function '%s'", name);
    return hook;
}

/* coded(ENCODE, DECODE, ARGUMENTS...) */
static const struct nm_transform *read_coded(struct nm_compiler *c, struct nm_expr *arguments)
{
    nm_expect(c, "(");
    const struct nm_hook *encoder = read_function(c, false);
    nm_expect(c, ",");
    struct nm_transform *transform = NM_NEW(c->arena, struct nm_transform, 1);
    *transform = nm_transform_of(encoder, read_function(c, true));
    while (arguments->arg_count < NM_MAX_ARGUMENTS && nm_accept(c, ","))
        arguments->args[arguments->arg_count++] = nm_read_expr(c);
    nm_expect(c, ")");
    return transform;
}

static const struct nm_transform *read_name(struct nm_compiler *c, struct nm_expr *arguments)
{
    if (nm_at(c, "hex") && !nm_token_is(nm_peek(c, 1), "of"))
        return NULL; /* the integer */
    if (nm_accept(c, "coded"))
        return read_coded(c, arguments);
    const struct nm_token *name = nm_peek(c, 0);
    const struct nm_transform *transform = nm_transform_named(nm_token_text(c, name));
    c->at += transform != NULL;
    if (transform != NULL && transform->arg_count > 0)
        nm_read_arguments(c, arguments, name, transform->arg_count, transform->arg_count);
    return transform;
}

struct nm_draft *nm_read_transform(struct nm_compiler *c)
{
    struct nm_expr arguments = { 0 };
    c->operators = 0;
    const struct nm_transform *transform = read_name(c, &arguments);
    if (transform == NULL)
        return NULL;
    struct nm_draft *draft = nm_new_draft(c, NM_TRANSFORM), *content;
    draft->type.transform = transform;
    draft->type.text = transform->text;
    if (transform->quotes && !nm_at(c, "of")) {
        content = nm_new_draft(c, NM_BYTES);
        content->type.text = true;
    } else {
        nm_expect(c, "of");
        content = nm_read_layout(c);
    }
    nm_add_child(c, draft, content);
    for (size_t i = 0; i < arguments.arg_count; i++) {
        if ((arguments.args[i]->uses & NM_USES_CHANCE) != 0)
            nm_refuse(c, draft->token,
                      "the server could not know this argument; derive a field from it, and name "
                      "that field here");
        struct nm_draft *holder = nm_new_draft(c, NM_BYTES);
        holder->type.argument = arguments.args[i];
        holder->type.fixed = true;
        nm_add_child(c, draft, holder);
    }
    return draft;
}
