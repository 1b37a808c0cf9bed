/* Layouts. */
#include "base/text.h"
#include "protocol/compiler.h"

enum { MAX_FIXED_SIZE = 1 << 20, MAX_DIGITS = 20, VARINT_BITS = 63 };

struct nm_draft *nm_literal_draft(struct nm_compiler *c, struct nm_span bytes)
{
    struct nm_draft *draft = nm_new_draft(c, NM_BYTES);
    draft->type.extent = NM_EXTENT_LITERAL;
    NM_ARENA_PUSH(c->arena, draft->type.values, nm_string_constant(bytes));
    return draft;
}

struct nm_draft *nm_eol_draft(struct nm_compiler *c)
{
    struct nm_draft *draft = nm_literal_draft(c, NM_SPAN("\r\n"));
    draft->type.extent = NM_EXTENT_EOL;
    draft->type.head = NM_HEAD_MARKER;
    nm_add_alias(c, draft, &nm_intern(c, NM_SPAN("eol"))->name);
    return draft;
}

static struct nm_draft *read_literal(struct nm_compiler *c)
{
    struct nm_draft *draft = nm_new_draft(c, NM_BYTES);
    draft->type.extent = NM_EXTENT_LITERAL;
    do {
        struct nm_constant value = nm_string_constant(nm_read_string(c, "a string"));
        NM_ARENA_PUSH(c->arena, draft->type.values, value);
    } while (nm_accept(c, "|"));
    return draft;
}

static struct nm_draft *read_word(struct nm_compiler *c)
{
    struct nm_draft *draft =
        nm_token_is_word(nm_peek(c, 0)) ? read_literal(c) : nm_new_draft(c, NM_BYTES);
    draft->type.extent = NM_EXTENT_LITERAL;
    draft->type.any_case = draft->type.whole_word = draft->type.text = true;
    return draft;
}

static struct nm_draft *read_command(struct nm_compiler *c)
{
    struct nm_draft *draft = read_word(c);
    draft->type.head = NM_HEAD_COMMAND;
    draft->type.key = true;
    return draft;
}

static void set_charset(struct nm_compiler *c, struct nm_draft *draft, struct nm_span members)
{
    bool *charset = NM_NEW(c->arena, bool, 256);
    for (size_t i = 0; i < members.size; i++) {
        unsigned first = members.bytes[i], last = first;
        if (i + 2 < members.size && members.bytes[i + 1] == '-')
            last = members.bytes[i += 2];
        for (unsigned byte = first; byte <= last; byte++)
            charset[byte] = true;
    }
    draft->type.extent = NM_EXTENT_RUN;
    draft->type.charset = charset;
}

/* "(N)" right against the word that was just read. */
static bool read_width(struct nm_compiler *c, struct nm_draft *draft, size_t most)
{
    c->at--;
    bool present = nm_at_call(c);
    c->at += present ? 2 : 1;
    if (present) {
        draft->type.width = nm_read_number(c, 0, most);
        nm_expect(c, ")");
    }
    return present;
}

static struct nm_draft *read_bytes(struct nm_compiler *c)
{
    struct nm_draft *draft = nm_new_draft(c, NM_BYTES);
    if (read_width(c, draft, MAX_FIXED_SIZE))
        draft->type.extent = NM_EXTENT_FIXED;
    else if (nm_accept(c, "of"))
        set_charset(c, draft, nm_read_string(c, "characters such as \"a-z0-9\""));
    return draft;
}

static struct nm_draft *read_text(struct nm_compiler *c)
{
    struct nm_draft *draft = read_bytes(c);
    draft->type.text = true;
    return draft;
}

static struct nm_draft *read_spaces(struct nm_compiler *c)
{
    struct nm_draft *draft = nm_literal_draft(c, NM_SPAN(" "));
    set_charset(c, draft, NM_SPAN(" \t"));
    draft->type.text = true;
    draft->type.head = NM_HEAD_MARKER;
    nm_add_alias(c, draft, &nm_intern(c, NM_SPAN("spaces"))->name);
    return draft;
}

static struct nm_draft *new_integer(struct nm_compiler *c, enum nm_encoding encoding, unsigned bits)
{
    struct nm_draft *draft = nm_new_draft(c, NM_INTEGER);
    draft->type.encoding = encoding;
    draft->type.bits = bits;
    draft->type.width = encoding <= NM_LITTLE_ENDIAN ? bits / 8 : 0;
    return draft;
}

static struct nm_draft *read_digits(struct nm_compiler *c)
{
    bool hex = nm_token_is(&c->tokens.items[c->at - 1], "hex");
    struct nm_draft *draft = new_integer(c, hex ? NM_HEXADECIMAL : NM_DECIMAL, 64);
    draft->type.text = true;
    read_width(c, draft, MAX_DIGITS);
    return draft;
}

static struct nm_draft *read_varint(struct nm_compiler *c)
{
    return new_integer(c, NM_VARINT, VARINT_BITS);
}

/* u8, u16le, u3; NULL for any other word. */
static struct nm_draft *read_sized_integer(struct nm_compiler *c)
{
    const struct nm_token *token = nm_peek(c, 0);
    bool little = nm_span_ends_with(token->text, NM_SPAN("le"));
    bool suffix = little || nm_span_ends_with(token->text, NM_SPAN("be"));
    uint64_t bits = 0;
    if (token->text.bytes[0] != 'u' ||
        !nm_span_to_number(nm_span_slice(token->text, 1, token->text.size - (suffix ? 3 : 1)), 10,
                           &bits))
        return NULL;
    if (bits < 1 || bits > 64 || (little && bits % 8 != 0))
        nm_refuse(c, token, "an integer has 1 to 64 bits, and whole bytes if little-endian");
    c->at++;
    enum nm_encoding encoding = bits % 8 != 0 ? NM_BITS : little ? NM_LITTLE_ENDIAN : NM_BIG_ENDIAN;
    return new_integer(c, encoding, (unsigned)bits);
}

static void add_child(struct nm_compiler *c, struct nm_draft *parent, struct nm_draft *child)
{
    const struct nm_type *finished = nm_finish_draft(c, child);
    NM_ARENA_PUSH(c->arena, parent->type.children, finished);
}

/* The name that paths know a field by: that of an optional one is on its item. */
static const struct nm_name *visible_name(const struct nm_type *field)
{
    return field->field == NULL && nm_type_is_optional(field) ? field->children.items[0]->field
                                                              : field->field;
}

static struct nm_draft *read_record(struct nm_compiler *c)
{
    struct nm_draft *record = nm_new_draft(c, NM_RECORD);
    while (!nm_accept(c, "}")) {
        struct nm_draft *field = nm_read_field(c);
        const struct nm_name *name = visible_name(&field->type);
        nm_charge(c, field->token, name != NULL ? record->type.children.count / 16 : 0);
        for (size_t i = 0; name != NULL && i < record->type.children.count; i++)
            if (visible_name(record->type.children.items[i]) == name)
                nm_refuse(c, field->token, "this record already has a field '%s'", name->text);
        add_child(c, record, field);
        nm_accept(c, ",");
    }
    return record;
}

static struct nm_draft *read_group(struct nm_compiler *c)
{
    struct nm_draft *draft = nm_read_field(c);
    nm_expect(c, ")");
    return draft;
}

static struct nm_draft *read_list(struct nm_compiler *c)
{
    struct nm_draft *list = nm_new_draft(c, NM_LIST);
    list->type.most = SIZE_MAX;
    nm_expect(c, "of");
    add_child(c, list, nm_read_layout(c));
    nm_set_only_items(c, list, 1);
    return list;
}

static struct nm_draft *read_base64(struct nm_compiler *c)
{
    struct nm_draft *draft = nm_new_draft(c, NM_BASE64);
    draft->type.text = true;
    nm_expect(c, "of");
    add_child(c, draft, nm_read_layout(c));
    return draft;
}

static struct nm_draft *finish_alternatives(struct nm_compiler *c, struct nm_draft *choice)
{
    struct nm_type *type = &choice->type;
    if (type->children.count == 0)
        nm_refuse(c, choice->token, "a choice needs at least one alternative");
    for (size_t i = 0; i < type->children.count; i++) {
        const struct nm_type *alternative = type->children.items[i];
        bool is_other = type->selection == NM_SELECT_BY_TRIAL
                            ? strcmp(nm_type_label(alternative), "other") == 0
                            : alternative->selectors.count == 0;
        if (!is_other || (i + 1 == type->children.count && type->usual.count == 0))
            NM_ARENA_PUSH(c->arena, type->usual, alternative);
    }
    return choice;
}

static struct nm_draft *read_one_of(struct nm_compiler *c)
{
    struct nm_draft *choice = nm_new_draft(c, NM_CHOICE);
    nm_expect(c, "of");
    nm_expect(c, "{");
    while (!nm_accept(c, "}")) {
        add_child(c, choice, nm_read_field(c));
        nm_accept(c, ",");
    }
    return finish_alternatives(c, choice);
}

static struct nm_draft *read_by(struct nm_compiler *c)
{
    struct nm_draft *choice = nm_new_draft(c, NM_CHOICE);
    choice->type.selection = nm_accept(c, "kind") ? NM_SELECT_BY_CHAIN : NM_SELECT_BY_FIELD;
    if (choice->type.selection == NM_SELECT_BY_FIELD) {
        choice->type.selector = nm_read_path(c);
        if (choice->type.selector->origin > NM_FROM_MESSAGE)
            nm_refuse(c, choice->token, "a choice is made by an earlier field of its own message");
    }
    nm_expect(c, "{");
    while (!nm_accept(c, "}")) {
        struct nm_constants selectors = { 0 };
        if (!nm_accept(c, "other"))
            selectors = nm_read_constants(c);
        nm_expect(c, ":");
        struct nm_draft *alternative = nm_read_field(c);
        alternative->type.selectors = selectors;
        if (selectors.count == 0 && alternative->type.field == NULL &&
            alternative->type.type_name == NULL)
            alternative->type.field = &nm_intern(c, NM_SPAN("other"))->name;
        add_child(c, choice, alternative);
        nm_accept(c, ",");
    }
    return finish_alternatives(c, choice);
}

static struct nm_draft *read_optional(struct nm_compiler *c, const struct nm_name *name)
{
    struct nm_draft *list = nm_new_draft(c, NM_LIST);
    bool usually = nm_token_is(nm_advance(c), "usually");
    bool item_is_named = nm_token_is(nm_peek(c, 1), ":");
    list->type.most = 1;
    list->type.field = item_is_named ? name : NULL;
    add_child(c, list, item_is_named ? nm_read_field(c) : nm_read_unnamed_field(c, name));
    nm_set_only_items(c, list, usually);
    nm_set_only_items(c, list, !usually);
    if (nm_accept(c, "="))
        nm_read_list_defaults(c, list);
    return list;
}

static const struct {
    const char *word;
    struct nm_draft *(*read)(struct nm_compiler *c); /* called just past the word */
} layouts[] = {
    { "{", read_record },        { "(", read_group },       { "word", read_word },
    { "command", read_command }, { "eol", nm_eol_draft },   { "text", read_text },
    { "bytes", read_bytes },     { "spaces", read_spaces }, { "decimal", read_digits },
    { "hex", read_digits },      { "varint", read_varint }, { "list", read_list },
    { "one", read_one_of },      { "by", read_by },         { "base64", read_base64 },
};

const struct nm_type *nm_declared_type(struct nm_compiler *c, struct nm_declaration *declaration)
{
    if (declaration->done)
        return declaration->type;
    struct nm_bookmark back = nm_enter(c, declaration);
    const struct nm_token *name = &c->tokens.items[c->at - 1];
    for (size_t i = 0; i < NM_COUNT(layouts); i++)
        if (nm_token_is(name, layouts[i].word))
            nm_refuse(c, name, "'%s' is a built-in layout", layouts[i].word);
    nm_expect(c, "=");
    struct nm_draft *draft = nm_read_unnamed_field(c, NULL);
    nm_add_alias(c, draft, &declaration->symbol->name);
    declaration->type = nm_finish_draft(c, draft);
    nm_leave(c, declaration, back);
    return declaration->type;
}

static struct nm_draft *read_named_type(struct nm_compiler *c)
{
    const struct nm_token *name = nm_peek(c, 0);
    struct nm_declaration *declaration = nm_expect_name(c, "a layout")->declared[NM_DECLARE_TYPE];
    if (declaration == NULL) {
        struct nm_suggestion suggestion = { .typed = nm_token_text(c, name) };
        const char *declared = nm_suggest_declared(c, name, NM_DECLARE_TYPE);
        if (declared != NULL)
            nm_suggestion_offer(&suggestion, declared);
        for (size_t i = 0; i < NM_COUNT(layouts); i++)
            nm_suggestion_offer(&suggestion, layouts[i].word);
        nm_refuse_unknown(c, name, "type", suggestion.best);
    }
    struct nm_draft *draft = nm_copy_draft(c, nm_declared_type(c, declaration));
    return nm_at(c, "{") && !nm_type_is_leaf(&draft->type) ? nm_read_overrides(c, draft) : draft;
}

static struct nm_draft *read_any_layout(struct nm_compiler *c)
{
    if (nm_peek(c, 0)->kind == NM_TOKEN_STRING)
        return read_literal(c);
    for (size_t i = 0; i < NM_COUNT(layouts); i++)
        if (nm_accept(c, layouts[i].word))
            return layouts[i].read(c);
    struct nm_draft *integer = nm_peek(c, 0)->kind == NM_TOKEN_NAME ? read_sized_integer(c) : NULL;
    return integer != NULL ? integer : read_named_type(c);
}

struct nm_draft *nm_read_layout(struct nm_compiler *c)
{
    const struct nm_token *start = nm_peek(c, 0);
    nm_descend(c);
    struct nm_draft *draft = read_any_layout(c);
    draft->token = start;
    c->depth--;
    return draft;
}

struct nm_draft *nm_read_unnamed_field(struct nm_compiler *c, const struct nm_name *name)
{
    if (nm_at(c, "optional") || nm_at(c, "usually")) {
        nm_descend(c);
        struct nm_draft *optional = read_optional(c, name);
        c->depth--;
        return optional;
    }
    struct nm_draft *draft = nm_read_layout(c);
    struct nm_type *type = &draft->type;
    if (name != NULL)
        type->field = name;
    if (type->kind == NM_BYTES && type->extent == NM_EXTENT_LITERAL && type->field == NULL &&
        type->head == NM_CONTENT)
        type->head = NM_HEAD_MARKER;
    nm_read_modifiers(c, draft);
    return draft;
}

struct nm_draft *nm_read_field(struct nm_compiler *c)
{
    const struct nm_name *name = NULL;
    if (nm_peek(c, 0)->kind == NM_TOKEN_NAME && nm_token_is(nm_peek(c, 1), ":")) {
        name = &nm_expect_name(c, "a name")->name;
        c->at++;
    }
    return nm_read_unnamed_field(c, name);
}
