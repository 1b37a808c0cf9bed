/* The layouts of integers. */
#include "protocol/compiler.h"

enum { MAX_DIGITS = 20 };

static const struct {
    const char *word;
    enum nm_encoding encoding;
    unsigned bits;
} variable_sizes[] = {
    { "decimal", NM_DECIMAL, 64 },   { "hex", NM_HEXADECIMAL, 64 },
    { "varint", NM_VARINT, 63 },     { "zigzag", NM_ZIGZAG, 64 },
    { "base128", NM_BASE128, 63 },   { "ber_length", NM_BER_LENGTH, 64 },
    { "prefixed", NM_PREFIXED, 63 },
};

static struct nm_draft *new_integer(struct nm_compiler *c, enum nm_encoding encoding, unsigned bits)
{
    struct nm_draft *draft = nm_new_draft(c, NM_INTEGER);
    draft->type.encoding = encoding;
    draft->type.bits = bits;
    draft->type.width = encoding <= NM_LITTLE_ENDIAN ? bits / 8 : 0;
    draft->type.text = encoding == NM_DECIMAL || encoding == NM_HEXADECIMAL;
    draft->type.is_signed = encoding == NM_ZIGZAG;
    return draft;
}

static void read_prefix(struct nm_compiler *c, struct nm_type *type)
{
    nm_expect(c, "(");
    type->prefix_bits = (uint8_t)nm_read_number(c, 1, 8);
    const struct nm_token *mark = nm_peek(c, 1);
    if (nm_accept(c, ","))
        type->prefix_mark = (uint8_t)nm_read_number(c, 0, UINT8_MAX);
    if (type->prefix_mark % (1U << type->prefix_bits) != 0)
        nm_refuse(c, mark, "the low %u bits hold the number, so must be zero here",
                  type->prefix_bits);
    nm_expect(c, ")");
}

/* u8, i16le, u3; NULL for any other word. */
static struct nm_draft *read_sized(struct nm_compiler *c)
{
    const struct nm_token *token = nm_peek(c, 0);
    bool little = nm_span_ends_with(token->text, NM_SPAN("le"));
    bool suffix = little || nm_span_ends_with(token->text, NM_SPAN("be"));
    uint64_t bits = 0;
    if (token->kind != NM_TOKEN_NAME || strchr("ui", token->text.bytes[0]) == NULL ||
        !nm_span_to_number(nm_span_slice(token->text, 1, token->text.size - (suffix ? 3 : 1)), 10,
                           &bits))
        return NULL;
    if (bits < 1 || bits > 64 || (little && bits % 8 != 0))
        nm_refuse(c, token, "an integer has 1 to 64 bits, and whole bytes if little-endian");
    c->at++;
    enum nm_encoding encoding = bits % 8 != 0 ? NM_BITS : little ? NM_LITTLE_ENDIAN : NM_BIG_ENDIAN;
    struct nm_draft *draft = new_integer(c, encoding, (unsigned)bits);
    draft->type.is_signed = token->text.bytes[0] == 'i';
    return draft;
}

static struct nm_draft *read_signed(struct nm_compiler *c)
{
    if (!nm_token_among(nm_peek(c, 0), "decimal varint bytes"))
        nm_refuse_unexpected(c, "'decimal', 'varint' or 'bytes' (of a fixed size, write i16)");
    struct nm_draft *draft =
        nm_accept(c, "bytes") ? new_integer(c, NM_SHORTEST, 64) : nm_read_integer(c);
    draft->type.is_signed = true;
    draft->type.bits = 64;
    return draft;
}

struct nm_draft *nm_read_integer(struct nm_compiler *c)
{
    if (nm_accept(c, "signed"))
        return read_signed(c);
    for (size_t i = 0; i < NM_COUNT(variable_sizes); i++) {
        if (!nm_accept(c, variable_sizes[i].word))
            continue;
        struct nm_draft *draft = new_integer(c, variable_sizes[i].encoding, variable_sizes[i].bits);
        if (draft->type.text)
            nm_read_width(c, draft, MAX_DIGITS);
        else if (draft->type.encoding == NM_PREFIXED)
            read_prefix(c, &draft->type);
        return draft;
    }
    return read_sized(c);
}
