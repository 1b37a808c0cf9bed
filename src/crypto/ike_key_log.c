/* Keys from another initiator's log. strongSwan writes each as a dump:
 *
 *     07[IKE] SKEYID_a => 20 bytes @ 0x7f3c
 *     07[IKE]    0: 5E 1B ... 16 bytes a line, and then the same as text */
#include "base/cursor.h"
#include "base/memory.h"
#include "crypto/ike_state.h"

enum { BYTES_PER_LINE = 16 };

static bool add_hex(struct nm_ike_secret *secret, struct nm_span digits)
{
    for (size_t at = 0; at < digits.size; at += 2) {
        uint64_t byte;
        if (secret->size == sizeof secret->bytes ||
            !nm_span_to_number(nm_span_slice(digits, at, 2), 16, &byte))
            return false;
        secret->bytes[secret->size++] = (uint8_t)byte;
    }
    return digits.size % 2 == 0;
}

static struct nm_span after(struct nm_span text, struct nm_span mark)
{
    size_t at = nm_span_find(text, mark);
    return nm_span_slice(text, at == NM_NOT_FOUND ? SIZE_MAX : at + mark.size, SIZE_MAX);
}

/* `announced` starts with the size, and `lines` stands at the dump. Empty if it is malformed. */
static struct nm_ike_secret read_dump(struct nm_span announced, struct nm_cursor lines)
{
    struct nm_ike_secret secret = { 0 };
    struct nm_cursor words = nm_cursor_over(announced);
    struct nm_span word, line;
    uint64_t size;
    if (!nm_cursor_word(&words, &word) || !nm_span_to_number(word, 10, &size))
        return secret;
    while (secret.size < size) {
        if (secret.size % BYTES_PER_LINE == 0 && nm_cursor_line(&lines, &line))
            words = nm_cursor_over(after(line, NM_SPAN(": ")));
        if (!nm_cursor_word(&words, &word) || word.size != 2 || !add_hex(&secret, word))
            return (struct nm_ike_secret){ 0 };
    }
    return secret;
}

static bool read_hex_cell(struct nm_span cell, struct nm_ike_secret *out)
{
    cell = nm_span_trim(cell);
    if (cell.size >= 2 && cell.bytes[0] == '"')
        cell = nm_span_slice(cell, 1, cell.size - 2);
    *out = (struct nm_ike_secret){ 0 };
    return add_hex(out, cell);
}

void nm_ike_read_row(struct nm_span line, struct nm_ike_secret *cells, size_t count)
{
    for (size_t i = 0; i < count; i++, line = after(line, NM_SPAN(",")))
        if (!read_hex_cell(nm_span_slice(line, 0, nm_span_find(line, NM_SPAN(","))), &cells[i]))
            cells[i].size = 0;
}

static bool read_table_row(struct nm_span line, struct nm_span cookie, struct nm_ike_keys *out)
{
    struct nm_ike_secret cells[2];
    nm_ike_read_row(line, cells, NM_COUNT(cells));
    if (!nm_span_equal(nm_ike_span(&cells[0]), cookie) || cells[1].size == 0)
        return false;
    *out = (struct nm_ike_keys){ .cipher_key = cells[1] };
    return true;
}

bool nm_ike_next_dump(struct nm_cursor *lines, const char *label, struct nm_ike_secret *out)
{
    for (struct nm_span line; nm_cursor_line(lines, &line);) {
        struct nm_span announced = after(line, nm_span_of_text(label));
        if (announced.size > 0) {
            *out = read_dump(announced, *lines);
            return true;
        }
    }
    return false;
}

bool nm_ike_logged_keys(struct nm_span log, struct nm_span cookie, struct nm_span first_iv,
                        struct nm_ike_keys *out)
{
    struct nm_ike_keys keys = { 0 };
    struct nm_ike_secret iv = { 0 };
    const struct {
        const char *label;
        struct nm_ike_secret *secret;
    } dumps[] = {
        { "SKEYID => ", &keys.skeyid },
        { "SKEYID_a => ", &keys.skeyid_a },
        { "encryption key Ka => ", &keys.cipher_key },
        { "initial IV => ", &iv },
    };
    struct nm_cursor lines = nm_cursor_over(nm_span_skip_bom(log));
    for (struct nm_span line; nm_cursor_line(&lines, &line);) {
        if (read_table_row(line, cookie, out))
            return true;
        for (size_t i = 0; i < NM_COUNT(dumps); i++) {
            struct nm_span announced = after(line, nm_span_of_text(dumps[i].label));
            if (announced.size > 0)
                *dumps[i].secret = read_dump(announced, lines);
        }
        if (iv.size > 0 && nm_span_equal(nm_ike_span(&iv), first_iv)) {
            *out = keys;
            return true;
        }
    }
    return false;
}
