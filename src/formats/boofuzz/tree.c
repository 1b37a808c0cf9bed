#include "formats/boofuzz/tree.h"

#include <ctype.h>

enum { MOST_DEPTH = 40, MOST_IN_A_MESSAGE = 16000, MOST_FIELDS = 100000, LONGEST_NAME = 48 };

/* The language's words, and its checksums. */
static const char reserved[] =
    "protocol extend remove param const abnf type message reply states rule layer word command eol "
    "text bytes of spaces decimal hex varint optional usually list one by kind other base64 until "
    "line sized separated in any order key nocase marker version length fixed address aside like "
    "try unchecked zeroes repeat maybe this rest size count following sent previous counter times "
    "since random else between slice number integer hook weight with needs silent sealed starts "
    "opens accepts transfers on except captive final unknown state allowed derived not and or has "
    "first last seen after before matches contains implies unique wellformed accepted replied "
    "crc32 crc32c crc16_modbus crc16_ccitt crc16_xmodem internet adler32 sum8 xor8 md5 sha1";

void nm_bf_forest_free(struct nm_bf_forest *forest)
{
    free(forest->fields.items);
    nm_map_free(&forest->by_name);
    nm_map_free(&forest->taken);
}

const char *nm_bf_name(struct nm_bf_forest *forest, uint64_t scope, struct nm_span wanted,
                       const char *otherwise)
{
    struct nm_arena *arena = forest->model->arena;
    char plain[LONGEST_NAME + 1] = { 0 };
    size_t size = 0;
    for (size_t i = 0; i < wanted.size && size < LONGEST_NAME; i++) {
        if (wanted.bytes[i] < 0x80 && isalnum(wanted.bytes[i]))
            plain[size++] = (char)tolower(wanted.bytes[i]);
        else if (size > 0 && plain[size - 1] != '_')
            plain[size++] = '_';
    }
    if (size > 0 && plain[size - 1] == '_')
        plain[--size] = '\0';
    bool is_awkward = isdigit(plain[0]) || (plain[0] == 'u' && isdigit(plain[1])) ||
                      nm_bf_is_among(nm_span_of(plain, size), reserved);
    const char *stem =
        size == 0 ? otherwise : nm_arena_format(arena, "%s%s", is_awkward ? "the_" : "", plain);
    uint64_t key = nm_span_hash(nm_span_of_text(stem), scope);
    for (;;) {
        uint64_t uses = ++*nm_map_at(&forest->taken, key);
        if (uses == 1)
            return stem;
        const char *name = nm_arena_format(arena, "%s_%llu", stem, (unsigned long long)uses);
        if (++*nm_map_at(&forest->taken, nm_span_hash(nm_span_of_text(name), scope)) == 1)
            return name;
    }
}

static const char *usual_name(const struct nm_bf_element *element)
{
    static const char *const names[] = {
        [NM_BF_REQUEST] = "request",     [NM_BF_BLOCK] = "block",   [NM_BF_STATIC] = "static",
        [NM_BF_DELIMITER] = "delimiter", [NM_BF_STRING] = "string", [NM_BF_BYTES] = "data",
        [NM_BF_INTEGER] = "value",       [NM_BF_REPEAT] = "more",
    };
    if (element->link.function != NULL)
        return strcmp(element->link.function, "size") == 0 ? "block_size" : "checksum";
    return names[element->kind];
}

static enum nm_status grow(struct nm_bf_forest *forest, struct nm_bf_field *field,
                           const struct nm_bf_field *root, size_t depth, struct nm_error *err)
{
    const struct nm_bf_element *element = &field->element;
    field->number = forest->fields.count;
    NM_PUSH(forest->fields, field);
    size_t last = field->number + element->children.count;
    if (depth > MOST_DEPTH)
        return nm_fail(err, NM_BAD_INPUT, "%s:%u: blocks nest more than %d deep",
                       element->place.path, element->place.line, MOST_DEPTH);
    if (last - root->number > MOST_IN_A_MESSAGE || last > MOST_FIELDS)
        return nm_fail(err, NM_BAD_INPUT, "%s:%u: more than %d fields in a request, or %d in all",
                       element->place.path, element->place.line, MOST_IN_A_MESSAGE, MOST_FIELDS);

    field->name = nm_bf_name(forest, field == root ? 0 : root->number + 1, element->name,
                             usual_name(element));
    for (const struct nm_bf_field *outer = field->parent; outer != NULL && element->name.size > 0;
         outer = outer->parent) {
        uint64_t *number = nm_map_at(
            &forest->by_name, nm_span_hash(nm_span_slice(element->name, 0, 256), outer->number));
        if (*number == 0 || outer == field->parent)
            *number = field->number;
    }
    field->child_count = element->children.count;
    field->children = NM_NEW(forest->model->arena, struct nm_bf_field, field->child_count);
    for (size_t i = 0; i < field->child_count; i++) {
        field->children[i] =
            (struct nm_bf_field){ .element = *element->children.items[i], .parent = field };
        NM_TRY(grow(forest, &field->children[i], root, depth + 1, err));
    }
    return NM_OK;
}

enum nm_status nm_bf_plant(struct nm_bf_forest *forest, struct nm_bf_element *request,
                           struct nm_error *err)
{
    request->tree = NM_NEW(forest->model->arena, struct nm_bf_field, 1);
    request->tree->element = *request;
    return grow(forest, request->tree, request->tree, 0, err);
}

static struct nm_bf_field *find_inside(const struct nm_bf_forest *forest,
                                       const struct nm_bf_field *outer, struct nm_span name)
{
    const uint64_t *number =
        nm_map_find(&forest->by_name, nm_span_hash(nm_span_slice(name, 0, 256), outer->number));
    return number != NULL ? forest->fields.items[*number] : NULL;
}

struct nm_bf_field *nm_bf_find(const struct nm_bf_forest *forest, const struct nm_bf_field *from,
                               struct nm_span name)
{
    name = nm_span_slice(name, 0, 256);
    for (const struct nm_bf_field *outer = from; outer != NULL; outer = outer->parent) {
        struct nm_bf_field *found = find_inside(forest, outer, name);
        if (found != NULL)
            return found;
    }
    /* A path: its first part is found as a name is, or is a dot or the request's own name. */
    size_t dot = nm_span_find(name, NM_SPAN("."));
    if (dot == NM_NOT_FOUND)
        return NULL;
    const struct nm_bf_field *start =
        dot > 0 ? nm_bf_find(forest, from, nm_span_slice(name, 0, dot)) : NULL;
    return nm_bf_find(forest, start != NULL ? start : from, nm_span_slice(name, dot + 1, SIZE_MAX));
}

static bool lies_within(const struct nm_bf_field *field, const struct nm_bf_field *outer)
{
    while (field != NULL && field != outer)
        field = field->parent;
    return field != NULL;
}

static void link_field(struct nm_bf_forest *forest, struct nm_bf_field *field)
{
    const struct nm_bf_element *element = &field->element;
    const struct nm_bf_link *link = &element->link;
    struct nm_bf_field *target =
        nm_bf_find(forest, link->message != NULL ? link->message->tree : field, link->target);
    /* A copy or a repetition of what holds it would never end. */
    bool is_circular = target != NULL && link->function == NULL && link->message == NULL &&
                       lies_within(field, target);
    if (target == NULL || is_circular ||
        (element->kind == NM_BF_REPEAT && target->number > field->number)) {
        nm_bf_lose(forest->model, element->place, "this cannot follow %.*s, and keeps its default",
                   NM_BF_QUOTE(link->target));
        return;
    }
    field->target = target;
    target->is_target = true;
    if (element->kind == NM_BF_REPEAT && target->type_name == NULL)
        target->type_name = nm_bf_name(
            forest, 0,
            nm_span_of_text(nm_arena_format(forest->model->arena, "%s_item", target->name)),
            "item");
}

static bool holds_by_default(const struct nm_bf_condition *condition,
                             const struct nm_bf_element *subject)
{
    bool is_number = subject->kind == NM_BF_INTEGER && subject->link.target.size == 0;
    bool equal = false, below = false;
    for (size_t i = 0; i < condition->values.count; i++) {
        const struct nm_py_value *value = &condition->values.items[i];
        bool are_numbers = is_number && value->kind == NM_PY_INTEGER;
        equal |= are_numbers ? subject->number == (uint64_t)value->integer
                             : nm_py_is_string(value) && nm_span_equal(value->text, subject->bytes);
        below |= are_numbers && subject->number < (uint64_t)value->integer;
    }
    /* boofuzz puts dep_value on the left of the comparison. */
    const char *satisfied = equal ? "== <= >=" : below ? "!= > >=" : "!= < <=";
    return nm_bf_is_among(condition->comparison, satisfied);
}

static void settle_condition(struct nm_bf_forest *forest, struct nm_bf_field *field)
{
    const struct nm_bf_condition *condition = &field->element.condition;
    const struct nm_bf_field *subject = nm_bf_find(forest, field, condition->field);
    field->is_absent = subject != NULL && !holds_by_default(condition, &subject->element);
    nm_bf_lose(forest->model, field->element.place,
               "the block no longer depends on %.*s, and is %s by default",
               NM_BF_QUOTE(condition->field), field->is_absent ? "absent" : "present");
}

void nm_bf_link_all(struct nm_bf_forest *forest)
{
    for (size_t i = 0; i < forest->fields.count; i++) {
        struct nm_bf_field *field = forest->fields.items[i];
        if (field->element.link.target.size > 0 && !field->element.link.from_reply)
            link_field(forest, field);
        if (field->element.condition.field.size > 0)
            settle_condition(forest, field);
    }
}
