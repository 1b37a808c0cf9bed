/* A binary reply has no status code that we know of. Its class is its type, where it has one, and
 * its first bytes that are not a length, an echo of the request, a count, or new each time.
 * Where that would take every broken message for a success, the byte that they change is taken. */
#include "learn/write.h"

#include "learn/dissected.h"

#include <ctype.h>

enum {
    MOST_SAMPLES = 512,
    HEAD_SIZE = 48,   /* bytes of a reply that are looked at */
    STATUS_REACH = 6, /* past the header */
    STATUS_SIZE = 2,
    MOST_STATUSES = 8,
    MOST_ACCEPTED = 64,
    MOST_REFUSALS = 4,
    ANY_TYPE = -1,
};

/* A reply's first bytes, with a varint taken as one, so that columns line up. */
struct head {
    uint8_t bytes[HEAD_SIZE];
    size_t size, whole_size;
};

struct sample {
    const struct nm_exchange *exchange; /* NULL for a broken message */
    struct nm_span request;
    struct head reply;
    uint64_t changing; /* a bit for each column that differed on the live server */
};

struct run {
    size_t from, size;
};

struct classer {
    const struct nm_length_prefix *prefix;
    NM_ARRAY(struct sample) samples, later, probes; /* a turn's first reply; its others */
    size_t type_column;                             /* or NM_NOT_FOUND */
    size_t header_size;                             /* up to the end of the length and the type */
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
    if (prefix->form != NULL && prefix->form->width == 0)
        extra = NM_MAX(nm_number_read(prefix->form, reply, prefix->offset, &value), 1) - 1;
    struct head head = { .whole_size = reply.size - extra };
    for (; head.size < NM_MIN(head.whole_size, HEAD_SIZE); head.size++)
        head.bytes[head.size] = reply.bytes[head.size + (head.size > prefix->offset ? extra : 0)];
    return head;
}

static void collect(struct nm_study *study, struct classer *classer)
{
    for (size_t i = 0; i < study->requests.count && classer->samples.count < MOST_SAMPLES; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        struct sample sample = { exchange, exchange->request.bytes,
                                 head_of(classer->prefix,
                                         nm_first_reply(study, nm_best_reply(exchange))) };
        for (size_t r = 0; r < NM_REPLAYS_KEPT; r++) {
            struct head again = head_of(classer->prefix, nm_first_reply(study, exchange->again[r]));
            for (size_t c = 0; c < again.size && again.whole_size == sample.reply.whole_size; c++)
                sample.changing |= (uint64_t)(again.bytes[c] != sample.reply.bytes[c]) << c;
        }
        if (sample.reply.size > 0)
            NM_ARENA_PUSH(&study->arena, classer->samples, sample);
        struct nm_span rest = nm_best_reply(exchange);
        while ((rest = nm_span_slice(rest, nm_first_reply(study, rest).size, SIZE_MAX)).size > 0) {
            sample.reply = head_of(classer->prefix, nm_first_reply(study, rest));
            NM_ARENA_PUSH(&study->arena, classer->later, sample);
        }
    }
    for (size_t i = 0; i < study->evidence->probes.count; i++) {
        const struct nm_broken_exchange *probe = &study->evidence->probes.items[i];
        if (probe->reply.size > 0)
            NM_ARENA_PUSH(
                &study->arena, classer->probes,
                (struct sample){ NULL, probe->request,
                                 head_of(classer->prefix, nm_first_reply(study, probe->reply)) });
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
    struct nm_span request = sample->request;
    request = anywhere ? nm_span_slice(request, 0, 256) : nm_span_slice(request, first, 2);
    return !nm_span_equal(pair, NM_SPAN("\0\0")) && nm_span_find(request, pair) != NM_NOT_FOUND;
}

static bool is_echo(const struct classer *classer, const struct sample *sample, size_t column)
{
    struct nm_span own = nm_span_slice(sample->request, column, 1);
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

/* Whether the replies take on whatever broken messages have there. */
static bool follows_probes(const struct classer *classer, size_t column, const bool *valid)
{
    size_t followed = 0;
    size_t own = 0;
    for (size_t i = 0; i < classer->probes.count; i++) {
        const struct sample *probe = &classer->probes.items[i];
        if (column >= probe->reply.size || valid[probe->reply.bytes[column]])
            continue;
        bool is_copy = column < probe->request.size &&
                       probe->request.bytes[column] == probe->reply.bytes[column];
        followed += is_copy;
        own += !is_copy;
    }
    return followed > 0 && own == 0;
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
    if (echoes * 3 > count * 2 || distinct > MOST_STATUSES || follows_probes(classer, column, seen))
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
    if (run.size == 0 || nm_number_read(form, sample->request, run.from, &asked) == 0 ||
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

static bool is_free(const struct classer *classer, size_t column)
{
    const struct nm_length_prefix *prefix = classer->prefix;
    return column != classer->type_column &&
           !(prefix->form != NULL && column >= prefix->offset && column < prefix_end(prefix));
}

/* The field that tshark calls a status, if it has one place in all the replies that it read. */
static struct run named_status(const struct classer *classer)
{
    struct run run = { 0 };
    for (size_t i = 0; i < classer->samples.count; i++) {
        const struct nm_dissected_message *reply =
            classer->samples.items[i].exchange->dissected_reply;
        const struct nm_dissected_field *field = nm_dissected_status(reply);
        if (reply == NULL)
            continue;
        if (field == NULL || field->offset + field->size > HEAD_SIZE ||
            (run.size > 0 && run.from != field->offset))
            return (struct run){ 0 };
        run = (struct run){ field->offset, field->size };
    }
    for (size_t column = run.from; column < run.from + run.size; column++)
        if (!is_free(classer, column))
            return (struct run){ 0 };
    return run;
}

static void take_status(struct classer *classer, struct run run)
{
    classer->in_header = run;
    classer->header_size = NM_MAX(classer->header_size, run.from + run.size);
}

/* Replies are taken to keep their type where requests do, if they are framed alike. */
static void find_classes(const struct nm_study *study, struct classer *classer)
{
    const struct nm_length_prefix *asked = &study->framing[NM_FROM_CLIENT].prefix;
    size_t column = study->kind_column;
    bool has_type = column < HEAD_SIZE && asked->form == classer->prefix->form &&
                    asked->offset == classer->prefix->offset;
    for (size_t i = 0; has_type && i < classer->samples.count; i++) {
        const struct sample *sample = &classer->samples.items[i];
        has_type = sample->exchange->request.is_opening ||
                   (sample->reply.size > column &&
                    (sample->changing >> column & 3) != 3); /* an error changes it too, but alone */
    }
    classer->type_column = has_type ? column : NM_NOT_FOUND;
    classer->header_size = NM_MAX(prefix_end(classer->prefix), has_type ? column + 1 : 0);
    struct run named = named_status(classer);
    if (!has_type || named.size > 0) {
        take_status(classer, named.size > 0 ? named
                                            : find_status(classer, ANY_TYPE, 0,
                                                          classer->header_size + STATUS_REACH));
        classer->has_copied_flags = !has_type && copies_flags(classer);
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

static void write_class(const struct classer *classer, const struct sample *sample,
                        struct nm_buffer *class)
{
    const struct head *reply = &sample->reply;
    struct run run = classer->in_header;
    nm_buffer_clear(class);
    if (classer->type_column < reply->size) {
        uint8_t type = reply->bytes[classer->type_column];
        nm_buffer_printf(class, "%u", type);
        run = run.size > 0 ? run : classer->in_body[type];
    }
    uint64_t status;
    uint64_t copied = classer->has_copied_flags ? shared_bits(classer, sample) : 0;
    if (run.size > 0 && nm_number_read(nm_number_form(run.size, false),
                                       nm_span_of(reply->bytes, reply->size), run.from, &status))
        nm_buffer_printf(class, "%s%u", class->size > 0 ? "/" : "", (unsigned)(status - copied));
}

/* Adds the classes that are new to `seen`, and writes each in quotes. */
static void list_classes(const struct classer *classer, const struct sample *samples, size_t count,
                         struct nm_map *seen, struct nm_buffer *out)
{
    struct nm_buffer class = { 0 };
    for (size_t i = 0; i < count && seen->count < MOST_ACCEPTED; i++) {
        write_class(classer, &samples[i], &class);
        if (class.size > 0 && nm_map_add(seen, nm_span_hash(nm_buffer_span(&class), 0)))
            nm_buffer_printf(out, " \"%s\"", nm_buffer_text(&class));
    }
    nm_buffer_free(&class);
}

static void list_verdicts(const struct classer *classer, struct nm_buffer *accepted,
                          struct nm_buffer *refused)
{
    struct nm_map seen = { 0 };
    nm_buffer_clear(accepted);
    nm_buffer_clear(refused);
    list_classes(classer, classer->samples.items, classer->samples.count, &seen, accepted);
    list_classes(classer, classer->later.items, classer->later.count, &seen, accepted);
    list_classes(classer, classer->probes.items, classer->probes.count, &seen, refused);
    nm_map_free(&seen);
}

/* How many broken messages drew the commonest of a few values that no valid one did. */
static size_t refusals_in(const struct classer *classer, size_t column)
{
    bool valid[256] = { false };
    size_t distinct = 0;
    for (size_t i = 0; i < classer->samples.count; i++) {
        const struct sample *sample = &classer->samples.items[i];
        if (column >= sample->reply.size || (sample->changing >> column & 1) != 0)
            return 0;
        distinct += !valid[sample->reply.bytes[column]];
        valid[sample->reply.bytes[column]] = true;
    }
    const struct head *usual = &classer->samples.items[0].reply;
    size_t counts[256] = { 0 };
    size_t most = 0;
    size_t refusals = 0;
    for (size_t i = 0; i < classer->probes.count && distinct <= MOST_STATUSES; i++) {
        const struct sample *probe = &classer->probes.items[i];
        uint8_t value = probe->reply.bytes[column];
        bool is_size = (uint8_t)(value - usual->bytes[column]) ==
                       (uint8_t)(probe->reply.whole_size - usual->whole_size);
        if (column >= probe->reply.size || valid[value] || is_size ||
            (column < probe->request.size && probe->request.bytes[column] == value) ||
            pair_is_echo(probe, column, true))
            continue;
        refusals += counts[value]++ == 0;
        most = NM_MAX(most, counts[value]);
    }
    return refusals <= MOST_REFUSALS ? most : 0;
}

static void learn_from_probes(struct classer *classer)
{
    size_t most = 1; /* one alone may be data that the broken message asked for */
    size_t best = NM_NOT_FOUND;
    for (size_t column = 0; column < HEAD_SIZE; column++) {
        size_t refusals = is_free(classer, column) ? refusals_in(classer, column) : 0;
        if (refusals > most) {
            most = refusals;
            best = column;
        }
    }
    if (best == NM_NOT_FOUND)
        return;
    memset(classer->in_body, 0, sizeof classer->in_body);
    classer->has_copied_flags = false;
    take_status(classer, (struct run){ best, 1 });
}

static bool has_tokens(const struct nm_study *study)
{
    for (size_t i = 0; i < study->requests.count; i++)
        for (size_t m = 0; m < study->requests.items[i]->marks.count; m++)
            if (study->requests.items[i]->marks.items[m].role == NM_ROLE_TOKEN)
                return true;
    return false;
}

/* A reply that follows others to say that the server is ready again would hide how each request
 * fared, since a turn is judged by its last reply. */
static void write_ignored(const struct nm_study *study, const struct classer *classer,
                          struct nm_buffer *out)
{
    size_t column = classer->type_column;
    size_t closed[256] = { 0 };
    size_t opened[256] = { 0 };
    for (size_t i = 0; i < classer->later.count && column != NM_NOT_FOUND; i++) {
        const struct sample *sample = &classer->later.items[i];
        if (i + 1 == classer->later.count || sample[1].exchange != sample->exchange)
            closed[sample->reply.bytes[column]]++;
    }
    for (size_t i = 0; i < classer->samples.count && column != NM_NOT_FOUND; i++)
        opened[classer->samples.items[i].reply.bytes[column]]++;
    for (size_t type = 0; type < NM_COUNT(closed); type++)
        if (closed[type] >= 2 && closed[type] * 2 > classer->samples.count && opened[type] == 0 &&
            !has_tokens(study))
            nm_buffer_printf(out, "    ignore \"%zu\" \"%zu/*\"  # it ends every turn\n", type,
                             type);
}

/* A server may answer an opening before it has settled into its own framing. */
static void write_opening_replies(const struct nm_study *study, const struct classer *classer,
                                  struct nm_buffer *out)
{
    for (size_t i = 0; i < study->kinds.count && classer->prefix->form != NULL; i++) {
        const struct nm_request_kind *kind = study->kinds.items[i];
        struct nm_values firsts = { 0 };
        for (size_t e = 0; e < kind->examples.count; e++) {
            const struct nm_exchange *exchange = kind->examples.items[e];
            struct nm_span reply =
                exchange->again[0].size > 0 ? exchange->again[0] : exchange->reply;
            if (exchange->request.is_opening && reply.size > 0 &&
                nm_length_prefix_measure(classer->prefix, reply) == 0)
                nm_values_add(&firsts, nm_span_slice(nm_best_reply(exchange), 0, 1));
        }
        if (firsts.count == 0)
            continue;
        nm_buffer_printf(out, "\nreply to %s { status: u8  detail: bytes } { class status  accept",
                         kind->name);
        for (size_t f = 0; f < firsts.count; f++)
            nm_buffer_printf(out, " \"%u\"", firsts.items[f].bytes[0]);
        nm_buffer_add_text(out, "  reject \"*\" }\n");
    }
}

void nm_write_binary_replies(struct nm_study *study, struct nm_buffer *out)
{
    struct classer classer = { .prefix = &study->framing[NM_FROM_SERVER].prefix };
    collect(study, &classer);
    if (classer.samples.count == 0)
        return;
    find_classes(study, &classer);
    struct nm_buffer accepted = { 0 }, refused = { 0 };
    list_verdicts(&classer, &accepted, &refused);
    if (refused.size == 0) {
        learn_from_probes(&classer);
        list_verdicts(&classer, &accepted, &refused);
    }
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
    write_ignored(study, &classer, out);
    if (accepted.size > 0)
        nm_buffer_printf(out,
                         "    accept%s\n    reject%s \"*\"  # a guess: whatever the valid sessions "
                         "did not draw\n",
                         nm_buffer_text(&accepted), nm_buffer_text(&refused));
    nm_buffer_add_text(out, "}\n");
    write_opening_replies(study, &classer, out);
    nm_buffer_free(&accepted);
    nm_buffer_free(&refused);
}
