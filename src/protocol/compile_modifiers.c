/* What may follow a layout: modifiers, a default and a derivation. */
#include "protocol/compiler.h"
#include "protocol/transform.h"

#include <inttypes.h>

static const struct {
    const char *word;
    size_t offset;
} flags[] = {
    { "key", offsetof(struct nm_type, key) },     { "nocase", offsetof(struct nm_type, any_case) },
    { "fixed", offsetof(struct nm_type, fixed) }, { "address", offsetof(struct nm_type, address) },
    { "aside", offsetof(struct nm_type, aside) }, { "sized", offsetof(struct nm_type, sized) },
};

static const char *const heads[] = {
    [NM_HEAD_COMMAND] = "command",
    [NM_HEAD_MARKER] = "marker",
    [NM_HEAD_VERSION] = "version",
    [NM_HEAD_LENGTH] = "length",
};

static void read_stops(struct nm_compiler *c, struct nm_draft *draft)
{
    draft->type.stops = (struct nm_types){ 0 };
    do {
        bool line_start = nm_accept(c, "line");
        const struct nm_token *at = nm_peek(c, 0);
        struct nm_draft *stop = nm_accept(c, "eol")
                                    ? nm_eol_draft(c)
                                    : nm_literal_draft(c, nm_read_string(c, "a string or 'eol'"));
        if (stop->type.values.items[0].bytes.size == 0)
            nm_refuse(c, at, "a field cannot end at an empty string");
        stop->type.line_start = line_start;
        const struct nm_type *finished = nm_finish_draft(c, stop);
        NM_ARENA_PUSH(c->arena, draft->type.stops, finished);
    } while (nm_accept(c, "|"));
}

static bool read_list_modifier(struct nm_compiler *c, struct nm_draft *draft)
{
    const struct nm_token *at = nm_peek(c, 0);
    if (nm_accept(c, "separated")) {
        nm_expect(c, "by");
        draft->type.separator = nm_read_string(c, "a string");
    } else if (nm_accept(c, "in")) {
        nm_expect(c, "any");
        nm_expect(c, "order");
        draft->type.any_order = true;
    } else {
        return false;
    }
    if (draft->type.kind != NM_LIST)
        nm_refuse(c, at, "only a list can be that");
    return true;
}

static bool read_modifier(struct nm_compiler *c, struct nm_draft *draft)
{
    /* These start the next field. */
    if (nm_token_is(nm_peek(c, 1), ":") || (nm_at(c, "command") && nm_token_is_word(nm_peek(c, 1))))
        return false;
    for (size_t i = 0; i < NM_COUNT(flags); i++)
        if (nm_accept(c, flags[i].word)) {
            *(bool *)((char *)&draft->type + flags[i].offset) = true;
            return true;
        }
    for (enum nm_head head = NM_HEAD_COMMAND; head < NM_COUNT(heads); head++)
        if (nm_accept(c, heads[head])) {
            draft->type.head = head;
            draft->type.key |= head == NM_HEAD_COMMAND;
            return true;
        }
    if (nm_accept(c, "until"))
        read_stops(c, draft);
    else if (nm_accept(c, "like"))
        draft->type.like = nm_read_abnf_name(c);
    else if (nm_accept(c, "try"))
        draft->type.tries = nm_read_constants(c);
    else
        return read_list_modifier(c, draft);
    return true;
}

void nm_check_value(struct nm_compiler *c, const struct nm_token *at, const struct nm_type *type,
                    const struct nm_constant *value)
{
    if (type->kind == NM_INTEGER) {
        uint64_t largest = nm_type_largest(type);
        bool fits = value->negative
                        ? type->is_signed && nm_type_wrap(type, value->number) == value->number &&
                              nm_type_wrap(type, value->last) == value->last
                        : value->last <= largest;
        if (!value->numeric || !fits)
            nm_refuse(c, at, "this field holds a number from %" PRId64 " to %" PRIu64,
                      type->is_signed ? (int64_t)~largest : 0, largest);
    } else if (!value->quoted && !type->text) {
        nm_refuse(c, at, "this field holds bytes; write a string, such as x\"00 01\"");
    } else if (type->kind == NM_BYTES && type->extent == NM_EXTENT_FIXED &&
               value->bytes.size != type->width) {
        nm_refuse(c, at, "this field has %zu bytes, but the value has %zu", type->width,
                  value->bytes.size);
    }
}

static void read_default(struct nm_compiler *c, struct nm_draft *draft)
{
    struct nm_type *type = &draft->type;
    const struct nm_token *at = nm_peek(c, 0);
    bool names_value = at->kind == NM_TOKEN_STRING || nm_at_call(c) ||
                       (at->kind == NM_TOKEN_NAME &&
                        nm_intern(c, at->text)->declared[NM_DECLARE_CONSTANT] != NULL);
    type->values = (struct nm_constants){ 0 };
    if (type->kind == NM_LIST && !names_value) {
        nm_read_list_defaults(c, draft);
    } else if (type->kind == NM_CHOICE) {
        nm_read_choice_defaults(c, draft);
    } else {
        type->values = nm_read_constants(c);
        type->derived = NULL;
        draft->derivation = NULL;
        for (size_t i = 0; i < type->values.count; i++)
            nm_check_value(c, at, type, &type->values.items[i]);
    }
}

static bool measures(const struct nm_expr *expr)
{
    if (expr->operation == NM_EXPR_SIZE || expr->operation == NM_EXPR_COUNT ||
        expr->operation == NM_EXPR_OFFSET)
        return true;
    bool arithmetic = expr->operation >= NM_EXPR_ELSE && expr->operation <= NM_EXPR_DIVIDE;
    return arithmetic && (measures(expr->args[0]) || measures(expr->args[1]));
}

static struct nm_derivation *new_derivation(struct nm_compiler *c, const struct nm_type *type)
{
    struct nm_derivation *derivation = NM_NEW(c->arena, struct nm_derivation, 1);
    derivation->owner = c->owner;
    derivation->field = *nm_type_label(type) != '\0' ? nm_type_label(type) : c->owner;
    derivation->name.text = derivation->field;
    NM_ARENA_PUSH(c->arena, c->derivations, derivation);
    return derivation;
}

static void read_derivation(struct nm_compiler *c, struct nm_draft *draft,
                            const struct nm_type *named)
{
    if (!nm_type_is_leaf(&draft->type))
        nm_refuse(c, nm_peek(c, 0), "only text, bytes or an integer can be derived");

    /* An override inside a list is read once for each default item, but is one derivation. */
    uint64_t *known = nm_map_at(&c->derivations_by_token, c->at);
    if (*known == 0) {
        new_derivation(c, named);
        *known = c->derivations.count;
    }
    struct nm_derivation *derivation = c->derivations.items[*known - 1];
    c->derivation = derivation;
    c->operators = 0;
    const struct nm_expr *expr = nm_read_expr(c);
    c->derivation = NULL;
    bool checked = !nm_accept(c, "unchecked") && (expr->uses & NM_USES_CHANCE) == 0;
    if (derivation->expr == NULL) {
        derivation->expr = expr;
        derivation->name.id = checked ? ++c->name_ids : 0;
    }
    draft->derivation = derivation;
    draft->type.derived = derivation->expr;
    if (draft->type.head == NM_CONTENT && measures(expr))
        draft->type.head = NM_HEAD_LENGTH;
}

/* `named` is the draft, or the transform around it that carries its name. */
static void read_values(struct nm_compiler *c, struct nm_draft *draft, const struct nm_type *named)
{
    const struct nm_type *inner = &draft->type;
    while (inner->kind == NM_TRANSFORM)
        inner = inner->children.items[0];
    if (inner->kind != NM_LIST && nm_at(c, "=") && nm_token_is(nm_peek(c, 1), "["))
        return; /* for the "optional" around it */

    /* The value of an encoded field is that of its content. */
    if (draft->type.kind == NM_TRANSFORM && (nm_at(c, "=") || nm_at(c, ":="))) {
        struct nm_draft *content = nm_copy_draft(c, draft->type.children.items[0]);
        read_values(c, content, draft->type.transform->quotes ? named : &content->type);
        nm_replace_child(c, draft, 0, nm_finish_draft(c, content));
        return;
    }
    if (nm_accept(c, "="))
        read_default(c, draft);
    if (nm_accept(c, ":="))
        read_derivation(c, draft, named);
}

void nm_read_modifiers(struct nm_compiler *c, struct nm_draft *draft)
{
    while (read_modifier(c, draft))
        continue;
    read_values(c, draft, &draft->type);

    /* After a value, a word such as "length" may be the name in the next override. */
    while (!nm_token_among(nm_peek(c, 1), "= := { .") && read_modifier(c, draft))
        continue;
}
