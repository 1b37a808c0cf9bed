/* Named types. One that states a depth is unrolled: its text is read once for each level, from the
 * lowest up, and its own name then means the level below. */
#include "protocol/compiler.h"

enum {
    MAX_LEVELS = 48,
    LEVELS_WITH_DEFAULTS = 2, /* valid messages go no deeper, or they would grow exponentially */
};

struct nm_declaration *nm_type_at(struct nm_compiler *c)
{
    if (nm_peek(c, 0)->kind != NM_TOKEN_NAME)
        return NULL;
    const struct nm_symbol *symbol = nm_intern(c, nm_peek(c, 0)->text);
    struct nm_declaration *own = symbol->declared[NM_DECLARE_TYPE];
    return own != NULL && c->at < c->library_start ? own : symbol->library_type;
}

static struct nm_draft *read_definition(struct nm_compiler *c, const struct nm_name *name)
{
    nm_expect(c, "=");
    struct nm_draft *draft = nm_read_unnamed_field(c, NULL);
    nm_add_alias(c, draft, name);
    nm_finish_draft(c, draft);
    return draft;
}

static const struct nm_type *unroll(struct nm_compiler *c, struct nm_declaration *declaration)
{
    const struct nm_name *name = &declaration->symbol->name;
    size_t levels = nm_read_number(c, 1, MAX_LEVELS), start = c->at, kept = c->provisional.count;
    bool was_deep = c->deep;
    struct nm_draft *level = nm_new_draft(c, NM_BYTES);
    level->bottom = true;
    level->type.type_name = name;
    nm_finish_draft(c, level);

    declaration->unrolling = true;
    c->unrollings++;
    for (size_t above = levels; above-- > 0;) {
        level->recurs = true;
        declaration->type = &level->type;
        c->deep = above >= LEVELS_WITH_DEFAULTS || level->bottom;
        c->at = start;
        level = read_definition(c, name);
        level->type.recursion = name;
        while (c->provisional.count > kept)
            c->provisional.items[--c->provisional.count]->done = false;
    }
    c->unrollings--;
    declaration->unrolling = level->recurs = false;
    c->deep = was_deep;
    return &level->type;
}

const struct nm_type *nm_declared_type(struct nm_compiler *c, struct nm_declaration *declaration)
{
    if (declaration->done || declaration->unrolling) {
        c->levels_used += declaration->unrolling || declaration->provisional;
        return declaration->type;
    }
    size_t levels_used = c->levels_used;
    struct nm_bookmark back = nm_enter(c, declaration);
    nm_check_type_name(c, &c->tokens.items[c->at - 1]);
    declaration->type = nm_accept(c, "depth")
                            ? unroll(c, declaration)
                            : &read_definition(c, &declaration->symbol->name)->type;
    nm_leave(c, declaration, back);
    declaration->provisional = c->unrollings > 0 && c->levels_used != levels_used;
    if (declaration->provisional)
        NM_ARENA_PUSH(c->arena, c->provisional, declaration);
    return declaration->type;
}

static struct nm_types without_recursion(struct nm_compiler *c, const struct nm_types *types)
{
    struct nm_types kept = { 0 };
    for (size_t i = 0; i < types->count; i++)
        if (!nm_draft_of(types->items[i])->recurs)
            NM_ARENA_PUSH(c->arena, kept, types->items[i]);
    return kept;
}

/* At the lower levels a list of the type is empty, and a choice takes what holds none of it. */
void nm_end_recursion(struct nm_compiler *c, struct nm_draft *draft)
{
    struct nm_type *type = &draft->type;
    if (!c->deep || !draft->recurs)
        return;
    if (type->kind == NM_LIST) {
        memset(&type->lists, 0, sizeof type->lists);
        nm_set_only_items(c, draft, 0);
    } else if (type->kind == NM_CHOICE) {
        struct nm_types usual = without_recursion(c, &type->usual);
        if (usual.count == 0)
            usual = without_recursion(c, &type->children);
        if (usual.count > 0)
            type->usual = usual;
    }
}
