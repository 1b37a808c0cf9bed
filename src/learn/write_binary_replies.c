#include "learn/reply_classes.h"
#include "learn/write.h"

static void write_status(struct nm_columns run, struct nm_buffer *out)
{
    nm_buffer_printf(out, "status: %s", nm_number_form(run.size, false)->type);
}

static void write_header(const struct nm_reply_classes *classes, struct nm_buffer *out)
{
    const struct nm_length_prefix *prefix = classes->prefix;
    size_t skipped = 0;
    for (size_t column = 0; column < classes->header_size;) {
        bool is_length = prefix->form != NULL && column == prefix->offset;
        bool is_status = classes->in_header.size > 0 && column == classes->in_header.from;
        if (!is_length && !is_status && column != classes->type_column) {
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
            write_status(classes->in_header, out);
        nm_buffer_add_text(out, is_length ? " unchecked\n" : "\n");
        column =
            is_length ? nm_prefix_end(prefix) : column + (is_status ? classes->in_header.size : 1);
    }
}

/* Gives whether any type has a status of its own. */
static bool write_body(const struct nm_reply_classes *classes, struct nm_buffer *out)
{
    bool any = false;
    for (int type = 0; type < 256; type++) {
        if (classes->in_body[type].size == 0)
            continue;
        nm_buffer_printf(out, "%s        0x%02x: { ", any ? "" : "    detail: by opcode {\n", type);
        write_status(classes->in_body[type], out);
        nm_buffer_add_text(out, "  bytes },\n");
        any = true;
    }
    nm_buffer_add_text(out, any ? "        other: bytes\n    }\n" : "    detail: bytes\n");
    return any;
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
static void write_ignored(const struct nm_study *study, const struct nm_reply_classes *classes,
                          struct nm_buffer *out)
{
    size_t column = classes->type_column;
    size_t closed[256] = { 0 };
    size_t opened[256] = { 0 };
    for (size_t i = 0; i < classes->later.count && column != NM_NOT_FOUND; i++) {
        const struct nm_reply_sample *sample = &classes->later.items[i];
        if (i + 1 == classes->later.count || sample[1].exchange != sample->exchange)
            closed[sample->reply.bytes[column]]++;
    }
    for (size_t i = 0; i < classes->samples.count && column != NM_NOT_FOUND; i++)
        opened[classes->samples.items[i].reply.bytes[column]]++;
    for (size_t type = 0; type < NM_COUNT(closed); type++)
        if (closed[type] >= 2 && closed[type] * 2 > classes->samples.count && opened[type] == 0 &&
            !has_tokens(study))
            nm_buffer_printf(out, "    ignore \"%zu\" \"%zu/*\"  # it ends every turn\n", type,
                             type);
}

/* A server may answer an opening before it has settled into its own framing. */
static void write_opening_replies(const struct nm_study *study,
                                  const struct nm_reply_classes *classes, struct nm_buffer *out)
{
    for (size_t i = 0; i < study->kinds.count && classes->prefix->form != NULL; i++) {
        const struct nm_request_kind *kind = study->kinds.items[i];
        struct nm_values firsts = { 0 };
        for (size_t e = 0; e < kind->examples.count; e++) {
            const struct nm_exchange *exchange = kind->examples.items[e];
            struct nm_span reply =
                exchange->again[0].size > 0 ? exchange->again[0] : exchange->reply;
            if (exchange->request.is_opening && reply.size > 0 &&
                nm_length_prefix_measure(classes->prefix, reply) == 0)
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
    struct nm_reply_classes classes;
    if (!nm_find_reply_classes(study, &classes))
        return;
    nm_buffer_add_text(out, "\ntype answer = {\n");
    write_header(&classes, out);
    bool has_status = write_body(&classes, out) || classes.in_header.size > 0;
    nm_buffer_add_text(out, "}\n\nreply answer {\n");
    nm_write_greets(study, out);
    if (classes.type_column != NM_NOT_FOUND)
        nm_buffer_printf(out, "    class opcode%s\n", has_status ? ", status" : "");
    else if (classes.has_copied_flags)
        nm_buffer_printf(
            out, "    class (status - (status & integer(slice(sent, %zu, %zu)))) else status\n",
            classes.in_header.from, classes.in_header.size);
    else
        nm_buffer_printf(out, "    class %s\n", has_status ? "status" : "\"any\"");
    write_ignored(study, &classes, out);
    if (classes.accepted[0] != 0)
        nm_buffer_printf(out,
                         "    accept%s\n    reject%s \"*\"  # a guess: whatever the valid sessions "
                         "did not draw\n",
                         classes.accepted, classes.refused);
    nm_buffer_add_text(out, "}\n");
    write_opening_replies(study, &classes, out);
}
