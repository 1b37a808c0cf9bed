#include "learn/layout.h"

#include "learn/study.h"

static bool is_value_in_text(const struct nm_part *part)
{
    return part->form == NULL && (part->role == NM_ROLE_WORD || part->role == NM_ROLE_DECIMAL ||
                                  part->role == NM_ROLE_COUNTER);
}

static bool same_place(const struct nm_learned_token *a, const struct nm_learned_token *b)
{
    return nm_span_equal(a->before, b->before) && a->offset == b->offset && a->size == b->size;
}

/* Whether the field that the model becomes can hold the other part too. */
static bool holds(const struct nm_part *model, const struct nm_part *other)
{
    bool takes_any_word = is_value_in_text(model) || model->role == NM_ROLE_BODY_SIZE ||
                          (model->role == NM_ROLE_TOKEN && model->token->size == 0);
    if (takes_any_word && is_value_in_text(other))
        return true;
    if (model->role != other->role || model->form != other->form)
        return false;
    switch (model->role) {
    case NM_ROLE_LITERAL:
        return nm_span_equal_any_case(model->bytes, other->bytes);
    case NM_ROLE_FIXED:
        return model->bytes.size == other->bytes.size;
    case NM_ROLE_LENGTH:
        return model->uncounted == other->uncounted;
    case NM_ROLE_TOKEN:
        return same_place(model->token, other->token);
    default:
        return true;
    }
}

static size_t count_marks(const struct nm_parts *row, size_t from, size_t to)
{
    size_t count = 0;
    for (size_t i = from; i < to; i++)
        count += row->items[i].is_mark;
    return count;
}

/* A tail must be found from the end: it starts with a separator, or has a fixed size. */
static bool can_start_tail(const struct nm_parts *model, size_t index)
{
    const struct nm_part *part = &model->items[index];
    if (part->role == NM_ROLE_LITERAL)
        return strchr(" ,\"", part->bytes.bytes[0]) != NULL;
    bool has_fixed_size =
        part->role == NM_ROLE_CHECKSUM || (part->role == NM_ROLE_TOKEN && part->token->size > 0);
    return has_fixed_size && (index + 1 == model->count || can_start_tail(model, index + 1));
}

static void try_row(struct nm_layout *layout, const struct nm_parts *row)
{
    const struct nm_parts *model = layout->rows[0];
    size_t room = row->count;
    for (size_t i = 0; i < layout->row_count; i++)
        room = NM_MIN(room, layout->rows[i]->count);
    size_t head = 0;
    while (head < NM_MIN(room, layout->head) && holds(&model->items[head], &row->items[head]))
        head++;
    bool has_middle = layout->has_middle || head < model->count || head < row->count;
    size_t most = NM_MIN(room - head, layout->has_middle ? layout->tail : SIZE_MAX);
    size_t tail = 0;
    while (tail < most &&
           holds(&model->items[model->count - 1 - tail], &row->items[row->count - 1 - tail]))
        tail++;
    while (tail > 0 && !can_start_tail(model, model->count - tail))
        tail--;
    if (count_marks(model, head, model->count - tail) > 0)
        return;
    layout->rows[layout->row_count++] = row;
    layout->head = head;
    layout->tail = tail;
    layout->has_middle = has_middle;
}

/* "a" and "a/b" are two values of one field, where "a" and "a b" have an argument more. */
static void keep_words_whole(struct nm_layout *layout)
{
    if (layout->head == 0 || !is_value_in_text(&layout->rows[0]->items[layout->head - 1]))
        return;
    for (size_t row = 0; row < layout->row_count; row++) {
        struct nm_span middle = nm_layout_middle(layout, row);
        if (middle.size > 0 && middle.bytes[0] != ' ') {
            layout->head--;
            return;
        }
    }
}

struct nm_layout nm_layout_of(const struct nm_rows *examples)
{
    const struct nm_parts *model = examples->items;
    for (size_t i = 1; i < examples->count; i++) {
        const struct nm_parts *row = &examples->items[i];
        if (count_marks(row, 0, row->count) > count_marks(model, 0, model->count))
            model = row;
    }
    struct nm_layout layout = { .rows = { model }, .row_count = 1, .head = model->count };
    for (size_t i = 0; i < examples->count && layout.row_count < NM_LAYOUT_ROWS; i++)
        if (&examples->items[i] != model)
            try_row(&layout, &examples->items[i]);
    keep_words_whole(&layout);
    return layout;
}

const struct nm_part *nm_layout_part(const struct nm_layout *layout, size_t row, size_t index)
{
    const struct nm_parts *parts = layout->rows[row];
    return &parts->items[index < layout->head ? index
                                              : parts->count - (layout->rows[0]->count - index)];
}

struct nm_span nm_layout_middle(const struct nm_layout *layout, size_t row)
{
    const struct nm_parts *parts = layout->rows[row];
    if (layout->head + layout->tail >= parts->count)
        return NM_SPAN("");
    const uint8_t *start = parts->items[layout->head].bytes.bytes;
    struct nm_span last = parts->items[parts->count - layout->tail - 1].bytes;
    return nm_span_of(start, (size_t)(last.bytes - start) + last.size);
}
