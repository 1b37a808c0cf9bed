/* Where a leaf ends: at its literal, its width, its stops, or the start of what follows it. */
#include "message/integer.h"
#include "message/parser.h"

#include <ctype.h>

enum { MAX_STOPS = 16 };

struct stops {
    const struct nm_type *types[MAX_STOPS];
    size_t count;
    struct nm_span separator;
    uint64_t first_bytes[4];
    size_t tail_bits; /* of the fixed-size fields that follow */
    bool tail_is_all; /* they are all that lies between the field and a known end */
};

static struct nm_span between(const struct nm_parser *p, size_t from, size_t to)
{
    return nm_span_of(p->bytes.bytes + from, to - from);
}

static bool may_start(const uint64_t first_bytes[4], uint8_t byte)
{
    return (first_bytes[byte / 64] >> byte % 64 & 1) != 0;
}

static bool same_text(const struct nm_type *type, struct nm_span a, struct nm_span b)
{
    return nm_span_equal(a, b) || (type->any_case && nm_span_equal_any_case(a, b));
}

static size_t literal_size(const struct nm_type *type, struct nm_span rest)
{
    size_t longest = NM_NOT_FOUND;
    for (size_t i = 0; i < type->values.count; i++) {
        struct nm_span value = type->values.items[i].bytes;
        if (!same_text(type, nm_span_slice(rest, 0, value.size), value))
            continue;
        bool word_goes_on = type->whole_word && value.size > 0 && value.size < rest.size &&
                            nm_is_word_byte(value.bytes[value.size - 1]) &&
                            nm_is_word_byte(rest.bytes[value.size]);
        if (!word_goes_on && (longest == NM_NOT_FOUND || value.size > longest))
            longest = value.size;
    }
    return longest;
}

size_t nm_opener_size(const struct nm_parser *p, const struct nm_type *type, size_t at, size_t end)
{
    struct nm_span rest = between(p, at, end);
    type = nm_type_opener(type);
    if (type->kind == NM_CHOICE && type->selection == NM_SELECT_BY_TRIAL) {
        size_t size = NM_NOT_FOUND;
        for (size_t i = 0; size == NM_NOT_FOUND && i < type->children.count && at < end; i++)
            if (may_start(type->children.items[i]->first_bytes, rest.bytes[0]))
                size = nm_opener_size(p, type->children.items[i], at, end);
        return size;
    }
    if (type->kind == NM_TRANSFORM && at < end && may_start(type->first_bytes, rest.bytes[0]))
        return 1;
    if (type->kind != NM_BYTES || (type->line_start && at > 0 && p->bytes.bytes[at - 1] != '\n'))
        return NM_NOT_FOUND;
    if (type->extent == NM_EXTENT_LITERAL)
        return literal_size(type, rest);
    if (type->extent == NM_EXTENT_RUN && rest.size > 0 && type->charset[rest.bytes[0]])
        return 1;
    if (type->extent == NM_EXTENT_EOL && nm_span_starts_with(rest, NM_SPAN("\r\n")))
        return 2;
    if (type->extent == NM_EXTENT_EOL && nm_span_starts_with(rest, NM_SPAN("\n")))
        return 1;
    return NM_NOT_FOUND;
}

bool nm_opener_is_cut(const struct nm_parser *p, const struct nm_type *type, size_t end)
{
    struct nm_span rest = between(p, p->at, end);
    type = nm_type_opener(type);
    for (size_t i = 0; i < type->values.count; i++) {
        struct nm_span value = type->values.items[i].bytes;
        if (rest.size < value.size && same_text(type, nm_span_slice(value, 0, rest.size), rest))
            return true;
    }
    return false;
}

static void add_stop(struct stops *stops, const struct nm_type *type)
{
    uint64_t any = 0;
    for (size_t i = 0; i < NM_COUNT(stops->first_bytes); i++) {
        stops->first_bytes[i] |= type->first_bytes[i];
        any |= type->first_bytes[i];
    }
    if (any != 0 && stops->count < MAX_STOPS)
        stops->types[stops->count++] = type;
}

static void add_own_stops(struct stops *stops, const struct nm_type *type)
{
    for (size_t i = 0; i < type->stops.count; i++)
        add_stop(stops, type->stops.items[i]);
}

static void add_list_stops(struct stops *stops, const struct nm_type *list)
{
    add_own_stops(stops, list);
    if (list->separator.size == 0) {
        add_stop(stops, list->children.items[0]);
    } else if (stops->separator.size == 0) {
        stops->separator = list->separator;
        stops->first_bytes[list->separator.bytes[0] / 64] |= (uint64_t)1
                                                             << list->separator.bytes[0] % 64;
    }
}

/* Collects what can come right after the field on top. A list may be empty, so what follows that
 * counts too. */
static void find_successors(const struct nm_parser *p, struct stops *stops)
{
    bool adjacent = true, all_fixed = true;
    const struct nm_parse_frame *frame = p->top;
    while (!frame->exact && frame->up->node != NULL && (adjacent || all_fixed)) {
        frame = frame->up;
        const struct nm_type *type = frame->node->type;
        if (type->most > 1 && adjacent)
            add_list_stops(stops, type);
        all_fixed &= type->most <= 1;
        size_t count = type->kind != NM_RECORD ? 0
                       : frame->in_run         ? frame->run_last + 1
                                               : type->children.count;
        for (size_t i = frame->index + 1; i < count && (adjacent || all_fixed); i++) {
            const struct nm_type *field = type->children.items[i];
            if (field->aside)
                continue;
            if (adjacent)
                add_stop(stops, field->kind == NM_LIST ? field->children.items[0] : field);
            adjacent &= field->kind == NM_LIST;
            all_fixed &= field->fixed_bits != SIZE_MAX;
            stops->tail_bits += all_fixed ? field->fixed_bits : 0;
        }
        if (frame->in_run)
            break;
    }
    stops->tail_is_all = all_fixed && (frame->exact || frame->in_run);
}

static bool stops_at(const struct nm_parser *p, const struct stops *stops, size_t at, size_t end)
{
    if (at == end || !may_start(stops->first_bytes, p->bytes.bytes[at]))
        return false;
    for (size_t i = 0; i < stops->count; i++)
        if (may_start(stops->types[i]->first_bytes, p->bytes.bytes[at]) &&
            nm_opener_size(p, stops->types[i], at, end) != NM_NOT_FOUND)
            return true;
    return stops->separator.size > 0 && nm_span_starts_with(between(p, at, end), stops->separator);
}

static bool at_line_end(const struct nm_parser *p, size_t at, size_t end)
{
    const uint8_t *bytes = p->bytes.bytes;
    return bytes[at] == '\n' || (bytes[at] == '\r' && at + 1 < end && bytes[at + 1] == '\n');
}

static size_t scan(const struct nm_parser *p, const struct stops *stops, bool within_line)
{
    size_t at = p->at, end = p->top->end;
    for (; at < end; at++) {
        uint8_t byte = p->bytes.bytes[at];
        if (within_line && byte <= '\r' && at_line_end(p, at, end))
            break;
        if (may_start(stops->first_bytes, byte) && stops_at(p, stops, at, end))
            break;
    }
    return at;
}

bool nm_at_own_stop(const struct nm_parser *p)
{
    const struct nm_types *stops = &p->top->node->type->stops;
    for (size_t i = 0; i < stops->count; i++)
        if (nm_opener_size(p, stops->items[i], p->at, p->top->end) != NM_NOT_FOUND)
            return true;
    return false;
}

bool nm_at_successor(const struct nm_parser *p)
{
    struct stops stops = { 0 };
    find_successors(p, &stops);
    return stops_at(p, &stops, p->at, p->top->end);
}

static size_t digits_end(const struct nm_parser *p, const struct nm_type *type)
{
    size_t at = p->at, end = p->top->end;
    at += type->is_signed && at < end && p->bytes.bytes[at] == '-';
    if (type->width > 0)
        end = NM_MIN(end, at + type->width);
    while (at < end && (type->encoding == NM_DECIMAL ? isdigit(p->bytes.bytes[at])
                                                     : isxdigit(p->bytes.bytes[at])))
        at++;
    return at;
}

size_t nm_open_end(struct nm_parser *p)
{
    struct nm_parse_frame *frame = p->top;
    const struct nm_type *type = frame->node->type;
    if (frame->exact)
        return frame->end;
    struct stops stops = { 0 };
    if (type->stops.count > 0)
        add_own_stops(&stops, type);
    else
        find_successors(p, &stops);

    bool has_stops = stops.count > 0 || stops.separator.size > 0;
    if (type->kind == NM_INTEGER && type->text && !has_stops)
        return digits_end(p, type);
    if (!type->text && (!has_stops || stops.tail_is_all))
        return frame->end - NM_MIN(stops.tail_bits / 8, frame->end - p->at);
    size_t end = scan(p, &stops, type->text);
    if (end == frame->end && type->stops.count > 0 && !frame->closed)
        nm_fall_short(p, frame);
    return end;
}

static void take(struct nm_parser *p, size_t end)
{
    p->top->node->bytes = between(p, p->at, end);
    p->at = end;
}

static void go_missing(struct nm_parser *p)
{
    p->top->node->missing = p->top->node->flawed = true;
    p->starved |= p->at == p->top->end && !p->top->closed;
}

/* In text, a literal that is not where it should be may still come later in the line. */
static size_t search_line(struct nm_parser *p, const struct nm_type *type)
{
    if (!p->lines || type->key || p->keys_left > 0 || p->top->up->node == NULL ||
        (*p->budget == 0 && type->extent != NM_EXTENT_EOL))
        return p->at;
    struct stops stops = { 0 };
    add_stop(&stops, type);
    size_t at = scan(p, &stops, true);
    *p->budget -= NM_MIN(*p->budget, at - p->at);
    p->starved |= at == p->top->end && !p->top->closed;
    return type->extent == NM_EXTENT_EOL || stops_at(p, &stops, at, p->top->end) ? at : p->at;
}

/* The leaf is already its parent's last child, so the stray bytes go in before it. */
static void skip_to(struct nm_parser *p, size_t at)
{
    struct nm_parse_frame *frame = p->top;
    struct nm_node *stray = frame->node;
    const struct nm_type *type = stray->type;
    nm_take_stray(p, frame->up, at);
    frame->node = frame->up->last_child;
    stray->type = &nm_stray_type;
    stray->bytes = frame->node->bytes;
    stray->flawed = true;
    frame->node->type = type;
    frame->node->flawed = false;
    frame->node->bytes = between(p, at, at);
    frame->start = at;
}

static void parse_literal(struct nm_parser *p, const struct nm_type *type)
{
    size_t size = nm_opener_size(p, type, p->at, p->top->end);
    if (size == NM_NOT_FOUND) {
        p->starved |= !p->top->closed && nm_opener_is_cut(p, type, p->top->end);
        size_t at = search_line(p, type);
        if (at > p->at) {
            skip_to(p, at);
            size = nm_opener_size(p, type, p->at, p->top->end);
        }
    }
    if (size == NM_NOT_FOUND)
        go_missing(p);
    else
        take(p, p->at + size);
}

static void parse_run(struct nm_parser *p, const struct nm_type *type)
{
    size_t end = p->at;
    while (end < p->top->end && type->charset[p->bytes.bytes[end]])
        end++;
    if (end == p->at)
        go_missing(p);
    take(p, end);
}

static void parse_fixed(struct nm_parser *p, size_t width)
{
    size_t left = p->top->end - p->at;
    if (left == 0 && width > 0)
        go_missing(p);
    else if (left < width)
        nm_fall_short(p, p->top);
    take(p, p->at + NM_MIN(width, left));
}

/* A group of bit fields is there as a whole, or not at all. */
static void parse_bits(struct nm_parser *p, const struct nm_type *type)
{
    struct nm_node *node = p->top->node;
    if (type->width > 0 ? p->top->end - p->at < type->width : p->after_gap) {
        go_missing(p);
        p->starved |= !p->top->closed;
        return;
    }
    for (unsigned i = 0; i < type->bits; i++) {
        uint8_t byte = p->at < p->bytes.size ? p->bytes.bytes[p->at] : 0;
        node->number = node->number << 1 | (byte >> (7 - p->bit) & 1);
        p->bit = (p->bit + 1) % 8;
        p->at += p->bit == 0;
    }
    node->number = nm_type_wrap(type, node->number);
    node->numeric = true;
}

static void parse_open(struct nm_parser *p, const struct nm_type *type)
{
    size_t end = nm_open_end(p);
    if (end == p->at && (type->kind == NM_INTEGER || (p->after_gap && !p->top->exact)))
        go_missing(p);
    take(p, end);
}

static void parse_integer(struct nm_parser *p, const struct nm_type *type)
{
    struct nm_node *node = p->top->node;
    if (type->encoding == NM_BITS) {
        parse_bits(p, type);
        return;
    }
    if (type->text || type->encoding == NM_SHORTEST)
        parse_open(p, type);
    else if (type->width > 0)
        parse_fixed(p, type->width);
    else
        parse_fixed(p, nm_integer_width(type, between(p, p->at, p->top->end)));
    node->numeric = nm_integer_decode(type, node->bytes, &node->number);
    node->flawed |= !node->numeric && (type->encoding != NM_SHORTEST || node->bytes.size == 0);

    /* More digits may come, and a size that is believed too early would end the message. */
    p->starved |= type->text && type->derived != NULL && p->at == p->top->end && !p->top->closed;
}

static void parse_bytes(struct nm_parser *p, const struct nm_type *type)
{
    if (type->extent == NM_EXTENT_OPEN || p->top->exact)
        parse_open(p, type);
    else if (type->extent == NM_EXTENT_FIXED)
        parse_fixed(p, type->width);
    else if (type->extent == NM_EXTENT_RUN)
        parse_run(p, type);
    else
        parse_literal(p, type);
}

/* Padding has the size that earlier fields give it. False for any other field. */
static bool parse_padding(struct nm_parser *p, const struct nm_type *type)
{
    if (type->derived == NULL || type->derived->operation != NM_EXPR_REPEAT ||
        type->extent != NM_EXTENT_OPEN || p->top->exact)
        return false;
    struct nm_scope scope = nm_parser_scope(p);
    struct nm_value padding = nm_eval(&scope, type->derived);
    *p->budget -= NM_MIN(*p->budget, padding.bytes.size);
    if (padding.presence == NM_KNOWN)
        parse_fixed(p, padding.bytes.size);
    return padding.presence == NM_KNOWN;
}

void nm_parse_leaf(struct nm_parser *p)
{
    const struct nm_type *type = p->top->node->type;
    if (type->kind == NM_INTEGER)
        parse_integer(p, type);
    else if (!parse_padding(p, type))
        parse_bytes(p, type);
    p->after_gap = p->top->node->missing;
}
