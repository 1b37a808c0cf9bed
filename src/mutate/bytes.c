#include "mutate/bytes.h"

enum { LARGEST_STEP = 35, LARGEST_BLOCK = 32 };

void nm_bytes_repeat(struct nm_bytes_edit *edit, size_t at, struct nm_span unit, size_t count)
{
    struct nm_buffer *value = edit->value;
    uint8_t held[NM_MAX_WORD_SIZE];
    size_t size = NM_MIN(unit.size, sizeof held);
    if (size == 0 || value->size >= NM_MAX_VALUE_SIZE)
        return;
    memcpy(held, unit.bytes, size);
    size_t total = NM_MIN(count, (NM_MAX_VALUE_SIZE - value->size) / size) * size;
    at = NM_MIN(at, value->size);
    nm_buffer_reserve(value, total);
    uint8_t *gap = value->bytes + at;
    memmove(gap + total, gap, value->size - at);
    memcpy(gap, held, NM_MIN(size, total));
    for (size_t filled = size; filled < total; filled *= 2)
        memcpy(gap + filled, gap, NM_MIN(filled, total - filled));
    value->size += total;
}

void nm_bytes_put(struct nm_bytes_edit *edit, size_t at, size_t removed, struct nm_span with)
{
    size_t before = edit->value->size;
    at = NM_MIN(at, before);
    nm_bytes_repeat(edit, at, with, 1);
    nm_buffer_replace(edit->value, at + edit->value->size - before, removed, NM_SPAN(""));
}

uint64_t nm_boundary_integer(struct nm_rng *rng, unsigned bits)
{
    static const uint64_t round_numbers[] = { 0, 1, 100, 1000, 10000 };
    uint64_t mask = bits >= 64 ? UINT64_MAX : ((uint64_t)1 << bits) - 1;
    uint64_t edge;
    switch (nm_rng_below(rng, 4)) {
    case 0:
        edge = round_numbers[nm_rng_below(rng, NM_COUNT(round_numbers))];
        break;
    case 1:
        edge = nm_rng_one_in(rng, 2) ? mask : mask / 2;
        break;
    default:
        edge = (uint64_t)1 << nm_rng_below(rng, NM_MIN(bits, 64));
    }
    return (edge + nm_rng_below(rng, 3) - 1) & mask;
}

struct nm_span nm_bytes_pick_word(const struct nm_bytes_edit *edit)
{
    static const double trust[NM_WORD_SOURCES] = { 4, 3, 3, 2 };
    double weights[NM_WORD_SOURCES];
    for (size_t i = 0; i < NM_WORD_SOURCES; i++)
        weights[i] = edit->words[i].list.count > 0 ? trust[i] : 0;
    size_t source = nm_rng_weighted(edit->rng, weights, NM_WORD_SOURCES);
    return source < NM_WORD_SOURCES ? nm_words_pick(&edit->words[source], edit->rng) : NM_SPAN("");
}

static size_t any_gap(const struct nm_bytes_edit *edit)
{
    return nm_rng_below(edit->rng, edit->value->size + 1);
}

static void insert_random(struct nm_bytes_edit *edit)
{
    uint8_t bytes[8];
    nm_rng_fill(edit->rng, bytes, sizeof bytes);
    size_t size = nm_rng_between(edit->rng, 1, sizeof bytes);
    nm_bytes_put(edit, any_gap(edit), 0, nm_span_of(bytes, size));
}

/* An integer of 1, 2 or 4 bytes, in either byte order, somewhere in the value. */
struct place {
    uint8_t *bytes;
    size_t width;
    bool big_endian;
};

static struct place any_integer(struct nm_bytes_edit *edit)
{
    if (edit->value->size == 0)
        insert_random(edit);
    size_t width = (size_t)1 << nm_rng_below(edit->rng, 3);
    while (width > edit->value->size)
        width /= 2;
    size_t at = nm_rng_below(edit->rng, edit->value->size - width + 1);
    return (struct place){ edit->value->bytes + at, width, nm_rng_one_in(edit->rng, 2) };
}

static uint8_t *byte_of(struct place place, size_t significance)
{
    return &place.bytes[place.big_endian ? place.width - 1 - significance : significance];
}

static uint64_t load(struct place place)
{
    uint64_t number = 0;
    for (size_t i = 0; i < place.width; i++)
        number |= (uint64_t)*byte_of(place, i) << (8 * i);
    return number;
}

static void store(struct place place, uint64_t number)
{
    for (size_t i = 0; i < place.width; i++)
        *byte_of(place, i) = (uint8_t)(number >> (8 * i));
}

void nm_bytes_flip(struct nm_bytes_edit *edit)
{
    struct place place = any_integer(edit);
    size_t bits = 8 * place.width;
    size_t run = nm_rng_one_in(edit->rng, 4) ? bits : (size_t)1 << nm_rng_below(edit->rng, 3);
    uint64_t mask = (((uint64_t)1 << run) - 1) << nm_rng_below(edit->rng, bits - run + 1);
    store(place, load(place) ^ mask);
}

void nm_bytes_arithmetic(struct nm_bytes_edit *edit)
{
    struct place place = any_integer(edit);
    uint64_t step = nm_rng_between(edit->rng, 1, LARGEST_STEP);
    store(place, nm_rng_one_in(edit->rng, 2) ? load(place) + step : load(place) - step);
}

void nm_bytes_interesting(struct nm_bytes_edit *edit)
{
    struct place place = any_integer(edit);
    store(place, nm_boundary_integer(edit->rng, (unsigned)(8 * place.width)));
}

void nm_bytes_dictionary(struct nm_bytes_edit *edit)
{
    struct nm_span word = nm_bytes_pick_word(edit);
    switch (nm_rng_below(edit->rng, 4)) {
    case 0:
        nm_bytes_put(edit, any_gap(edit), 0, word);
        break;
    case 1:
        nm_bytes_put(edit, any_gap(edit), word.size, word);
        break;
    default:
        nm_bytes_put(edit, 0, SIZE_MAX, word);
    }
}

void nm_bytes_splice(struct nm_bytes_edit *edit)
{
    size_t from = nm_rng_below(edit->rng, edit->donor.size);
    nm_bytes_put(edit, any_gap(edit), SIZE_MAX, nm_span_slice(edit->donor, from, SIZE_MAX));
}

static struct nm_span any_block(const struct nm_bytes_edit *edit)
{
    size_t at = nm_rng_below(edit->rng, edit->value->size);
    size_t size = nm_rng_between(edit->rng, 1, nm_rng_one_in(edit->rng, 2) ? 4 : LARGEST_BLOCK);
    return nm_span_slice(nm_buffer_span(edit->value), at, size);
}

static void set_random_byte(struct nm_bytes_edit *edit)
{
    uint8_t *byte = any_integer(edit).bytes;
    *byte = (uint8_t)(nm_rng_one_in(edit->rng, 2) ? nm_rng_between(edit->rng, ' ', '~')
                                                  : nm_rng_below(edit->rng, 256));
}

static void delete_block(struct nm_bytes_edit *edit)
{
    struct nm_span block = any_block(edit);
    if (block.size > 0)
        nm_bytes_put(edit, (size_t)(block.bytes - edit->value->bytes), block.size, NM_SPAN(""));
}

static void clone_block(struct nm_bytes_edit *edit)
{
    struct nm_span block = any_block(edit);
    nm_bytes_put(edit, any_gap(edit), 0, block);
}

static void overwrite_block(struct nm_bytes_edit *edit)
{
    struct nm_span block = any_block(edit);
    nm_bytes_put(edit, any_gap(edit), block.size, block);
}

static void truncate_value(struct nm_bytes_edit *edit)
{
    edit->value->size = nm_rng_below(edit->rng, edit->value->size);
}

void nm_bytes_havoc(struct nm_bytes_edit *edit)
{
    static void (*const changes[])(struct nm_bytes_edit *) = {
        nm_bytes_flip,   nm_bytes_arithmetic, nm_bytes_interesting, nm_bytes_dictionary,
        set_random_byte, set_random_byte,     insert_random,        delete_block,
        clone_block,     overwrite_block,     truncate_value,       nm_bytes_troublesome,
        nm_bytes_token,
    };
    for (size_t left = (size_t)1 << nm_rng_below(edit->rng, 4); left > 0; left--)
        changes[nm_rng_below(edit->rng, NM_COUNT(changes))](edit);
}
