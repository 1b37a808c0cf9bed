/* A binary reply has no status code that we know of. Its class is its type, where it has one, and
 * its first bytes that are not a length, an echo of the request, a count, or new each time. */
#include "learn/write.h"

#include "base/map.h"

#include <ctype.h>

enum {
    MOST_SAMPLES = 512,
    HEAD_SIZE = 48,   /* bytes of a reply that are looked at */
    STATUS_REACH = 6, /* past the header */
    STATUS_SIZE = 2,
    MOST_STATUSES = 8,
    MOST_ACCEPTED = 32,
    ANY_TYPE = -1,
};

/* A reply's first bytes, with a varint taken as one, so that columns line up. */
struct head {
    uint8_t bytes[HEAD_SIZE];
    size_t size, whole_size;
};

struct sample {
    const struct nm_exchange *exchange;
    struct head reply;
    uint64_t changing; /* a bit for each column that differed on the live server */
};

struct run {
    size_t from, size;
};

struct classer {
    const struct nm_length_prefix *prefix;
    NM_ARRAY(struct sample) samples;
    size_t type_column; /* or NM_NOT_FOUND */
    size_t header_size; /* up to the end of the length and the type */
    struct run in_header;
    bool has_copied_flags;   /* some bits of that status are the request's own */
    struct run in_body[256]; /* by type */
};

static size_t prefix_end(const struct nm_length_prefix *prefix)
{
    return prefix->form ? prefix->offset + NM_MAX(prefix->form->width, 1) : 0;
}

static struct head head_of(const struct nm_length_prefix *prefix, struct nm_span reply)
{
    uint64_t value;
    size_t extra = 0;
    if (reply.size > 0 && prefix->form != NULL && prefix->form->width == 0)
        extra = nm_number_read(prefix->form, reply, prefix->offset, &value) - 1;
    struct head head = { .whole_size = reply.size - extra };
    for (; head.size < NM_MIN(head.whole_size, HEAD_SIZE); head.size++)
        head.bytes[head.size] = reply.bytes[head.size + (head.size > prefix->offset ? extra : 0)];
    return head;
}

static void collect(struct nm_study *study, struct classer *classer)
{
    for (size_t i = 0; i < study->requests.count && classer->samples.count < MOST_SAMPLES; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        struct sample sample = {
            exchange, head_of(classer->prefix, nm_first_reply(study, nm_best_reply(exchange)))
        };
        for (size_t r = 0; r < NM_REPLAYS_KEPT; r++) {
            struct head again = head_of(classer->prefix, nm_first_reply(study, exchange->again[r]));
            for (size_t c = 0; c < again.size && again.whole_size == sample.reply.whole_size; c++)
                sample.changing |= (uint64_t)(again.bytes[c] != sample.reply.bytes[c]) << c;
        }
        if (sample.reply.size > 0)
            NM_ARENA_PUSH(&study->arena, classer->samples, sample);
    }
}

static bool is_of_type(const struct classer *classer, const struct sample *sample, int type)
{
    return type == ANY_TYPE || (sample->reply.size > classer->type_column &&
                                sample->reply.bytes[classer->type_column] == type);
}

/* Two bytes that are not both zero, and that the request has too. */
static bool pair_is_echo(const struct sample *sample, size_t first, bool anywhere)
{
    if (first >= HEAD_SIZE || first + 2 > sample->reply.size)
        return false;
    struct nm_span pair = nm_span_of(sample->reply.bytes + first, 2);
    struct nm_span request = sample->exchange->request.bytes;
    request = anywhere ? nm_span_slice(request, 0, 256) : nm_span_slice(request, first, 2);
    return !nm_span_equal(pair, NM_SPAN("\0\0")) && nm_span_find(request, pair) != NM_NOT_FOUND;
}

static bool is_echo(const struct classer *classer, const struct sample *sample, size_t column)
{
    struct nm_span own = nm_span_slice(sample->exchange->request.bytes, column, 1);
    if (own.size == 1 && own.bytes[0] == sample->reply.bytes[column]) {
        const struct nm_parts *marks = &sample->exchange->marks;
        if (own.bytes[0] != 0 || nm_is_marked(marks, own))
            return true;
    }
    bool in_body = column >= classer->header_size && classer->type_column != NM_NOT_FOUND;
    return (column + 1 != classer->prefix->offset && pair_is_echo(sample, column, in_body)) ||
           (column > classer->header_size && pair_is_echo(sample, column - 1, in_body));
}

/* Whether content starts here: a size of all that follows, or of text, or text itself. */
static bool starts_content(const struct head *reply, size_t column)
{
    for (size_t width = 0; width <= 2 && column + width + 2 <= reply->size; width++) {
        size_t size = width == 0 ? 0 : reply->bytes[column + width - 1];
        bool is_text =
            isalpha(reply->bytes[column + width]) && isprint(reply->bytes[column + width + 1]);
        if (width == 2 && reply->bytes[column] != 0)
            break;
        if (width == 0 ? is_text
                       : size >= 2 && (is_text || column + width + size == reply->whole_size))
            return true;
    }
    return false;
}

enum column_use { COLUMN_STATUS, COLUMN_OTHER, COLUMN_END };

static enum column_use weigh_column(const struct classer *classer, int type, size_t column)
{
    bool seen[256] = { false };
    size_t count = 0;
    size_t distinct = 0;
    size_t echoes = 0;
    size_t content = 0;
    bool is_small = true;
    for (size_t i = 0; i < classer->samples.count; i++) {
        const struct sample *sample = &classer->samples.items[i];
        if (!is_of_type(classer, sample, type) || sample->reply.size <= column)
            continue;
        if (sample->changing >> column & 1)
            return COLUMN_OTHER;
        uint8_t value = sample->reply.bytes[column];
        count++;
        distinct += !seen[value];
        seen[value] = true;
        is_small &= value < 16;
        echoes += is_echo(classer, sample, column);
        content += starts_content(&sample->reply, column);
    }
    if (count == 0 || (content == count && column >= classer->header_size && column > 0))
        return COLUMN_END;
    if (echoes == count || distinct > MOST_STATUSES)
        return COLUMN_OTHER;
    /* After a type, a status is a small number that seldom changes. Anything else is data. */
    if (type != ANY_TYPE && (!is_small || (distinct > 1 && distinct * 2 > count)))
        return COLUMN_END;
    return COLUMN_STATUS;
}

static struct run find_status(const struct classer *classer, int type, size_t from, size_t to)
{
    struct run run = { 0 };
    const struct nm_length_prefix *prefix = classer->prefix;
    for (size_t column = from; column < NM_MIN(to, HEAD_SIZE) && run.size < STATUS_SIZE; column++) {
        bool is_length = prefix->form && column >= prefix->offset && column < prefix_end(prefix);
        enum column_use use = is_length ? COLUMN_OTHER : weigh_column(classer, type, column);
        /* Data follows an id more often than a status does. */
        if (use == COLUMN_END || (use == COLUMN_OTHER && (run.size > 0 || type != ANY_TYPE)))
            break;
        if (use == COLUMN_STATUS && run.size++ == 0)
            run.from = column;
    }
    return run;
}

/* The bits that are set in the status, and also at its place in the request. */
static uint64_t shared_bits(const struct classer *classer, const struct sample *sample)
{
    struct run run = classer->in_header;
    const struct nm_number_form *form = nm_number_form(run.size, false);
    uint64_t asked;
    uint64_t answered;
    if (run.size == 0 ||
        nm_number_read(form, sample->exchange->request.bytes, run.from, &asked) == 0 ||
        nm_number_read(form, nm_span_of(sample->reply.bytes, sample->reply.size), run.from,
                       &answered) == 0)
        return 0;
    return asked & answered;
}

/* A field of flags that gives one of the request's back will give back others, once they are
 * mutated, and each mix would be a class. */
static bool copies_flags(const struct classer *classer)
{
    uint64_t always = UINT64_MAX;
    for (size_t i = 0; i < classer->samples.count; i++)
        always &= shared_bits(classer, &classer->samples.items[i]);
    return always != 0 && classer->in_header.size > 1;
}

/* Replies are taken to keep their type where requests do, if they are framed alike. */
static void find_classes(const struct nm_study *study, struct classer *classer)
{
    const struct nm_length_prefix *asked = &study->framing[NM_FROM_CLIENT].prefix;
    size_t column = study->kind_column;
    bool has_type = column != NM_NOT_FOUND && asked->form == classer->prefix->form &&
                    asked->offset == classer->prefix->offset;
    for (size_t i = 0; has_type && i < classer->samples.count; i++) {
        const struct sample *sample = &classer->samples.items[i];
        has_type = sample->reply.size > column &&
                   (sample->changing >> column & 3) != 3; /* an error changes it too, but alone */
    }
    classer->type_column = has_type ? column : NM_NOT_FOUND;
    classer->header_size = NM_MAX(prefix_end(classer->prefix), has_type ? column + 1 : 0);
    if (!has_type) {
        classer->in_header = find_status(classer, ANY_TYPE, 0, classer->header_size + STATUS_REACH);
        classer->header_size =
            NM_MAX(classer->header_size, classer->in_header.from + classer->in_header.size);
        classer->has_copied_flags = copies_flags(classer);
        return;
    }
    classer->in_header = find_status(classer, ANY_TYPE, column + 1, classer->header_size);
    for (int type = 0; type < 256 && classer->in_header.size == 0; type++)
        classer->in_body[type] =
            find_status(classer, type, classer->header_size, classer->header_size + STATUS_REACH);
}

static void write_status(struct run run, struct nm_buffer *out)
{
    nm_buffer_printf(out, "status: %s", nm_number_form(run.size, false)->type);
}

static void write_header(const struct classer *classer, struct nm_buffer *out)
{
    const struct nm_length_prefix *prefix = classer->prefix;
    size_t skipped = 0;
    for (size_t column = 0; column < classer->header_size;) {
        bool is_length = prefix->form != NULL && column == prefix->offset;
        bool is_status = classer->in_header.size > 0 && column == classer->in_header.from;
        if (!is_length && !is_status && column != classer->type_column) {
            skipped++;
            column++;
            continue;
        }
        if (skipped > 0)
            nm_buffer_printf(out, "    bytes(%zu)\n", skipped);
        skipped = 0;
        nm_buffer_add_text(out, is_length   ? "    rest_size: "
                                : is_status ? "    "
                                            : "    opcode: u8");
        if (is_length)
            nm_write_length(prefix->form, prefix->uncounted, out);
        else if (is_status)
            write_status(classer->in_header, out);
        nm_buffer_add_text(out, is_length ? " unchecked\n" : "\n");
        column =
            is_length ? prefix_end(prefix) : column + (is_status ? classer->in_header.size : 1);
    }
}

/* Gives whether any type has a status of its own. */
static bool write_body(const struct classer *classer, struct nm_buffer *out)
{
    bool any = false;
    for (int type = 0; type < 256; type++) {
        if (classer->in_body[type].size == 0)
            continue;
        nm_buffer_printf(out, "%s        0x%02x: { ", any ? "" : "    detail: by opcode {\n", type);
        write_status(classer->in_body[type], out);
        nm_buffer_add_text(out, "  bytes },\n");
        any = true;
    }
    nm_buffer_add_text(out, any ? "        other: bytes\n    }\n" : "    detail: bytes\n");
    return any;
}

static void write_accepted(const struct classer *classer, struct nm_buffer *out)
{
    struct nm_map seen = { 0 };
    struct nm_buffer class = { 0 };
    for (size_t i = 0; i < classer->samples.count && seen.count < MOST_ACCEPTED; i++) {
        const struct head *reply = &classer->samples.items[i].reply;
        struct run run = classer->in_header;
        nm_buffer_clear(&class);
        if (classer->type_column != NM_NOT_FOUND) {
            uint8_t type = reply->bytes[classer->type_column];
            nm_buffer_printf(&class, "%u", type);
            run = run.size > 0 ? run : classer->in_body[type];
        }
        uint64_t status;
        uint64_t copied =
            classer->has_copied_flags ? shared_bits(classer, &classer->samples.items[i]) : 0;
        if (run.size > 0 &&
            nm_number_read(nm_number_form(run.size, false), nm_span_of(reply->bytes, reply->size),
                           run.from, &status))
            nm_buffer_printf(&class, "%s%u", class.size > 0 ? "/" : "",
                             (unsigned)(status - copied));
        if (class.size > 0 && nm_map_add(&seen, nm_span_hash(nm_buffer_span(&class), 0)))
            nm_buffer_printf(out, "%s\"%s\"", seen.count == 1 ? "    accept " : " ",
                             nm_buffer_text(&class));
    }
    if (seen.count > 0)
        nm_buffer_add_text(out,
                           "\n    reject \"*\"  # a guess: whatever the sessions did not draw\n");
    nm_buffer_free(&class);
    nm_map_free(&seen);
}

void nm_write_binary_replies(struct nm_study *study, struct nm_buffer *out)
{
    struct classer classer = { .prefix = &study->framing[NM_FROM_SERVER].prefix };
    collect(study, &classer);
    if (classer.samples.count == 0)
        return;
    find_classes(study, &classer);
    nm_buffer_add_text(out, "\ntype answer = {\n");
    write_header(&classer, out);
    bool has_status = write_body(&classer, out) || classer.in_header.size > 0;
    nm_buffer_add_text(out, "}\n\nreply answer {\n");
    nm_write_greets(study, out);
    if (classer.type_column != NM_NOT_FOUND)
        nm_buffer_printf(out, "    class opcode%s\n", has_status ? ", status" : "");
    else if (classer.has_copied_flags)
        nm_buffer_printf(
            out, "    class (status - (status & integer(slice(sent, %zu, %zu)))) else status\n",
            classer.in_header.from, classer.in_header.size);
    else
        nm_buffer_printf(out, "    class %s\n", has_status ? "status" : "\"any\"");
    write_accepted(&classer, out);
    nm_buffer_add_text(out, "}\n");
}
