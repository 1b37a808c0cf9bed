/* Which alternative of a choice the bytes hold. */
#include "message/choices.h"
#include "message/parser.h"
#include "message/tree.h"

const struct nm_type *nm_try_alternatives(struct nm_parser *p, const struct nm_type *choice,
                                          int *score)
{
    const struct nm_type *fallback = NULL;
    for (size_t i = 0; i < choice->children.count && *p->budget != 0; i++) {
        --*p->budget;
        *score = nm_match_keys(p, choice->children.items[i]);
        if (*score > NM_NO_KEYS)
            return choice->children.items[i];
        if (*score == NM_NO_KEYS && fallback == NULL)
            fallback = choice->children.items[i];
    }
    *score = fallback != NULL ? NM_NO_KEYS : NM_KEYS_DIFFER;
    return fallback;
}

static const struct nm_node *announcer(const struct nm_parse_frame *frame)
{
    while (frame->node != NULL && frame->link.field == NULL && frame->node->type->most <= 1)
        frame = frame->up;
    return frame->link.field;
}

static const struct nm_type *select_alternative(struct nm_parser *p, struct nm_node *choice)
{
    const struct nm_type *type = choice->type, *other = NULL;
    const struct nm_node *by = NULL;
    if (type->selection == NM_SELECT_BY_CHAIN) {
        by = announcer(p->top);
        if (by == NULL)
            return type->children.items[0];
    } else if (choice->parent != NULL) {
        struct nm_scope scope = { .arena = p->arena, .node = choice->parent, .field = choice };
        by = nm_resolve(&scope, type->selector);
    }
    if (by != NULL && (by->missing || !nm_node_is_leaf(by)))
        return NULL;
    choice->numeric = by != NULL && by->numeric;
    choice->number = by != NULL ? by->number : 0;
    for (size_t i = 0; i < type->children.count; i++) {
        const struct nm_type *alternative = type->children.items[i];
        if (by != NULL && nm_alternative_is_selected(alternative, by))
            return alternative;
        other = alternative->selectors.count == 0 ? alternative : other;
    }
    return other;
}

/* Keeps the first alternative that parses without a flaw, or else the last. */
static void parse_by_backtracking(struct nm_parser *p)
{
    struct nm_parse_frame *frame = p->top;
    const struct nm_types *alternatives = &frame->node->type->children;
    const struct nm_parser parser = *p;
    const struct nm_parse_frame start = *frame;
    const struct nm_node choice = *frame->node;
    struct nm_promise promises[NM_MAX_PROMISES];
    memcpy(promises, p->promises, p->promise_count * sizeof promises[0]);
    bool starved = false;
    for (size_t i = 0; i + 1 < alternatives->count && *p->budget > 0; i++) {
        const struct nm_node *taken = nm_parse_field(p, alternatives->items[i]);
        if (!taken->flawed && (!frame->exact || p->at == frame->end)) {
            p->starved |= starved;
            return;
        }
        starved |= p->starved;   /* with more bytes it might have been this one */
        size_t end = frame->end; /* which a size inside may have narrowed, with those around it */
        *p = parser;
        *frame = start;
        frame->end = frame->limit = end;
        *frame->node = choice;
        memcpy(p->promises, promises, p->promise_count * sizeof promises[0]);
    }
    nm_parse_field(p, alternatives->items[alternatives->count - 1]);
    p->starved |= starved;
}

void nm_parse_choice(struct nm_parser *p)
{
    struct nm_parse_frame *frame = p->top;
    const struct nm_type *type = frame->node->type, *alternative = NULL;
    bool is_told = !type->backtracks;
    int score = 0;
    if (type->selection == NM_SELECT_BY_VALUE) {
        struct nm_scope scope = nm_parser_scope(p);
        alternative = nm_choice_selected(&scope, frame->node, p->past != NULL, &is_told);
    } else if (type->selection != NM_SELECT_BY_TRIAL) {
        alternative = select_alternative(p, frame->node);
    } else if (is_told) {
        alternative = nm_try_alternatives(p, type, &score);
    }
    if (alternative != NULL) {
        nm_parse_field(p, alternative);
    } else if (!is_told) {
        parse_by_backtracking(p);
    } else {
        frame->node->flawed = p->after_gap = true;
        p->starved |= !frame->closed && (p->at == frame->end || p->short_of_keys);
    }
}
