/* A reply in ASN.1 is classed by the first tag that the protocol itself has defined, and by the
 * first small number after it that is no echo. The layout leads there through the elements before.
 */
#include "learn/ber.h"
#include "learn/write.h"

enum { ELEMENTS_TRIED = 8, MOST_ACCEPTED = 32 };

/* Places among a tree's elements, parents first. */
struct path {
    size_t opcode, status; /* the second may be NM_NOT_FOUND */
    uint8_t status_tag;
};

static bool element_at(struct nm_span tree, size_t place, struct nm_ber_element *out)
{
    while (nm_ber_step(&tree, out))
        if (place-- == 0)
            return true;
    return false;
}

static bool is_small_number(const struct nm_ber_element *element)
{
    return element->is_integer && element->content.size == 1;
}

static bool find_path(struct nm_span request, struct nm_span reply, struct path *path)
{
    *path = (struct path){ NM_NOT_FOUND, NM_NOT_FOUND };
    struct nm_ber_element element, asked;
    for (size_t i = 0;
         i < ELEMENTS_TRIED && element_at(reply, i, &element) && element.tag.size == 1; i++) {
        if (path->opcode == NM_NOT_FOUND) {
            path->opcode = element.is_universal ? NM_NOT_FOUND : i;
        } else if (is_small_number(&element) &&
                   !(element.content.bytes[0] != 0 && element_at(request, i, &asked) &&
                     nm_span_equal(asked.whole, element.whole))) {
            path->status = i;
            path->status_tag = element.tag.bytes[0];
            break;
        }
    }
    return path->opcode != NM_NOT_FOUND;
}

static void write_layout(const struct nm_study *study, struct nm_span reply,
                         const struct path *path, struct nm_buffer *out)
{
    const struct nm_length_prefix *prefix = &study->framing[NM_FROM_SERVER].prefix;
    struct nm_span tree = nm_ber_tree_in(reply);
    size_t header = reply.size - tree.size;
    bool has_outer_length = prefix->form != NULL && prefix->form->width > 0 &&
                            prefix->offset + prefix->form->width <= header;
    nm_buffer_add_text(out, "\ntype passed_over = { u8  content_size: ber_length := size(content) "
                            "unchecked  content: bytes }\n"
                            "\ntype answer = {\n");
    if (has_outer_length) {
        if (prefix->offset > 0)
            nm_buffer_printf(out, "    bytes(%zu)\n", prefix->offset);
        nm_buffer_add_text(out, "    whole_size: ");
        nm_write_length(prefix->form, prefix->uncounted, out);
        nm_buffer_add_text(out, " unchecked\n");
        header -= prefix->offset + prefix->form->width;
    }
    if (header > 0)
        nm_buffer_printf(out, "    bytes(%zu)\n", header);
    size_t end = path->status != NM_NOT_FOUND ? path->status : path->opcode + 1;
    struct nm_ber_element element;
    for (size_t i = 0; i < end && nm_ber_step(&tree, &element); i++) {
        if (!element.is_constructed && i != path->opcode)
            nm_buffer_printf(out, "    element_%zu: passed_over\n", i);
        else
            nm_buffer_printf(out, "    %su8  size_%zu: ber_length%s\n",
                             i == path->opcode ? "opcode: " : "", i,
                             i == 0 && !has_outer_length ? " := size(rest) unchecked" : "");
    }
    if (path->status != NM_NOT_FOUND)
        nm_buffer_printf(out,
                         "    detail: one of { { x\"%02x01\" status: u8  bytes }, bytes }\n}\n",
                         path->status_tag);
    else
        nm_buffer_add_text(out, "    detail: bytes\n}\n");
}

static void write_class(struct nm_span tree, const struct path *path, struct nm_map *seen,
                        struct nm_buffer *out)
{
    struct nm_ber_element opcode, status;
    if (seen->count == MOST_ACCEPTED || !element_at(tree, path->opcode, &opcode))
        return;
    bool has_status = path->status != NM_NOT_FOUND && element_at(tree, path->status, &status) &&
                      is_small_number(&status) && status.tag.bytes[0] == path->status_tag;
    if (!nm_map_add(seen, (uint64_t)opcode.tag.bytes[0] << 16 |
                              (has_status ? 256U + status.content.bytes[0] : 0)))
        return;
    nm_buffer_printf(out, " \"%u", opcode.tag.bytes[0]);
    if (has_status)
        nm_buffer_printf(out, "/%u", status.content.bytes[0]);
    nm_buffer_add_byte(out, '"');
}

bool nm_write_ber_replies(const struct nm_study *study, struct nm_buffer *out)
{
    struct nm_span model = { 0 };
    struct path path = { 0, NM_NOT_FOUND };
    size_t answered = 0;
    size_t trees = 0;
    for (size_t i = 0; i < study->requests.count; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        struct nm_span reply = nm_last_reply(study, nm_best_reply(exchange));
        struct path own;
        answered += reply.size > 0;
        if (!find_path(nm_ber_tree_in(exchange->request.bytes), nm_ber_tree_in(reply), &own))
            continue;
        if (trees++ == 0 || (own.status != NM_NOT_FOUND && path.status == NM_NOT_FOUND)) {
            model = reply;
            path = own;
        }
    }
    if (trees * 2 <= answered || trees == 0)
        return false;
    write_layout(study, model, &path, out);
    nm_buffer_add_text(out, "\nreply answer {\n");
    nm_write_greets(study, out);
    nm_buffer_printf(out, "    class opcode%s\n    accept",
                     path.status != NM_NOT_FOUND ? ", status" : "");
    struct nm_map seen = { 0 };
    for (size_t i = 0; i < study->requests.count; i++) {
        struct nm_span rest = nm_best_reply(study->requests.items[i]);
        for (struct nm_span reply; (reply = nm_first_reply(study, rest)).size > 0;
             rest = nm_span_slice(rest, reply.size, SIZE_MAX))
            write_class(nm_ber_tree_in(reply), &path, &seen, out);
    }
    nm_map_free(&seen);
    nm_buffer_add_text(out,
                       "\n    reject \"*\"  # a guess: whatever the sessions did not draw\n}\n");
    return true;
}
