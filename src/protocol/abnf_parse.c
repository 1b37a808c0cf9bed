/* ABNF text into trees. */
#include "protocol/abnf_tree.h"

#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_NESTING = 64, MAX_REPEAT = 100000, END = -1 };

/* RFC 5234, appendix B.1. */
static const char core_rules[] = "ALPHA = %x41-5A / %x61-7A  BIT = %x30-31  CHAR = %x01-7F\n"
                                 "CR = %x0D  LF = %x0A  CRLF = CR LF  CTL = %x00-1F / %x7F\n"
                                 "DIGIT = %x30-39  HEXDIG = DIGIT / %x41-46 / %x61-66\n"
                                 "DQUOTE = %x22  HTAB = %x09  SP = %x20  WSP = SP / HTAB\n"
                                 "LWSP = *(WSP / CRLF WSP)  OCTET = %x00-FF  VCHAR = %x21-7E\n";

struct parser {
    struct nm_abnf *grammar;
    struct nm_span text;
    size_t at;
    unsigned nesting;
    struct nm_abnf_error *error;
};

bool nm_abnf_fail(struct nm_abnf_error *error, const uint8_t *at, const char *format, ...)
{
    va_list arguments;
    *error = (struct nm_abnf_error){ .at = at };
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

static const struct nm_abnf_node *fail(const struct parser *parser, const char *words)
{
    nm_abnf_fail(parser->error, parser->text.bytes + parser->at, "%s", words);
    return NULL;
}

static int peek(const struct parser *parser)
{
    return parser->at < parser->text.size ? parser->text.bytes[parser->at] : END;
}

static bool take(struct parser *parser, int wanted)
{
    if (tolower(peek(parser)) != wanted)
        return false;
    parser->at++;
    return true;
}

static void skip_space(struct parser *parser)
{
    for (bool comment = false; peek(parser) != END; parser->at++) {
        int next = peek(parser);
        comment = next != '\n' && (comment || next == ';' || next == '#');
        if (!comment && !isspace(next))
            return;
    }
}

static struct nm_span take_name(struct parser *parser)
{
    size_t start = parser->at;
    if (isalpha(peek(parser)))
        while (isalnum(peek(parser)) || peek(parser) == '-' || peek(parser) == '_')
            parser->at++;
    return nm_span_slice(parser->text, start, parser->at - start);
}

/* Indentation is free here, so a rule ends where the next "name =" starts. */
static bool at_definition(const struct parser *parser)
{
    struct parser ahead = *parser;
    if (take_name(&ahead).size == 0)
        return false;
    skip_space(&ahead);
    return peek(&ahead) == '=';
}

/* Leaves *out alone when there is no digit. Saturates just past MAX_REPEAT. */
static bool take_number(struct parser *parser, unsigned base, uint32_t *out)
{
    size_t start = parser->at;
    uint64_t value = 0, digit;
    while (nm_span_to_number(nm_span_slice(parser->text, parser->at, 1), base, &digit)) {
        value = NM_MIN(value * base + digit, MAX_REPEAT + 1);
        parser->at++;
    }
    if (parser->at > start)
        *out = (uint32_t)value;
    return parser->at > start;
}

static size_t bucket_of(struct nm_span name)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < name.size; i++)
        hash = nm_mix(hash, (uint64_t)tolower(name.bytes[i]));
    return hash % NM_ABNF_BUCKETS;
}

static struct nm_abnf_rule *find_rule(const struct nm_abnf *grammar, struct nm_span name)
{
    struct nm_abnf_rule *rule = grammar->buckets[bucket_of(name)];
    while (rule != NULL && !nm_span_equal_any_case(nm_span_of_text(rule->name), name))
        rule = rule->next_in_bucket;
    return rule;
}

static struct nm_abnf_rule *mention_rule(struct nm_abnf *grammar, struct nm_span name)
{
    struct nm_abnf_rule *rule = find_rule(grammar, name);
    if (rule != NULL)
        return rule;
    struct nm_abnf_rule **bucket = &grammar->buckets[bucket_of(name)];
    rule = NM_NEW(grammar->arena, struct nm_abnf_rule, 1);
    *rule = (struct nm_abnf_rule){ .name = nm_arena_text(grammar->arena, name),
                                   .place = name.bytes,
                                   .next = grammar->rules,
                                   .next_in_bucket = *bucket };
    grammar->rules = *bucket = rule;
    return rule;
}

static struct nm_abnf_node *new_node(const struct parser *parser, enum nm_abnf_kind kind)
{
    struct nm_abnf_node *node = NM_NEW(parser->grammar->arena, struct nm_abnf_node, 1);
    node->kind = kind;
    return node;
}

static void add_part(const struct parser *parser, struct nm_abnf_node *node,
                     const struct nm_abnf_node *part)
{
    NM_ARENA_PUSH(parser->grammar->arena, node->parts, part);
}

static void allow_bytes(struct nm_abnf_node *node, unsigned first, unsigned last)
{
    for (unsigned byte = first; byte <= last; byte++)
        node->bytes.bits[byte / 64] |= UINT64_C(1) << byte % 64;
}

static const struct nm_abnf_node *simplified(const struct nm_abnf_node *node)
{
    return node->parts.count == 1 ? node->parts.items[0] : node;
}

static const struct nm_abnf_node *parse_string(struct parser *parser, bool any_case)
{
    struct nm_abnf_node *string = new_node(parser, NM_ABNF_SEQUENCE);
    if (!take(parser, '"'))
        return fail(parser, "expected a quoted string");
    for (; !take(parser, '"'); parser->at++) {
        int next = peek(parser);
        if (next == END || next == '\n' || next == '\r')
            return fail(parser, "this string has no closing quote");
        struct nm_abnf_node *byte = new_node(parser, NM_ABNF_BYTE);
        byte->spelling = (uint8_t)next;
        allow_bytes(byte, (unsigned)next, (unsigned)next);
        if (any_case && isalpha(next))
            allow_bytes(byte, (unsigned)next ^ 0x20, (unsigned)next ^ 0x20);
        add_part(parser, string, byte);
    }
    return simplified(string);
}

/* What follows "%": x0D.0A, d48-57, s"Exact". */
static const struct nm_abnf_node *parse_percent(struct parser *parser)
{
    if (take(parser, 's'))
        return parse_string(parser, false);
    if (take(parser, 'i'))
        return parse_string(parser, true);
    unsigned base = take(parser, 'x') ? 16 : take(parser, 'd') ? 10 : take(parser, 'b') ? 2 : 0;
    if (base == 0)
        return fail(parser, "expected x, d, b, s or i after %");

    struct nm_abnf_node *values = new_node(parser, NM_ABNF_SEQUENCE);
    do {
        uint32_t first = 0;
        if (!take_number(parser, base, &first))
            return fail(parser, "expected a number");
        uint32_t last = first;
        if (take(parser, '-') && !take_number(parser, base, &last))
            return fail(parser, "expected the end of the range");
        if (last > 255 || first > last)
            return fail(parser, "values are bytes, from 0 to 255, and a range runs upwards");
        struct nm_abnf_node *byte = new_node(parser, NM_ABNF_BYTE);
        allow_bytes(byte, first, last);
        add_part(parser, values, byte);
    } while (take(parser, '.'));
    return simplified(values);
}

static const struct nm_abnf_node *repeated(const struct parser *parser,
                                           const struct nm_abnf_node *part, uint32_t least,
                                           uint32_t most)
{
    if (part == NULL || (least == 1 && most == 1))
        return part;
    struct nm_abnf_node *repeat = new_node(parser, NM_ABNF_REPEAT);
    repeat->least = least;
    repeat->most = most;
    add_part(parser, repeat, part);
    return repeat;
}

static const struct nm_abnf_node *parse_choice(struct parser *parser);

static const struct nm_abnf_node *parse_group(struct parser *parser, int closer)
{
    if (++parser->nesting > MAX_NESTING)
        return fail(parser, "groups nest more than 64 deep");
    const struct nm_abnf_node *inside = parse_choice(parser);
    parser->nesting--;
    if (inside != NULL && !take(parser, closer))
        return fail(parser, closer == ')' ? "expected ')'" : "expected ']'");
    return inside;
}

static const struct nm_abnf_node *parse_element(struct parser *parser)
{
    if (peek(parser) == '"')
        return parse_string(parser, true);
    if (take(parser, '%'))
        return parse_percent(parser);
    if (take(parser, '('))
        return parse_group(parser, ')');
    if (take(parser, '['))
        return repeated(parser, parse_group(parser, ']'), 0, 1);
    if (peek(parser) == '<')
        return fail(parser, "prose in angle brackets cannot be checked; spell it out in ABNF");
    if (peek(parser) == '|')
        return fail(parser, "ABNF parts alternatives with '/', not '|'");
    if (!isalpha(peek(parser)) || at_definition(parser))
        return fail(parser, "expected a rule name, a string, a %x value or a group");
    struct nm_abnf_node *name = new_node(parser, NM_ABNF_NAME);
    name->rule = mention_rule(parser->grammar, take_name(parser));
    return name;
}

static const struct nm_abnf_node *parse_repetition(struct parser *parser)
{
    uint32_t least = 0, most = NM_ABNF_UNBOUNDED;
    bool counted = take_number(parser, 10, &least);
    if (take(parser, '*'))
        take_number(parser, 10, &most);
    else
        least = most = counted ? least : 1;
    if (least > MAX_REPEAT || (most > MAX_REPEAT && most != NM_ABNF_UNBOUNDED))
        return fail(parser, "a repeat count may be at most 100000");
    if (least > most)
        return fail(parser, "this repeat's least count is above its most");
    return repeated(parser, parse_element(parser), least, most);
}

static const struct nm_abnf_node *parse_sequence(struct parser *parser)
{
    struct nm_abnf_node *sequence = new_node(parser, NM_ABNF_SEQUENCE);
    skip_space(parser);
    do {
        const struct nm_abnf_node *part = parse_repetition(parser);
        if (part == NULL)
            return NULL;
        add_part(parser, sequence, part);
        skip_space(parser);
    } while (peek(parser) > 0 && strchr("/)]}", peek(parser)) == NULL && !at_definition(parser));
    return simplified(sequence);
}

static const struct nm_abnf_node *parse_choice(struct parser *parser)
{
    struct nm_abnf_node *choice = new_node(parser, NM_ABNF_CHOICE);
    do {
        const struct nm_abnf_node *part = parse_sequence(parser);
        if (part == NULL)
            return NULL;
        add_part(parser, choice, part);
    } while (take(parser, '/'));
    return simplified(choice);
}

static bool parse_rule(struct parser *parser)
{
    if (!at_definition(parser))
        return fail(parser, "expected a rule: a name, then '='") != NULL;
    struct nm_span name = take_name(parser);
    struct nm_abnf_rule *rule = mention_rule(parser->grammar, name);
    skip_space(parser);
    take(parser, '=');
    bool extends = take(parser, '/');
    if (extends && rule->body == NULL)
        return nm_abnf_fail(parser->error, name.bytes, "'=/' extends %s, which is not defined yet",
                            rule->name);
    if (!extends && rule->body != NULL && rule->text_number == parser->grammar->texts)
        return nm_abnf_fail(parser->error, name.bytes, "%s is defined twice; '=/' extends a rule",
                            rule->name);

    const struct nm_abnf_node *body = parse_choice(parser);
    if (body == NULL)
        return false;
    if (extends) {
        struct nm_abnf_node *both = new_node(parser, NM_ABNF_CHOICE);
        add_part(parser, both, rule->body);
        add_part(parser, both, body);
        body = both;
    }
    rule->body = body;
    rule->place = name.bytes;
    rule->text_number = parser->grammar->texts;
    return true;
}

bool nm_abnf_add(struct nm_abnf *grammar, struct nm_span text, size_t *used,
                 struct nm_abnf_error *error)
{
    struct parser parser = { .grammar = grammar, .text = text, .error = error };
    grammar->texts++;
    for (skip_space(&parser); peek(&parser) != END && peek(&parser) != '}'; skip_space(&parser))
        if (!parse_rule(&parser))
            return false;
    *used = parser.at;
    return true;
}

struct nm_abnf *nm_abnf_new(struct nm_arena *arena)
{
    struct nm_abnf *grammar = NM_NEW(arena, struct nm_abnf, 1);
    struct nm_abnf_error error;
    size_t used;
    grammar->arena = arena;
    if (!nm_abnf_add(grammar, NM_SPAN(core_rules), &used, &error))
        abort();
    /* No description's text holds these, so no error may point at them. */
    for (struct nm_abnf_rule *rule = grammar->rules; rule != NULL; rule = rule->next)
        rule->place = NULL;
    return grammar;
}

static bool fail_unknown(const struct nm_abnf *grammar, const char *name, const uint8_t *at,
                         struct nm_abnf_error *error)
{
    struct nm_suggestion suggestion = { .typed = name };
    for (const struct nm_abnf_rule *rule = grammar->rules; rule != NULL; rule = rule->next)
        if (rule->body != NULL)
            nm_suggestion_offer(&suggestion, rule->name);
    nm_abnf_fail(error, at, "no ABNF rule is named %s", name);
    error->suggestion = suggestion.best;
    return false;
}

bool nm_abnf_check(const struct nm_abnf *grammar, struct nm_abnf_error *error)
{
    const struct nm_abnf_rule *earliest = NULL;
    for (const struct nm_abnf_rule *rule = grammar->rules; rule != NULL; rule = rule->next)
        if (rule->body == NULL)
            earliest = rule;
    return earliest == NULL || fail_unknown(grammar, earliest->name, earliest->place, error);
}

struct nm_abnf_rule *nm_abnf_lookup(const struct nm_abnf *grammar, struct nm_span name,
                                    struct nm_abnf_error *error)
{
    struct nm_abnf_rule *rule = find_rule(grammar, name);
    if (rule != NULL && rule->body != NULL)
        return rule;
    fail_unknown(grammar, nm_arena_text(grammar->arena, name), NULL, error);
    return NULL;
}
