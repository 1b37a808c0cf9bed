/* Layouts. */
#include "base/text.h"
#include "protocol/compiler.h"

enum { MAX_FIXED_SIZE = 1 << 20 };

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
bool nm_read_width(struct nm_compiler *c, struct nm_draft *draft, size_t most)
{
    c->at--;
    bool present = nm_at_call(c);
    c->at += present ? 2 : 1;
    if (!present)
        return false;
    const struct nm_token *at = nm_peek(c, 0);
    if (nm_token_among(at, "sent reply size count") &&
        !nm_intern(c, at->text)->declared[NM_DECLARE_CONSTANT])
        nm_refuse(c, at,
                  "a size in parentheses must be a constant, so it cannot come from another field "
                  "or message. "
                  "Derive the size from the data, as in n: u16 := size(data); where a reply comes "
                  "between them, make them one message with 'pause' in it");
    draft->type.width = nm_read_number(c, 0, most);
    nm_expect(c, ")");
    return true;
}

static struct nm_draft *read_bytes(struct nm_compiler *c)
{
    struct nm_draft *draft = nm_new_draft(c, NM_BYTES);
    if (nm_read_width(c, draft, MAX_FIXED_SIZE))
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

void nm_add_child(struct nm_compiler *c, struct nm_draft *parent, struct nm_draft *child)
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
        nm_add_child(c, record, field);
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
    nm_add_child(c, list, nm_read_layout(c));
    nm_set_only_items(c, list, 1);
    return list;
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
        nm_add_child(c, choice, nm_read_field(c));
        nm_accept(c, ",");
    }
    return finish_alternatives(c, choice);
}

/* Is what follows just the path of a field of this message? */
static bool at_plain_selector(struct nm_compiler *c)
{
    size_t last = 0;
    while (nm_token_is(nm_peek(c, last + 1), "."))
        last += 2;
    return nm_peek(c, 0)->kind == NM_TOKEN_NAME && nm_token_is(nm_peek(c, last + 1), "{") &&
           !nm_token_among(nm_peek(c, 0),
                           c->protocol->plays_server ? "sent reply request" : "sent reply");
}

static void read_selector(struct nm_compiler *c, struct nm_draft *choice)
{
    struct nm_type *type = &choice->type;
    const struct nm_symbol *symbol = nm_intern(c, nm_peek(c, 0)->text);
    bool is_param = symbol->declared[NM_DECLARE_CONSTANT] != NULL && !symbol->is_field &&
                    symbol->declared[NM_DECLARE_TYPE] == NULL && c->at < c->library_start;
    if (!nm_at_call(c) && nm_accept(c, "kind")) {
        type->selection = NM_SELECT_BY_CHAIN;
    } else if (at_plain_selector(c) && !is_param) {
        type->selection = NM_SELECT_BY_FIELD;
        type->selector = nm_read_path(c);
        if (type->selector->origin > NM_FROM_MESSAGE)
            nm_refuse(c, choice->token, "a choice is made by an earlier field, not a later one");
    } else {
        type->selection = NM_SELECT_BY_VALUE;
        c->operators = 0;
        type->chooser = nm_read_expr(c);
    }
}

static struct nm_draft *read_by(struct nm_compiler *c)
{
    struct nm_draft *choice = nm_new_draft(c, NM_CHOICE);
    read_selector(c, choice);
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
        nm_add_child(c, choice, alternative);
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
    nm_add_child(c, list, item_is_named ? nm_read_field(c) : nm_read_unnamed_field(c, name));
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
    { "bytes", read_bytes },     { "spaces", read_spaces }, { "list", read_list },
    { "one", read_one_of },      { "by", read_by },
};

void nm_check_type_name(struct nm_compiler *c, const struct nm_token *name)
{
    bool taken = nm_token_among(name, "decimal hex varint base64");
    for (size_t i = 0; i < NM_COUNT(layouts); i++)
        taken |= nm_token_is(name, layouts[i].word);
    if (taken)
        nm_refuse(c, name, "'%s' is a built-in layout", nm_token_text(c, name));
}

static _Noreturn void refuse_layout(struct nm_compiler *c)
{
    static const char *const others[] = { "decimal", "hex",    "varint",  "base64",
                                          "quoted",  "signed", "deflate", "pause",
                                          "json",    "ber",    "protobuf" };
    const struct nm_token *name = nm_peek(c, 0);
    nm_expect_name(c, "a layout");
    struct nm_suggestion suggestion = { .typed = nm_token_text(c, name) };
    const char *declared = nm_suggest_declared(c, name, NM_DECLARE_TYPE);
    if (declared != NULL)
        nm_suggestion_offer(&suggestion, declared);
    for (size_t i = 0; i < NM_COUNT(layouts); i++)
        nm_suggestion_offer(&suggestion, layouts[i].word);
    for (size_t i = 0; i < NM_COUNT(others); i++)
        nm_suggestion_offer(&suggestion, others[i]);
    nm_refuse_unknown(c, name, "type", suggestion.best);
}

static struct nm_draft *read_named_type(struct nm_compiler *c, struct nm_declaration *declaration)
{
    c->at++;
    struct nm_draft *draft = nm_copy_draft(c, nm_declared_type(c, declaration));
    if (draft->bottom && nm_at(c, "{"))
        nm_skip_brackets(c);
    return nm_at(c, "{") && !nm_type_is_leaf(&draft->type) ? nm_read_overrides(c, draft) : draft;
}

static struct nm_draft *read_pause(struct nm_compiler *c)
{
    struct nm_draft *draft = nm_new_draft(c, NM_BYTES);
    draft->type.extent = NM_EXTENT_FIXED;
    draft->type.pause = draft->type.fixed = true;
    nm_add_alias(c, draft, &nm_intern(c, NM_SPAN("pause"))->name);
    return draft;
}

/* Only the words in `layouts` are reserved: a description's own type comes before the others. */
static struct nm_draft *read_any_layout(struct nm_compiler *c)
{
    if (nm_peek(c, 0)->kind == NM_TOKEN_STRING)
        return read_literal(c);
    for (size_t i = 0; i < NM_COUNT(layouts); i++)
        if (nm_accept(c, layouts[i].word))
            return layouts[i].read(c);
    struct nm_declaration *declaration = nm_type_at(c);
    if (declaration != NULL)
        return read_named_type(c, declaration);
    if (nm_accept(c, "pause"))
        return read_pause(c);
    bool backtracks = nm_accept(c, "first");
    struct nm_draft *draft = backtracks ? read_one_of(c) : nm_read_transform(c);
    if (draft == NULL && (draft = nm_read_integer(c)) == NULL)
        refuse_layout(c);
    draft->type.backtracks = backtracks;
    return draft;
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
