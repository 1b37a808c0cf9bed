/* Making types, and working out what follows from their parts. A type is changed only while it is
 * a fresh draft; once another holds it, changing it means copying it. */
#include "protocol/compiler.h"
#include "protocol/transform.h"

#include <ctype.h>

enum { DRAFT_COST = 100 };

struct nm_draft *nm_new_draft(struct nm_compiler *c, enum nm_kind kind)
{
    struct nm_draft *draft = NM_NEW(c->arena, struct nm_draft, 1);
    draft->token = c->at < c->end ? nm_peek(c, 0) : NULL;
    draft->type.kind = kind;
    draft->type.id = c->protocol->type_count++;
    nm_charge(c, draft->token, DRAFT_COST);
    return draft;
}

struct nm_draft *nm_draft_of(const struct nm_type *type)
{
    return (struct nm_draft *)type;
}

struct nm_draft *nm_copy_draft(struct nm_compiler *c, const struct nm_type *original)
{
    struct nm_draft *copy = nm_new_draft(c, original->kind);
    size_t id = copy->type.id;
    *copy = *nm_draft_of(original);
    copy->type.id = id;
    copy->lacks = NULL;
    return copy;
}

void nm_add_alias(struct nm_compiler *c, struct nm_draft *draft, const struct nm_name *name)
{
    struct nm_alias *alias = NM_NEW(c->arena, struct nm_alias, 1);
    *alias = (struct nm_alias){ .name = name, .next = draft->aliases };
    draft->aliases = alias;
    draft->type.type_name = name;
}

bool nm_draft_is_named(const struct nm_type *type, const struct nm_name *name)
{
    for (const struct nm_alias *alias = nm_draft_of(type)->aliases; alias != NULL;
         alias = alias->next)
        if (alias->name == name)
            return true;
    return type->field == name;
}

static struct nm_types with_replaced(struct nm_compiler *c, struct nm_types types,
                                     const struct nm_type *old, const struct nm_type *new)
{
    struct nm_types copy = { .items = NM_NEW(c->arena, const struct nm_type *, types.count),
                             .count = types.count,
                             .capacity = types.count };
    nm_charge(c, nm_draft_of(new)->token, types.count * 2);
    for (size_t i = 0; i < types.count; i++)
        copy.items[i] = types.items[i] == old ? new : types.items[i];
    return copy;
}

void nm_replace_child(struct nm_compiler *c, struct nm_draft *draft, size_t index,
                      const struct nm_type *child)
{
    const struct nm_type *old = draft->type.children.items[index];
    draft->type.children = with_replaced(c, draft->type.children, old, child);
    draft->type.usual = with_replaced(c, draft->type.usual, old, child);
}

/* Adds one valid content to a list: nothing, or one plain item. */
void nm_set_only_items(struct nm_compiler *c, struct nm_draft *list, size_t count)
{
    struct nm_items items = { 0 };
    if (count > 0)
        NM_ARENA_PUSH(c->arena, items, (struct nm_item){ .type = list->type.children.items[0] });
    NM_ARENA_PUSH(c->arena, list->type.lists, items);
}

static void allow_first_byte(struct nm_type *type, uint8_t byte)
{
    type->first_bytes[byte / 64] |= (uint64_t)1 << byte % 64;
}

static void note_literal(struct nm_type *type, struct nm_span bytes)
{
    if (bytes.size == 0)
        return;
    allow_first_byte(type, bytes.bytes[0]);
    if (type->any_case && isalpha(bytes.bytes[0]))
        allow_first_byte(type, bytes.bytes[0] ^ 0x20);
    type->has_lines |= bytes.bytes[bytes.size - 1] == '\n' && (type->text || bytes.size > 1);
}

static void finish_leaf(struct nm_type *type)
{
    type->keys = type->key && (type->values.count > 0 || type->prefix_bits > 0);
    type->has_pauses = type->pause;
    if (type->kind == NM_INTEGER) {
        if (type->encoding <= NM_BITS)
            type->fixed_bits = type->bits;
    } else if (type->extent == NM_EXTENT_FIXED) {
        type->fixed_bits = type->width * 8;
    } else if (type->extent == NM_EXTENT_EOL) {
        note_literal(type, NM_SPAN("\r\n"));
        note_literal(type, NM_SPAN("\n"));
    } else if (type->extent == NM_EXTENT_RUN) {
        for (unsigned byte = 0; byte < 256; byte++)
            if (type->charset[byte])
                allow_first_byte(type, (uint8_t)byte);
    } else if (type->extent == NM_EXTENT_LITERAL) {
        for (size_t i = 0; i < type->values.count; i++)
            note_literal(type, type->values.items[i].bytes);
        if (type->values.count == 1)
            type->fixed_bits = type->values.items[0].bytes.size * 8;
    }
}

static bool is_bit_field(const struct nm_type *type)
{
    return type->kind == NM_INTEGER && type->encoding == NM_BITS;
}

/* A whole-byte integer that starts inside a byte joins the group. */
static void group_bit_fields(struct nm_compiler *c, struct nm_draft *record)
{
    struct nm_types *fields = &record->type.children;
    size_t bits = 0, first = 0;
    for (size_t i = 0; i < fields->count; i++) {
        const struct nm_type *field = fields->items[i];
        if (bits > 0 && field->kind == NM_INTEGER && field->encoding == NM_BIG_ENDIAN) {
            struct nm_draft *packed = nm_copy_draft(c, field);
            packed->type.encoding = NM_BITS;
            packed->type.width = 0;
            nm_replace_child(c, record, i, field = &packed->type);
        }
        if (!is_bit_field(field) && bits > 0)
            break;
        if (!is_bit_field(field))
            continue;
        first = bits == 0 ? i : first;
        bits += field->bits;
        if (bits % 8 == 0 && fields->items[first]->width != bits / 8) {
            struct nm_draft *leader = nm_copy_draft(c, fields->items[first]);
            leader->type.width = bits / 8;
            nm_replace_child(c, record, first, &leader->type);
        }
        bits = bits % 8 == 0 ? 0 : bits;
    }
    if (bits > 0)
        nm_refuse(c, nm_draft_of(fields->items[first])->token,
                  "these bit fields add up to %zu bits, which is no whole number of bytes", bits);
}

static bool selects(const struct nm_type *alternative, const struct nm_constant *value)
{
    for (size_t i = 0; i < alternative->selectors.count; i++) {
        const struct nm_constant *selector = &alternative->selectors.items[i];
        if (selector->quoted ? nm_span_equal_any_case(selector->bytes, value->bytes)
                             : value->numeric && value->number <= selector->last &&
                                   value->last >= selector->number)
            return true;
    }
    return false;
}

/* The choice, with only the alternatives that these values select as its valid ones. */
static const struct nm_type *narrowed(struct nm_compiler *c, const struct nm_type *choice,
                                      const struct nm_constants *values)
{
    struct nm_draft *copy = nm_copy_draft(c, choice);
    copy->type.usual = (struct nm_types){ 0 };
    for (size_t v = 0; v < values->count; v++) {
        const struct nm_type *chosen = NULL;
        for (size_t i = 0; i < choice->children.count; i++) {
            const struct nm_type *alternative = choice->children.items[i];
            nm_charge(c, copy->token, alternative->selectors.count + 1);
            if (selects(alternative, &values->items[v])) {
                chosen = alternative;
                break;
            }
            chosen = alternative->selectors.count == 0 ? alternative : chosen;
        }
        if (chosen != NULL)
            NM_ARENA_PUSH(c->arena, copy->type.usual, chosen);
    }
    if (copy->type.usual.count == 0)
        return choice;
    nm_end_recursion(c, copy);
    return &copy->type;
}

/* Keeps a choice and the plain field that selects it in step: the field's defaults say which
 * alternatives are valid, and the field then follows the choice. */
static void tie_selector(struct nm_compiler *c, struct nm_draft *record, size_t choice_index)
{
    const struct nm_type *choice = record->type.children.items[choice_index];
    if (choice->selector->origin != NM_FROM_SCOPE || choice->selector->names.count != 1)
        return;
    nm_charge(c, record->token, choice_index);
    for (size_t i = 0; i < choice_index; i++) {
        const struct nm_type *field = record->type.children.items[i];
        if (!nm_draft_is_named(field, choice->selector->names.items[0]) ||
            !nm_type_is_leaf(field) || field->derived != NULL)
            continue;
        nm_replace_child(c, record, choice_index, narrowed(c, choice, &field->values));
        if (field->keys > 0 || choice->field == NULL)
            return;
        struct nm_path *path = &nm_new_path(c, NM_FROM_SCOPE)->path;
        const struct nm_name *name =
            nm_path_name_of(c, nm_intern(c, nm_span_of_text(choice->field->text)));
        NM_ARENA_PUSH(c->arena, path->names, name);
        struct nm_expr *kind = nm_new_expr(c, NM_EXPR_KIND);
        kind->path = path;
        kind->uses = NM_USES_FIELDS;
        kind->source = nm_span_of_text(nm_arena_format(c->arena, "kind(%s)", name->text));
        struct nm_draft *follower = nm_copy_draft(c, field);
        follower->type.derived = kind;
        nm_replace_child(c, record, i, &follower->type);
        return;
    }
}

static void finish_record(struct nm_compiler *c, struct nm_draft *record)
{
    struct nm_type *type = &record->type;
    group_bit_fields(c, record);
    type->fixed_bits = 0;
    for (size_t i = 0; i < type->children.count; i++) {
        const struct nm_type *field = type->children.items[i];
        if (field->kind == NM_CHOICE && field->selection == NM_SELECT_BY_FIELD)
            tie_selector(c, record, i);
        type->keys += field->keys;
        type->default_nodes += field->default_nodes;
        if (!field->aside && type->fixed_bits != SIZE_MAX)
            type->fixed_bits =
                field->fixed_bits == SIZE_MAX ? SIZE_MAX : type->fixed_bits + field->fixed_bits;
    }
    if (type->children.count > 0)
        memcpy(type->first_bytes, type->children.items[0]->first_bytes, sizeof type->first_bytes);
}

static void finish_other_container(struct nm_compiler *c, struct nm_type *type)
{
    for (size_t i = 0; i < type->children.count; i++) {
        const struct nm_type *child = type->children.items[i];
        if (is_bit_field(child))
            nm_refuse(c, nm_draft_of(child)->token, "a bit field must be a field of a record");
        if (!nm_draft_of(child)->recurs || type->kind == NM_TRANSFORM)
            type->default_nodes = NM_MAX(type->default_nodes, child->default_nodes + 1);
        if (type->kind == NM_CHOICE && type->selection == NM_SELECT_BY_TRIAL)
            for (size_t word = 0; word < NM_COUNT(type->first_bytes); word++)
                type->first_bytes[word] |= child->first_bytes[word];
    }
    for (size_t i = 0; i < type->usual.count; i++)
        if (nm_draft_of(type->usual.items[i])->recurs && !type->usual.items[i]->spelled_out)
            type->default_nodes =
                NM_MAX(type->default_nodes, type->usual.items[i]->default_nodes + 1);
    if (type->kind == NM_TRANSFORM && !type->transform->hides_keys)
        type->keys = type->children.items[0]->keys;
    if (type->kind == NM_TRANSFORM && type->transform->quotes)
        allow_first_byte(type, '"');
    for (size_t i = 0; i < type->lists.count; i++) {
        const struct nm_items *list = &type->lists.items[i];
        size_t nodes = 1;
        nm_charge(c, nm_draft_of(type)->token, list->count);
        for (size_t item = 0; item < list->count; item++) {
            nodes += list->items[item].type->default_nodes;
            type->depth = NM_MAX(type->depth, list->items[item].type->depth + 1);
        }
        type->default_nodes = NM_MAX(type->default_nodes, nodes);
    }
}

const struct nm_type *nm_finish_draft(struct nm_compiler *c, struct nm_draft *draft)
{
    struct nm_type *type = &draft->type;
    type->fixed_bits = SIZE_MAX;
    type->default_nodes = type->depth = 1;
    type->keys = 0;
    type->has_lines = type->has_pauses = false;
    draft->lacks = NULL;
    memset(type->first_bytes, 0, sizeof type->first_bytes);
    nm_charge(c, draft->token, type->children.count + type->values.count);
    for (size_t i = 0; i < type->children.count; i++)
        draft->recurs |= c->unrollings > 0 && nm_draft_of(type->children.items[i])->recurs;
    nm_end_recursion(c, draft);

    if (nm_type_is_leaf(type))
        finish_leaf(type);
    else if (type->kind == NM_RECORD)
        finish_record(c, draft);
    else
        finish_other_container(c, type);
    for (size_t i = 0; i < type->children.count; i++) {
        type->depth = NM_MAX(type->depth, type->children.items[i]->depth + 1);
        type->has_lines |=
            type->children.items[i]->has_lines && (type->kind != NM_TRANSFORM || type->text);
        type->has_pauses |= type->children.items[i]->has_pauses && type->kind != NM_TRANSFORM;
    }
    if (type->depth > NM_MAX_TYPE_DEPTH)
        nm_refuse(c, draft->token, "types may be nested at most %d deep", NM_MAX_TYPE_DEPTH);
    if (type->default_nodes > NM_MAX_NODES)
        nm_refuse(c, draft->token, "this has more than %d fields", NM_MAX_NODES);
    return type;
}
