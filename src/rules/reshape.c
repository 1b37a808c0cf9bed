#include "rules/reshape.h"

#include "protocol/abnf.h"
#include "rules/predicate.h"

#include <ctype.h>

enum { MAX_ITEMS_ADDED = 2000, LABEL_SIZE = 40 };

/* Keeps one of the things offered, each in proportion to its weight. */
struct lottery {
    struct nm_rng *rng;
    size_t total;
    const void *winner;
};

static void offer(struct lottery *lottery, const void *thing, size_t weight)
{
    lottery->total += weight;
    if (weight > 0 && nm_rng_below(lottery->rng, lottery->total) < weight)
        lottery->winner = thing;
}

static bool leads_to(const struct nm_type *type, const struct nm_name *name)
{
    return nm_type_is(type, name) || nm_type_holds(type, name);
}

static struct nm_node *build(const struct nm_reshaper *reshaper, const struct nm_type *type)
{
    return nm_node_build(reshaper->arena, type,
                         nm_rng_one_in(reshaper->rng, 2) ? reshaper->rng : NULL);
}

static void take_alternative(const struct nm_reshaper *reshaper, struct nm_node *choice,
                             const struct nm_type *alternative)
{
    if (choice->first != NULL)
        nm_node_replace(choice->first, build(reshaper, alternative));
}

static struct nm_node *find_named(const struct nm_reshaper *reshaper, struct nm_node *within,
                                  const struct nm_name *name)
{
    struct lottery fields = { .rng = reshaper->rng };
    for (struct nm_node *node = within; node != NULL; node = nm_node_walk(within, node))
        offer(&fields, node, nm_type_is(node->type, name));
    return (struct nm_node *)fields.winner;
}

static const struct nm_type *other_alternative(const struct nm_reshaper *reshaper,
                                               const struct nm_node *choice,
                                               const struct nm_name *name)
{
    struct lottery alternatives = { .rng = reshaper->rng };
    for (size_t i = 0; choice->first != NULL && i < choice->type->children.count; i++) {
        const struct nm_type *type = choice->type->children.items[i];
        if (type != choice->first->type)
            offer(&alternatives, type,
                  name == NULL || nm_type_is(type, name) ? 8 : leads_to(type, name));
    }
    return alternatives.winner;
}

/* A list or a choice that could be made to hold the name. Deep ones disturb the least, and to
 * change the choice in an item would lose what it holds now, so adding an item is better. */
static struct nm_node *find_site(const struct nm_reshaper *reshaper, struct nm_node *within,
                                 const struct nm_name *name)
{
    struct lottery sites = { .rng = reshaper->rng };
    for (struct nm_node *node = within; node != NULL; node = nm_node_walk(within, node)) {
        if (node->raw || !nm_type_holds(node->type, name))
            continue;
        size_t depth = 0;
        for (const struct nm_node *above = node; above != within; above = above->parent)
            depth += above->type->kind == NM_LIST;
        size_t weight = (size_t)1 << 2 * NM_MIN(depth, (size_t)8);
        if (node->type->kind == NM_LIST && nm_node_count(node) < node->type->most)
            offer(&sites, node, 8 * weight);
        else if (node->type->kind == NM_CHOICE && other_alternative(reshaper, node, name) != NULL)
            offer(&sites, node, weight);
    }
    return (struct nm_node *)sites.winner;
}

/* The description's own items are the likeliest to be valid, so those that suit come first. */
static struct nm_node *new_item(const struct nm_reshaper *reshaper, const struct nm_type *list,
                                const struct nm_name *name)
{
    struct lottery items = { .rng = reshaper->rng };
    for (size_t i = 0; i < list->lists.count; i++)
        for (size_t at = 0; at < list->lists.items[i].count; at++) {
            struct nm_node *item = build(reshaper, list->lists.items[i].items[at].type);
            offer(&items, item, find_named(reshaper, item, name) != NULL);
        }
    return items.winner != NULL ? (struct nm_node *)items.winner
                                : build(reshaper, list->children.items[0]);
}

static struct nm_node *add_named(const struct nm_reshaper *reshaper, struct nm_node *within,
                                 const struct nm_name *name)
{
    for (struct nm_node *site; (site = find_site(reshaper, within, name)) != NULL;) {
        if (site->type->kind == NM_LIST) {
            within = new_item(reshaper, site->type, name);
            size_t count = nm_node_count(site);
            bool at_end = !nm_rng_one_in(reshaper->rng, 3);
            nm_node_insert(site, at_end ? count : nm_rng_below(reshaper->rng, count + 1), within);
        } else {
            take_alternative(reshaper, site, other_alternative(reshaper, site, name));
            within = site->first;
        }
        struct nm_node *found = find_named(reshaper, within, name);
        if (found != NULL)
            return found;
    }
    return NULL;
}

/* Is there a field with the first name that has, or could be given, the rest? */
static struct nm_node *add_along(const struct nm_reshaper *reshaper, struct nm_node *within,
                                 const struct nm_name *const *names, size_t count, bool is_new)
{
    struct nm_node *there = find_named(reshaper, within, names[0]);
    if (count == 1)
        return is_new && there != NULL ? there : add_named(reshaper, within, names[0]);
    struct nm_node *added = NULL;
    if (there != NULL && (is_new || !nm_rng_one_in(reshaper->rng, 3)))
        added = add_along(reshaper, there, names + 1, count - 1, is_new);
    if (added == NULL && (there = add_named(reshaper, within, names[0])) != NULL)
        added = add_along(reshaper, there, names + 1, count - 1, true);
    return added;
}

struct nm_node *nm_reshape_add(const struct nm_reshaper *reshaper, struct nm_node *subject,
                               const struct nm_path *path)
{
    if (path->names.count == 0 || path->origin > NM_FROM_MESSAGE)
        return NULL;
    const struct nm_name *first = path->names.items[0];
    while (subject->parent != NULL &&
           (path->origin == NM_FROM_MESSAGE ||
            (path->origin == NM_FROM_SCOPE && !nm_type_holds(subject->type, first))))
        subject = subject->parent;
    return add_along(reshaper, subject, path->names.items, path->names.count, false);
}

void nm_reshape_blank(const struct nm_reshaper *reshaper, struct nm_node *field)
{
    nm_node_set_bytes(reshaper->arena, field, NM_SPAN(""));
    field->missing = true;
}

void nm_reshape_drop(const struct nm_reshaper *reshaper, struct nm_node *field)
{
    struct nm_node *item = nm_enclosing_item(field), *parent = field->parent;
    if (parent == NULL)
        return;
    bool is_alternative = parent->type->kind == NM_CHOICE;
    if (item == field || (item != NULL && !nm_rng_one_in(reshaper->rng, is_alternative ? 4 : 2))) {
        nm_node_remove(item);
        return;
    }
    const struct nm_type *other = is_alternative ? other_alternative(reshaper, parent, NULL) : NULL;
    if (other != NULL)
        take_alternative(reshaper, parent, other);
    else
        nm_reshape_blank(reshaper, field);
}

bool nm_reshape_select(const struct nm_reshaper *reshaper, struct nm_node *choice, uint64_t value)
{
    const struct nm_value wanted = { .numeric = true, .number = value };
    for (size_t i = 0; choice->first != NULL && i < choice->type->children.count; i++) {
        const struct nm_type *alternative = choice->type->children.items[i];
        if (!nm_value_in(&wanted, &alternative->selectors))
            continue;
        if (alternative != choice->first->type)
            take_alternative(reshaper, choice, alternative);
        choice->number = value;
        choice->numeric = true;
        return true;
    }
    return false;
}

void nm_reshape_lengthen(const struct nm_reshaper *reshaper, struct nm_node *list)
{
    bool copies = list->first != NULL && nm_rng_one_in(reshaper->rng, 2);
    nm_node_insert(list, SIZE_MAX,
                   copies ? nm_node_clone(reshaper->arena, list->first)
                          : nm_node_build_item(reshaper->arena, list->type, reshaper->rng));
}

/* One of the grammars that the field is held to, or NULL. */
static const struct nm_abnf_syntax *syntax_of(const struct nm_reshaper *reshaper,
                                              const struct nm_type *type)
{
    struct lottery syntaxes = { .rng = reshaper->rng };
    offer(&syntaxes, type->like, type->like != NULL);
    for (size_t i = 0; i < reshaper->protocol->rule_count; i++) {
        const struct nm_rule *rule = &reshaper->protocol->rules[i];
        if (rule->target->test == NM_TEST_MATCHES && nm_rule_has_subject(rule, type))
            offer(&syntaxes, rule->target->syntax, 1);
    }
    return syntaxes.winner;
}

/* Letters after the first letter or digit: in one run, or with a dot every so often. */
static void pad(struct nm_span bytes, size_t size, bool dotted, struct nm_buffer *out)
{
    size_t at = 0;
    while (at < bytes.size && !isalnum(bytes.bytes[at]))
        at++;
    nm_buffer_add(out, nm_span_slice(bytes, 0, at));
    for (size_t i = 1, extra = size - bytes.size; i <= extra; i++)
        nm_buffer_add_byte(out, dotted && i % LABEL_SIZE == 0 && i < extra ? '.' : 'a');
    nm_buffer_add(out, nm_span_slice(bytes, at, SIZE_MAX));
}

static void resize_bytes(const struct nm_reshaper *reshaper, struct nm_node *field, size_t size)
{
    struct nm_span bytes = nm_node_bytes(reshaper->arena, field);
    const struct nm_abnf_syntax *syntax = syntax_of(reshaper, field->type);
    struct nm_buffer *resized = reshaper->text;
    nm_buffer_clear(resized);
    if (syntax == NULL || nm_rng_one_in(reshaper->rng, 2) ||
        !nm_abnf_generate_sized(syntax, bytes, size, reshaper->rng, resized)) {
        if (size <= bytes.size) {
            nm_buffer_add(resized, nm_span_slice(bytes, 0, size));
        } else if (reshaper->protocol->textual || syntax != NULL) {
            pad(bytes, size, syntax != NULL && nm_rng_one_in(reshaper->rng, 2), resized);
        } else {
            nm_buffer_add(resized, bytes);
            nm_buffer_add_run(resized, 'a', size - bytes.size);
        }
    }
    nm_node_set_bytes(reshaper->arena, field, nm_buffer_span(resized));
}

static bool is_elastic(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (type->aside || type->key || nm_node_is_fixed(node))
        return false;
    if (type->kind == NM_LIST)
        return !node->raw;
    return type->kind == NM_BYTES && type->head == NM_CONTENT &&
           (type->extent == NM_EXTENT_OPEN || type->extent == NM_EXTENT_RUN);
}

/* A part that can take up the whole difference. One that is empty is most often meant to be. */
static struct nm_node *find_elastic(const struct nm_reshaper *reshaper, struct nm_node *whole,
                                    size_t least_size)
{
    struct lottery parts = { .rng = reshaper->rng };
    for (struct nm_node *node = nm_node_walk(whole, whole); node != NULL;
         node = nm_node_walk(whole, node))
        if (is_elastic(node) && nm_node_size(node) >= least_size)
            offer(&parts, node, nm_node_size(node) > 0 || node->type->kind == NM_LIST ? 6 : 1);
    return (struct nm_node *)parts.winner;
}

/* Whole items first. Stray bytes make up what items of one size cannot. */
static bool resize_list(const struct nm_reshaper *reshaper, struct nm_node *list, size_t size)
{
    while (list->first != NULL && nm_node_size(list) > size)
        nm_node_remove(nm_node_child(list, nm_node_count(list) - 1));
    size_t bits = list->type->children.items[0]->fixed_bits, now = nm_node_size(list);
    if (bits == SIZE_MAX || bits < 8 || list->type->separator.size > 0) {
        if (now < size && list->first == NULL)
            nm_reshape_lengthen(reshaper, list);
        return nm_node_size(list) == size;
    }
    for (size_t added = 0; now + bits / 8 <= size && added < MAX_ITEMS_ADDED; added++) {
        nm_node_insert(list, 0, nm_node_build_item(reshaper->arena, list->type, reshaper->rng));
        now += bits / 8;
    }
    if (now < size)
        nm_node_insert(
            list, SIZE_MAX,
            nm_node_stray(reshaper->arena,
                          nm_span_of(NM_NEW(reshaper->arena, uint8_t, size - now), size - now)));
    return true;
}

void nm_reshape_resize(const struct nm_reshaper *reshaper, struct nm_node *field, size_t size)
{
    bool has_parts = !nm_node_is_leaf(field) && field->type->kind != NM_TRANSFORM;
    if (has_parts && field->type->kind == NM_LIST && resize_list(reshaper, field, size))
        return;
    size_t now = nm_node_size(field);
    if (now == size)
        return;
    struct nm_node *part =
        has_parts ? find_elastic(reshaper, field, now > size ? now - size : 0) : NULL;
    if (part != NULL)
        nm_reshape_resize(reshaper, part, nm_node_size(part) + size - now);
    else
        resize_bytes(reshaper, field, size);
}
