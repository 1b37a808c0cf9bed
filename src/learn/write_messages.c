#include "learn/write.h"

enum { MOST_ITEMS = 32, MOST_LISTS = 4 };

struct writer {
    struct nm_study *study;
    struct nm_span line_end;
    const char *eol; /* the field that ends a line */
    struct nm_buffer *out;
};

static bool has_shape(const struct nm_study *study, enum nm_shape shape)
{
    for (size_t i = 0; i < study->requests.count; i++)
        if (study->requests.items[i]->request.shape == shape)
            return true;
    return false;
}

static bool has_labels(const struct nm_study *study)
{
    for (size_t i = 0; i < study->requests.count; i++) {
        const struct nm_parts *parts = &study->requests.items[i]->parts;
        for (size_t p = 0; p < parts->count; p++)
            if (parts->items[p].role == NM_ROLE_LABELS)
                return true;
    }
    return false;
}

static void write_header_types(const struct writer *writer)
{
    struct nm_study *study = writer->study;
    struct nm_buffer *out = writer->out;
    for (size_t i = 0; i < study->headers.count; i++) {
        const struct nm_header_kind *header = &study->headers.items[i];
        nm_buffer_printf(out, "\ntype %s = {\n    word ", header->name);
        nm_write_string(header->first.name, out);
        nm_buffer_add_text(out, " key ");
        nm_buffer_printf(out, "\":\" %s spaces",
                         header->first.separator.size > 1 ? "usually" : "optional");
        nm_write_fields(study, &header->values, false, out);
        nm_buffer_printf(out, " %s\n}\n", writer->eol);
    }
    nm_buffer_printf(
        out,
        "\ntype other_line = { name: text = \"X-Other\" \":\" value: text = \" 1\" %s }\n"
        "\ntype header_line = one of {\n",
        writer->eol);
    for (size_t i = 0; i < study->headers.count; i++)
        nm_buffer_printf(out, "    %s,\n", study->headers.items[i].name);
    nm_buffer_add_text(out, "    other_line\n}\n");
}

static void write_shared_types(const struct writer *writer)
{
    if (has_labels(writer->study))
        nm_buffer_add_text(writer->out, "\ntype short_string = { content_size: u8 := size(content) "
                                        " content: bytes = \"a\" }\n");
    if (has_shape(writer->study, NM_SHAPE_HEADERS))
        write_header_types(writer);
}

static void write_header_names(const struct writer *writer, struct nm_span headers,
                               struct nm_buffer *out)
{
    const char *separator = "";
    struct nm_header header;
    for (size_t n = 0; n < MOST_ITEMS && nm_take_header(&headers, writer->line_end, &header); n++) {
        for (size_t i = 0; i < writer->study->headers.count; i++) {
            const struct nm_header_kind *kind = &writer->study->headers.items[i];
            if (nm_span_equal_any_case(kind->first.name, header.name)) {
                nm_buffer_printf(out, "%s%s", separator, kind->name);
                separator = ", ";
            }
        }
    }
}

static void write_item_values(const struct writer *writer, struct nm_span items,
                              struct nm_buffer *out)
{
    struct nm_span content;
    for (size_t n = 0; n < MOST_ITEMS && nm_take_sized_item(&items, writer->line_end, &content);
         n++) {
        if (n == 0)
            continue; /* the command */
        nm_buffer_add_text(out, n > 1 ? ", { content = " : "{ content = ");
        nm_write_string(content, out);
        nm_buffer_add_text(out, " }");
    }
}

/* The examples' headers or items, as the defaults of a list. */
static void write_lists(const struct writer *writer, const struct nm_request_kind *kind)
{
    struct nm_values lists = { 0 };
    struct nm_buffer list = { 0 };
    for (size_t i = 0; i < kind->examples.count && lists.count < MOST_LISTS; i++) {
        const struct nm_request *request = &kind->examples.items[i]->request;
        nm_buffer_clear(&list);
        if (request->shape == NM_SHAPE_HEADERS)
            write_header_names(writer, request->headers, &list);
        else
            write_item_values(writer, request->body, &list);
        nm_values_add(&lists, nm_arena_copy(&writer->study->arena, nm_buffer_span(&list)));
    }
    nm_buffer_free(&list);
    for (size_t i = 0; i < lists.count; i++)
        nm_buffer_printf(writer->out, "\n        %c [%s]", i == 0 ? '=' : '|',
                         (const char *)lists.items[i].bytes);
}

static void write_bodies(const struct writer *writer, const struct nm_request_kind *kind)
{
    struct nm_values bodies = { 0 };
    for (size_t i = 0; i < kind->examples.count; i++) {
        const struct nm_request *request = &kind->examples.items[i]->request;
        struct nm_span body = request->body;
        /* A block that is too long for a default must still end with a whole line. */
        while (request->shape == NM_SHAPE_BLOCK && body.size > 0 &&
               (body.size > 1024 || !nm_span_ends_with(body, writer->line_end)))
            body.size = NM_MIN(body.size - 1, 1024);
        nm_values_add(&bodies, body);
    }
    nm_write_values(&bodies, NULL, writer->out);
}

/* The example that shows most of how the kind's body is framed. */
static const struct nm_request *fullest(const struct nm_request_kind *kind)
{
    for (size_t i = 0; i < kind->examples.count; i++)
        if (kind->examples.items[i]->request.body_size.size > 0)
            return &kind->examples.items[i]->request;
    return &kind->examples.items[0]->request;
}

static void write_block(const struct writer *writer, const struct nm_request_kind *kind)
{
    struct nm_buffer end = { 0 };
    nm_buffer_add_byte(&end, '.');
    nm_buffer_add(&end, writer->line_end);
    nm_buffer_add_text(writer->out, "\n    lines: bytes until line ");
    nm_write_string(nm_buffer_span(&end), writer->out);
    write_bodies(writer, kind);
    nm_buffer_add_text(writer->out, "\n    ");
    nm_write_string(nm_buffer_span(&end), writer->out);
    nm_buffer_free(&end);
}

/* With no kind, the layout of any such message. */
static void write_counted(const struct writer *writer, const struct nm_request *request,
                          const struct nm_request_kind *kind)
{
    struct nm_buffer *out = writer->out;
    const char *eol = writer->eol;
    struct nm_span mark = nm_span_slice(request->body, 0, 1);
    nm_buffer_add_text(out, "\n    ");
    nm_write_string(nm_span_slice(request->line, 0, 1), out);
    nm_buffer_printf(out, " item_count: decimal := count(items)%s %s", kind ? " + 1" : "", eol);
    struct nm_span items = request->body;
    struct nm_span name;
    if (kind != NULL && nm_take_sized_item(&items, writer->line_end, &name)) {
        nm_buffer_add_text(out, "\n    ");
        nm_write_string(mark, out);
        nm_buffer_printf(out,
                         " name_size: decimal := size(name) %s name: bytes command nocase = ", eol);
        nm_write_string(name, out);
        nm_buffer_printf(out, " %s", eol);
    }
    nm_buffer_add_text(out, "\n    items: list of { ");
    nm_write_string(mark, out);
    nm_buffer_printf(out, " content_size: decimal := size(content) %s content: bytes %s }", eol,
                     eol);
    if (kind != NULL)
        write_lists(writer, kind);
}

static void write_after_first_line(const struct writer *writer, const struct nm_request_kind *kind)
{
    struct nm_buffer *out = writer->out;
    const struct nm_request *request = fullest(kind);
    nm_buffer_printf(out, " %s", writer->eol);
    if (request->shape == NM_SHAPE_HEADERS) {
        nm_buffer_printf(out, "\n    headers: list of header_line until line %s", writer->eol);
        write_lists(writer, kind);
        nm_buffer_printf(out, "\n    %s", writer->eol);
    }
    if (request->shape == NM_SHAPE_LINE)
        return;
    if (request->waits && nm_replies_are_tagged(writer->study))
        nm_buffer_add_text(out, "\n    pause");
    bool is_ended = request->body_size.size == 0 && request->trailer.size > 0;
    nm_buffer_add_text(out, is_ended ? "\n    body: bytes" : "\n    body: bytes sized");
    write_bodies(writer, kind);
    if (request->trailer.size > 0) {
        nm_buffer_add_text(out, "\n    ");
        nm_write_string(request->trailer, out);
    }
}

static void write_needs(const struct writer *writer, const struct nm_request_kind *kind)
{
    const struct nm_request_kind *needed = NULL;
    for (size_t i = 0; i < kind->examples.count && needed == NULL; i++) {
        const struct nm_parts *marks = &kind->examples.items[i]->marks;
        for (size_t m = 0; m < marks->count; m++)
            if (marks->items[m].token != NULL && marks->items[m].token->source->kind != kind)
                needed = marks->items[m].token->source->kind;
    }
    for (size_t i = 0; i < writer->study->kinds.count && kind->transfers && needed == NULL; i++)
        if (writer->study->kinds.items[i]->port_option != NULL)
            needed = writer->study->kinds.items[i];
    if (needed != NULL && needed != kind)
        nm_buffer_printf(writer->out, " needs %s", needed->name);
}

static void write_message(const struct writer *writer, const struct nm_request_kind *kind)
{
    struct nm_study *study = writer->study;
    struct nm_buffer *out = writer->out;
    nm_buffer_printf(out, "\nmessage %s%s", kind->name, kind->silent ? " silent" : "");
    nm_buffer_add_text(out, kind->starts_tls ? " starts tls" : "");
    write_needs(writer, kind);
    if (kind->port_option != NULL)
        nm_buffer_printf(out, " %s", kind->port_option);
    bool transfers = kind->transfers && kind->port_option == NULL;
    nm_buffer_add_text(out, transfers ? " transfers {" : " {");

    const struct nm_request *request = fullest(kind);
    if (request->shape == NM_SHAPE_BLOCK) {
        write_block(writer, kind);
    } else if (request->shape == NM_SHAPE_COUNTED) {
        write_counted(writer, request, kind);
    } else {
        struct nm_rows rows = { 0 };
        for (size_t i = 0; i < kind->examples.count; i++)
            NM_ARENA_PUSH(&study->arena, rows, kind->examples.items[i]->parts);
        nm_write_fields(study, &rows, kind->announces_own_port, out);
        if (request->shape != NM_SHAPE_BINARY)
            write_after_first_line(writer, kind);
    }
    if (transfers && kind->upload.size > 0) {
        nm_buffer_add_text(out, "\n    upload: bytes aside = ");
        nm_write_string(kind->upload, out);
    }
    nm_buffer_add_text(out, "\n}\n");
}

static void write_unknown(const struct writer *writer)
{
    const struct nm_study *study = writer->study;
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_CLIENT].prefix;
    const struct nm_request *first = &study->requests.items[0]->request;
    struct nm_buffer *out = writer->out;
    if (prefix->form == NULL && first->shape == NM_SHAPE_BINARY)
        return;
    bool transfers = false;
    for (size_t i = 0; i < study->kinds.count; i++)
        transfers |= study->kinds.items[i]->transfers;
    nm_buffer_printf(out, "\n# Any other request is framed in the same way.\nmessage unknown%s {",
                     transfers ? " transfers" : "");
    if (prefix->form != NULL) {
        if (prefix->offset > 0)
            nm_buffer_printf(out, "\n    bytes(%zu)", prefix->offset);
        nm_buffer_add_text(out, "\n    rest_size: ");
        nm_write_length(prefix->form, prefix->uncounted, out);
        nm_buffer_add_text(out, " unchecked\n    data: bytes");
    } else if (first->shape == NM_SHAPE_COUNTED) {
        write_counted(writer, first, NULL);
    } else {
        nm_buffer_printf(out, "\n    content: text %s", writer->eol);
    }
    if (first->shape == NM_SHAPE_HEADERS)
        nm_buffer_printf(out,
                         "\n    headers: list of header_line until line %s = []\n    %s"
                         "\n    body: bytes sized",
                         writer->eol, writer->eol);
    nm_buffer_add_text(out, "\n}\n");
}

void nm_write_messages(struct nm_study *study, struct nm_buffer *out)
{
    struct writer writer = { study, study->framing[NM_FROM_CLIENT].line_end, "eol", out };
    struct nm_buffer other_end = { 0 };
    if (!nm_span_equal(writer.line_end, NM_SPAN("\r\n"))) {
        nm_write_string(writer.line_end, &other_end);
        writer.eol = nm_buffer_text(&other_end);
    }
    write_shared_types(&writer);
    for (size_t i = 0; i < study->kinds.count; i++)
        write_message(&writer, study->kinds.items[i]);
    write_unknown(&writer);
    nm_buffer_free(&other_end);
}
