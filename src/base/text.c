#include "base/text.h"

#include "base/cursor.h"

#include <ctype.h>

static const char escaped_bytes[] = "\r\n\t\\\"";
static const char escape_letters[] = "rnt\\\"";

void nm_text_hex(struct nm_buffer *out, struct nm_span bytes)
{
    static const uint8_t digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        nm_buffer_add_byte(out, digits[bytes.bytes[i] >> 4]);
        nm_buffer_add_byte(out, digits[bytes.bytes[i] & 15]);
    }
}

static bool take_hex_byte(struct nm_cursor *cursor, struct nm_buffer *out)
{
    struct nm_span pair;
    uint64_t byte;
    if (!nm_cursor_take(cursor, 2, &pair) || !nm_span_to_number(pair, 16, &byte))
        return false;
    nm_buffer_add_byte(out, (uint8_t)byte);
    return true;
}

bool nm_text_unhex(struct nm_buffer *out, struct nm_span digits)
{
    struct nm_cursor cursor = nm_cursor_over(digits);
    while (nm_cursor_left(&cursor) > 0)
        if (!take_hex_byte(&cursor, out))
            return false;
    return true;
}

void nm_text_escape(struct nm_buffer *out, struct nm_span bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.bytes[i];
        const char *named = byte == 0 ? NULL : strchr(escaped_bytes, byte);
        if (named != NULL) {
            nm_buffer_add_byte(out, '\\');
            nm_buffer_add_byte(out, (uint8_t)escape_letters[named - escaped_bytes]);
        } else if (byte >= ' ' && byte <= '~') {
            nm_buffer_add_byte(out, byte);
        } else {
            nm_buffer_add_text(out, "\\x");
            nm_text_hex(out, nm_span_of(&byte, 1));
        }
    }
}

static bool take_escape(struct nm_cursor *cursor, struct nm_buffer *out)
{
    uint64_t letter;
    if (!nm_cursor_big_endian(cursor, 1, &letter) || letter == 0)
        return false;
    if (letter == 'x')
        return take_hex_byte(cursor, out);
    const char *named = strchr(escape_letters, (int)letter);
    if (named != NULL)
        nm_buffer_add_byte(out, (uint8_t)escaped_bytes[named - escape_letters]);
    return named != NULL;
}

bool nm_text_unescape(struct nm_buffer *out, struct nm_span text, size_t *bad_at)
{
    struct nm_cursor cursor = nm_cursor_over(text);
    for (uint64_t byte; nm_cursor_big_endian(&cursor, 1, &byte);) {
        *bad_at = cursor.at - 1;
        if (byte != '\\')
            nm_buffer_add_byte(out, (uint8_t)byte);
        else if (!take_escape(&cursor, out))
            return false;
    }
    return true;
}

/* The size of the printable character at the start, or 0. C1 controls are not printable, nor
 * those that turn the direction of the text. */
static size_t printable_size(struct nm_span text)
{
    static const uint32_t least[] = { 0, 0, 0xa0, 0x800, 0x10000 };
    uint8_t lead = text.bytes[0];
    if (lead < 0x80)
        return lead == '\n' || lead == '\t' || (lead >= ' ' && lead <= '~');
    size_t size = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (size == 0 || size > text.size)
        return 0;
    uint32_t code = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text.bytes[i] & 0x3fU);
    }
    bool is_character = (code < 0xd800 || code > 0xdfff) && code != 0xfffe && code != 0xffff;
    bool turns_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code >= least[size] && code <= 0x10ffff && is_character && !turns_text ? size : 0;
}

void nm_text_printable(struct nm_buffer *out, struct nm_span bytes)
{
    while (bytes.size > 0) {
        size_t size = printable_size(bytes);
        if (size > 0)
            nm_buffer_add(out, nm_span_slice(bytes, 0, size));
        else
            nm_text_escape(out, nm_span_slice(bytes, 0, 1));
        bytes = nm_span_slice(bytes, NM_MAX(size, 1), SIZE_MAX);
    }
}

void nm_text_shell_word(struct nm_buffer *out, const char *word)
{
    bool plain = *word != '\0';
    for (const char *at = word; *at != '\0'; at++)
        plain = plain && (isalnum((uint8_t)*at) || strchr("%+,-./:=@_", *at) != NULL);
    if (plain) {
        nm_buffer_add_text(out, word);
        return;
    }
    nm_buffer_add_byte(out, '\'');
    for (const char *at = word; *at != '\0'; at++)
        nm_buffer_add(out, *at == '\'' ? NM_SPAN("'\\''") : nm_span_of(at, 1));
    nm_buffer_add_byte(out, '\'');
}

void nm_text_shell_words(struct nm_buffer *out, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        nm_buffer_add_byte(out, ' ');
        nm_text_shell_word(out, words[i]);
    }
}

enum { LONGEST_SUGGESTION = 63 };

/* Edits that turn a into b, ignoring case, where swapping two neighbours is one edit. */
static size_t edit_distance(struct nm_span a, struct nm_span b)
{
    uint8_t cost[LONGEST_SUGGESTION + 1][LONGEST_SUGGESTION + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = cost[i - 1][j - 1] + (tolower(a.bytes[i - 1]) != tolower(b.bytes[j - 1]));
            best = NM_MIN(best, NM_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a.bytes[i - 1] == b.bytes[j - 2] &&
                a.bytes[i - 2] == b.bytes[j - 1])
                best = NM_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a.size][b.size];
}

void nm_suggestion_offer(struct nm_suggestion *suggestion, const char *name)
{
    struct nm_span typed = nm_span_of_text(suggestion->typed);
    struct nm_span offered = nm_span_of_text(name);
    if (typed.size > LONGEST_SUGGESTION || offered.size > LONGEST_SUGGESTION)
        return;
    size_t distance = edit_distance(typed, offered);
    if (distance > NM_MAX(typed.size / 3, 1))
        return;
    if (suggestion->best == NULL || distance < suggestion->distance) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
