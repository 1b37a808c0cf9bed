#include "triage/field_view.h"

#include "base/cursor.h"
#include "message/eval.h"
#include "message/tree_view.h"

enum { MOST_LINES = 80 }; /* of one message; past them, only wrong fields are shown */

struct view {
    const struct nm_node *root;
    const uint8_t *hidden, *hidden_end;
    const char *breach;
    NM_ARRAY(const struct nm_node *) subjects; /* of the broken rule */
};

static bool hides(const void *context, const struct nm_node *node)
{
    const struct view *view = context;
    /* What is decoded has bytes of its own, so it goes by those that it was decoded from. */
    const struct nm_node *outer = node;
    for (const struct nm_node *above = node; above != NULL; above = above->parent)
        outer = above->type->kind == NM_TRANSFORM ? above : outer;
    return node->type->secret != NULL ||
           (view->hidden != NULL && outer->bytes.bytes < view->hidden_end &&
            outer->bytes.bytes + outer->bytes.size > view->hidden);
}

static bool is_usual(const struct nm_node *leaf)
{
    const struct nm_constants *values = &leaf->type->values;
    for (size_t i = 0; i < values->count; i++) {
        const struct nm_constant *value = &values->items[i];
        if (leaf->type->kind == NM_INTEGER
                ? leaf->number >= value->number && leaf->number <= value->last
                : nm_span_equal_any_case(leaf->bytes, value->bytes))
            return true;
    }
    return values->count == 0 || leaf->type->derived != NULL || leaf->type->extent == NM_EXTENT_EOL;
}

static const char *remark(const void *context, const struct nm_node *node)
{
    const struct view *view = context;
    for (size_t i = 0; i < view->subjects.count; i++)
        if (view->subjects.items[i] == node)
            return view->breach;
    return nm_type_is_leaf(node->type) && !hides(view, node) && !is_usual(node)
               ? "not a usual value"
               : NULL;
}

static void find_hidden(struct view *view, struct nm_span masked)
{
    struct nm_span plain = view->root->bytes;
    size_t shorter = NM_MIN(plain.size, masked.size), head = 0, tail = 0;
    if (nm_span_equal(plain, masked) || plain.size == 0)
        return;
    while (head < shorter && plain.bytes[head] == masked.bytes[head])
        head++;
    while (head + tail + 1 < shorter &&
           plain.bytes[plain.size - 1 - tail] == masked.bytes[masked.size - 1 - tail])
        tail++;
    view->hidden = plain.bytes + head;
    view->hidden_end = plain.bytes + plain.size - tail;
}

/* The rule does not say which of several subjects broke it, so only a lone one is marked. */
static void find_subject(struct view *view, const struct nm_event *message,
                         const struct nm_rule *broken, struct nm_arena *arena)
{
    struct nm_scope scope = nm_scope_of(arena, message, message->root);
    for (size_t i = 0; i < broken->subjects.count; i++) {
        struct nm_matches matches = nm_select(&scope, broken->subjects.items[i]);
        for (const struct nm_node *node; (node = nm_matches_next(&matches)) != NULL;)
            NM_ARENA_PUSH(arena, view->subjects, node);
    }
    view->subjects.count = view->subjects.count == 1;
    view->breach = nm_arena_format(arena, "breaks the rule %s", broken->id);
}

void nm_field_view_add(const struct nm_event *message, struct nm_span masked,
                       const struct nm_rule *broken, struct nm_arena *arena, struct nm_names *lines)
{
    struct view view = { message->root };
    find_hidden(&view, masked);
    if (broken != NULL)
        find_subject(&view, message, broken, arena);
    bool is_wrong_as_a_whole = broken != NULL && view.subjects.count == 0;
    NM_ARENA_PUSH(arena, *lines,
                  nm_arena_format(arena, "> %s%s%s", message->message->name,
                                  is_wrong_as_a_whole ? NM_TREE_MARK : "",
                                  is_wrong_as_a_whole ? view.breach : ""));
    struct nm_buffer text = { 0 };
    nm_tree_text(message->root, &(struct nm_tree_notes){ hides, remark, &view }, &text);
    struct nm_cursor cursor = nm_cursor_over(nm_buffer_span(&text));
    size_t count = 0, left_out = 0;
    for (struct nm_span line; nm_cursor_line(&cursor, &line);) {
        bool is_wrong = nm_span_find(line, NM_SPAN(NM_TREE_MARK)) != NM_NOT_FOUND;
        if (count < (size_t)MOST_LINES * (1 + is_wrong)) {
            NM_ARENA_PUSH(arena, *lines, nm_arena_text(arena, line));
            count++;
        } else {
            left_out++;
        }
    }
    if (left_out > 0)
        NM_ARENA_PUSH(arena, *lines, nm_arena_format(arena, "(and %zu more fields)", left_out));
    nm_buffer_free(&text);
}
