/* The descent through records and lists. */
#include "message/eval.h"
#include "message/integer.h"
#include "message/parser.h"
#include "message/tree.h"
#include "protocol/transform.h"

/* Hostile bytes may cost this much searching and backtracking, and no more. */
enum { BUDGET_PER_BYTE = 8, BASE_BUDGET = 1 << 20, NODE_COST = 16 };

static struct nm_node *add_node(struct nm_parser *p, struct nm_parse_frame *parent,
                                const struct nm_type *type)
{
    struct nm_node *node = nm_node_new(p->arena, type);
    node->bytes = nm_span_of(p->bytes.bytes + p->at, 0);
    p->nodes++;
    *p->budget -= NM_MIN(*p->budget, NODE_COST);
    if (parent->node != NULL)
        nm_node_append(parent->node, &parent->last_child, node);
    else
        node->parent = p->holder;
    return node;
}

void nm_take_stray(struct nm_parser *p, struct nm_parse_frame *into, size_t end)
{
    if (end <= p->at)
        return;
    struct nm_node *stray = add_node(p, into, &nm_stray_type);
    stray->bytes.size = end - p->at;
    stray->flawed = into->node->flawed = true;
    p->at = end;
}

void nm_fall_short(struct nm_parser *p, struct nm_parse_frame *frame)
{
    frame->node->cut = frame->node->flawed = true;
    p->starved |= !frame->closed && !frame->in_run;
}

struct nm_scope nm_parser_scope(const struct nm_parser *p)
{
    const struct nm_node *node = p->top->node;
    return (struct nm_scope){ .arena = p->arena,
                              .node = node->parent != NULL ? node->parent : node,
                              .field = node,
                              .before = p->past != NULL ? p->past->before : NULL };
}

struct nm_node *nm_parse_apart(struct nm_parser *inner, const struct nm_type *type, size_t end,
                               bool closed)
{
    struct nm_promise promises[NM_MAX_PROMISES];
    struct nm_parse_frame outside = { .end = end, .limit = end, .closed = closed };
    inner->promises = promises;
    inner->top = &outside;
    struct nm_node *root = nm_parse_field(inner, type);
    inner->promises = NULL;
    inner->top = NULL;
    return root;
}

static int probe(struct nm_parser *p, const struct nm_type *type)
{
    struct nm_parser inner = { .arena = p->arena,
                               .past = p->past,
                               .bytes = p->bytes,
                               .at = p->at,
                               .budget = p->budget,
                               .keys_left = type->keys };
    nm_parse_apart(&inner, type, p->top->limit, p->top->closed);
    if (inner.keys_left == 0)
        return (int)NM_MIN(inner.key_bytes, INT16_MAX);
    p->short_of_keys |= inner.starved;
    return NM_KEYS_DIFFER;
}

static void check_key(struct nm_parser *p, const struct nm_node *node)
{
    bool matches = !node->missing && !node->cut;
    if (node->type->prefix_bits > 0) {
        matches = node->numeric;
    } else if (matches &&
               (node->type->kind == NM_INTEGER || node->type->extent != NM_EXTENT_LITERAL)) {
        struct nm_value value = nm_value_of(p->arena, node);
        matches = nm_value_in(&value, &node->type->values);
    }
    p->keys_left -= matches;
    p->key_bytes += NM_MAX(node->bytes.size, 1);
    p->halted = !matches || p->keys_left == 0;
}

static bool has_leading_literal(const struct nm_type *type)
{
    const uint64_t *bytes = type->first_bytes;
    return (bytes[0] | bytes[1] | bytes[2] | bytes[3]) != 0;
}

int nm_match_keys(struct nm_parser *p, const struct nm_type *type)
{
    const struct nm_type *opener = nm_type_opener(type);
    int score = NM_NO_KEYS;
    if (type->keys >
        (has_leading_literal(opener) && opener->extent == NM_EXTENT_LITERAL ? opener->keys : 0))
        return probe(p, type);
    if (opener->kind == NM_CHOICE && opener->selection == NM_SELECT_BY_TRIAL) {
        nm_try_alternatives(p, opener, &score);
    } else if (has_leading_literal(opener)) {
        size_t size = nm_opener_size(p, opener, p->at, p->top->limit);
        if (size != NM_NOT_FOUND)
            return (int)NM_MIN(size, INT16_MAX);
        p->short_of_keys |= nm_opener_is_cut(p, opener, p->top->limit);
        score = NM_KEYS_DIFFER;
    }
    return score;
}

static void parse_record(struct nm_parser *p, struct nm_parse_frame *frame)
{
    const struct nm_types *fields = &frame->node->type->children;
    for (; frame->index < fields->count && !p->halted; frame->index++) {
        const struct nm_type *field = fields->items[frame->index];
        if (field->aside)
            nm_node_append(frame->node, &frame->last_child, nm_node_build(p->arena, field, NULL));
        else
            nm_parse_field(p, field);
        if (frame->in_run && frame->index == frame->run_last && p->bit == 0)
            nm_take_stray(p, frame, frame->limit);
        if (frame->in_run && frame->index == frame->run_last) {
            frame->in_run = false;
            frame->limit = frame->end;
        }
    }
}

/* Is there another item? If so, this moves past its separator. */
static bool reach_item(struct nm_parser *p, struct nm_parse_frame *frame, size_t count)
{
    const struct nm_type *list = frame->node->type;
    bool promised = frame->counted || frame->next_link.field != NULL;
    if (count == list->most || (frame->counted && count == frame->count) || frame->next_link.ends)
        return false;
    if (p->at >= frame->end) {
        if (promised || (list->stops.count > 0 && !frame->closed))
            nm_fall_short(p, frame);
        return false;
    }
    if (nm_at_own_stop(p))
        return false;
    if (p->nodes >= NM_MAX_NODES || *p->budget == 0) {
        nm_take_stray(p, frame, nm_open_end(p));
        return false;
    }
    if (count > 0 && list->separator.size > 0) {
        struct nm_span rest = nm_span_of(p->bytes.bytes + p->at, frame->end - p->at);
        bool separated = nm_span_starts_with(rest, list->separator);
        p->at += separated ? list->separator.size : 0;
        return separated;
    }
    if (promised)
        return true;
    int score = nm_match_keys(p, list->children.items[0]);
    return score > NM_NO_KEYS ||
           (score == NM_NO_KEYS && (list->stops.count > 0 || !nm_at_successor(p)));
}

static void parse_list(struct nm_parser *p, struct nm_parse_frame *frame)
{
    for (size_t count = 0, start = p->at; reach_item(p, frame, count); count++, start = p->at) {
        struct nm_node *last = frame->last_child;
        bool flawed = frame->node->flawed;
        frame->link = frame->next_link;
        frame->next_link = (struct nm_link){ 0 };
        nm_parse_field(p, frame->node->type->children.items[0]);
        if (p->at == start) {
            *(last != NULL ? &last->next : &frame->node->first) = NULL;
            frame->last_child = last;
            frame->node->flawed = flawed;
            break;
        }
    }
}

static void parse_container(struct nm_parser *p, struct nm_parse_frame *frame)
{
    struct nm_node *node = frame->node;
    enum nm_kind kind = node->type->kind;
    if (node->type->stops.count > 0 && (kind == NM_RECORD || kind == NM_CHOICE)) {
        frame->end = frame->limit = nm_open_end(p);
        frame->exact = frame->closed = true;
    }
    bool hides_keys = kind == NM_TRANSFORM ? node->type->transform->hides_keys : kind != NM_RECORD;
    p->hidden += hides_keys;
    if (kind == NM_RECORD)
        parse_record(p, frame);
    else if (kind == NM_LIST)
        parse_list(p, frame);
    else if (kind == NM_CHOICE)
        nm_parse_choice(p);
    else
        nm_parse_transform(p);
    p->hidden -= hides_keys;

    if (frame->exact && !p->halted)
        nm_take_stray(p, frame, frame->end);
    node->bytes.size = p->at - frame->start;
    node->flat = true;
    node->missing = node->flawed && node->bytes.size == 0;
    nm_drop_promises(p);
}

static void finish_leaf(struct nm_parser *p, struct nm_parse_frame *frame)
{
    struct nm_node *node = frame->node;
    if (frame->exact && p->at < frame->end && !nm_type_is_bit_field(node->type)) {
        node->bytes.size = frame->end - frame->start;
        node->numeric = node->missing = false;
        node->flawed = true;
        p->at = frame->end;
    }
    if (p->keys_left > 0 && p->hidden == 0 && node->type->keys > 0)
        check_key(p, node);
    if (node->type->derived != NULL && !node->missing)
        nm_make_promise(p);
}

struct nm_node *nm_parse_field(struct nm_parser *p, const struct nm_type *type)
{
    struct nm_parse_frame *up = p->top;
    size_t end = NM_MAX(up->limit, p->at);
    struct nm_parse_frame frame = { .up = up,
                                    .node = add_node(p, up, type),
                                    .start = p->at,
                                    .end = end,
                                    .limit = end,
                                    .closed = up->closed || up->in_run,
                                    .exact = up->node == NULL && p->whole };
    p->top = &frame;
    if (p->promise_count > 0)
        nm_keep_promises(p);
    if (type->sized && !frame.exact && !up->in_run) {
        frame.end = frame.limit = p->at;
        frame.exact = frame.closed = true;
    }
    if (nm_type_is_leaf(type)) {
        nm_parse_leaf(p);
        finish_leaf(p, &frame);
    } else {
        parse_container(p, &frame);
    }
    p->top = up;
    if (up->node != NULL)
        up->node->flawed |= frame.node->flawed;
    return frame.node;
}

static struct nm_span never_null(struct nm_span bytes)
{
    return bytes.size > 0 ? bytes : NM_SPAN("");
}

struct nm_parsed nm_parse_in(struct nm_arena *arena, const struct nm_scope *past,
                             const struct nm_type *type, struct nm_span bytes, bool whole)
{
    size_t budget = BASE_BUDGET + bytes.size * BUDGET_PER_BYTE;
    struct nm_parser p = { .arena = arena,
                           .past = past,
                           .bytes = never_null(bytes),
                           .whole = whole,
                           .lines = type->has_lines,
                           .budget = &budget };
    struct nm_node *root = nm_parse_apart(&p, type, bytes.size, false);
    return (struct nm_parsed){ .root = root, .starved = p.starved };
}

struct nm_parsed nm_parse(struct nm_arena *arena, const struct nm_type *type, struct nm_span bytes,
                          bool whole)
{
    return nm_parse_in(arena, NULL, type, bytes, whole);
}

struct nm_parsed nm_parse_after(const struct nm_scope *past, const struct nm_type *type,
                                struct nm_span bytes, bool whole)
{
    return nm_parse_in(past->arena, past, type, bytes, whole);
}

int nm_match_message_keys(struct nm_arena *arena, const struct nm_scope *past,
                          const struct nm_type *type, struct nm_span bytes, bool *short_of_keys)
{
    size_t budget = BASE_BUDGET;
    struct nm_parse_frame outside = { .end = bytes.size, .limit = bytes.size };
    struct nm_parser p = {
        .arena = arena, .past = past, .bytes = never_null(bytes), .top = &outside, .budget = &budget
    };
    int score = nm_match_keys(&p, type);
    *short_of_keys |= p.short_of_keys;
    return score;
}
