/* A reply of text is classed by its status code, or else by its first word that is neither a
 * label, a number, nor taken from the request. */
#include "learn/write.h"

#include <ctype.h>

enum { WORDS_TRIED = 6, MOST_CLASSES = 24, LONGEST_LEAD = 32 };

/* Words that mean a refusal in whichever protocol. */
static const char refusals[] =
    "\"-*\" \"*ERR*\" \"*err*\" \"*Err*\" \"*FAIL*\" \"*fail*\" \"*BAD*\" \"NO\" \"*DENIED*\"";

struct tally {
    size_t replies, numbered, coded;
    bool has_interim;
    struct nm_span version; /* what comes before a code that is the second word */
};

static bool starts_with_code(struct nm_span text)
{
    uint64_t code;
    return nm_span_to_number(nm_span_slice(text, 0, 3), 10, &code) && code >= 100 && code < 700 &&
           text.size > 3 && (isspace(text.bytes[3]) || text.bytes[3] == '-');
}

static void count_reply(struct tally *tally, struct nm_span reply, struct nm_span line_end)
{
    struct nm_span line;
    struct nm_span rest = reply;
    if (!nm_take_line(&rest, line_end, &line))
        return;
    tally->replies++;
    if (starts_with_code(reply)) {
        tally->numbered++;
        tally->has_interim |=
            reply.bytes[0] == '1' && reply.bytes[3] == ' ' && starts_with_code(rest);
        return;
    }
    size_t space = nm_span_find(line, NM_SPAN(" "));
    struct nm_span version = nm_span_slice(line, 0, space == NM_NOT_FOUND ? 0 : space + 1);
    if (version.size > 0 && starts_with_code(nm_span_slice(reply, version.size, 4)) &&
        (tally->coded == 0 || nm_span_equal(version, tally->version))) {
        tally->coded++;
        tally->version = version;
    }
}

/* The word that gives the class, with what leads up to it: its label, or a space. */
static struct nm_span status_lead(const struct nm_exchange *exchange, struct nm_span line)
{
    struct nm_span rest = line;
    struct nm_span word;
    struct nm_span request = exchange->request.line;
    const uint8_t *label = NULL;
    for (size_t i = 0; i < WORDS_TRIED && nm_take_word(&rest, &word); i++) {
        if (nm_is_label(line, word)) {
            label = word.bytes;
            continue;
        }
        size_t lead = label ? (size_t)(word.bytes - label) : 0;
        if (label != NULL && isalpha(word.bytes[0]) && lead <= LONGEST_LEAD &&
            (word.size < 3 || nm_span_find(request, word) == NM_NOT_FOUND))
            return nm_span_of(label, lead);
        if (label == NULL)
            return word.bytes == line.bytes && rest.size > 1 && rest.bytes[0] == ' ' &&
                           nm_span_starts_with(request, nm_span_slice(line, 0, word.size + 1))
                       ? NM_SPAN(" ")
                       : NM_SPAN("");
        label = NULL;
    }
    return NM_SPAN("");
}

/* The lead that most replies have, by Boyer and Moore's vote. */
static struct nm_span usual_lead(const struct nm_study *study)
{
    struct nm_span usual = NM_SPAN("");
    size_t margin = 0;
    for (size_t i = 0; i < study->requests.count; i++) {
        struct nm_span reply = nm_best_reply(study->requests.items[i]);
        struct nm_span line;
        if (!nm_take_line(&reply, study->framing[NM_FROM_SERVER].line_end, &line))
            continue;
        struct nm_span lead = status_lead(study->requests.items[i], line);
        if (margin == 0)
            usual = lead;
        margin = nm_span_equal(lead, usual) ? margin + 1 : margin - 1;
    }
    return usual;
}

static bool is_class_byte(uint8_t byte)
{
    return isalpha(byte) || (byte != 0 && strchr("+_*$:!#-", byte) != NULL);
}

static struct nm_span class_of(struct nm_span reply, struct nm_span lead)
{
    size_t at = lead.size == 0 ? 0 : nm_span_find(reply, lead);
    reply = nm_span_slice(reply, at == NM_NOT_FOUND ? at : at + lead.size, LONGEST_LEAD);
    size_t size = 0;
    while (size < reply.size && is_class_byte(reply.bytes[size]))
        size++;
    return nm_span_slice(reply, 0, size);
}

static bool may_be_accepted(struct nm_span class)
{
    static const char *const signs[] = {
        "ERR", "err", "Err", "FAIL", "fail", "BAD", "DENIED", "*"
    };
    for (size_t i = 0; i < NM_COUNT(signs); i++)
        if (nm_span_find(class, nm_span_of_text(signs[i])) != NM_NOT_FOUND)
            return false;
    return class.size > 0 && class.bytes[0] != '-' && !nm_span_equal(class, NM_SPAN("NO"));
}

static void write_accepted(const struct nm_study *study, struct nm_span lead, struct nm_buffer *out)
{
    struct nm_span classes[MOST_CLASSES];
    size_t count = 0;
    for (size_t i = 0; i < study->requests.count && count < MOST_CLASSES; i++) {
        struct nm_span class = class_of(nm_best_reply(study->requests.items[i]), lead);
        size_t known = 0;
        while (known < count && !nm_span_equal(classes[known], class))
            known++;
        if (known < count || !may_be_accepted(class))
            continue;
        nm_buffer_add_text(out, count == 0 ? "    accept " : " ");
        nm_write_string(class, out);
        classes[count++] = class;
    }
    nm_buffer_add_text(out, count > 0 ? "\n" : "");
}

static void write_worded(const struct nm_study *study, struct nm_buffer *out)
{
    struct nm_span lead = usual_lead(study);
    nm_buffer_add_text(out, "\ntype answer = {");
    if (lead.size > 0) {
        nm_buffer_add_text(out, " text ");
        nm_write_string(lead, out);
    }
    nm_buffer_add_text(out, " status: text of \"A-Za-z+_*$:!#-\"  detail: bytes }\n"
                            "\nreply answer {\n");
    nm_write_greets(study, out);
    nm_buffer_add_text(out, "    class status\n");
    write_accepted(study, lead, out);
    nm_buffer_printf(out, "    reject %s\n}\n", refusals);
}

void nm_write_text_replies(const struct nm_study *study, struct nm_buffer *out)
{
    struct tally tally = { 0 };
    for (size_t d = 0; d < study->dialogues.count; d++) {
        const struct nm_dialogue *dialogue = &study->dialogues.items[d];
        for (size_t i = 0; i < dialogue->exchanges.count; i++)
            count_reply(&tally, nm_best_reply(&dialogue->exchanges.items[i]),
                        study->framing[NM_FROM_SERVER].line_end);
    }
    if (tally.numbered * 4 > tally.replies * 3) {
        nm_buffer_add_text(out, "\nreply numbered_lines {\n");
    } else if (tally.coded * 4 > tally.replies * 3) {
        nm_buffer_add_text(out, "\ntype answer = one of {\n    { ");
        nm_write_string(tally.version, out);
        nm_buffer_add_text(out, " code: decimal  detail: bytes },\n    bytes\n}\n"
                                "\nreply answer {\n    class code\n");
    } else {
        write_worded(study, out);
        return;
    }
    nm_write_greets(study, out);
    nm_buffer_printf(out, "    accept 1yz 2yz 3yz\n    reject 4yz 5yz 6yz\n%s}\n",
                     tally.has_interim ? "    interim 1yz\n" : "");
}
