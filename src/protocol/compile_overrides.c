/* Changing fields deep inside a copy of a type: overrides, and the defaults of lists and choices.
 */
#include "protocol/compiler.h"

enum { MAX_NAMES = 17 };

struct edit {
    const struct nm_name *names[MAX_NAMES];
    size_t count;
    size_t start;  /* the token after the names, from which each copy of the field is changed */
    bool chooses;  /* each choice on the way takes that way by default */
    bool withdraw; /* "no NAME": the optional field is never there */
};

static bool contains(struct nm_compiler *c, const struct nm_type *type, const struct nm_name *name)
{
    if (nm_draft_of(type)->lacks == name)
        return false;
    nm_charge(c, nm_draft_of(type)->token, type->children.count);
    for (size_t i = 0; i < type->children.count; i++)
        if (nm_draft_is_named(type->children.items[i], name) ||
            contains(c, type->children.items[i], name))
            return true;
    nm_draft_of(type)->lacks = name;
    return false;
}

static const struct nm_type *change_field(struct nm_compiler *c, const struct nm_type *field,
                                          const struct edit *edit)
{
    c->at = edit->start;
    if (edit->withdraw)
        return field;
    struct nm_draft *draft;
    if (nm_accept(c, ":")) {
        draft = nm_read_unnamed_field(c, field->field);
        draft->type.selectors = field->selectors;
    } else if (nm_at(c, "{")) {
        draft = nm_read_overrides(c, nm_copy_draft(c, field));
    } else {
        draft = nm_copy_draft(c, field);
        nm_read_modifiers(c, draft);
        if (c->at == edit->start && !edit->chooses)
            nm_refuse_unexpected(c, "'=', ':=', ':' or '{'");
    }
    return nm_finish_draft(c, draft);
}

static const struct nm_type *rewrite(struct nm_compiler *c, const struct nm_type *type,
                                     const struct edit *edit, size_t done);

static const struct nm_type *rewrite_child(struct nm_compiler *c, const struct nm_type *child,
                                           const struct edit *edit, size_t done)
{
    if (!nm_draft_is_named(child, edit->names[done]))
        return rewrite(c, child, edit, done);
    return done + 1 == edit->count ? change_field(c, child, edit)
                                   : rewrite(c, child, edit, done + 1);
}

static void rewrite_default_items(struct nm_compiler *c, struct nm_draft *list,
                                  const struct nm_type *old_item, const struct edit *edit,
                                  size_t done)
{
    const struct nm_type *original = &nm_copy_draft(c, &list->type)->type;
    memset(&list->type.lists, 0, sizeof list->type.lists);
    if (nm_type_is_optional(original)) {
        nm_set_only_items(c, list, !edit->withdraw);
        return;
    }
    for (size_t i = 0; i < original->lists.count; i++) {
        struct nm_items items = { 0 };
        for (size_t j = 0; j < original->lists.items[i].count; j++) {
            struct nm_item item = original->lists.items[i].items[j];
            const struct nm_type *changed = item.type == old_item
                                                ? list->type.children.items[0]
                                                : rewrite_child(c, item.type, edit, done);
            item.type = changed != NULL ? changed : item.type;
            NM_ARENA_PUSH(c->arena, items, item);
        }
        NM_ARENA_PUSH(c->arena, list->type.lists, items);
    }
}

/* Children are tried in this order: one with the name, a choice's default, then any that has the
 * name inside. */
static bool worth_trying(struct nm_compiler *c, const struct nm_type *type, size_t index,
                         const struct nm_name *name, unsigned round)
{
    const struct nm_type *child = type->children.items[index];
    if (nm_draft_is_named(child, name))
        return round == 0;
    if (nm_type_is_optional(child) && nm_draft_is_named(child->children.items[0], name))
        return round == 0;
    bool is_default = type->kind == NM_CHOICE && child == type->usual.items[0];
    return round == (is_default ? 1 : 2) && contains(c, child, name);
}

/* A copy of the type with the edit made, or NULL if it has no such field. */
static const struct nm_type *rewrite(struct nm_compiler *c, const struct nm_type *type,
                                     const struct edit *edit, size_t done)
{
    nm_charge(c, nm_draft_of(type)->token, type->children.count);
    for (unsigned round = 0; round < 3; round++)
        for (size_t i = 0; i < type->children.count; i++) {
            const struct nm_type *old = type->children.items[i], *changed = NULL;
            if (worth_trying(c, type, i, edit->names[done], round))
                changed = rewrite_child(c, old, edit, done);
            if (changed == NULL)
                continue;
            struct nm_draft *copy = nm_copy_draft(c, type);
            nm_replace_child(c, copy, i, changed);
            copy->type.values = (struct nm_constants){ 0 };
            if (type->kind == NM_LIST)
                rewrite_default_items(c, copy, old, edit, done);
            if (type->kind == NM_CHOICE && edit->chooses) {
                copy->type.usual = (struct nm_types){ 0 };
                NM_ARENA_PUSH(c->arena, copy->type.usual, changed);
            }
            return nm_finish_draft(c, copy);
        }
    return NULL;
}

static void read_names(struct nm_compiler *c, struct edit *edit)
{
    do {
        if (edit->count == MAX_NAMES - 1)
            nm_refuse(c, nm_peek(c, 0), "a path may have at most %d names", MAX_NAMES - 1);
        edit->names[edit->count++] = &nm_expect_name(c, "a field's name")->name;
    } while (nm_accept(c, "."));
    edit->start = c->at;
}

static _Noreturn void refuse_edit(struct nm_compiler *c, const struct edit *edit)
{
    const struct nm_token *last = &c->tokens.items[edit->start - 1];
    nm_refuse_unknown(c, last, "field", nm_suggest_field(c, edit->names[edit->count - 1]->text));
}

/* Reads one override. With `inside`, a field of that part of the type is preferred. */
static const struct nm_type *read_override(struct nm_compiler *c, const struct nm_type *type,
                                           const struct edit *inside)
{
    struct edit edit = { 0 };
    edit.withdraw = nm_peek(c, 1)->kind == NM_TOKEN_NAME && nm_accept(c, "no");
    read_names(c, &edit);
    const struct nm_type *changed = NULL;
    if (inside != NULL && inside->count + edit.count <= MAX_NAMES) {
        struct edit nested = edit;
        memcpy(nested.names, inside->names, inside->count * sizeof nested.names[0]);
        memcpy(nested.names + inside->count, edit.names, edit.count * sizeof nested.names[0]);
        nested.count += inside->count;
        changed = rewrite(c, type, &nested, 0);
    }
    if (changed == NULL)
        changed = rewrite(c, type, &edit, 0);
    if (changed == NULL)
        refuse_edit(c, &edit);
    nm_accept(c, ",");
    return changed;
}

static const struct nm_type *read_block(struct nm_compiler *c, const struct nm_type *type,
                                        const struct edit *inside)
{
    nm_descend(c);
    nm_expect(c, "{");
    while (!nm_accept(c, "}"))
        type = read_override(c, type, inside);
    c->depth--;
    return type;
}

struct nm_draft *nm_read_overrides(struct nm_compiler *c, struct nm_draft *draft)
{
    return nm_draft_of(read_block(c, &draft->type, NULL));
}

/* NAME, NAME { ... } or NAME = ..., where NAME is the item or an alternative inside it. */
static const struct nm_type *read_named_item(struct nm_compiler *c, const struct nm_type *item)
{
    struct edit edit = { .chooses = true };
    read_names(c, &edit);
    if (edit.count == 1 && nm_draft_is_named(item, edit.names[0]))
        return change_field(c, item, &edit);

    /* The block is read apart, since it may also name fields around the alternative. */
    size_t end = c->end;
    bool has_block = nm_at(c, "{");
    c->end = has_block ? c->at : end;
    const struct nm_type *chosen = rewrite(c, item, &edit, 0);
    c->end = end;
    if (chosen == NULL)
        refuse_edit(c, &edit);
    return has_block ? read_block(c, chosen, &edit) : chosen;
}

static const struct nm_type *read_item(struct nm_compiler *c, const struct nm_type *item)
{
    const struct nm_token *at = nm_peek(c, 0);
    if (nm_at(c, "{"))
        return read_block(c, item, NULL);
    if (at->kind == NM_TOKEN_NAME && !nm_at_call(c)) {
        const struct nm_symbol *symbol = nm_intern(c, at->text);
        if (symbol->declared[NM_DECLARE_CONSTANT] == NULL || contains(c, item, &symbol->name))
            return read_named_item(c, item);
    }
    struct nm_draft *copy = nm_copy_draft(c, item);
    copy->type.values = nm_read_constants(c);
    for (size_t i = 0; i < copy->type.values.count; i++)
        nm_check_value(c, at, item, &copy->type.values.items[i]);
    return nm_finish_draft(c, copy);
}

/* Bytes are parsed with a list's one item type, so that must know the derivations and layouts that
 * the default items bring. It does not take their defaults. */
static const struct nm_type *merged(struct nm_compiler *c, const struct nm_type *general,
                                    const struct nm_type *special)
{
    nm_charge(c, nm_draft_of(special)->token, general->children.count + 1);
    if (general == special)
        return general;
    if (general->kind != special->kind || general->children.count != special->children.count)
        return special;
    if (nm_type_is_leaf(general))
        return nm_draft_of(special)->derivation != NULL && special->derived != general->derived
                   ? special
                   : general;
    struct nm_draft *copy = NULL;
    for (size_t i = 0; i < general->children.count; i++) {
        const struct nm_type *child =
            merged(c, general->children.items[i], special->children.items[i]);
        if (child == general->children.items[i])
            continue;
        copy = copy != NULL ? copy : nm_copy_draft(c, general);
        nm_replace_child(c, copy, i, child);
    }
    return copy != NULL ? nm_finish_draft(c, copy) : general;
}

void nm_read_list_defaults(struct nm_compiler *c, struct nm_draft *list)
{
    const struct nm_type *plain = list->type.children.items[0], *general = plain;
    memset(&list->type.lists, 0, sizeof list->type.lists);
    if (c->deep && nm_draft_of(plain)->recurs) {
        /* These items would be dropped, and may name fields that the lowest level lacks. */
        do
            if (nm_at(c, "["))
                nm_skip_brackets(c);
        while (nm_accept(c, "|"));
        nm_set_only_items(c, list, 0);
        return;
    }
    nm_descend(c);
    do {
        struct nm_items items = { 0 };
        nm_expect(c, "[");
        while (!nm_accept(c, "]")) {
            struct nm_item item = { .maybe = nm_accept(c, "maybe") };
            if (items.count == list->type.most)
                nm_refuse(c, nm_peek(c, 0), "an optional field has at most one item");
            item.type = read_item(c, plain);
            general = merged(c, general, item.type);
            NM_ARENA_PUSH(c->arena, items, item);
            if (!nm_at(c, "]"))
                nm_expect(c, ",");
        }
        NM_ARENA_PUSH(c->arena, list->type.lists, items);
    } while (nm_accept(c, "|"));
    nm_replace_child(c, list, 0, general);
    c->depth--;
}

static const struct nm_type *read_spelled_out(struct nm_compiler *c, const struct nm_type *choice)
{
    const struct nm_token *at = nm_peek(c, 0);
    struct nm_constant value = nm_read_constant(c);
    nm_check_value(c, at, choice, &value);
    struct nm_draft *copy = nm_copy_draft(c, choice);
    copy->type.spelled_out = true;
    copy->type.values = (struct nm_constants){ 0 };
    copy->type.usual = choice->children;
    NM_ARENA_PUSH(c->arena, copy->type.values, value);
    return &copy->type;
}

static const struct nm_type *read_alternative(struct nm_compiler *c, struct nm_draft *choice)
{
    const struct nm_token *at = nm_peek(c, 0);
    if (at->kind != NM_TOKEN_NAME || nm_at_call(c))
        return read_spelled_out(c, &choice->type);
    const struct nm_symbol *symbol = nm_intern(c, at->text);
    nm_charge(c, at, choice->type.children.count);
    for (size_t i = 0; i < choice->type.children.count; i++) {
        const struct nm_type *alternative = choice->type.children.items[i];
        if (!nm_draft_is_named(alternative, &symbol->name))
            continue;
        c->at++;
        if (nm_at(c, "{")) {
            alternative = read_block(c, alternative, NULL);
            nm_replace_child(c, choice, i, alternative);
        }
        return alternative;
    }
    if (symbol->declared[NM_DECLARE_CONSTANT] == NULL)
        nm_refuse_unknown(c, at, "alternative", nm_suggest_field(c, symbol->name.text));
    return read_spelled_out(c, &choice->type);
}

void nm_read_choice_defaults(struct nm_compiler *c, struct nm_draft *choice)
{
    struct nm_types usual = { 0 };
    do {
        const struct nm_type *alternative = read_alternative(c, choice);
        NM_ARENA_PUSH(c->arena, usual, alternative);
    } while (nm_accept(c, "|"));
    choice->type.usual = usual;
}
