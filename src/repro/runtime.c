#include "repro/runtime.h"

#include "base/text.h"

#include <ctype.h>

enum { LONGEST_PERIOD = 8, SHORTEST_RUN = 24, LINE_SIZE = 64 };

/* The build embeds them. */
extern const char nm_file_repro_runtime_py[], nm_file_repro_checksums_py[];

/* Takes the next run of lines that two blank ones end. */
static bool next_block(struct nm_span *rest, struct nm_span *block)
{
    size_t end = nm_span_find(*rest, NM_SPAN("\n\n\n"));
    *block = nm_span_slice(*rest, 0, end == NM_NOT_FOUND ? SIZE_MAX : end + 1);
    *rest = nm_span_slice(*rest, block->size + 2, SIZE_MAX);
    return block->size > 0;
}

/* Empty unless the block defines a function. */
static struct nm_span function_name(struct nm_span block)
{
    if (!nm_span_starts_with(block, NM_SPAN("def ")))
        return NM_SPAN("");
    block = nm_span_slice(block, strlen("def "), SIZE_MAX);
    return nm_span_slice(block, 0, nm_span_find(block, NM_SPAN("(")));
}

static bool calls(struct nm_span code, struct nm_span wanted)
{
    for (size_t at; (at = nm_span_find(code, wanted)) != NM_NOT_FOUND;) {
        bool starts_word = at == 0 || !isalnum(code.bytes[at - 1]);
        code = nm_span_slice(code, at + wanted.size, SIZE_MAX);
        if (starts_word && nm_span_starts_with(code, NM_SPAN("(")))
            return true;
    }
    return false;
}

/* Adds the functions that the sessions call, or that those added before call. Returns the blocks
 * from main() on. */
static struct nm_span add_called(struct nm_span rest, struct nm_span sessions,
                                 struct nm_buffer *out)
{
    size_t start = out->size;
    for (struct nm_span block;
         !nm_span_starts_with(rest, NM_SPAN("def main(")) && next_block(&rest, &block);) {
        struct nm_span name = function_name(block);
        struct nm_span added = nm_span_slice(nm_buffer_span(out), start, SIZE_MAX);
        if (name.size > 0 && (calls(sessions, name) || calls(added, name))) {
            nm_buffer_add_text(out, "\n\n");
            nm_buffer_add(out, block);
        }
    }
    return rest;
}

void nm_script_add_runtime(struct nm_span sessions, struct nm_buffer *out)
{
    struct nm_span rest = nm_span_of_text(nm_file_repro_runtime_py), block;
    while (next_block(&rest, &block) && !nm_span_starts_with(block, NM_SPAN("class ")))
        continue;
    nm_buffer_add_text(out, "\n\n");
    nm_buffer_add(out, block);
    rest = add_called(rest, sessions, out);
    add_called(nm_span_of_text(nm_file_repro_checksums_py), sessions, out);
    nm_buffer_add_text(out, "\n\n");
    nm_buffer_add(out, rest);
}

bool nm_script_has_checksum(const char *name, bool *gives_number)
{
    char *signature = nm_format("\ndef %s(data: bytes) -> ", name);
    const char *found = strstr(nm_file_repro_checksums_py, signature);
    *gives_number = found != NULL && strncmp(found + strlen(signature), "int:", 4) == 0;
    free(signature);
    return found != NULL;
}

/* How often a short unit repeats at the start of the bytes, if that makes a long run; else 0. */
static size_t find_run(struct nm_span bytes, size_t *period)
{
    for (*period = 1; *period <= LONGEST_PERIOD; ++*period) {
        size_t size = *period;
        while (size < bytes.size && bytes.bytes[size] == bytes.bytes[size - *period])
            size++;
        if (size >= SHORTEST_RUN)
            return size / *period;
    }
    return 0;
}

/* Up to a run, the end of a line of text, or what fills a line of the script. */
static size_t plain_size(struct nm_span bytes)
{
    size_t size = 0;
    size_t period;
    for (size_t width = 0; size < bytes.size && width < LINE_SIZE;) {
        if (size > 0 && find_run(nm_span_slice(bytes, size, SHORTEST_RUN), &period) > 0)
            break;
        uint8_t byte = bytes.bytes[size++];
        width += isprint(byte) ? 1 : 4;
        if (byte == '\n' && size > 2 && bytes.bytes[size - 2] == '\r')
            break;
    }
    return size;
}

void nm_script_add_bytes(struct nm_buffer *out, struct nm_span bytes, const char *separator,
                         size_t *count)
{
    while (bytes.size > 0) {
        size_t period;
        size_t times = find_run(bytes, &period);
        size_t size = times > 0 ? period : plain_size(bytes);
        nm_buffer_printf(out, "%sb\"", (*count)++ > 0 ? separator : "");
        nm_text_escape(out, nm_span_slice(bytes, 0, size));
        nm_buffer_add_byte(out, '"');
        if (times > 0)
            nm_buffer_printf(out, " * %zu", times);
        bytes = nm_span_slice(bytes, size * NM_MAX(times, 1), SIZE_MAX);
    }
}
