#include "message/choices.h"

const struct nm_type *nm_choice_selected(const struct nm_scope *scope, const struct nm_node *choice,
                                         bool in_session, bool *is_told)
{
    const struct nm_type *type = choice->type, *other = NULL;
    struct nm_scope inner = *scope;
    inner.field = choice;
    inner.node = choice->parent != NULL ? choice->parent : choice;
    struct nm_value value = { .presence = NM_UNKNOWABLE };
    if (in_session || (type->chooser->uses & NM_USES_SESSION) == 0)
        value = nm_eval(&inner, type->chooser);
    *is_told = value.presence == NM_KNOWN;
    for (size_t i = 0; i < type->children.count && value.presence != NM_UNKNOWABLE; i++) {
        const struct nm_type *alternative = type->children.items[i];
        if (*is_told && nm_value_in(&value, &alternative->selectors))
            return alternative;
        other = alternative->selectors.count == 0 ? alternative : other;
    }
    return other;
}

/* The old one is unlinked, not overwritten, so that lists of its fields stay harmless. */
static struct nm_node *take(struct nm_arena *arena, struct nm_node *choice,
                            const struct nm_type *alternative)
{
    while (choice->first != NULL)
        nm_node_remove(choice->first);
    nm_node_insert(choice, 0, nm_node_build(arena, alternative, NULL));
    return choice->first;
}

struct nm_node *nm_choice_follow(const struct nm_scope *scope, struct nm_node *choice)
{
    if (choice->raw || choice->first == NULL || choice->pin == NM_PIN_VALUE)
        return NULL;
    bool is_told = false;
    const struct nm_type *selected =
        nm_choice_selected(scope, choice, scope->hooks != NULL, &is_told);
    /* An override makes a copy of an alternative, which shares its selectors. */
    if (selected == NULL || selected->selectors.items == choice->first->type->selectors.items)
        return NULL;
    return take(scope->arena, choice, selected);
}

static bool derives(const struct nm_type *type, const struct nm_expr *size)
{
    for (size_t i = 0; type->kind == NM_RECORD && i < type->children.count; i++) {
        const struct nm_expr *derived = type->children.items[i]->derived;
        if (derived != NULL && nm_span_equal(derived->source, size->source))
            return true;
    }
    return type->derived != NULL && nm_span_equal(type->derived->source, size->source);
}

/* A range among its defaults says what the field may hold. */
static bool fits(const struct nm_node *size)
{
    const struct nm_constants *values = &size->type->values;
    bool has_range = values->count > 0 && values->items[0].last != values->items[0].number;
    const struct nm_value value = { .numeric = true, .number = size->number };
    return !size->overflows && (!has_range || nm_value_in(&value, values));
}

struct nm_node *nm_choice_widen(struct nm_arena *arena, struct nm_node *size)
{
    if (size->type->head != NM_HEAD_LENGTH || size->pin != NM_PIN_NONE || fits(size))
        return NULL;
    struct nm_node *form = size;
    if (form->parent != NULL && form->parent->type->kind == NM_RECORD)
        form = form->parent;
    struct nm_node *choice = form->parent;
    if (choice == NULL || choice->type->kind != NM_CHOICE || choice->type->chooser != NULL)
        return NULL;
    bool passed = false;
    for (size_t i = 0; i < choice->type->children.count; i++) {
        const struct nm_type *alternative = choice->type->children.items[i];
        if (passed && derives(alternative, size->type->derived))
            return take(arena, choice, alternative);
        passed |= alternative == form->type;
    }
    return NULL;
}
