/* A reply of text is classed by its status code, or else by its first word that is neither a
 * label, a number, nor taken from the request; or by the word that broken messages change. */
#include "learn/write.h"

#include <ctype.h>

enum { WORDS_TRIED = 6, MOST_CLASSES = 24, FEW_CLASSES = 4, LONGEST_LEAD = 32 };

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

/* The class follows so many of these marks. */
struct lead {
    struct nm_span mark;
    size_t count;
    bool is_tagged; /* it is in the reply's last line, which starts as the request did */
};

static struct nm_span last_line(struct nm_span reply)
{
    size_t start = reply.size - (reply.size > 0);
    while (start > 0 && reply.bytes[start - 1] != '\n')
        start--;
    return nm_span_slice(reply, start, SIZE_MAX);
}

static struct nm_span class_of(struct nm_span reply, struct lead lead)
{
    reply = lead.is_tagged ? last_line(reply) : reply;
    for (size_t i = 0; i < lead.count; i++) {
        size_t at = nm_span_find(reply, lead.mark);
        reply = nm_span_slice(reply, at == NM_NOT_FOUND ? at : at + lead.mark.size, SIZE_MAX);
    }
    reply = nm_span_slice(reply, 0, LONGEST_LEAD);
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

struct classes {
    struct nm_span items[MOST_CLASSES];
    size_t count;
};

static bool holds(const struct classes *classes, struct nm_span class)
{
    for (size_t i = 0; i < classes->count; i++)
        if (nm_span_equal(classes->items[i], class))
            return true;
    return false;
}

static void add_class(struct classes *classes, struct nm_span class)
{
    if (classes->count < MOST_CLASSES && !holds(classes, class))
        classes->items[classes->count++] = class;
}

static struct classes valid_classes(const struct nm_study *study, struct lead lead)
{
    struct classes classes = { 0 };
    for (size_t i = 0; i < study->requests.count; i++)
        if (nm_best_reply(study->requests.items[i]).size > 0)
            add_class(&classes, class_of(nm_best_reply(study->requests.items[i]), lead));
    return classes;
}

/* Adds the classes that only broken messages drew, and gives how many did. */
static size_t find_refusals(const struct nm_study *study, struct lead lead, struct classes *out)
{
    struct classes valid = valid_classes(study, lead);
    size_t count = 0;
    for (size_t i = 0; i < study->evidence->probes.count; i++) {
        const struct nm_broken_exchange *probe = &study->evidence->probes.items[i];
        struct nm_span class = class_of(probe->reply, lead);
        if (class.size == 0 || holds(&valid, class) ||
            (class.size > 2 && nm_span_find(probe->request, class) != NM_NOT_FOUND))
            continue;
        add_class(out, class);
        count++;
    }
    return count;
}

/* Every valid reply has a word there, the same few each time, and none is the request's own. */
static bool is_steady(const struct nm_study *study, struct lead lead)
{
    for (size_t i = 0; i < study->requests.count; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        struct nm_span class = class_of(nm_best_reply(exchange), lead);
        if (nm_best_reply(exchange).size > 0 &&
            (class.size == 0 ||
             (class.size > 2 && nm_span_find(exchange->request.bytes, class) != NM_NOT_FOUND)))
            return false;
    }
    return valid_classes(study, lead).count <= FEW_CLASSES;
}

/* The first word of a reply at which broken messages differ from valid ones; or else `usual`. */
static struct lead telling_lead(const struct nm_study *study, struct lead usual)
{
    struct classes refused = { 0 };
    if (find_refusals(study, usual, &refused) > 0)
        return usual;
    struct nm_span reply = NM_SPAN("");
    for (size_t i = 0; i < study->requests.count && reply.size == 0; i++)
        reply = nm_best_reply(study->requests.items[i]);
    struct nm_span rest = usual.is_tagged ? last_line(reply) : reply;
    const uint8_t *start = rest.bytes;
    struct nm_span word;
    for (size_t i = 0; i < 2 * WORDS_TRIED && nm_take_word(&rest, &word); i++) {
        if (word.bytes == start || !isprint(word.bytes[-1]))
            continue;
        struct lead lead = { nm_span_of(word.bytes - 1, 1), 0, usual.is_tagged };
        for (const uint8_t *at = start; at < word.bytes; at++)
            lead.count += *at == word.bytes[-1];
        if (is_steady(study, lead) && find_refusals(study, lead, &refused) > 1)
            return lead;
    }
    return usual;
}

bool nm_replies_are_tagged(const struct nm_study *study)
{
    size_t answered = 0;
    size_t tagged = 0;
    for (size_t i = 0; i < study->requests.count; i++) {
        const struct nm_exchange *exchange = study->requests.items[i];
        const struct nm_part *first = exchange->parts.items;
        struct nm_span line = last_line(nm_best_reply(exchange));
        answered += line.size > 0;
        tagged += exchange->parts.count > 1 && first->role != NM_ROLE_KEYWORD &&
                  first->role != NM_ROLE_LITERAL && nm_span_starts_with(line, first->bytes) &&
                  nm_span_starts_with(nm_span_slice(line, first->bytes.size, 1), NM_SPAN(" "));
    }
    return tagged * 2 > answered &&
           nm_span_ends_with(study->framing[NM_FROM_SERVER].line_end, NM_SPAN("\n"));
}

/* The punctuation with which lines before a tagged one start, each with its blank. */
static struct nm_values untagged_marks(const struct nm_study *study)
{
    struct nm_values marks = { 0 };
    for (size_t i = 0; i < study->requests.count; i++) {
        struct nm_span reply = nm_best_reply(study->requests.items[i]);
        if (last_line(reply).size < reply.size && ispunct(reply.bytes[0]) && reply.bytes[1] == ' ')
            nm_values_add(&marks, nm_span_slice(reply, 0, 2));
    }
    return marks;
}

static void write_status(struct lead lead, struct nm_buffer *out)
{
    for (size_t i = 0; i < lead.count; i++) {
        nm_buffer_add_text(out, " text ");
        nm_write_string(lead.mark, out);
    }
    nm_buffer_add_text(out, " status: text of \"A-Za-z+_*$:!#-\"");
}

/* Lines may come before the tagged one, with any data among them. */
static void write_tagged_layout(const struct nm_study *study, struct lead lead,
                                struct nm_buffer *out)
{
    struct nm_values marks = untagged_marks(study);
    nm_buffer_add_text(out, "\ntype answer = one of {\n");
    for (size_t i = 0; i < marks.count; i++) {
        nm_buffer_add_text(out, "    { ");
        nm_write_string(marks.items[i], out);
        nm_buffer_add_text(out, " text eol },\n");
    }
    nm_buffer_add_text(out, "    {");
    write_status(lead, out);
    nm_buffer_add_text(out,
                       "  detail: text eol }\n}\n"
                       "\nreply answer {\n    class status else \"more\"\n    interim \"more\"\n");
}

static void write_classes(const char *verdict, const struct classes *classes, bool accepted,
                          struct nm_buffer *out)
{
    size_t written = 0;
    for (size_t i = 0; i < classes->count; i++) {
        if (accepted ? !may_be_accepted(classes->items[i])
                     : memchr(classes->items[i].bytes, '*', classes->items[i].size) != NULL)
            continue;
        nm_buffer_printf(out, "%s ", written++ == 0 ? verdict : "");
        nm_write_string(classes->items[i], out);
    }
    nm_buffer_add_text(out, written > 0 ? "\n" : "");
}

static void write_worded(const struct nm_study *study, struct nm_buffer *out)
{
    struct lead lead = { NM_SPAN(" "), 1, true };
    if (!nm_replies_are_tagged(study)) {
        struct nm_span usual = usual_lead(study);
        lead = (struct lead){ usual, usual.size > 0 };
    }
    lead = telling_lead(study, lead);
    if (lead.is_tagged) {
        write_tagged_layout(study, lead, out);
    } else {
        nm_buffer_add_text(out, "\ntype answer = {");
        write_status(lead, out);
        nm_buffer_add_text(out, "  detail: bytes }\n\nreply answer {\n    class status\n");
    }
    nm_write_greets(study, out);
    struct classes valid = valid_classes(study, lead);
    struct classes refused = { 0 };
    find_refusals(study, lead, &refused);
    write_classes("    accept", &valid, true, out);
    write_classes("    reject", &refused, false, out);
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
