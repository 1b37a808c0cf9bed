#include "learn/dissected.h"

#include "base/rng.h"
#include "learn/items.h"
#include "learn/names.h"
#include "learn/nesting.h"

#include <ctype.h>

enum { TYPE_REACH = 96, FIELDS_AHEAD = 6, LEAST_OPAQUE = 16 };

/* Words in the last part of a field's name. */
static const char *const type_words[] = { "typ",     "op",      "command",   "cmd",
                                          "func",    "proc",    "method",    "code",
                                          "api_key", "request", "messageid", NULL };
static const char *const length_words[] = { "len", "size", "byte_c", "bytec", NULL };
static const char *const status_words[] = { "status", "result", "error", "code", NULL };

static bool is_named(const struct nm_dissected_field *field, const char *const *words)
{
    if (field->name.size == 0)
        return false;
    const char *dot = strrchr((const char *)field->name.bytes, '.');
    for (; dot != NULL && *words != NULL; words++)
        if (strcasestr(dot, *words) != NULL)
            return true;
    return false;
}

static uint64_t key_of(const struct nm_dissected_field *field)
{
    return nm_span_hash(field->name, 0);
}

static struct nm_span bytes_of(struct nm_span message, const struct nm_dissected_field *field)
{
    return nm_span_slice(message, field->offset, field->size);
}

static const struct nm_number_form *form_of(const struct nm_dissected_field *field)
{
    return field->is_number ? nm_number_form(field->size, field->little_endian) : NULL;
}

static bool has_meaning(const struct nm_dissected_field *field)
{
    return field->meaning.size > 1 && isalpha(field->meaning.bytes[0]);
}

/* A type's values have names, which an id's do not. */
static bool may_be_type(const struct nm_dissected_field *field)
{
    return form_of(field) != NULL && field->size <= 4 && field->offset < TYPE_REACH &&
           has_meaning(field) && is_named(field, type_words);
}

/* For each name, how many values it takes where it first comes in a request. */
static void count_values(const struct nm_study *study, struct nm_map *counts)
{
    struct nm_map seen = { 0 };
    for (size_t i = 0; i < study->requests.count; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        for (size_t f = 0; exchange->dissected != NULL && f < exchange->dissected->fields.count;
             f++) {
            const struct nm_dissected_field *field = &exchange->dissected->fields.items[f];
            if (may_be_type(field) && nm_map_add(&seen, nm_mix(key_of(field), i)))
                *nm_map_at(counts, key_of(field)) +=
                    nm_map_add(&seen, nm_span_hash(field->meaning, key_of(field)));
        }
    }
    nm_map_free(&seen);
}

bool nm_dissected_mark_types(struct nm_study *study)
{
    struct nm_map counts = { 0 };
    count_values(study, &counts);
    bool any = false;
    for (size_t i = 0; i < study->requests.count; i++) {
        struct nm_exchange *exchange = study->requests.items[i];
        const struct nm_dissected_field *best = NULL;
        for (size_t f = 0; exchange->dissected != NULL && f < exchange->dissected->fields.count;
             f++) {
            const struct nm_dissected_field *field = &exchange->dissected->fields.items[f];
            if (may_be_type(field) && (best == NULL || *nm_map_at(&counts, key_of(field)) >
                                                           *nm_map_at(&counts, key_of(best))))
                best = field;
        }
        if (best == NULL ||
            !nm_mark(&exchange->marks, &study->arena,
                     (struct nm_part){ NM_ROLE_KIND, bytes_of(exchange->request.bytes, best),
                                       .form = form_of(best) }))
            continue;
        if (!any && best->size == 1)
            study->kind_column = best->offset;
        any = true;
    }
    nm_map_free(&counts);
    return any;
}

/* The ways in which a number may count, from the likeliest. All but the last lead exactly to the
 * end of a later field, or of something that holds the number. */
enum counting {
    COUNTS_REST,
    COUNTS_ITSELF,
    COUNTS_PARENT,
    COUNTS_MESSAGE,
    COUNTS_FIELD,                              /* the nth after it */
    COUNTS_FROM = COUNTS_FIELD + FIELDS_AHEAD, /* from the nth after it, with numbers between */
    COUNTS_SOME = COUNTS_FROM + FIELDS_AHEAD,  /* some of the fields that follow */
    COUNTINGS,
};

/* The nth field after one, counted from 0 and without those inside others; or NULL. */
static const struct nm_dissected_field *field_after(const struct nm_dissected_message *message,
                                                    const struct nm_dissected_field *field,
                                                    size_t n, bool *after_numbers)
{
    *after_numbers = true;
    for (const struct nm_dissected_field *next = field + 1;
         next < message->fields.items + message->fields.count; next++) {
        if (next->offset < field->offset + field->size)
            continue;
        if (n-- == 0)
            return next;
        *after_numbers &= next->is_number;
        field = next;
    }
    return NULL;
}

static bool ends_a_holder(const struct nm_dissected_message *message,
                          const struct nm_dissected_field *field, size_t end)
{
    while (field->parent != NM_NOT_FOUND) {
        field = &message->fields.items[field->parent];
        if (field->offset + field->size == end)
            return true;
    }
    return end == message->size;
}

static bool ends_a_field(const struct nm_dissected_message *message,
                         const struct nm_dissected_field *field, size_t end)
{
    for (; field < message->fields.items + message->fields.count; field++)
        if (field->offset + field->size == end)
            return true;
    return false;
}

/* Where the counted bytes start, or NM_NOT_FOUND if the value does not fit that way. */
static size_t counted_from(const struct nm_dissected_message *message,
                           const struct nm_dissected_field *field, uint64_t value,
                           enum counting counting)
{
    size_t after = field->offset + field->size;
    bool is_header;
    const struct nm_dissected_field *other = field_after(
        message, field, counting < COUNTS_FIELD ? 0 : (counting - COUNTS_FIELD) % FIELDS_AHEAD,
        &is_header);
    size_t start = after;
    if (value > message->size)
        return NM_NOT_FOUND;
    if (counting == COUNTS_SOME)
        return ends_a_field(message, field, start + value) ? start : NM_NOT_FOUND;
    if (counting >= COUNTS_FIELD && counting < COUNTS_FROM)
        return other != NULL && other->size == value ? other->offset : NM_NOT_FOUND;
    if (counting >= COUNTS_FROM && (other == NULL || !is_header))
        return NM_NOT_FOUND;
    if (counting >= COUNTS_FROM)
        start = other->offset;
    else if (counting == COUNTS_ITSELF)
        start = field->offset;
    else if (counting == COUNTS_PARENT && field->parent != NM_NOT_FOUND)
        start = message->fields.items[field->parent].offset;
    else if (counting != COUNTS_REST)
        start = 0;
    bool is_next =
        counting == COUNTS_REST &&
        (value == 0 || (other != NULL && other->offset == after && other->size == value));
    return start + value >= after && (is_next || ends_a_holder(message, field, start + value))
               ? start
               : NM_NOT_FOUND;
}

/* Of all the numbers with one name. */
struct tally {
    const struct nm_dissected_field *first;
    size_t count, fits[COUNTINGS];
    uint64_t least, most;
};

struct tallies {
    struct nm_map places; /* from a name, plus 1 */
    NM_ARRAY(struct tally) all;
};

static bool read_number(struct nm_span message, const struct nm_dissected_field *field,
                        uint64_t *out)
{
    return field->name.size > 0 && form_of(field) != NULL &&
           nm_number_read(form_of(field), message, field->offset, out) > 0;
}

static void tally_message(struct tallies *tallies, struct nm_span bytes,
                          const struct nm_dissected_message *message)
{
    for (size_t f = 0; f < message->fields.count; f++) {
        const struct nm_dissected_field *field = &message->fields.items[f];
        uint64_t value;
        if (!read_number(bytes, field, &value) || value == 0)
            continue;
        uint64_t *place = nm_map_at(&tallies->places, key_of(field));
        if (*place == 0) {
            NM_PUSH(tallies->all, (struct tally){ field, .least = value });
            *place = tallies->all.count;
        }
        struct tally *tally = &tallies->all.items[*place - 1];
        tally->count++;
        tally->least = NM_MIN(tally->least, value);
        tally->most = NM_MAX(tally->most, value);
        for (enum counting counting = 0; counting < COUNTINGS; counting++)
            tally->fits[counting] += counted_from(message, field, value, counting) != NM_NOT_FOUND;
    }
}

/* A small constant fits something by chance, so it takes a telling name, or values that vary. */
static bool is_believed(const struct tally *tally, enum counting counting)
{
    if (is_named(tally->first, length_words))
        return tally->fits[counting] * 10 >= tally->count * 9;
    return tally->fits[counting] == tally->count && counting < COUNTS_FROM && tally->most >= 8 &&
           (tally->least < tally->most || counting == COUNTS_REST) && !has_meaning(tally->first);
}

struct nm_map nm_dissected_lengths(const struct nm_study *study)
{
    struct tallies tallies = { 0 };
    for (size_t i = 0; i < study->requests.count; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        if (exchange->dissected != NULL)
            tally_message(&tallies, exchange->request.bytes, exchange->dissected);
    }
    struct nm_map lengths = { 0 };
    for (size_t i = 0; i < tallies.all.count; i++)
        for (enum counting counting = COUNTINGS; counting-- > 0;)
            if (is_believed(&tallies.all.items[i], counting))
                *nm_map_at(&lengths, key_of(tallies.all.items[i].first)) = counting;
    nm_map_free(&tallies.places);
    free(tallies.all.items);
    return lengths;
}

static const char *name_of(struct nm_arena *arena, const struct nm_dissected_field *field)
{
    if (memchr(field->name.bytes, '.', field->name.size) != NULL)
        return nm_name_from(arena, field->name, "x");
    struct nm_span words = field->name.size > 0 ? field->name : field->meaning;
    return words.size > 0 && isalpha(words.bytes[0])
               ? nm_arena_format(arena, "%s_part", nm_name_from(arena, words, "x"))
               : NULL;
}

static void insert_length(struct nm_part *message, struct nm_arena *arena,
                          const struct nm_dissected_message *dissected,
                          const struct nm_dissected_field *field, enum counting counting)
{
    uint64_t value;
    size_t start = read_number(message->bytes, field, &value)
                       ? counted_from(dissected, field, value, counting)
                       : NM_NOT_FOUND;
    if (start == NM_NOT_FOUND)
        return;
    bool is_size = counting >= COUNTS_FIELD && counting < COUNTS_FROM;
    nm_nest(message, arena,
            (struct nm_part){ is_size ? NM_ROLE_SIZE : NM_ROLE_LENGTH,
                              bytes_of(message->bytes, field), .form = form_of(field),
                              .uncounted =
                                  is_size ? 0 : (int)start - (int)(field->offset + field->size),
                              .counted = nm_span_slice(message->bytes, start, value) });
}

/* A line with no name and no fields in it still shows where something starts and ends. */
static void insert_field(struct nm_part *message, struct nm_arena *arena,
                         const struct nm_dissected_field *field)
{
    struct nm_part part = { NM_ROLE_FIXED, bytes_of(message->bytes, field),
                            .name = name_of(arena, field) };
    part.form = field->has_children ? NULL : form_of(field);
    bool is_opaque = !field->has_children && part.form == NULL && !nm_is_text(part.bytes);
    if (part.form != NULL)
        part.role = NM_ROLE_INTEGER;
    else if (field->has_children || (is_opaque && (field->name.size == 0 ||
                                                   (part.bytes.size >= LEAST_OPAQUE &&
                                                    nm_items_insert(message, arena, part.bytes)))))
        part.role = NM_ROLE_GROUP;
    nm_nest(message, arena, part);
}

/* Some dissectors show each item as one line of text, without its tag and its length. */
static bool holds_bare_lines(const struct nm_dissected_message *dissected, size_t parent)
{
    size_t count = 0;
    for (size_t i = parent + 1; i < dissected->fields.count; i++) {
        const struct nm_dissected_field *field = &dissected->fields.items[i];
        count += field->parent == parent && field->name.size == 0 && !field->has_children;
    }
    return count >= 2;
}

void nm_dissected_insert(struct nm_part *message, struct nm_arena *arena,
                         const struct nm_dissected_message *dissected, const struct nm_map *lengths)
{
    const struct nm_dissected_field *fields = dissected->fields.items;
    for (size_t i = 0; i < dissected->fields.count; i++) {
        const uint64_t *counting = nm_map_find(lengths, key_of(&fields[i]));
        if (counting != NULL)
            insert_length(message, arena, dissected, &fields[i], (enum counting) * counting);
    }
    for (size_t i = 0; i < dissected->fields.count; i++) {
        insert_field(message, arena, &fields[i]);
        if (holds_bare_lines(dissected, i))
            nm_items_insert(message, arena, bytes_of(message->bytes, &fields[i]));
    }
}

struct nm_span nm_dissected_meaning(const struct nm_exchange *exchange, const uint8_t *at)
{
    struct nm_span meaning = NM_SPAN("");
    for (size_t i = 0; exchange->dissected != NULL && i < exchange->dissected->fields.count; i++) {
        const struct nm_dissected_field *field = &exchange->dissected->fields.items[i];
        if (exchange->request.bytes.bytes + field->offset != at || field->name.size == 0 ||
            field->parent == NM_NOT_FOUND || !has_meaning(field))
            continue;
        if (may_be_type(field))
            return field->meaning;
        meaning = meaning.size > 0 ? meaning : field->meaning;
    }
    return meaning;
}

const char *nm_dissected_name(struct nm_arena *arena, const struct nm_exchange *exchange,
                              struct nm_span bytes)
{
    for (size_t i = 0; exchange->dissected != NULL && i < exchange->dissected->fields.count; i++) {
        const struct nm_dissected_field *field = &exchange->dissected->fields.items[i];
        if (exchange->request.bytes.bytes + field->offset == bytes.bytes &&
            field->size == bytes.size)
            return name_of(arena, field);
    }
    return NULL;
}

const struct nm_dissected_field *nm_dissected_status(const struct nm_dissected_message *reply)
{
    for (size_t i = 0; reply != NULL && i < reply->fields.count; i++) {
        const struct nm_dissected_field *field = &reply->fields.items[i];
        if (form_of(field) != NULL && field->size <= 4 && is_named(field, status_words) &&
            strcasestr((const char *)field->name.bytes, "opcode") == NULL)
            return field;
    }
    return NULL;
}
