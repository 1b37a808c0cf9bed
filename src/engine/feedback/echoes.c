#include "engine/feedback/echoes.h"

#include "base/rng.h"

enum {
    VALUES_TO_BE_SURE = 6, /* from one place; chance gives one or two */
    HEAD_SIZE = 64,        /* a number that comes back is a type or an id, and those come early */
    SEARCHED_SIZE = 1024,
    LEAST_WORD = 3,
    ANYWHERE = HEAD_SIZE,
    MOST_DETAILS = 32, /* after one beginning; no server has more reasons for one kind of reply */
    MOST_DETAILS_OF_DATA = 4, /* once that part has passed the above after another */
};

void nm_echoes_free(struct nm_echoes *echoes)
{
    nm_map_free(&echoes->tallies);
    nm_map_free(&echoes->counted);
    nm_map_free(&echoes->parts);
    nm_buffer_free(&echoes->name);
}

/* Counts a value that stands at this place. True once that shows the part to be an echo. From then
 * on any place will do, since blanks or a line end before a word move it. */
static bool tally(struct nm_echoes *echoes, size_t part, size_t offset, struct nm_span value)
{
    uint64_t place = nm_mix(part, offset);
    uint64_t *values = nm_map_at(&echoes->tallies, place);
    *values += nm_map_add(&echoes->counted, nm_span_hash(value, place));
    return *values == VALUES_TO_BE_SURE && nm_map_add(&echoes->parts, part);
}

static bool starts_with_text(struct nm_span bytes, struct nm_span text)
{
    return nm_span_equal_any_case(nm_span_slice(bytes, 0, text.size), text);
}

/* A class's name has bytes that are not printable in hexadecimal. */
static bool starts_with_hex(struct nm_span bytes, struct nm_span digits)
{
    uint64_t byte;
    for (size_t i = 0; 2 * i < digits.size; i++)
        if (i == bytes.size || !nm_span_to_number(nm_span_slice(digits, 2 * i, 2), 16, &byte) ||
            ((byte ^ bytes.bytes[i]) & 0x7f) != 0)
            return false;
    return digits.size % 2 == 0;
}

/* A reply often sets the top bit of the byte that it repeats. */
static bool starts_with_number(struct nm_span bytes, uint64_t number)
{
    if (number <= UINT8_MAX)
        return ((number ^ bytes.bytes[0]) & 0x7f) == 0;
    uint64_t big = 0, little = 0;
    for (size_t i = 0; i < NM_MIN(bytes.size, sizeof number); i++) {
        big = big << 8 | bytes.bytes[i];
        little |= (uint64_t)bytes.bytes[i] << 8 * i;
        if (big == number || little == number)
            return true;
    }
    return false;
}

static bool is_echo(struct nm_echoes *echoes, size_t part, struct nm_span value,
                    struct nm_span request)
{
    uint64_t number;
    bool is_number = nm_span_to_number(value, 10, &number);
    bool is_word = !is_number && value.size >= LEAST_WORD; /* which chance puts nowhere */
    bool is_known = nm_map_find(&echoes->parts, part) != NULL;
    size_t end = NM_MIN(request.size, is_word || is_known ? SEARCHED_SIZE : HEAD_SIZE);
    for (size_t at = 0; at < end && value.size > 0; at++) {
        struct nm_span rest = nm_span_slice(request, at, SIZE_MAX);
        if ((starts_with_text(rest, value) || starts_with_hex(rest, value) ||
             (is_number && starts_with_number(rest, number))) &&
            (is_known || tally(echoes, part, is_word ? ANYWHERE : at, value)))
            return true;
    }
    return false;
}

/* Such as stored bytes that are read back, or their count. */
static bool is_data(struct nm_echoes *echoes, size_t part, struct nm_span value)
{
    uint64_t beginning = nm_span_hash(nm_buffer_span(&echoes->name), part), mark = ~(uint64_t)part;
    uint64_t *values = nm_map_at(&echoes->tallies, beginning);
    bool has_held_data = nm_map_find(&echoes->parts, mark) != NULL;
    if (*values < (has_held_data ? MOST_DETAILS_OF_DATA : MOST_DETAILS)) {
        *values += nm_map_add(&echoes->counted, nm_span_hash(value, beginning));
        return false;
    }
    nm_map_add(&echoes->parts, mark);
    return nm_map_find(&echoes->counted, nm_span_hash(value, beginning)) == NULL;
}

const char *nm_echoes_rename(struct nm_echoes *echoes, const char *name, struct nm_span request)
{
    bool has_echo = false;
    nm_buffer_clear(&echoes->name);
    for (size_t part = 0;; part++) {
        struct nm_span value = nm_span_of(name, strcspn(name, "/"));
        bool repeats = is_echo(echoes, part, value, request);
        bool varies = !repeats && part > 0 && is_data(echoes, part, value);
        has_echo |= repeats || varies;
        nm_buffer_add(&echoes->name, repeats  ? NM_SPAN("(echo)")
                                     : varies ? NM_SPAN("(data)")
                                              : value);
        name += value.size;
        if (*name++ == '\0')
            return has_echo ? nm_buffer_text(&echoes->name) : NULL;
        nm_buffer_add_byte(&echoes->name, '/');
    }
}
