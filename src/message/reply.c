#include "message/reply.h"

#include "message/eval.h"
#include "message/integer.h"
#include "message/tree.h"

#include <ctype.h>

enum { CODE_SIZE = 3, MAX_WORD_SIZE = 16, MAX_CLASS_NAME = 64 };
#define HASHED_CLASS 0x80000000U

static bool starts_with_code(struct nm_span text)
{
    return text.size >= CODE_SIZE && isdigit(text.bytes[0]) && isdigit(text.bytes[1]) &&
           isdigit(text.bytes[2]) && (text.size == CODE_SIZE || !isdigit(text.bytes[CODE_SIZE]));
}

static bool is_continued(struct nm_span line)
{
    return line.size > CODE_SIZE && line.bytes[CODE_SIZE] == '-';
}

/* "250-" opens a reply that the next line starting with the same code and no "-" closes. */
static size_t numbered_reply_size(struct nm_span bytes)
{
    bool many_lines = starts_with_code(bytes) && is_continued(bytes);
    for (size_t at = 0; at < bytes.size;) {
        const uint8_t *end = memchr(bytes.bytes + at, '\n', bytes.size - at);
        if (end == NULL)
            break;
        struct nm_span line = nm_span_of(bytes.bytes + at, (size_t)(end - bytes.bytes) + 1 - at);
        at += line.size;
        if (!many_lines || (nm_span_starts_with(line, nm_span_slice(bytes, 0, CODE_SIZE)) &&
                            starts_with_code(line) && !is_continued(line)))
            return at;
    }
    return NM_NOT_FOUND;
}

static struct nm_parsed parse_numbered(struct nm_arena *arena, const struct nm_type *type,
                                       struct nm_span bytes, bool whole)
{
    size_t size = numbered_reply_size(bytes);
    struct nm_node *root = nm_node_new(arena, type), *last = NULL;
    struct nm_node *code = nm_node_new(arena, type->children.items[0]);
    struct nm_node *text = nm_node_new(arena, type->children.items[1]);
    root->bytes = nm_span_slice(bytes, 0, whole ? SIZE_MAX : size);
    nm_node_store_bytes(code, nm_span_slice(bytes, 0, starts_with_code(bytes) ? CODE_SIZE : 0));
    text->bytes = nm_span_slice(root->bytes, code->bytes.size, SIZE_MAX);
    code->missing = code->flawed = root->flawed = !code->numeric;
    nm_node_append(root, &last, code);
    nm_node_append(root, &last, text);
    root->flat = true;
    return (struct nm_parsed){ .root = root, .starved = size == NM_NOT_FOUND };
}

struct nm_parsed nm_parse_reply(const struct nm_scope *past, const struct nm_replies *replies,
                                struct nm_span bytes, bool whole)
{
    if (replies->framing == NM_FRAMING_NUMBERED_LINES)
        return parse_numbered(past->arena, replies->type, bytes, whole);
    struct nm_parsed parsed = nm_parse_after(past, replies->type, bytes, whole);
    return parsed.root->bytes.size > 0 ? parsed : nm_parse_after(past, replies->type, bytes, true);
}

struct class_name {
    char text[MAX_CLASS_NAME];
    size_t size, parts;
    struct nm_value last;
};

static void add_character(struct class_name *name, char character)
{
    if (name->size < sizeof name->text)
        name->text[name->size++] = character;
}

static void add_part(struct nm_arena *arena, struct class_name *name, struct nm_value value)
{
    struct nm_span bytes = nm_span_slice(value.bytes, 0, MAX_CLASS_NAME);
    if (value.numeric && (bytes.size == 0 || (value.node != NULL && !value.node->type->text)))
        bytes = nm_integer_encode(
            arena, &(struct nm_type){ .encoding = NM_DECIMAL, .is_signed = value.is_signed },
            value.number);
    bool printable = true;
    for (size_t i = 0; i < bytes.size; i++)
        printable &= bytes.bytes[i] >= ' ' && bytes.bytes[i] <= '~';
    if (name->parts++ > 0)
        add_character(name, '/');
    for (size_t i = 0; i < bytes.size; i++) {
        if (printable) {
            add_character(name, (char)bytes.bytes[i]);
        } else {
            add_character(name, "0123456789abcdef"[bytes.bytes[i] >> 4]);
            add_character(name, "0123456789abcdef"[bytes.bytes[i] & 15]);
        }
    }
    name->last = value;
}

/* With no fields named: the status code, the first word, or the first byte. */
static struct nm_value obvious_class(struct nm_span bytes)
{
    struct nm_value value = { .bytes = nm_span_slice(bytes, 0, CODE_SIZE) };
    if (starts_with_code(bytes)) {
        value.numeric = nm_span_to_number(value.bytes, 10, &value.number);
        return value;
    }
    size_t size = 0;
    while (size < bytes.size && size < MAX_WORD_SIZE &&
           (isalpha(bytes.bytes[size]) || (size == 0 && ispunct(bytes.bytes[0]))))
        size++;
    bool is_word = size > 0 && (size == bytes.size || isspace(bytes.bytes[size]));
    value.bytes = nm_span_slice(bytes, 0, is_word ? size : 1);
    return value;
}

static void name_class(struct nm_arena *arena, const struct nm_replies *replies, bool unnumbered,
                       struct nm_event *reply)
{
    struct class_name name = { 0 };
    struct nm_scope scope = nm_scope_of(arena, reply, reply->root);
    for (size_t i = 0; i < replies->class_parts.count; i++) {
        struct nm_value value = nm_eval(&scope, replies->class_parts.items[i]);
        if (value.presence == NM_KNOWN)
            add_part(arena, &name, value);
    }
    if (replies->class_parts.count == 0 && !unnumbered)
        add_part(arena, &name, obvious_class(reply->root->bytes));

    struct nm_span text = name.parts > 0 ? nm_span_of(name.text, name.size) : NM_SPAN("other");
    bool is_code = name.parts == 1 && name.last.numeric && name.last.number < HASHED_CLASS;
    reply->class_name = nm_arena_text(arena, text);
    reply->class_id =
        is_code ? (uint32_t)name.last.number : (uint32_t)nm_span_hash(text, 0) | HASHED_CLASS;
}

bool nm_classify_reply(struct nm_arena *arena, const struct nm_protocol *protocol, size_t state,
                       const struct nm_message *message, struct nm_event *reply)
{
    const struct nm_replies *first = nm_replies_next(protocol, state, message, NULL);
    const struct nm_replies *classing = first;
    while (classing->class_parts.count == 0 && classing != &protocol->replies)
        classing = nm_replies_next(protocol, state, message, classing);
    enum nm_framing framing = nm_replies_layout(protocol, state, message)->framing;
    bool unnumbered = framing == NM_FRAMING_NUMBERED_LINES && reply->root->flawed;
    name_class(arena, classing, unnumbered, reply);

    /* The first to name the class decides. Those past `classing` speak of other classes. */
    for (const struct nm_replies *at = first;; at = nm_replies_next(protocol, state, message, at)) {
        if (nm_patterns_match(&at->ignore, reply->class_name))
            return false;
        bool interim = nm_patterns_match(&at->interim, reply->class_name);
        reply->interim = unnumbered || interim;
        if (nm_patterns_match(&at->accept, reply->class_name))
            reply->verdict = NM_VERDICT_ACCEPT;
        else if (nm_patterns_match(&at->reject, reply->class_name))
            reply->verdict = NM_VERDICT_REJECT;
        if (interim || reply->verdict != NM_VERDICT_UNKNOWN || at == classing)
            return true;
    }
}
