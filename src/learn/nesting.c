#include "learn/nesting.h"

#include "base/rng.h"
#include "learn/text_framing.h"

/* Settling can double the depth, and a description's types nest 48 deep. */
enum { MOST_DEPTH = 20, MARK_WORTH = 1000 };

static bool lies_in(struct nm_span inner, struct nm_span outer)
{
    return inner.bytes >= outer.bytes && nm_end_of(inner) <= nm_end_of(outer);
}

static size_t height_of(const struct nm_part *part)
{
    size_t height = 0;
    for (size_t i = 0; i < part->children.count; i++)
        height = NM_MAX(height, 1 + height_of(&part->children.items[i]));
    return height;
}

/* Puts the part in place of those from `first` up to `end`, which become its children. */
static void adopt(struct nm_parts *row, struct nm_arena *arena, size_t first, size_t end,
                  struct nm_part part)
{
    for (size_t i = first; i < end; i++)
        NM_ARENA_PUSH(arena, part.children, row->items[i]);
    size_t after = row->count - end;
    NM_ARENA_PUSH(arena, *row, part);
    memmove(row->items + first + 1, row->items + end, after * sizeof part);
    row->items[first] = part;
    row->count = first + 1 + after;
}

/* A group may not part a length from what it counts. */
static bool can_hold(const struct nm_part *group, const struct nm_part *child, size_t depth)
{
    return group->role == NM_ROLE_GROUP && lies_in(child->bytes, group->bytes) &&
           (child->counted.bytes == NULL || nm_end_of(child->counted) <= nm_end_of(group->bytes)) &&
           depth + height_of(child) < MOST_DEPTH;
}

static bool nest_at(struct nm_part *group, struct nm_arena *arena, struct nm_part part,
                    size_t depth)
{
    if (part.role == NM_ROLE_GROUP && part.bytes.size == group->bytes.size) {
        group->name = group->name != NULL ? group->name : part.name;
        return true;
    }
    struct nm_parts *row = &group->children;
    size_t first = 0;
    while (first < row->count && nm_end_of(row->items[first].bytes) <= part.bytes.bytes)
        first++;
    struct nm_part *met = first < row->count ? &row->items[first] : NULL;
    if (met != NULL && lies_in(part.bytes, met->bytes)) {
        if (met->role == NM_ROLE_GROUP)
            return nest_at(met, arena, part, depth + 1);
        if (met->bytes.size == part.bytes.size && met->name == NULL)
            met->name = part.name;
        return false;
    }
    size_t end = first;
    for (; end < row->count && row->items[end].bytes.bytes < nm_end_of(part.bytes); end++)
        if (!can_hold(&part, &row->items[end], depth))
            return false;
    if (part.role == NM_ROLE_GROUP && depth >= MOST_DEPTH)
        return false;
    adopt(row, arena, first, end, part);
    return true;
}

bool nm_nest(struct nm_part *group, struct nm_arena *arena, struct nm_part part)
{
    return part.bytes.size > 0 && lies_in(part.bytes, group->bytes) &&
           nest_at(group, arena, part, 0);
}

void nm_nest_item(struct nm_part *group, struct nm_arena *arena, struct nm_span whole,
                  struct nm_span tag, struct nm_part length)
{
    if (!nm_nest(group, arena, (struct nm_part){ NM_ROLE_GROUP, whole }))
        return;
    length.counted = whole;
    nm_nest(group, arena, length);
    nm_nest(group, arena,
            (struct nm_part){ NM_ROLE_INTEGER, tag, .name = "tag",
                              .form = nm_number_form(tag.size, false) });
}

/* The later part that ends where the counted bytes do, or NM_NOT_FOUND. */
static size_t last_counted(const struct nm_parts *row, size_t index)
{
    const struct nm_part *counter = &row->items[index];
    for (size_t i = index; i < row->count; i++) {
        const struct nm_part *part = &row->items[i];
        if (part->counted.bytes != NULL && nm_end_of(part->counted) > nm_end_of(counter->counted))
            return NM_NOT_FOUND;
        if (nm_end_of(part->bytes) != nm_end_of(counter->counted))
            continue;
        bool is_one_field = part->role != NM_ROLE_STRING && part->role != NM_ROLE_LABELS;
        return counter->role == NM_ROLE_LENGTH ||
                       (part->bytes.size == counter->counted.size && is_one_field)
                   ? i
                   : NM_NOT_FOUND;
    }
    return NM_NOT_FOUND;
}

static void make_plain(struct nm_part *part)
{
    *part =
        (struct nm_part){ part->form->width > 0 ? NM_ROLE_INTEGER : NM_ROLE_FIXED, part->bytes,
                          .name = part->name, .form = part->form->width > 0 ? part->form : NULL };
}

static void group_lengths(struct nm_part *group, struct nm_arena *arena)
{
    struct nm_parts *row = &group->children;
    for (size_t i = row->count; i-- > 0;) {
        struct nm_part *part = &row->items[i];
        if (part->role != NM_ROLE_LENGTH || nm_end_of(part->counted) == nm_end_of(group->bytes))
            continue;
        size_t last = last_counted(row, i);
        if (last == NM_NOT_FOUND) {
            make_plain(part);
            continue;
        }
        size_t size = (size_t)(nm_end_of(part->counted) - part->bytes.bytes);
        adopt(row, arena, i, last + 1,
              (struct nm_part){ NM_ROLE_GROUP, nm_span_of(part->bytes.bytes, size) });
    }
}

static bool is_sized(const struct nm_parts *row, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (row->items[i].role == NM_ROLE_SIZE &&
            row->items[i].counted.bytes == row->items[index].bytes.bytes)
            return true;
    return false;
}

static enum nm_role role_of_bytes(struct nm_span bytes, bool is_bounded)
{
    if (bytes.size > 0 && bytes.bytes[bytes.size - 1] == 0 &&
        nm_is_text(nm_span_slice(bytes, 0, bytes.size - 1)) && (bytes.size > 1 || !is_bounded))
        return NM_ROLE_TERMINATED;
    return is_bounded ? NM_ROLE_OPEN : NM_ROLE_FIXED;
}

void nm_nest_settle(struct nm_part *group, struct nm_arena *arena, bool is_bounded)
{
    struct nm_parts *row = &group->children;
    group_lengths(group, arena);
    if (row->count > 0 && row->items[row->count - 1].role == NM_ROLE_LENGTH)
        NM_ARENA_PUSH(arena, *row,
                      (struct nm_part){ NM_ROLE_OPEN, nm_span_of(nm_end_of(group->bytes), 0) });
    for (size_t i = 0; i < row->count; i++) {
        struct nm_part *part = &row->items[i];
        bool is_last =
            i + 1 == row->count || (i + 2 == row->count && part[1].role == NM_ROLE_CHECKSUM);
        bool has_size = is_sized(row, i);
        is_bounded |= part->role == NM_ROLE_LENGTH;
        if (part->role == NM_ROLE_SIZE && last_counted(row, i) == NM_NOT_FOUND)
            make_plain(part);
        else if (part->role == NM_ROLE_GROUP)
            nm_nest_settle(part, arena, has_size || (is_bounded && i + 1 == row->count));
        else if (part->role == NM_ROLE_OPEN || part->role == NM_ROLE_FIXED ||
                 part->role == NM_ROLE_TERMINATED)
            part->role =
                has_size ? NM_ROLE_OPEN : role_of_bytes(part->bytes, is_bounded && is_last);
    }
    const char *content = row->count > 0 ? row->items[row->count - 1].name : NULL;
    if (group->name == NULL && content != NULL && strlen(content) < 32 &&
        strstr(content, "_item") == NULL)
        group->name = nm_arena_format(arena, "%s_item", content);
}

uint64_t nm_nest_shape(const struct nm_parts *row)
{
    uint64_t shape = 0;
    for (size_t i = 0; i < row->count; i++) {
        const struct nm_part *part = &row->items[i];
        shape = nm_mix(shape, part->role);
        if (part->form != NULL)
            shape = nm_span_hash(nm_span_of_text(part->form->type),
                                 nm_mix(shape, (uint64_t)part->uncounted));
        if (part->role == NM_ROLE_FIXED || part->role == NM_ROLE_TOKEN)
            shape = nm_mix(shape, part->bytes.size);
        else if (part->role == NM_ROLE_SIZE)
            shape = nm_mix(shape, last_counted(row, i));
        else if (part->role == NM_ROLE_GROUP)
            shape = nm_mix(shape, nm_nest_shape(&part->children));
    }
    return shape | 1;
}

size_t nm_nest_detail(const struct nm_parts *row)
{
    size_t detail = 0;
    for (size_t i = 0; i < row->count; i++)
        detail +=
            1 + (row->items[i].is_mark ? MARK_WORTH : 0) + nm_nest_detail(&row->items[i].children);
    return detail;
}
