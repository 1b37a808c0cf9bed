/* Values that are known at compile time: numbers, strings and patterns. */
#include "base/text.h"
#include "protocol/abnf.h"
#include "protocol/base64.h"
#include "protocol/compiler.h"

#include <ctype.h>
#include <inttypes.h>

enum { MAX_CONSTANT_SIZE = 1 << 20 };

struct nm_constant nm_number_constant(struct nm_compiler *c, uint64_t number)
{
    const char *digits = nm_arena_format(c->arena, "%" PRIu64, number);
    return (struct nm_constant){
        .bytes = nm_span_of_text(digits), .numeric = true, .number = number, .last = number
    };
}

struct nm_constant nm_string_constant(struct nm_span bytes)
{
    struct nm_constant constant = { .bytes = bytes, .quoted = true };
    constant.numeric = nm_span_to_number(bytes, 10, &constant.number);
    constant.last = constant.number;
    return constant;
}

bool nm_literal_number(struct nm_span text, uint64_t *out)
{
    if (nm_span_starts_with(text, NM_SPAN("0x")))
        return nm_span_to_number(nm_span_slice(text, 2, SIZE_MAX), 16, out);
    return nm_span_to_number(text, 10, out);
}

static void decode_hex(struct nm_compiler *c, const struct nm_token *token)
{
    struct nm_span digits = nm_span_slice(token->text, 2, token->text.size - 3);
    for (size_t i = 0; i < digits.size; i++) {
        if (digits.bytes[i] == ' ')
            continue;
        if (i + 1 == digits.size || !nm_text_unhex(&c->scratch, nm_span_slice(digits, i, 2)))
            nm_refuse(c, &(struct nm_token){ .text = nm_span_slice(digits, i, 1) },
                      "expected two hexadecimal digits");
        i++;
    }
}

struct nm_span nm_read_string(struct nm_compiler *c, const char *what)
{
    if (nm_peek(c, 0)->kind != NM_TOKEN_STRING)
        nm_refuse_unexpected(c, what);
    const struct nm_token *token = nm_advance(c);
    struct nm_span inner = nm_span_slice(token->text, 1, token->text.size - 2);
    size_t bad_at = 0;
    nm_charge(c, token, inner.size / 4);
    nm_buffer_clear(&c->scratch);
    if (token->text.bytes[0] == 'x')
        decode_hex(c, token);
    else if (!nm_text_unescape(&c->scratch, inner, &bad_at))
        nm_refuse(c, &(struct nm_token){ .text = nm_span_slice(inner, bad_at, 1) },
                  "unknown escape; there are \\r \\n \\t \\\\ \\\" and \\xHH");
    return nm_arena_copy(c->arena, nm_buffer_span(&c->scratch));
}

uint64_t nm_read_number(struct nm_compiler *c, uint64_t least, uint64_t most)
{
    const struct nm_token *at = nm_peek(c, 0);
    struct nm_constant value = nm_read_constant(c);
    if (!value.numeric || value.number < least || value.number > most)
        nm_refuse(c, at, "expected a number from %" PRIu64 " to %" PRIu64, least, most);
    return value.number;
}

static uint8_t *make_room(struct nm_compiler *c, const struct nm_token *at, uint64_t size)
{
    if (size > MAX_CONSTANT_SIZE)
        nm_refuse(c, at, "a constant may have at most %d bytes", MAX_CONSTANT_SIZE);
    nm_charge(c, at, size / 4);
    return NM_NEW(c->arena, uint8_t, size + 1);
}

static struct nm_constant repeated(struct nm_compiler *c, const struct nm_token *at,
                                   struct nm_span unit, uint64_t times)
{
    uint8_t *bytes = make_room(c, at, unit.size * times);
    for (size_t i = 0; i < unit.size * times; i++)
        bytes[i] = unit.bytes[i % unit.size];
    return nm_string_constant(nm_span_of(bytes, unit.size * times));
}

typedef struct nm_constant operation(struct nm_compiler *c, const struct nm_token *at,
                                     struct nm_constant a, struct nm_constant b);

/* What is made from a param has each of the param's versions. */
static struct nm_constant apply(struct nm_compiler *c, const struct nm_token *at,
                                operation *compute, struct nm_constant a, struct nm_constant b)
{
    struct nm_constant result = compute(c, at, a, b);
    if (a.versions == NULL && b.versions == NULL)
        return result;
    struct nm_versions *versions = NM_NEW(c->arena, struct nm_versions, 1);
    versions->sent = compute(c, at, *nm_constant_sent(&a), *nm_constant_sent(&b));
    versions->former = compute(c, at, *nm_constant_former(&a), *nm_constant_former(&b));
    versions->secret = nm_constant_secret(nm_constant_secret(&a) != NULL ? &a : &b);
    result.versions = versions;
    return result;
}

static struct nm_constant repetition(struct nm_compiler *c, const struct nm_token *at,
                                     struct nm_constant unit, struct nm_constant times)
{
    return repeated(c, at, unit.bytes, times.number);
}

static struct nm_constant in_base64(struct nm_compiler *c, const struct nm_token *at,
                                    struct nm_constant plain, struct nm_constant unused)
{
    (void)unused;
    return repeated(c, at, nm_base64_encode(c->arena, plain.bytes), 1);
}

/* An ASN.1 object identifier, as X.690 8.19 encodes it. */
static struct nm_constant as_oid(struct nm_compiler *c, const struct nm_token *at,
                                 struct nm_constant dotted, struct nm_constant unused)
{
    (void)unused;
    struct nm_span text = dotted.bytes;
    uint8_t *bytes = make_room(c, at, text.size), *end = bytes;
    uint64_t first = 0, arc = 0;
    for (size_t count = 0, from = 0; from <= text.size || count < 2; count++) {
        struct nm_span digits = nm_span_slice(text, from, SIZE_MAX);
        digits = nm_span_slice(digits, 0, nm_span_find(digits, NM_SPAN(".")));
        if (!nm_span_to_number(digits, 10, &arc) || arc > (count == 0 ? 2 : INT64_MAX))
            nm_refuse(c, at, "expected an object identifier, such as \"1.3.6.1\"");
        from += digits.size + 1;
        if (count == 0) {
            first = arc;
            continue;
        }
        arc += count == 1 ? first * 40 : 0;
        for (int shift = 63; shift > 0; shift -= 7)
            if (arc >> shift != 0)
                *end++ = (uint8_t)(arc >> shift | 0x80);
        *end++ = arc & 0x7f;
    }
    return nm_string_constant(nm_span_of(bytes, (size_t)(end - bytes)));
}

/* Each part of a dotted name after its size, less the first few, and then a zero. */
static struct nm_constant as_labels(struct nm_compiler *c, const struct nm_token *at,
                                    struct nm_constant dotted, struct nm_constant skipped)
{
    enum { LONGEST_LABEL = 63 };
    struct nm_span text = dotted.bytes;
    uint8_t *bytes = make_room(c, at, text.size + 2), *end = bytes;
    for (size_t count = 0, from = 0; from < text.size; count++) {
        struct nm_span label = nm_span_slice(text, from, SIZE_MAX);
        label = nm_span_slice(label, 0, nm_span_find(label, NM_SPAN(".")));
        if (label.size > LONGEST_LABEL || (label.size == 0 && text.size > 1))
            nm_refuse(c, at, "expected a name with 1 to %d bytes between its dots", LONGEST_LABEL);
        from += label.size + 1;
        if (count < skipped.number || label.size == 0)
            continue;
        *end++ = (uint8_t)label.size;
        memcpy(end, label.bytes, label.size);
        end += label.size;
    }
    *end++ = 0;
    return nm_string_constant(nm_span_of(bytes, (size_t)(end - bytes)));
}

static struct nm_constant from_root(struct nm_compiler *c, const struct nm_token *at,
                                    struct nm_constant path, struct nm_constant unused)
{
    (void)unused;
    if (nm_span_starts_with(path.bytes, NM_SPAN("/")))
        return nm_string_constant(path.bytes);
    uint8_t *bytes = make_room(c, at, path.bytes.size + 1);
    bytes[0] = '/';
    memcpy(bytes + 1, path.bytes.bytes, path.bytes.size);
    return nm_string_constant(nm_span_of(bytes, path.bytes.size + 1));
}

static struct nm_constant read_call(struct nm_compiler *c)
{
    const struct nm_token *name = nm_advance(c);
    struct nm_constant value;
    nm_expect(c, "(");
    if (nm_token_is(name, "zeroes")) {
        value = repeated(c, name, NM_SPAN("\0"), nm_read_number(c, 0, MAX_CONSTANT_SIZE));
    } else if (nm_token_is(name, "repeat")) {
        struct nm_constant unit = nm_read_constant(c);
        nm_expect(c, ",");
        value = apply(c, name, repetition, unit,
                      nm_number_constant(c, nm_read_number(c, 0, MAX_CONSTANT_SIZE)));
    } else if (nm_token_is(name, "base64")) {
        value = apply(c, name, in_base64, nm_read_constant(c), (struct nm_constant){ 0 });
    } else if (nm_token_is(name, "oid")) {
        const struct nm_token *at = nm_peek(c, 0);
        value = apply(c, at, as_oid, nm_read_constant(c), (struct nm_constant){ 0 });
    } else if (nm_token_is(name, "labels")) {
        const struct nm_token *at = nm_peek(c, 0);
        struct nm_constant dotted = nm_read_constant(c);
        uint64_t skipped = nm_accept(c, ",") ? nm_read_number(c, 0, UINT8_MAX) : 0;
        value = apply(c, at, as_labels, dotted, nm_number_constant(c, skipped));
    } else if (nm_token_is(name, "rooted")) {
        value = apply(c, name, from_root, nm_read_constant(c), (struct nm_constant){ 0 });
    } else if (nm_token_is(name, "file")) {
        value = nm_string_constant(nm_embedded_file(c, c->at - 2));
        nm_advance(c);
    } else {
        nm_refuse(
            c, name,
            "'%s' gives no constant, as zeroes, repeat, base64, oid, labels and file do; a field "
            "that is computed takes ':=' in the place of '='",
            nm_token_text(c, name));
    }
    nm_expect(c, ")");
    return value;
}

static struct nm_constant read_negative(struct nm_compiler *c)
{
    const struct nm_token *token = nm_advance(c);
    uint64_t size = 0;
    if (!nm_literal_number(token->text, &size) || size > (uint64_t)INT64_MAX + 1)
        nm_refuse(c, token, "expected a number of at most 63 bits after '-'");
    struct nm_constant value = nm_number_constant(c, -size);
    value.negative = size > 0;
    value.bytes = nm_span_of_text(nm_arena_format(c->arena, "%" PRId64, (int64_t)-size));
    return value;
}

static struct nm_constant read_term(struct nm_compiler *c)
{
    const struct nm_token *token = nm_peek(c, 0);
    uint64_t number = 0;
    if (token->kind == NM_TOKEN_STRING)
        return nm_string_constant(nm_read_string(c, "a string"));
    if (token->kind == NM_TOKEN_NUMBER) {
        if (!nm_literal_number(nm_advance(c)->text, &number))
            nm_refuse(c, token, "this is no number of at most 64 bits");
        return nm_number_constant(c, number);
    }
    if (nm_accept(c, "-"))
        return read_negative(c);
    if (nm_at_call(c))
        return read_call(c);
    struct nm_declaration *declaration =
        nm_expect_name(c, "a value")->declared[NM_DECLARE_CONSTANT];
    if (declaration == NULL)
        nm_refuse_unknown(c, token, "param", nm_suggest_declared(c, token, NM_DECLARE_CONSTANT));
    return nm_declared_constant(c, declaration);
}

static struct nm_constant sum(struct nm_compiler *c, const struct nm_token *at,
                              struct nm_constant a, struct nm_constant b)
{
    if (!a.quoted && !b.quoted)
        return nm_number_constant(c, a.number + b.number);
    uint8_t *bytes = make_room(c, at, a.bytes.size + b.bytes.size);
    memcpy(bytes, a.bytes.bytes, a.bytes.size);
    memcpy(bytes + a.bytes.size, b.bytes.bytes, b.bytes.size);
    return nm_string_constant(nm_span_of(bytes, a.bytes.size + b.bytes.size));
}

struct nm_constant nm_read_constant(struct nm_compiler *c)
{
    nm_descend(c);
    struct nm_constant value = read_term(c);
    while (nm_at(c, "+")) {
        const struct nm_token *plus = nm_advance(c);
        value = apply(c, plus, sum, value, read_term(c));
    }
    c->depth--;
    return value;
}

struct nm_constant nm_read_constant_or_range(struct nm_compiler *c)
{
    struct nm_constant value = nm_read_constant(c);
    if (!value.numeric || !nm_accept(c, ".."))
        return value;
    const struct nm_token *at = nm_peek(c, 0);
    value.last = nm_read_number(c, value.negative ? 0 : value.number, UINT64_MAX);
    if (value.negative ? (int64_t)value.last < (int64_t)value.number : nm_token_is(at, "-"))
        nm_refuse(c, at, "this range ends before it starts");
    return value;
}

struct nm_constants nm_read_constants(struct nm_compiler *c)
{
    struct nm_constants values = { 0 };
    do {
        struct nm_constant value = nm_read_constant_or_range(c);
        NM_ARENA_PUSH(c->arena, values, value);
    } while (nm_accept(c, "|"));
    return values;
}

/* A character that is written as an escape stands for itself, which a backslash before it says. */
static const char *read_quoted_pattern(struct nm_compiler *c)
{
    const struct nm_token *token = nm_peek(c, 0);
    struct nm_span bytes = nm_read_string(c, "a pattern such as 2yz or \"OK*\"");
    char *pattern = NM_NEW(c->arena, char, bytes.size * 2 + 1), *end = pattern;
    const uint8_t *written = token->text.bytes + 1;
    bool in_hex = token->text.bytes[0] == 'x';
    for (size_t i = 0; i < bytes.size && bytes.bytes[i] != 0; i++) {
        if ((in_hex || *written == '\\') && strchr("*?\\", bytes.bytes[i]) != NULL)
            *end++ = '\\';
        *end++ = (char)bytes.bytes[i];
        written += in_hex || *written != '\\' ? 1 : written[1] == 'x' ? 4 : 2;
    }
    return pattern;
}

static const char *read_pattern(struct nm_compiler *c)
{
    if (nm_peek(c, 0)->kind != NM_TOKEN_NUMBER)
        return read_quoted_pattern(c);
    const struct nm_token *token = nm_advance(c);
    char *pattern = NM_NEW(c->arena, char, token->text.size + 1);
    for (size_t i = 0; i < token->text.size; i++) {
        uint8_t byte = token->text.bytes[i];
        if (!isdigit(byte) && (byte < 'x' || byte > 'z'))
            nm_refuse(c, token, "a pattern has digits, and x, y or z for any digit");
        pattern[i] = (char)(isdigit(byte) ? byte : '?');
    }
    return pattern;
}

void nm_read_patterns(struct nm_compiler *c, struct nm_patterns *out)
{
    do {
        const char *pattern = read_pattern(c);
        NM_ARENA_PUSH(c->arena, *out, pattern);
    } while (nm_accept(c, "|") || nm_accept(c, ",") || nm_peek(c, 0)->kind == NM_TOKEN_NUMBER ||
             nm_peek(c, 0)->kind == NM_TOKEN_STRING);
}

const struct nm_abnf_syntax *nm_read_abnf_name(struct nm_compiler *c)
{
    const struct nm_token *name = nm_peek(c, 0);
    nm_expect_name(c, "the name of an ABNF rule");
    struct nm_abnf_error error = { 0 };
    const struct nm_abnf_syntax *syntax = nm_abnf_compile(c->grammar, name->text, &error);
    if (syntax != NULL)
        return syntax;
    if (error.suggestion != NULL)
        nm_refuse(c, name, "%s; did you mean '%s'?", error.text, error.suggestion);
    nm_refuse(c, name, "%s", error.text);
}
