/* A binary reply has no status code that we know of. Its class is its type, where it has one, and
 * its first bytes that are not a length, an echo of the request, a count, or new each time.
 * Where that would take every broken message for a success, the byte that they change is taken. */
#include "learn/reply_classes.h"

#include "learn/dissected.h"

#include <ctype.h>

enum {
    MOST_SAMPLES = 512,
    STATUS_REACH = 6, /* past the header */
    STATUS_SIZE = 2,
    MOST_STATUSES = 8,
    MOST_ACCEPTED = 64,
    MOST_REFUSALS = 4,
    ANY_TYPE = -1,
};

static struct nm_reply_head head_of(const struct nm_length_prefix *prefix, struct nm_span reply)
{
    uint64_t value;
    size_t extra = 0;
    if (prefix->form != NULL && prefix->form->width == 0)
        extra = NM_MAX(nm_number_read(prefix->form, reply, prefix->offset, &value), 1) - 1;
    struct nm_reply_head head = { .whole_size = reply.size - extra };
    for (; head.size < NM_MIN(head.whole_size, NM_REPLY_HEAD_SIZE); head.size++)
        head.bytes[head.size] = reply.bytes[head.size + (head.size > prefix->offset ? extra : 0)];
    return head;
}

static void collect(struct nm_study *study, struct nm_reply_classes *classes)
{
    for (size_t i = 0; i < study->requests.count && classes->samples.count < MOST_SAMPLES; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        struct nm_reply_sample sample = { exchange, exchange->request.bytes,
                                          head_of(classes->prefix,
                                                  nm_first_reply(study, nm_best_reply(exchange))) };
        for (size_t r = 0; r < NM_REPLAYS_KEPT; r++) {
            struct nm_reply_head again =
                head_of(classes->prefix, nm_first_reply(study, exchange->again[r]));
            for (size_t c = 0; c < again.size && again.whole_size == sample.reply.whole_size; c++)
                sample.changing |= (uint64_t)(again.bytes[c] != sample.reply.bytes[c]) << c;
        }
        if (sample.reply.size > 0)
            NM_ARENA_PUSH(&study->arena, classes->samples, sample);
        struct nm_span rest = nm_best_reply(exchange);
        while ((rest = nm_span_slice(rest, nm_first_reply(study, rest).size, SIZE_MAX)).size > 0) {
            sample.reply = head_of(classes->prefix, nm_first_reply(study, rest));
            NM_ARENA_PUSH(&study->arena, classes->later, sample);
        }
    }
    for (size_t i = 0; i < study->evidence->probes.count; i++) {
        const struct nm_broken_exchange *probe = &study->evidence->probes.items[i];
        if (probe->reply.size > 0)
            NM_ARENA_PUSH(&study->arena, classes->probes,
                          (struct nm_reply_sample){
                              NULL, probe->request,
                              head_of(classes->prefix, nm_first_reply(study, probe->reply)) });
    }
}

static bool is_of_type(const struct nm_reply_classes *classes, const struct nm_reply_sample *sample,
                       int type)
{
    return type == ANY_TYPE || (sample->reply.size > classes->type_column &&
                                sample->reply.bytes[classes->type_column] == type);
}

/* Two bytes that are not both zero, and that the request has too. */
static bool pair_is_echo(const struct nm_reply_sample *sample, size_t first, bool anywhere)
{
    if (first >= NM_REPLY_HEAD_SIZE || first + 2 > sample->reply.size)
        return false;
    struct nm_span pair = nm_span_of(sample->reply.bytes + first, 2);
    struct nm_span request = sample->request;
    request = anywhere ? nm_span_slice(request, 0, 256) : nm_span_slice(request, first, 2);
    return !nm_span_equal(pair, NM_SPAN("\0\0")) && nm_span_find(request, pair) != NM_NOT_FOUND;
}

static bool is_echo(const struct nm_reply_classes *classes, const struct nm_reply_sample *sample,
                    size_t column)
{
    struct nm_span own = nm_span_slice(sample->request, column, 1);
    if (own.size == 1 && own.bytes[0] == sample->reply.bytes[column]) {
        const struct nm_parts *marks = &sample->exchange->marks;
        if (own.bytes[0] != 0 || nm_is_marked(marks, own))
            return true;
    }
    bool in_body = column >= classes->header_size && classes->type_column != NM_NOT_FOUND;
    return (column + 1 != classes->prefix->offset && pair_is_echo(sample, column, in_body)) ||
           (column > classes->header_size && pair_is_echo(sample, column - 1, in_body));
}

/* Whether content starts here: a size of all that follows, or of text, or text itself. */
static bool starts_content(const struct nm_reply_head *reply, size_t column)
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
static bool follows_probes(const struct nm_reply_classes *classes, size_t column, const bool *valid)
{
    size_t followed = 0;
    size_t own = 0;
    for (size_t i = 0; i < classes->probes.count; i++) {
        const struct nm_reply_sample *probe = &classes->probes.items[i];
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

static enum column_use weigh_column(const struct nm_reply_classes *classes, int type, size_t column)
{
    bool seen[256] = { false };
    size_t count = 0;
    size_t distinct = 0;
    size_t echoes = 0;
    size_t content = 0;
    bool is_small = true;
    for (size_t i = 0; i < classes->samples.count; i++) {
        const struct nm_reply_sample *sample = &classes->samples.items[i];
        if (!is_of_type(classes, sample, type) || sample->reply.size <= column)
            continue;
        if (sample->changing >> column & 1)
            return COLUMN_OTHER;
        uint8_t value = sample->reply.bytes[column];
        count++;
        distinct += !seen[value];
        seen[value] = true;
        is_small &= value < 16;
        echoes += is_echo(classes, sample, column);
        content += starts_content(&sample->reply, column);
    }
    if (count == 0 || (content == count && column >= classes->header_size && column > 0))
        return COLUMN_END;
    if (echoes * 3 > count * 2 || distinct > MOST_STATUSES || follows_probes(classes, column, seen))
        return COLUMN_OTHER;
    /* After a type, a status is a small number that seldom changes. Anything else is data. */
    if (type != ANY_TYPE && (!is_small || (distinct > 1 && distinct * 2 > count)))
        return COLUMN_END;
    return COLUMN_STATUS;
}

static struct nm_columns find_status(const struct nm_reply_classes *classes, int type, size_t from,
                                     size_t to)
{
    struct nm_columns run = { 0 };
    const struct nm_length_prefix *prefix = classes->prefix;
    for (size_t column = from; column < NM_MIN(to, NM_REPLY_HEAD_SIZE) && run.size < STATUS_SIZE;
         column++) {
        bool is_length = prefix->form && column >= prefix->offset && column < nm_prefix_end(prefix);
        enum column_use use = is_length ? COLUMN_OTHER : weigh_column(classes, type, column);
        /* Data follows an id more often than a status does. */
        if (use == COLUMN_END || (use == COLUMN_OTHER && (run.size > 0 || type != ANY_TYPE)))
            break;
        if (use == COLUMN_STATUS && run.size++ == 0)
            run.from = column;
    }
    return run;
}

/* The bits that are set in the status, and also at its place in the request. */
static uint64_t shared_bits(const struct nm_reply_classes *classes,
                            const struct nm_reply_sample *sample)
{
    struct nm_columns run = classes->in_header;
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
static bool copies_flags(const struct nm_reply_classes *classes)
{
    uint64_t always = UINT64_MAX;
    for (size_t i = 0; i < classes->samples.count; i++)
        always &= shared_bits(classes, &classes->samples.items[i]);
    return always != 0 && classes->in_header.size > 1;
}

static bool is_free(const struct nm_reply_classes *classes, size_t column)
{
    const struct nm_length_prefix *prefix = classes->prefix;
    return column != classes->type_column &&
           !(prefix->form != NULL && column >= prefix->offset && column < nm_prefix_end(prefix));
}

/* The field that tshark calls a status, if it has one place in all the replies that it read. */
static struct nm_columns named_status(const struct nm_reply_classes *classes)
{
    struct nm_columns run = { 0 };
    for (size_t i = 0; i < classes->samples.count; i++) {
        const struct nm_dissected_message *reply =
            classes->samples.items[i].exchange->dissected_reply;
        const struct nm_dissected_field *field = nm_dissected_status(reply);
        if (reply == NULL)
            continue;
        if (field == NULL || field->offset + field->size > NM_REPLY_HEAD_SIZE ||
            (run.size > 0 && run.from != field->offset))
            return (struct nm_columns){ 0 };
        run = (struct nm_columns){ field->offset, field->size };
    }
    for (size_t column = run.from; column < run.from + run.size; column++)
        if (!is_free(classes, column))
            return (struct nm_columns){ 0 };
    return run;
}

static void take_status(struct nm_reply_classes *classes, struct nm_columns run)
{
    classes->in_header = run;
    classes->header_size = NM_MAX(classes->header_size, run.from + run.size);
}

/* Replies are taken to keep their type where requests do, if they are framed alike. */
static void find_classes(const struct nm_study *study, struct nm_reply_classes *classes)
{
    const struct nm_length_prefix *asked = &study->framing[NM_FROM_CLIENT].prefix;
    size_t column = study->kind_column;
    bool has_type = column < NM_REPLY_HEAD_SIZE && asked->form == classes->prefix->form &&
                    asked->offset == classes->prefix->offset;
    for (size_t i = 0; has_type && i < classes->samples.count; i++) {
        const struct nm_reply_sample *sample = &classes->samples.items[i];
        has_type = sample->exchange->request.is_opening ||
                   (sample->reply.size > column &&
                    (sample->changing >> column & 3) != 3); /* an error changes it too, but alone */
    }
    classes->type_column = has_type ? column : NM_NOT_FOUND;
    classes->header_size = NM_MAX(nm_prefix_end(classes->prefix), has_type ? column + 1 : 0);
    struct nm_columns named = named_status(classes);
    if (!has_type || named.size > 0) {
        take_status(classes, named.size > 0 ? named
                                            : find_status(classes, ANY_TYPE, 0,
                                                          classes->header_size + STATUS_REACH));
        classes->has_copied_flags = !has_type && copies_flags(classes);
        return;
    }
    classes->in_header = find_status(classes, ANY_TYPE, column + 1, classes->header_size);
    for (int type = 0; type < 256 && classes->in_header.size == 0; type++)
        classes->in_body[type] =
            find_status(classes, type, classes->header_size, classes->header_size + STATUS_REACH);
}

static void write_class(const struct nm_reply_classes *classes,
                        const struct nm_reply_sample *sample, struct nm_buffer *class)
{
    const struct nm_reply_head *reply = &sample->reply;
    struct nm_columns run = classes->in_header;
    nm_buffer_clear(class);
    if (classes->type_column < reply->size) {
        uint8_t type = reply->bytes[classes->type_column];
        nm_buffer_printf(class, "%u", type);
        run = run.size > 0 ? run : classes->in_body[type];
    }
    uint64_t status;
    uint64_t copied = classes->has_copied_flags ? shared_bits(classes, sample) : 0;
    if (run.size > 0 && nm_number_read(nm_number_form(run.size, false),
                                       nm_span_of(reply->bytes, reply->size), run.from, &status))
        nm_buffer_printf(class, "%s%u", class->size > 0 ? "/" : "", (unsigned)(status - copied));
}

/* Adds the classes that are new to `seen`, and writes each in quotes. */
static void list_classes(const struct nm_reply_classes *classes,
                         const struct nm_reply_sample *samples, size_t count, struct nm_map *seen,
                         struct nm_buffer *out)
{
    struct nm_buffer class = { 0 };
    for (size_t i = 0; i < count && seen->count < MOST_ACCEPTED; i++) {
        write_class(classes, &samples[i], &class);
        if (class.size > 0 && nm_map_add(seen, nm_span_hash(nm_buffer_span(&class), 0)))
            nm_buffer_printf(out, " \"%s\"", nm_buffer_text(&class));
    }
    nm_buffer_free(&class);
}

static void list_verdicts(const struct nm_reply_classes *classes, struct nm_buffer *accepted,
                          struct nm_buffer *refused)
{
    struct nm_map seen = { 0 };
    nm_buffer_clear(accepted);
    nm_buffer_clear(refused);
    list_classes(classes, classes->samples.items, classes->samples.count, &seen, accepted);
    list_classes(classes, classes->later.items, classes->later.count, &seen, accepted);
    list_classes(classes, classes->probes.items, classes->probes.count, &seen, refused);
    nm_map_free(&seen);
}

/* How many broken messages drew the commonest of a few values that no valid one did. */
static size_t refusals_in(const struct nm_reply_classes *classes, size_t column)
{
    bool valid[256] = { false };
    size_t distinct = 0;
    for (size_t i = 0; i < classes->samples.count; i++) {
        const struct nm_reply_sample *sample = &classes->samples.items[i];
        if (column >= sample->reply.size || (sample->changing >> column & 1) != 0)
            return 0;
        distinct += !valid[sample->reply.bytes[column]];
        valid[sample->reply.bytes[column]] = true;
    }
    const struct nm_reply_head *usual = &classes->samples.items[0].reply;
    size_t counts[256] = { 0 };
    size_t most = 0;
    size_t refusals = 0;
    for (size_t i = 0; i < classes->probes.count && distinct <= MOST_STATUSES; i++) {
        const struct nm_reply_sample *probe = &classes->probes.items[i];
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

static void learn_from_probes(struct nm_reply_classes *classes)
{
    size_t most = 1; /* one alone may be data that the broken message asked for */
    size_t best = NM_NOT_FOUND;
    for (size_t column = 0; column < NM_REPLY_HEAD_SIZE; column++) {
        size_t refusals = is_free(classes, column) ? refusals_in(classes, column) : 0;
        if (refusals > most) {
            most = refusals;
            best = column;
        }
    }
    if (best == NM_NOT_FOUND)
        return;
    memset(classes->in_body, 0, sizeof classes->in_body);
    classes->has_copied_flags = false;
    take_status(classes, (struct nm_columns){ best, 1 });
}

bool nm_find_reply_classes(struct nm_study *study, struct nm_reply_classes *classes)
{
    *classes = (struct nm_reply_classes){ .prefix = &study->framing[NM_FROM_SERVER].prefix };
    collect(study, classes);
    if (classes->samples.count == 0)
        return false;
    find_classes(study, classes);
    struct nm_buffer accepted = { 0 }, refused = { 0 };
    list_verdicts(classes, &accepted, &refused);
    if (refused.size == 0) {
        learn_from_probes(classes);
        list_verdicts(classes, &accepted, &refused);
    }
    classes->accepted = nm_arena_text(&study->arena, nm_buffer_span(&accepted));
    classes->refused = nm_arena_text(&study->arena, nm_buffer_span(&refused));
    nm_buffer_free(&accepted);
    nm_buffer_free(&refused);
    return true;
}
