/* Decoding a transform, and parsing what it held. */
#include "message/parser.h"
#include "message/transforms.h"

/* Decoding this many bytes costs one unit of the budget, so nested bombs soon use it up. */
enum { DECODED_PER_UNIT = 16, LUA_CALL_COST = 256 };

static void parse_content(struct nm_parser *p, struct nm_span plain)
{
    struct nm_node *node = p->top->node;
    const struct nm_type *type = node->type->children.items[0];
    struct nm_parser inner = { .arena = p->arena,
                               .past = p->past,
                               .holder = node,
                               .bytes = plain.size > 0 ? plain : NM_SPAN(""),
                               .budget = p->budget,
                               .nodes = p->nodes,
                               .whole = true,
                               .lines = type->has_lines && !node->type->transform->hides_keys,
                               .keys_left = p->keys_left,
                               .hidden = p->hidden };
    struct nm_node *content = nm_parse_apart(&inner, type, plain.size, true);
    nm_node_insert(node, 0, content);
    node->flawed |= content->flawed;
    p->nodes = inner.nodes;
    p->keys_left = inner.keys_left;
    p->key_bytes += inner.key_bytes;
    p->halted = inner.halted;
}

void nm_parse_transform(struct nm_parser *p)
{
    struct nm_parse_frame *frame = p->top;
    struct nm_node *node = frame->node;
    const struct nm_transform *transform = node->type->transform;
    bool finds_end = transform->ends_itself && !frame->exact;
    size_t end = finds_end ? frame->end : nm_open_end(p);
    struct nm_coding coding = { .arena = p->arena,
                                .in = nm_span_of(p->bytes.bytes + p->at, end - p->at) };
    if (coding.in.size == 0 && p->after_gap) {
        node->flawed = true;
        return;
    }
    struct nm_scope scope = nm_parser_scope(p);
    nm_transform_add_arguments(&scope, node, p->past != NULL);
    bool decoded = *p->budget > 0 && nm_transform_decode(node, &coding);
    size_t cost =
        coding.out.size / DECODED_PER_UNIT + (transform->decoder != NULL ? LUA_CALL_COST : 0);
    *p->budget -= NM_MIN(*p->budget, cost);
    if (decoded && (finds_end || p->at + coding.in.size == end)) {
        end = p->at + coding.in.size;
        parse_content(p, coding.out);
    } else {
        node->first = NULL;
        node->raw = node->flawed = true;
        if (finds_end && coding.wants_more)
            nm_fall_short(p, frame);
        else if (finds_end)
            end = nm_open_end(p);
    }
    p->after_gap &= end == p->at;
    p->at = end;
}
