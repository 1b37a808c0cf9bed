#include "filter/traits.h"

#include "base/error.h"
#include "base/rng.h"

#include <ctype.h>

enum {
    FAR = 96,       /* places past this count by their order of size */
    MOST_BYTES = 6, /* of a change, that are seen one by one */
    SCANNED = 256,  /* of a longer change, for the kinds of byte in it */
    LONGEST_HEAD = 16,
};

enum kind { LETTER, DIGIT, BLANK, MARK, NUL, LINE_END, CONTROL, HIGH, KINDS };

/* The numbers keep traits of different meanings apart. Stored weights depend on them. */
enum meaning {
    ANY,
    TYPE,
    STATE,
    PREFIX,
    MESSAGE,
    HEAD,
    TAIL,
    GROWTH,
    START,
    END,
    PLACE,
    BYTE,
    SWAP,
    KIND_ADDED,
    KIND_REMOVED,
};

static void add(struct nm_traits *traits, enum meaning meaning, uint64_t context, uint64_t value)
{
    if (traits->count < NM_MOST_TRAITS)
        traits->items[traits->count++] = nm_mix(nm_mix(meaning, context), value);
}

static enum kind kind_of(uint8_t byte)
{
    if (byte >= 0x80)
        return HIGH;
    if (byte == '\r' || byte == '\n')
        return LINE_END;
    if (isalnum(byte))
        return isdigit(byte) ? DIGIT : LETTER;
    if (iscntrl(byte))
        return byte == 0 ? NUL : CONTROL;
    return byte == ' ' ? BLANK : MARK;
}

static uint64_t order_of(size_t size)
{
    return size == 0 ? 0 : 64 - (uint64_t)__builtin_clzll(size);
}

static uint64_t place_of(size_t at)
{
    return at < FAR ? at : FAR + order_of(at);
}

/* The first word, which in most text names the command; or else the first byte. */
static uint64_t head_of(struct nm_span message)
{
    size_t size = 0;
    while (size < NM_MIN(message.size, LONGEST_HEAD) && kind_of(message.bytes[size]) == LETTER)
        size++;
    return nm_span_hash(nm_span_slice(message, 0, NM_MIN(size + 1, message.size)), 0);
}

static void add_kinds(struct nm_traits *traits, enum meaning meaning, uint64_t type,
                      struct nm_span bytes)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < NM_MIN(bytes.size, SCANNED); i++)
        kinds |= 1U << kind_of(bytes.bytes[i]);
    for (enum kind kind = 0; kind < KINDS; kind++)
        if (kinds >> kind & 1)
            add(traits, meaning, type, kind);
}

/* Where the size is kept, every other byte is still in its field. */
static void add_bytes_in_place(struct nm_traits *traits, const struct nm_change *change,
                               uint64_t message, size_t from, size_t to)
{
    size_t seen = 0;
    for (size_t at = from; at < to && seen < MOST_BYTES; at++) {
        uint8_t old = change->original.bytes[at], new = change->mutated.bytes[at];
        if (old == new)
            continue;
        seen++;
        add(traits, PLACE, change->type, place_of(at));
        add(traits, PLACE, message, at);
        add(traits, BYTE, nm_mix(change->type, place_of(at)), new);
        add(traits, BYTE, 0, new);
        add(traits, SWAP, old, kind_of(new));
    }
}

void nm_traits_of(const struct nm_change *change, struct nm_traits *traits)
{
    struct nm_span old = change->original, new = change->mutated;
    size_t shorter = NM_MIN(old.size, new.size), start = 0, after = 0;
    while (start < shorter && old.bytes[start] == new.bytes[start])
        start++;
    while (start + after < shorter &&
           old.bytes[old.size - after - 1] == new.bytes[new.size - after - 1])
        after++;
    uint64_t type = change->type, message = nm_span_hash(old, type), head = head_of(new);
    uint64_t growth = 2 * order_of(NM_MAX(old.size, new.size) - shorter) + (new.size < old.size);
    size_t tail_size = NM_MIN(new.size, 2);

    traits->count = 0;
    add(traits, ANY, 0, 0);
    add(traits, TYPE, 0, type);
    add(traits, STATE, change->state, type);
    add(traits, PREFIX, change->prefix, message);
    add(traits, MESSAGE, 0, message);
    add(traits, HEAD, 0, head);
    add(traits, HEAD, change->prefix, head);
    add(traits, HEAD, 1, head == head_of(old));
    add(traits, TAIL, 0, nm_span_hash(nm_span_slice(new, new.size - tail_size, tail_size), 0));
    add(traits, GROWTH, 0, growth);
    add(traits, GROWTH, type, growth);
    add(traits, GROWTH, message, growth == 0);
    add(traits, START, nm_mix(type, growth == 0), place_of(start));
    add(traits, START, message, start / 4);
    add(traits, END, 0, NM_MIN(after, 4));
    add(traits, END, nm_mix(type, growth == 0), place_of(after));
    add_kinds(traits, KIND_ADDED, type, nm_span_slice(new, start, new.size - start - after));
    add_kinds(traits, KIND_REMOVED, type, nm_span_slice(old, start, old.size - start - after));
    if (growth == 0)
        add_bytes_in_place(traits, change, message, start, old.size - after);
}
