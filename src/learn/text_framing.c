#include "learn/text_framing.h"

#include <ctype.h>

enum { LONGEST_COMMAND = 16, NUMBERS_TRIED = 4, OPENING_SIZE = 256 };

/* In the order preferred when several fit. */
static const struct nm_span line_ends[] = {
    NM_SPAN_INIT("\r\n"), NM_SPAN_INIT("\n"),   NM_SPAN_INIT("\r"),
    NM_SPAN_INIT("\0"),   NM_SPAN_INIT("\x03"), NM_SPAN_INIT(";"),
};

struct splitter {
    const struct nm_stream *stream;
    struct nm_span line_end;
    struct nm_span first_word; /* of the stream: its case is that of a command */
    size_t block_start, block_end;
};

bool nm_is_text(struct nm_span bytes)
{
    size_t high = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.bytes[i];
        if (byte >= 0x80)
            high++;
        else if (!isprint(byte) && !isspace(byte))
            return false;
    }
    return high * 3 <= bytes.size;
}

bool nm_take_line(struct nm_span *rest, struct nm_span line_end, struct nm_span *line)
{
    /* Where lines end in CRLF, one that ends in LF alone is still a line. */
    size_t at = nm_span_find(*rest, nm_span_slice(line_end, line_end.size - 1, 1));
    if (at == NM_NOT_FOUND)
        return false;
    struct nm_span whole = nm_span_slice(*rest, 0, at + 1);
    *line =
        nm_span_slice(whole, 0, nm_span_ends_with(whole, line_end) ? at + 1 - line_end.size : at);
    *rest = nm_span_slice(*rest, at + 1, SIZE_MAX);
    return true;
}

/* A binary header has zeroes too, so an unusual line end takes nothing but text before it. */
static bool is_all_lines(struct nm_span turn, struct nm_span line_end)
{
    size_t empty = 0;
    for (struct nm_span line; nm_take_line(&turn, line_end, &line);) {
        empty += line.size == 0;
        if (!nm_is_text(line) || empty > 1)
            return false;
    }
    return turn.size == 0;
}

/* How many more turns open with a line of text that ends so than do not. */
static long line_end_votes(const struct nm_streams *streams, struct nm_span line_end)
{
    long votes = 0;
    for (size_t s = 0; s < streams->count; s++) {
        const struct nm_stream *stream = &streams->items[s];
        size_t start = 0;
        for (size_t i = 0; i < stream->chunks.count; i++) {
            const struct nm_stream_chunk *chunk = &stream->chunks.items[i];
            if (chunk->pause != NM_PAUSE_TURN)
                continue;
            struct nm_span turn = nm_span_slice(stream->bytes, start, chunk->end - start);
            size_t size = nm_span_find(turn, line_end);
            bool ends_so = line_end.bytes[0] == '\r' || line_end.bytes[0] == '\n' ||
                           is_all_lines(turn, line_end);
            /* A binary header may hold a line end, so a very short line needs text after it. */
            size_t line = size < 4 && nm_is_text(line_end) ? 8 : size;
            bool fits = size != NM_NOT_FOUND && (size > 0 || nm_is_text(line_end)) && ends_so &&
                        nm_is_text(nm_span_slice(turn, 0, NM_MIN(line, OPENING_SIZE)));
            votes += fits ? 1 : -1;
            start = chunk->end;
        }
    }
    return votes;
}

struct nm_span nm_find_line_end(const struct nm_streams *streams)
{
    for (size_t i = 0; i < NM_COUNT(line_ends); i++)
        if (line_end_votes(streams, line_ends[i]) > 0)
            return line_ends[i];
    return NM_SPAN("");
}

bool nm_take_header(struct nm_span *rest, struct nm_span line_end, struct nm_header *out)
{
    struct nm_span after = *rest;
    struct nm_span line;
    if (!nm_take_line(&after, line_end, &line))
        return false;
    size_t size = 0;
    while (size < line.size &&
           (isalnum(line.bytes[size]) || line.bytes[size] == '-' || line.bytes[size] == '_'))
        size++;
    if (size == 0 || size == line.size || line.bytes[size] != ':')
        return false;
    struct nm_span value = nm_span_trim(nm_span_slice(line, size + 1, SIZE_MAX));
    size_t start = value.size > 0 ? (size_t)(value.bytes - line.bytes) : line.size;
    *out =
        (struct nm_header){ nm_span_slice(line, 0, size), nm_span_slice(line, size, start - size),
                            nm_span_slice(line, start, value.size) };
    *rest = after;
    return true;
}

/* A line of one punctuation mark and a number. */
static bool take_marked_number(struct nm_span *rest, struct nm_span line_end, uint64_t *out)
{
    struct nm_span line;
    return nm_take_line(rest, line_end, &line) && line.size > 1 && ispunct(line.bytes[0]) &&
           nm_span_to_number(nm_span_slice(line, 1, SIZE_MAX), 10, out);
}

bool nm_take_sized_item(struct nm_span *rest, struct nm_span line_end, struct nm_span *content)
{
    struct nm_span after = *rest;
    uint64_t size;
    if (!take_marked_number(&after, line_end, &size) ||
        !nm_span_starts_with(nm_span_slice(after, size, SIZE_MAX), line_end))
        return false;
    *content = nm_span_slice(after, 0, size);
    *rest = nm_span_slice(after, size + line_end.size, SIZE_MAX);
    return true;
}

static size_t offset_of(const struct splitter *splitter, struct nm_span rest)
{
    return splitter->stream->bytes.size - rest.size;
}

static enum nm_pause pause_before(const struct splitter *splitter, struct nm_span rest)
{
    return nm_stream_pause(splitter->stream, offset_of(splitter, rest));
}

static struct nm_span leading_letters(struct nm_span text)
{
    size_t size = 0;
    while (size < NM_MIN(text.size, LONGEST_COMMAND + 1) && isalpha(text.bytes[size]))
        size++;
    return nm_span_slice(text, 0, size);
}

/* A short word in the case of the stream's first, and then white space. */
static bool looks_like_command(const struct splitter *splitter, struct nm_span text)
{
    struct nm_span word = leading_letters(text);
    if (word.size < 2 || word.size > LONGEST_COMMAND || splitter->first_word.size == 0 ||
        (word.size < text.size && !isspace(text.bytes[word.size])))
        return false;
    for (size_t i = 0; i < word.size; i++)
        if (!isupper(word.bytes[i]) != !isupper(splitter->first_word.bytes[0]))
            return false;
    return true;
}

static bool take_counted(const struct splitter *splitter, struct nm_span *rest,
                         struct nm_request *sample)
{
    struct nm_span after = sample->bytes;
    uint64_t count;
    if (!take_marked_number(&after, splitter->line_end, &count) || count == 0)
        return false;
    for (struct nm_span content; count > 0; count--)
        if (!nm_take_sized_item(&after, splitter->line_end, &content))
            return false;
    sample->shape = NM_SHAPE_COUNTED;
    sample->body = nm_span_slice(*rest, 0, rest->size - after.size);
    *rest = after;
    return true;
}

static bool starts_like(struct nm_span text, struct nm_span line)
{
    struct nm_span word = leading_letters(text);
    return word.size > 1 && isupper(word.bytes[1]) && word.size < text.size &&
           text.bytes[word.size] == line.bytes[NM_MIN(leading_letters(line).size, line.size - 1)];
}

/* The body's size is whichever header's number leads to a pause, or to a line like the first. */
static void take_header_body(const struct splitter *splitter, struct nm_span *rest,
                             struct nm_request *sample)
{
    if (pause_before(splitter, *rest) == NM_PAUSE_TURN)
        return;
    struct nm_span headers = sample->headers;
    for (struct nm_header header; nm_take_header(&headers, splitter->line_end, &header);) {
        uint64_t size;
        if (!nm_span_to_number(header.value, 10, &size) || size == 0 || size > rest->size)
            continue;
        struct nm_span after = nm_span_slice(*rest, size, SIZE_MAX);
        bool fits = pause_before(splitter, after) == NM_PAUSE_TURN ||
                    (!starts_like(*rest, sample->line) && starts_like(after, sample->line));
        if (fits && size > sample->body.size) {
            sample->body = nm_span_slice(*rest, 0, size);
            sample->body_size = header.value;
        }
    }
    if (sample->body.size == 0 && !starts_like(*rest, sample->line)) {
        /* With no size, a zero byte may end it. */
        size_t size = 0;
        while (size < rest->size && rest->bytes[size] >= ' ')
            size++;
        if (size < rest->size && rest->bytes[size] == 0) {
            sample->body = nm_span_slice(*rest, 0, size);
            sample->trailer = nm_span_slice(*rest, size, 1);
        }
    }
    *rest = nm_span_slice(*rest, sample->body.size + sample->trailer.size, SIZE_MAX);
}

static bool take_headers(const struct splitter *splitter, struct nm_span *rest,
                         struct nm_request *sample)
{
    struct nm_span after = *rest;
    struct nm_span own = sample->bytes;
    struct nm_header header;
    /* A header is never a first line, which also keeps a long run of them from being reread. */
    if (sample->line.size == 0 || pause_before(splitter, after) == NM_PAUSE_TURN ||
        nm_take_header(&own, splitter->line_end, &header))
        return false;
    while (nm_take_header(&after, splitter->line_end, &header))
        continue;
    if (!nm_span_starts_with(after, splitter->line_end))
        return false;
    sample->shape = NM_SHAPE_HEADERS;
    sample->headers = nm_span_slice(*rest, 0, rest->size - after.size);
    *rest = nm_span_slice(after, splitter->line_end.size, SIZE_MAX);
    take_header_body(splitter, rest, sample);
    return true;
}

static bool take_sized_by(const struct splitter *splitter, struct nm_span *rest,
                          struct nm_span digits, struct nm_request *sample)
{
    uint64_t size;
    if (!nm_span_to_number(digits, 10, &size) || size == 0 || size > rest->size)
        return false;
    struct nm_span body = nm_span_slice(*rest, 0, size);
    struct nm_span after = nm_span_slice(*rest, size, SIZE_MAX);
    bool has_trailer = nm_span_starts_with(after, splitter->line_end);
    if (!has_trailer && pause_before(splitter, after) != NM_PAUSE_TURN &&
        !(nm_span_ends_with(body, splitter->line_end) && looks_like_command(splitter, after)))
        return false;
    /* "REST 4" and then "QUIT" fits by chance. */
    if (isupper(body.bytes[0]) && looks_like_command(splitter, *rest))
        return false;
    sample->shape = NM_SHAPE_SIZED;
    sample->body = body;
    sample->body_size = digits;
    sample->trailer = nm_span_slice(after, 0, has_trailer ? splitter->line_end.size : 0);
    *rest = nm_span_slice(after, sample->trailer.size, SIZE_MAX);
    return true;
}

static bool take_sized(const struct splitter *splitter, struct nm_span *rest,
                       struct nm_request *sample)
{
    /* After a size in braces, a client may wait to be told to go on. */
    bool waited = pause_before(splitter, *rest) == NM_PAUSE_TURN;
    struct nm_span line = sample->line;
    if (waited && !nm_span_ends_with(line, NM_SPAN("}")))
        return false;
    size_t tried = 0;
    for (size_t end = line.size; end > 0 && tried < NUMBERS_TRIED; end--) {
        size_t start = end;
        while (start > 0 && isdigit(line.bytes[start - 1]))
            start--;
        if (start == end || start == 0)
            continue;
        bool stands_alone = line.bytes[start - 1] == ' ' || line.bytes[start - 1] == '{';
        if (stands_alone && (!waited || end + 1 == line.size) &&
            take_sized_by(splitter, rest, nm_span_slice(line, start, end - start), sample)) {
            sample->waits = waited;
            return true;
        }
        tried++;
        end = start;
    }
    return false;
}

/* Looks ahead for a line that holds only a dot, and decides where its block began: where the
 * server last spoke, or else after the last bare command that comes before any other text. */
static void find_block(struct splitter *splitter, struct nm_span rest)
{
    size_t from = offset_of(splitter, rest);
    size_t by_turn = from;
    size_t by_content = from;
    bool in_commands = true;
    splitter->block_start = splitter->block_end = SIZE_MAX;
    for (struct nm_span line; nm_take_line(&rest, splitter->line_end, &line);) {
        size_t next = offset_of(splitter, rest);
        if (nm_span_equal(line, NM_SPAN("."))) {
            splitter->block_start = by_turn > from ? by_turn : by_content;
            splitter->block_end = next;
            return;
        }
        if (pause_before(splitter, rest) == NM_PAUSE_TURN)
            by_turn = next;
        bool is_command = looks_like_command(splitter, line);
        in_commands = by_content == from ? true : in_commands && is_command;
        if (in_commands && is_command && leading_letters(line).size == line.size)
            by_content = next;
    }
}

static struct nm_request take_sample(struct splitter *splitter, struct nm_span *rest)
{
    size_t start = offset_of(splitter, *rest);
    struct nm_request sample = { .shape = NM_SHAPE_LINE, .bytes = *rest };
    if (start >= splitter->block_end)
        find_block(splitter, *rest);
    if (start == splitter->block_start && start > 0) {
        size_t size = splitter->block_end - start;
        sample.shape = NM_SHAPE_BLOCK;
        sample.body = nm_span_slice(*rest, 0, size - NM_MIN(size, 1 + splitter->line_end.size));
        *rest = nm_span_slice(*rest, size, SIZE_MAX);
    } else if (!nm_take_line(rest, splitter->line_end, &sample.line)) {
        sample.line = *rest;
        *rest = NM_SPAN("");
    } else if (offset_of(splitter, *rest) != splitter->block_start &&
               !take_counted(splitter, rest, &sample) && !take_headers(splitter, rest, &sample)) {
        take_sized(splitter, rest, &sample);
    }
    sample.bytes.size -= rest->size;
    return sample;
}

void nm_split_text(const struct nm_stream *stream, struct nm_span line_end, struct nm_arena *arena,
                   struct nm_requests *out)
{
    struct splitter splitter = { stream, line_end, leading_letters(stream->bytes) };
    for (struct nm_span rest = stream->bytes; rest.size > 0;) {
        struct nm_request sample = take_sample(&splitter, &rest);
        NM_ARENA_PUSH(arena, *out, sample);
    }
}
