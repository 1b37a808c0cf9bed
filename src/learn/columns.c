/* Compares binary requests byte by byte, to find which column is their type and which counts. */
#include "learn/ber.h"
#include "learn/dissected.h"

enum { MOST_COLUMNS = 40, MOST_KINDS = 48, USUAL_HEADER = 8 };

struct column {
    bool usable; /* nearly every request has it, outside the parts already found */
    size_t count, distinct, largest;
    size_t same_size; /* requests as long as the last that had their value */
    size_t answered, echoed;
    size_t steps, steps_of_one;
};

/* Empty where the request is too short. A varint moves all that follows it. */
static struct nm_span cell(const struct nm_study *study, const struct nm_exchange *exchange,
                           size_t column, size_t width)
{
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_CLIENT].prefix;
    uint64_t value;
    if (exchange->request.is_opening)
        return NM_SPAN("");
    if (prefix->form != NULL && prefix->form->width == 0 && column > prefix->offset)
        column += nm_number_read(prefix->form, exchange->request.bytes, prefix->offset, &value) - 1;
    struct nm_span bytes = nm_span_slice(exchange->request.bytes, column, width);
    return bytes.size == width && !nm_is_marked(&exchange->marks, bytes) ? bytes : NM_SPAN("");
}

static struct column measure(const struct nm_study *study, size_t index)
{
    struct column column = { 0 };
    size_t sizes[256] = { 0 };
    size_t framed = 0;
    for (size_t d = 0; d < study->dialogues.count; d++) {
        const struct nm_dialogue *dialogue = &study->dialogues.items[d];
        int previous = -1;
        for (size_t i = 1; i < dialogue->exchanges.count; i++) {
            const struct nm_exchange *exchange = &dialogue->exchanges.items[i];
            struct nm_span bytes = cell(study, exchange, index, 1);
            framed += !exchange->request.is_opening;
            if (bytes.size == 0)
                continue;
            uint8_t value = bytes.bytes[0];
            struct nm_span reply = nm_best_reply(exchange);
            column.count++;
            column.distinct += sizes[value] == 0;
            column.same_size += sizes[value] == exchange->request.bytes.size;
            column.largest = NM_MAX(column.largest, value);
            column.answered += reply.size > index;
            column.echoed += reply.size > index && reply.bytes[index] == value;
            column.steps += previous >= 0;
            column.steps_of_one += previous >= 0 && value == (uint8_t)(previous + 1);
            sizes[value] = exchange->request.bytes.size;
            previous = value;
        }
    }
    column.usable = column.count * 10 >= framed * 9 && column.count > 0;
    return column;
}

static bool counts(const struct column *column)
{
    return column->usable && column->steps >= 2 && column->steps_of_one * 10 >= column->steps * 9;
}

/* Not every time: a capture may lack a reply, or have it out of turn. */
static bool is_echoed(const struct column *column)
{
    return column->echoed * 3 >= column->answered * 2;
}

static bool is_fresh(const struct column *column)
{
    return column->usable && column->distinct > 1 && column->distinct * 4 >= column->count * 3 &&
           is_echoed(column);
}

/* An id is new in each request, and replies give it back. A type may be so too, but is one byte,
 * and small. A count's high byte is part of it. */
static bool is_in_id(const struct column *columns, size_t index)
{
    const struct column *column = &columns[index];
    if (column->answered > 0 && is_echoed(column) &&
        (counts(column) || (counts(&column[1]) && is_echoed(&column[1]) && column->distinct == 2 &&
                            column->steps_of_one > 0 && column->largest >= 32)))
        return true;
    if (!is_fresh(column) || column->largest < 32)
        return false;
    return (column->answered >= 4 && column->distinct == column->count) ||
           (index > 0 && is_fresh(&column[-1])) || is_fresh(&column[1]);
}

static size_t find_kind_column(const struct nm_study *study, const struct column *columns)
{
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_CLIENT].prefix;
    size_t length_end = prefix->form ? prefix->offset + NM_MAX(prefix->form->width, 1) : 0;
    size_t reach = NM_MAX(USUAL_HEADER, length_end + NM_MAX(prefix->uncounted, 2));
    size_t best = NM_NOT_FOUND;
    double best_score = -1e9;
    for (size_t i = 0; i < NM_MIN(reach, MOST_COLUMNS); i++) {
        const struct column *column = &columns[i];
        if (!column->usable || column->distinct < 2 || column->distinct > MOST_KINDS ||
            is_in_id(columns, i))
            continue;
        /* A type comes early, takes many values, and foretells the size. Types that happen to
         * rise by one are a counter only if another column can be the type. */
        double repeats = (double)(column->count - column->distinct);
        double score = -0.6 * (double)i + 0.5 * (double)NM_MIN(column->distinct, 4);
        score += repeats > 0 ? (double)column->same_size / repeats : 0;
        if (counts(column))
            score -= column->steps > 5 ? 10 : 1;
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static bool is_high_byte(const struct nm_study *study, const struct column *columns, size_t index,
                         size_t width)
{
    return index < MOST_COLUMNS && index != study->kind_column && columns[index].usable &&
           (columns[index].largest == 0 || (width == 2 && columns[index].distinct <= 2 &&
                                            columns[index].echoed == columns[index].answered));
}

/* The widest number whose lowest byte is the column, in the framing's byte order. */
static const struct nm_number_form *counter_form(const struct nm_study *study,
                                                 const struct column *columns, size_t low)
{
    const struct nm_number_form *length = study->framing[NM_FROM_CLIENT].prefix.form;
    bool little_endian = length != NULL && length->little_endian;
    for (size_t width = 4; width > 1; width /= 2) {
        size_t high = 1;
        while (high < width &&
               is_high_byte(study, columns, little_endian ? low + high : low - high, width))
            high++;
        if (high == width)
            return nm_number_form(width, little_endian);
    }
    return nm_number_form(1, false);
}

static void mark_column(struct nm_study *study, size_t column, enum nm_role role,
                        const struct nm_number_form *form)
{
    for (size_t i = 0; i < study->requests.count; i++) {
        struct nm_exchange *exchange = study->requests.items[i];
        nm_mark(&exchange->marks, &study->arena,
                (struct nm_part){ role, cell(study, exchange, column, form->width), .form = form });
    }
}

/* Where each length moves what follows it, columns mean nothing. */
static bool mark_ber_tags(struct nm_study *study)
{
    size_t trees = 0;
    for (size_t i = 0; i < study->requests.count; i++)
        trees += nm_ber_tree_in(study->requests.items[i]->request.bytes).size > 0;
    if (trees * 2 <= study->requests.count)
        return false;
    for (size_t i = 0; i < study->requests.count && !study->is_coarse; i++) {
        struct nm_exchange *exchange = study->requests.items[i];
        struct nm_span tag = nm_ber_own_tag(nm_ber_tree_in(exchange->request.bytes));
        nm_mark(&exchange->marks, &study->arena,
                (struct nm_part){ NM_ROLE_KIND, tag, .form = nm_number_form(tag.size, false) });
    }
    return true;
}

void nm_study_columns(struct nm_study *study)
{
    /* With no length, a write that is too short for a column would run into the next. */
    bool is_unframed = study->framing[NM_FROM_CLIENT].prefix.form == NULL;
    if ((study->is_coarse && is_unframed) || mark_ber_tags(study))
        return;
    bool has_types = !study->is_coarse && nm_dissected_mark_types(study);
    struct column columns[MOST_COLUMNS + 1] = { 0 };
    for (size_t i = 0; i < MOST_COLUMNS; i++)
        columns[i] = measure(study, i);
    if (!has_types)
        study->kind_column = find_kind_column(study, columns);
    if (!has_types && study->kind_column != NM_NOT_FOUND)
        mark_column(study, study->kind_column, NM_ROLE_KIND, nm_number_form(1, false));
    for (size_t i = 0; i < MOST_COLUMNS; i++) {
        if (i == study->kind_column || !counts(&columns[i]))
            continue;
        const struct nm_number_form *form = counter_form(study, columns, i);
        mark_column(study, form->little_endian ? i : i + 1 - form->width, NM_ROLE_COUNTER, form);
        return;
    }
}
