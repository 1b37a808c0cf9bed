/* The changes of bytes.h that treat a value as text. */
#include "mutate/bytes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define S NM_SPAN_INIT

/* clang-format off */
static const struct nm_span troublesome[] = {
    /* format strings */
    S("%s"), S("%n"), S("%s%s%s%s%s%s%s%s"), S("%n%n%n%n"), S("%x"), S("%p"), S("%999999d"),
    S("%1$n"), S("%"), S("%%"),
    /* paths */
    S("/"), S("//"), S("."), S(".."), S("../"), S("./"), S("/."), S("/.."), S("..\\"),
    S("../../../../../../../../etc/passwd"), S("~"), S("~/"), S("~root"), S("/dev/null"), S("C:\\"),
    /* globs and switches */
    S("*"), S("?"), S("*/*/*"), S("*/../*/../*"), S(".*"), S("[a-z]"), S("[!a]*"), S("["), S("]"),
    S("[[:alpha:]]"), S("{a,b}"), S("{"), S("}"), S("-"), S("--"), S("-a "), S("-laR "),
    /* quoting, comments and expansion */
    S("\""), S("\"\""), S("'"), S("\\"), S("\\\""), S("("), S(")"), S("()"), S("<"), S(">"),
    S("<>"), S("`"), S("$"), S("${"), S("$(a)"), S("|"), S("&"), S("#"), S("!"),
    /* separators */
    S(" "), S("\t"), S(","), S(":"), S(";"), S("="), S("@"), S("+"), S("\r"), S("\n"), S("\r\n"),
    S("\r\n "), S("\0"),
    /* encodings: percent, quoted-printable, base64, UTF-8 good and bad, Telnet's escapes */
    S("%00"), S("%2e%2e%2f"), S("%zz"), S("+2B"), S("=?"), S("=="), S("\xc3\xa9"),
    S("\xf0\x9f\x98\x80"), S("\xc0\xaf"), S("\xed\xa0\x80"), S("\xe2\x80"), S("\x80"), S("\x7f"),
    S("\xff"), S("\xff\xff"), S("\xff\xf4\xff\xf2"), S("\xff\xfb\x01"), S("\xff\xfd\x01"),
    /* addresses */
    S("[127.0.0.1]"), S("[IPv6:::1]"), S("::"), S("0.0.0.0"), S("256.256.256.256"),
};

static const struct nm_span odd_numbers[] = {
    S("0"), S("255"), S("256"), S("32768"), S("65535"), S("65536"), S("2147483647"),
    S("2147483648"), S("3221225472"), S("4294967295"), S("4294967296"), S("9223372036854775807"),
    S("9223372036854775808"), S("18446744073709551615"), S("-2147483648"),
    S("-0"), S("-1"), S("+1"), S("00"), S("0x10"), S("1.5"), S("1e309"), S("NaN"), S("-2147483649"),
    S("-9223372036854775808"), S("18446744073709551616"), S("99999999999999999999999999999999"),
};

static const struct nm_span run_units[] = {
    S("A"), S("A"), S("A"), S(" "), S("/"), S("9"), S("."), S("a."), S("a/"), S("../"), S("%s"),
    S("\xff"), S("\\"), S("\""), S("("), S("a,"), S("a "),
};
/* clang-format on */

#define PICK(edit, table) ((table)[nm_rng_below((edit)->rng, NM_COUNT(table))])

struct token {
    size_t at, size;
};

static bool is_word_byte(int byte)
{
    return isalnum(byte) || byte == '_' || byte >= 0x80;
}

static bool is_digit(int byte)
{
    return isdigit(byte) != 0;
}

/* A run of bytes of the kind, at or after a random place; empty, at the end, if there is none. */
static struct token any_run(const struct nm_bytes_edit *edit, bool (*is_of_kind)(int))
{
    const struct nm_buffer *value = edit->value;
    size_t start = nm_rng_below(edit->rng, value->size);
    for (size_t i = 0; i < value->size; i++) {
        size_t at = (start + i) % value->size;
        size_t end = at;
        while (end < value->size && is_of_kind(value->bytes[end]))
            end++;
        if (end == at)
            continue;
        while (at > 0 && is_of_kind(value->bytes[at - 1]))
            at--;
        return (struct token){ at, end - at };
    }
    return (struct token){ value->size, 0 };
}

/* The whole value, a word of it, or a gap at either end or beside a word. */
static struct token any_place(const struct nm_bytes_edit *edit)
{
    struct token word = any_run(edit, is_word_byte);
    const struct token places[] = {
        { 0, edit->value->size }, word,           { 0, 0 },
        { edit->value->size, 0 }, { word.at, 0 }, { word.at + word.size, 0 },
    };
    return PICK(edit, places);
}

void nm_bytes_troublesome(struct nm_bytes_edit *edit)
{
    struct token place = any_place(edit);
    nm_bytes_put(edit, place.at, place.size, PICK(edit, troublesome));
}

void nm_bytes_text_number(struct nm_bytes_edit *edit)
{
    struct token place = any_run(edit, is_digit);
    if (place.size == 0)
        place = any_place(edit);
    if (nm_rng_one_in(edit->rng, 2)) {
        nm_bytes_put(edit, place.at, place.size, PICK(edit, odd_numbers));
        return;
    }
    uint64_t number;
    struct nm_span digits = nm_span_slice(nm_buffer_span(edit->value), place.at, place.size);
    if (nm_rng_one_in(edit->rng, 3) && nm_span_to_number(digits, 10, &number))
        number += nm_rng_below(edit->rng, 17) - NM_MIN(number, 8);
    else
        number = nm_boundary_integer(edit->rng, 8U << nm_rng_below(edit->rng, 4));
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    nm_bytes_put(edit, place.at, place.size, nm_span_of_text(text));
}

/* Near a size that buffers have. Large ones cost more, so each doubling is rarer. */
static size_t run_size(struct nm_rng *rng)
{
    size_t size = 32;
    while (size < NM_MAX_VALUE_SIZE / 2 && !nm_rng_one_in(rng, 4))
        size *= 2;
    return nm_rng_one_in(rng, 2) ? size + nm_rng_below(rng, 17) - 8
                                 : size + nm_rng_below(rng, size);
}

void nm_bytes_long_run(struct nm_bytes_edit *edit)
{
    struct token place = any_place(edit);
    struct nm_span unit = PICK(edit, run_units);
    if (place.size > 0 && nm_rng_one_in(edit->rng, 3))
        unit = nm_span_slice(nm_buffer_span(edit->value), place.at, place.size + 1);
    else
        nm_bytes_put(edit, place.at, place.size, NM_SPAN(""));
    nm_bytes_repeat(edit, place.at, unit, run_size(edit->rng) / NM_MAX(unit.size, 1) + 1);
}

static bool sweep_size(struct nm_bytes_edit *edit, size_t nth)
{
    static const size_t sizes[] = { 0, 1, 33, 65, 129, 257, 500, 1025, 2049, 4097, 10000, 66000 };
    if (nth >= NM_COUNT(sizes))
        return false;
    nm_buffer_clear(edit->value);
    nm_bytes_repeat(edit, 0, NM_SPAN("A"), sizes[nth]);
    return true;
}

static bool sweep_string(struct nm_bytes_edit *edit, size_t strings, size_t nth)
{
    enum { RUN_SIZE = 300 };
    if (nth < strings) {
        nm_bytes_put(edit, 0, SIZE_MAX, troublesome[nth]);
        return true;
    }
    if (nth - strings >= NM_COUNT(run_units))
        return false;
    struct nm_span unit = run_units[nth - strings];
    nm_bytes_repeat(edit, edit->value->size / 2, unit, RUN_SIZE / unit.size);
    return true;
}

bool nm_bytes_sweep(struct nm_bytes_edit *edit, enum nm_sweep_list list, size_t nth)
{
    enum { FIRST_FOR_ANY_BYTES = 24 };
    if (list == NM_SWEEP_SIZES)
        return sweep_size(edit, nth);
    if (list != NM_SWEEP_NUMBERS)
        return sweep_string(
            edit, list == NM_SWEEP_TEXT ? NM_COUNT(troublesome) : FIRST_FOR_ANY_BYTES, nth);
    struct token digits = any_run(edit, is_digit);
    if (nth >= NM_COUNT(odd_numbers) || digits.size == 0)
        return false;
    nm_bytes_put(edit, digits.at, digits.size, odd_numbers[nth]);
    return true;
}

static void append_word(struct nm_bytes_edit *edit, struct nm_span word)
{
    static const char separators[] = "   /,;=:";
    const char *separator = &separators[nm_rng_below(edit->rng, sizeof separators - 1)];
    nm_bytes_put(edit, SIZE_MAX, 0, nm_span_of(separator, 1));
    nm_bytes_put(edit, SIZE_MAX, 0, word);
}

static void swap_case(struct nm_buffer *value, struct token word)
{
    for (size_t i = word.at; i < word.at + word.size; i++)
        if (isalpha(value->bytes[i]))
            value->bytes[i] ^= 'a' ^ 'A';
}

void nm_bytes_token(struct nm_bytes_edit *edit)
{
    struct token word = any_run(edit, is_word_byte);
    struct nm_span other = edit->donor.size > 0 && nm_rng_one_in(edit->rng, 3)
                               ? edit->donor
                               : nm_bytes_pick_word(edit);
    switch (nm_rng_below(edit->rng, 8)) {
    case 0:
        nm_bytes_put(edit, word.at, word.size + nm_rng_below(edit->rng, 2), NM_SPAN(""));
        break;
    case 1:
        nm_bytes_repeat(edit, word.at,
                        nm_span_slice(nm_buffer_span(edit->value), word.at, word.size + 1),
                        nm_rng_between(edit->rng, 1, 4));
        break;
    case 2:
        swap_case(edit->value, word);
        break;
    case 3:
        edit->value->size = word.at + (nm_rng_one_in(edit->rng, 2) ? word.size : 0);
        break;
    case 4:
    case 5:
        append_word(edit, other);
        break;
    default:
        nm_bytes_put(edit, word.at, word.size, other);
    }
}
