#include "message/case_file.h"

#include "base/cursor.h"
#include "base/text.h"
#include "message/secrets.h"
#include "message/stored_step.h"

#define MAGIC "nearmiss case "

static const char *const pin_words[] = { [NM_PIN_DELTA] = "plus", [NM_PIN_FLIP] = "flip" };

bool nm_case_text_recognised(struct nm_span text)
{
    return nm_span_starts_with(nm_span_trim(nm_span_skip_bom(text)), NM_SPAN(MAGIC));
}

static void write_quoted(struct nm_buffer *out, const char *word, const char *name,
                         struct nm_span bytes)
{
    nm_buffer_printf(out, "%s %s%s\"", word, name, *name != '\0' ? " " : "");
    nm_text_escape(out, bytes);
    nm_buffer_add_text(out, "\"\n");
}

static void write_step(struct nm_buffer *out, const struct nm_stored_step *step)
{
    if (step->act != NM_ACT_SEND) {
        nm_buffer_printf(out, "%s %u\n", nm_act_name(step->act), step->connection + 1);
        return;
    }
    write_quoted(out, "send", step->message, step->bytes);
    if (step->connection > 0)
        nm_buffer_printf(out, "  on %u\n", step->connection + 1);
    for (size_t i = 0; i < step->marks.count; i++) {
        const struct nm_live_mark *mark = &step->marks.items[i];
        nm_buffer_printf(out, "  %s %zu %zu %s", mark->is_stand_in ? "fill" : "live", mark->offset,
                         mark->size, mark->name);
        if (mark->pin != NM_PIN_NONE)
            nm_buffer_printf(out, " %s %d", pin_words[mark->pin], mark->amount);
        nm_buffer_add_byte(out, '\n');
    }
    if (step->shape.size > 0)
        write_quoted(out, "  shape", "", step->shape);
    if (step->has_upload)
        write_quoted(out, "  upload", "", step->upload);
    if (step->delivery == NM_DELIVER_SPLIT)
        nm_buffer_printf(out, "  split %zu\n", step->split_at);
    if (step->delivery == NM_DELIVER_JOINED)
        nm_buffer_add_text(out, "  joined\n");
}

void nm_case_write(const struct nm_case *test, const struct nm_names *notes, struct nm_buffer *out)
{
    const struct nm_protocol *protocol = test->protocol;
    nm_buffer_printf(out, MAGIC "%d\nprotocol %s %s %u\n",
                     protocol->has_stand_ins || nm_case_has_company(test) ? NM_CASE_FORMAT : 1,
                     protocol->name, protocol->transport == NM_UDP ? "udp" : "tcp", protocol->port);
    for (size_t i = 0; i < protocol->params.count; i++) {
        const struct nm_param *param = &protocol->params.items[i];
        if (param->given && param->secret)
            nm_buffer_printf(out, "secret %s\n", param->name);
        else if (param->given)
            write_quoted(out, "set", param->name, param->value);
    }
    for (size_t i = 0; notes != NULL && i < notes->count; i++)
        write_quoted(out, "note", "", nm_span_of_text(notes->items[i]));

    struct nm_arena arena = { 0 };
    for (size_t i = 0; i < test->steps.count; i++) {
        struct nm_step step = test->steps.items[i];
        if (protocol->has_stand_ins) {
            step = nm_step_clone(&arena, &step);
            nm_secrets_take_out(step.root);
        }
        struct nm_stored_step stored = nm_step_store(&arena, &step);
        write_step(out, &stored);
        nm_arena_reset(&arena);
    }
    nm_arena_free(&arena);
}

struct reader {
    struct nm_arena *arena;
    struct nm_cursor line;
    struct nm_span first_word; /* of the line */
    struct nm_buffer scratch;
    struct nm_case_header header;
    NM_ARRAY(struct nm_stored_step) steps;
};

static bool read_name(struct reader *reader, const char **out)
{
    struct nm_span word;
    if (!nm_cursor_word(&reader->line, &word))
        return false;
    for (size_t i = 0; i < word.size; i++)
        if (!nm_is_word_byte(word.bytes[i]))
            return false;
    *out = nm_arena_text(reader->arena, word);
    return true;
}

static bool read_number(struct reader *reader, uint64_t most, size_t *out)
{
    struct nm_span word;
    uint64_t number = 0;
    if (!nm_cursor_word(&reader->line, &word) || !nm_span_to_number(word, 10, &number))
        return false;
    *out = number;
    return number <= most;
}

static bool read_quoted(struct reader *reader, struct nm_span *out)
{
    struct nm_span rest = nm_span_trim(nm_cursor_rest(&reader->line));
    size_t bad_at = 0;
    nm_buffer_clear(&reader->scratch);
    if (rest.size < 2 || rest.bytes[0] != '"' || rest.bytes[rest.size - 1] != '"' ||
        !nm_text_unescape(&reader->scratch, nm_span_slice(rest, 1, rest.size - 2), &bad_at))
        return false;
    reader->line.at = reader->line.span.size;
    *out = nm_arena_copy(reader->arena, nm_buffer_span(&reader->scratch));
    return true;
}

static bool read_protocol(struct reader *reader)
{
    const char *transport = NULL;
    size_t port = 0;
    if (!read_name(reader, &reader->header.protocol) || !read_name(reader, &transport) ||
        !read_number(reader, UINT16_MAX, &port))
        return false;
    reader->header.port = (uint16_t)port;
    reader->header.transport = strcmp(transport, "udp") == 0 ? NM_UDP : NM_TCP;
    return reader->header.transport == NM_UDP || strcmp(transport, "tcp") == 0;
}

static bool read_setting(struct reader *reader)
{
    const char *name = NULL;
    struct nm_span value;
    if (!read_name(reader, &name) || !read_quoted(reader, &value))
        return false;
    const char *setting = nm_arena_format(reader->arena, "%s=%s", name, (const char *)value.bytes);
    NM_ARENA_PUSH(reader->arena, reader->header.settings, setting);
    return true;
}

static bool read_secret(struct reader *reader)
{
    const char *name = NULL;
    if (!read_name(reader, &name))
        return false;
    NM_ARENA_PUSH(reader->arena, reader->header.secrets, name);
    return true;
}

static bool read_note(struct reader *reader)
{
    struct nm_span note;
    if (!read_quoted(reader, &note))
        return false;
    NM_ARENA_PUSH(reader->arena, reader->header.notes, (const char *)note.bytes);
    return true;
}

static struct nm_stored_step *current_step(struct reader *reader)
{
    return &reader->steps.items[reader->steps.count - 1];
}

static bool read_send(struct reader *reader)
{
    NM_ARENA_PUSH(reader->arena, reader->steps, (struct nm_stored_step){ 0 });
    struct nm_stored_step *step = current_step(reader);
    return read_name(reader, &step->message) && read_quoted(reader, &step->bytes);
}

static bool read_distortion(struct reader *reader, struct nm_live_mark *mark)
{
    struct nm_span word, digits;
    uint64_t amount = 0;
    if (!nm_cursor_word(&reader->line, &word))
        return true;
    for (enum nm_pin pin = NM_PIN_DELTA; pin < NM_COUNT(pin_words); pin++)
        if (nm_span_equal(word, nm_span_of_text(pin_words[pin])))
            mark->pin = pin;
    if (mark->pin == NM_PIN_NONE || !nm_cursor_word(&reader->line, &digits))
        return false;
    bool negative = digits.bytes[0] == '-';
    if (!nm_span_to_number(nm_span_slice(digits, negative, SIZE_MAX), 10, &amount) ||
        amount > (uint64_t)INT32_MAX + negative)
        return false;
    mark->amount = (int32_t)(negative ? -(int64_t)amount : (int64_t)amount);
    return true;
}

static bool read_mark(struct reader *reader)
{
    struct nm_stored_step *step = current_step(reader);
    struct nm_live_mark mark = { 0 };
    if (!read_number(reader, step->bytes.size, &mark.offset) ||
        !read_number(reader, step->bytes.size - mark.offset, &mark.size) ||
        !read_name(reader, &mark.name) || !read_distortion(reader, &mark))
        return false;
    NM_ARENA_PUSH(reader->arena, step->marks, mark);
    return true;
}

static bool read_fill(struct reader *reader)
{
    if (!read_mark(reader))
        return false;
    struct nm_stored_step *step = current_step(reader);
    struct nm_live_mark *mark = &step->marks.items[step->marks.count - 1];
    mark->is_stand_in = true;
    return mark->pin == NM_PIN_NONE;
}

static bool read_shape(struct reader *reader)
{
    return read_quoted(reader, &current_step(reader)->shape);
}

static bool read_upload(struct reader *reader)
{
    current_step(reader)->has_upload = true;
    return read_quoted(reader, &current_step(reader)->upload);
}

static bool read_split(struct reader *reader)
{
    current_step(reader)->delivery = NM_DELIVER_SPLIT;
    return read_number(reader, SIZE_MAX, &current_step(reader)->split_at);
}

static bool read_joined(struct reader *reader)
{
    current_step(reader)->delivery = NM_DELIVER_JOINED;
    return true;
}

static bool read_connection(struct reader *reader)
{
    size_t number = 0;
    if (!read_number(reader, NM_MAX_CONNECTIONS, &number) || number == 0)
        return false;
    current_step(reader)->connection = (unsigned)number - 1;
    reader->header.connections = NM_MAX(reader->header.connections, (unsigned)number);
    return true;
}

static bool read_act(struct reader *reader)
{
    enum nm_act act = NM_ACT_OPEN;
    while (!nm_span_equal(reader->first_word, nm_span_of_text(nm_act_name(act))))
        act++;
    NM_ARENA_PUSH(reader->arena, reader->steps, (struct nm_stored_step){ .act = act });
    return read_connection(reader);
}

#define CONNECTION "CONNECTION, from 1 to 8"
_Static_assert(NM_MAX_CONNECTIONS == 8, "the errors name the limit");

static const struct line_kind {
    const char *word, *rest;
    bool needs_step;
    bool (*read)(struct reader *reader);
} line_kinds[] = {
    { "protocol", "NAME tcp|udp PORT", false, read_protocol },
    { "set", "NAME \"VALUE\"", false, read_setting },
    { "secret", "NAME", false, read_secret },
    { "note", "\"TEXT\"", false, read_note },
    { "send", "MESSAGE \"BYTES\", with the escapes \\r \\n \\t \\\\ \\\" \\xHH", false, read_send },
    { "live", "OFFSET SIZE NAME [plus|flip N], within the message", true, read_mark },
    { "fill", "OFFSET SIZE NAME, within the message", true, read_fill },
    { "shape", "\"OUTLINE\"", true, read_shape },
    { "upload", "\"BYTES\"", true, read_upload },
    { "split", "OFFSET", true, read_split },
    { "joined", "and nothing more", true, read_joined },
    { "on", CONNECTION, true, read_connection },
    { "open", CONNECTION, false, read_act },
    { "close", CONNECTION, false, read_act },
    { "reset", CONNECTION, false, read_act },
    { "unread", CONNECTION, false, read_act },
    { "read", CONNECTION, false, read_act },
    { "close-data", CONNECTION, false, read_act },
    { "reset-data", CONNECTION, false, read_act },
    { "unread-data", CONNECTION, false, read_act },
    { "read-data", CONNECTION, false, read_act },
};

static enum nm_status read_line(struct reader *reader, struct nm_span word, struct nm_error *err)
{
    for (size_t i = 0; i < NM_COUNT(line_kinds); i++) {
        const struct line_kind *kind = &line_kinds[i];
        if (!nm_span_equal(word, nm_span_of_text(kind->word)))
            continue;
        reader->first_word = word;
        if (kind->needs_step &&
            (reader->steps.count == 0 || current_step(reader)->act != NM_ACT_SEND))
            return nm_fail(err, NM_BAD_INPUT, "'%s' must follow a 'send' line", kind->word);
        if (!kind->read(reader) || nm_cursor_word(&reader->line, &word))
            return nm_fail(err, NM_BAD_INPUT, "expected %s %s", kind->word, kind->rest);
        if (reader->steps.count > NM_MAX_CASE_STEPS)
            return nm_fail(err, NM_BAD_INPUT, "a case may have at most %d messages",
                           NM_MAX_CASE_STEPS);
        return NM_OK;
    }
    nm_buffer_clear(&reader->scratch);
    nm_text_escape(&reader->scratch, nm_span_slice(word, 0, 40));
    return nm_fail(err, NM_BAD_INPUT, "a case has no line that starts with '%s'",
                   nm_buffer_text(&reader->scratch));
}

static enum nm_status read_version(struct reader *reader, struct nm_error *err)
{
    size_t version = 0;
    reader->line = nm_cursor_over(nm_span_trim(reader->line.span));
    if (!nm_case_text_recognised(reader->line.span) ||
        !nm_cursor_skip(&reader->line, strlen(MAGIC)) || !read_number(reader, SIZE_MAX, &version))
        return nm_fail(err, NM_BAD_INPUT, "not a case: it should start with '" MAGIC "1'");
    if (version < 1 || version > NM_CASE_FORMAT)
        return nm_fail(err, NM_BAD_INPUT,
                       "the case has format %zu, and this nearmiss reads formats 1 to %d", version,
                       NM_CASE_FORMAT);
    return NM_OK;
}

static enum nm_status read_text(struct reader *reader, const char *path, struct nm_span text,
                                struct nm_error *err)
{
    struct nm_cursor cursor = nm_cursor_over(nm_span_skip_bom(text));
    enum nm_status status = NM_OK;
    bool started = false;
    reader->header.connections = 1;
    struct nm_span line, word;
    for (size_t number = 1; status == NM_OK && nm_cursor_saved_line(&cursor, &line); number++) {
        reader->line = nm_cursor_over(line);
        if (!nm_cursor_word(&reader->line, &word) || word.bytes[0] == '#')
            continue;
        status = started ? read_line(reader, word, err) : read_version(reader, err);
        started = true;
        if (status != NM_OK)
            nm_error_prefix(err, "%s:%zu", path, number);
    }
    nm_buffer_free(&reader->scratch);
    if (status == NM_OK && reader->header.protocol == NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s: the case has no 'protocol' line", path);
    return status;
}

enum nm_status nm_case_read_header(struct nm_arena *arena, const char *path, struct nm_span text,
                                   struct nm_case_header *out, struct nm_error *err)
{
    struct reader reader = { .arena = arena };
    NM_TRY(read_text(&reader, path, text, err));
    *out = reader.header;
    return NM_OK;
}

enum nm_status nm_case_check_secrets(const struct nm_case_header *header,
                                     const struct nm_protocol *protocol, const char *path,
                                     struct nm_error *err)
{
    for (size_t i = 0; i < header->secrets.count; i++) {
        const char *name = header->secrets.items[i];
        const struct nm_param *param = nm_protocol_param(protocol, name);
        if (param == NULL || !param->given)
            return nm_fail(
                err, NM_BAD_INPUT,
                "%s: the case does not hold the secret '%s'; give it with --set %s=VALUE, "
                "--set-env or --set-file%s",
                path, name, name, param == NULL ? ", and a description that has this param" : "");
    }
    return NM_OK;
}

static bool was_given(const struct nm_case_header *header, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < header->settings.count; i++)
        if (strncmp(header->settings.items[i], name, size) == 0 &&
            header->settings.items[i][size] == '=')
            return true;
    return nm_names_have(&header->secrets, name);
}

static struct nm_case restore(struct reader *reader, const struct nm_protocol *protocol)
{
    struct nm_names defaulted = { 0 };
    for (size_t i = 0; i < protocol->params.count; i++)
        if (protocol->params.items[i].secret &&
            !was_given(&reader->header, protocol->params.items[i].name))
            NM_ARENA_PUSH(reader->arena, defaulted, protocol->params.items[i].name);
    struct nm_case test = { .protocol = protocol };
    for (size_t i = 0; i < reader->steps.count; i++) {
        reader->steps.items[i].defaulted = defaulted;
        struct nm_step step = nm_step_restore(reader->arena, protocol, &reader->steps.items[i]);
        NM_ARENA_PUSH(reader->arena, test.steps, step);
    }
    return test;
}

enum nm_status nm_case_read_to_inspect(struct nm_arena *arena, const struct nm_protocol *protocol,
                                       const char *path, struct nm_span text, struct nm_case *out,
                                       struct nm_error *err)
{
    struct reader reader = { .arena = arena };
    NM_TRY(read_text(&reader, path, text, err));
    *out = restore(&reader, protocol);
    return NM_OK;
}

enum nm_status nm_case_read(struct nm_arena *arena, const struct nm_protocol *protocol,
                            const char *path, struct nm_span text, struct nm_case *out,
                            struct nm_error *err)
{
    struct reader reader = { .arena = arena };
    NM_TRY(read_text(&reader, path, text, err));
    NM_TRY(nm_case_check_secrets(&reader.header, protocol, path, err));
    *out = restore(&reader, protocol);
    return NM_OK;
}
