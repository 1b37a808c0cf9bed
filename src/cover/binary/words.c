#include "cover/binary/words.h"

#include <ctype.h>

static bool is_word(struct nm_span text)
{
    size_t spaces = 0, letters = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.bytes[i] == '%')
            return false;
        spaces += isspace(text.bytes[i]) != 0;
        letters += isalnum(text.bytes[i]) != 0;
    }
    return spaces <= 1 && letters * 2 > text.size;
}

static void add_strings(struct nm_binary_words *words, struct nm_span bytes)
{
    size_t start = 0;
    for (size_t i = 0; i < bytes.size && words->list.count < NM_MAX_BINARY_WORDS; i++) {
        uint8_t byte = bytes.bytes[i];
        if ((byte >= ' ' && byte <= '~') || byte == '\t' || byte == '\r' || byte == '\n')
            continue;
        struct nm_span text = nm_span_trim(nm_span_slice(bytes, start, i - start));
        if (byte == 0 && text.size >= NM_MIN_WORD && text.size <= NM_MAX_WORD && is_word(text) &&
            nm_map_add(&words->seen, nm_span_hash(text, 0)))
            NM_PUSH(words->list, text);
        start = i + 1;
    }
}

void nm_binary_words_add(struct nm_binary_words *words, const struct nm_binary *binary)
{
    uint64_t address;
    struct nm_span constants = nm_binary_section(binary, ".rodata", &address);
    add_strings(words, constants);
    for (size_t i = 0; constants.size == 0 && i < binary->segments.count; i++) {
        const struct nm_segment *segment = &binary->segments.items[i];
        if (!segment->writable && !segment->executable)
            add_strings(words, nm_binary_bytes(binary, segment->address));
    }
}

void nm_binary_words_free(struct nm_binary_words *words)
{
    free(words->list.items);
    nm_map_free(&words->seen);
}
