/* Copying, editing and walking trees. */
#include "message/integer.h"
#include "message/tree.h"

struct nm_node *nm_node_new(struct nm_arena *arena, const struct nm_type *type)
{
    struct nm_node *node = NM_NEW(arena, struct nm_node, 1);
    node->type = type;
    return node;
}

void nm_node_append(struct nm_node *parent, struct nm_node **last, struct nm_node *child)
{
    child->parent = parent;
    *(*last != NULL ? &(*last)->next : &parent->first) = child;
    *last = child;
}

struct nm_node *nm_node_stray(struct nm_arena *arena, struct nm_span bytes)
{
    struct nm_node *node = nm_node_new(arena, &nm_stray_type);
    node->bytes = nm_arena_copy(arena, bytes);
    node->flawed = true;
    return node;
}

static struct nm_node *duplicate(struct nm_arena *arena, const struct nm_node *node,
                                 bool with_bytes)
{
    struct nm_node *copy = nm_node_new(arena, node->type), *last = NULL;
    *copy = *node;
    copy->parent = copy->first = copy->next = NULL;
    if (with_bytes) {
        /* The same content may have been encoded in another way than ours. */
        copy->flat &= node->type->kind == NM_TRANSFORM;
        copy->bytes =
            nm_node_is_leaf(node) || copy->flat ? nm_arena_copy(arena, node->bytes) : NM_SPAN("");
    }
    for (const struct nm_node *child = node->first; child != NULL; child = child->next)
        nm_node_append(copy, &last, duplicate(arena, child, with_bytes));
    return copy;
}

struct nm_node *nm_node_clone(struct nm_arena *arena, const struct nm_node *node)
{
    return duplicate(arena, node, false);
}

struct nm_node *nm_node_copy(struct nm_arena *arena, const struct nm_node *node)
{
    return duplicate(arena, node, true);
}

static void touch(struct nm_node *node)
{
    for (; node != NULL; node = node->parent)
        node->flat = node->missing = false;
}

void nm_node_store_bytes(struct nm_node *node, struct nm_span bytes)
{
    const struct nm_type *type = node->type;
    touch(node);
    node->cut = node->flawed = false;
    node->first = NULL;
    node->raw = !nm_type_is_leaf(type);
    node->bytes = bytes;
    node->numeric = type->kind == NM_INTEGER && nm_integer_decode(type, bytes, &node->number);
    if (nm_type_is_bit_field(type)) {
        node->number = 0;
        for (size_t i = 0; i < bytes.size; i++)
            node->number = nm_type_wrap(type, node->number << 8 | bytes.bytes[i]);
        node->bytes.size = 0;
        node->numeric = true;
    }
}

void nm_node_store_number(struct nm_arena *arena, struct nm_node *node, uint64_t number)
{
    if (node->type->kind != NM_INTEGER) {
        nm_node_store_bytes(node, nm_integer_digits(arena, number));
        return;
    }
    touch(node);
    node->cut = node->flawed = false;
    node->numeric = true;
    node->number = nm_type_wrap(node->type, number);
    node->bytes = nm_integer_encode(arena, node->type, node->number);
}

void nm_node_distort(struct nm_arena *arena, struct nm_node *node, enum nm_pin pin, int64_t amount)
{
    if (pin == NM_PIN_DELTA && node->numeric) {
        nm_node_store_number(arena, node, node->number + (uint64_t)amount);
    } else if (pin == NM_PIN_FLIP && nm_type_is_bit_field(node->type)) {
        nm_node_store_number(arena, node, node->number ^ 1);
    } else if (pin >= NM_PIN_DELTA && node->bytes.size > 0) {
        size_t size = node->bytes.size;
        uint8_t *bytes = memcpy(NM_NEW(arena, uint8_t, size), node->bytes.bytes, size);
        if (pin == NM_PIN_DELTA)
            bytes[size - 1] += (uint8_t)amount;
        else
            bytes[(uint64_t)amount % size] ^= 1;
        nm_node_store_bytes(node, nm_span_of(bytes, size));
    }
}

void nm_node_pin(struct nm_node *node, enum nm_pin pin, int32_t amount)
{
    node->pin = pin;
    node->amount = amount;
}

void nm_node_set_bytes(struct nm_arena *arena, struct nm_node *node, struct nm_span bytes)
{
    nm_node_store_bytes(node, nm_arena_copy(arena, bytes));
    nm_node_pin(node, node->type->derived != NULL ? NM_PIN_VALUE : NM_PIN_NONE, 0);
}

void nm_node_set_number(struct nm_arena *arena, struct nm_node *node, uint64_t number)
{
    nm_node_store_number(arena, node, number);
    nm_node_pin(node, node->type->derived != NULL ? NM_PIN_VALUE : NM_PIN_NONE, 0);
}

void nm_node_set_constant(struct nm_arena *arena, struct nm_node *node,
                          const struct nm_constant *constant)
{
    bool as_written = constant->quoted && node->type->text;
    if (node->type->kind == NM_INTEGER && constant->numeric && !as_written)
        nm_node_set_number(arena, node, constant->number);
    else
        nm_node_set_bytes(arena, node, constant->bytes);
}

void nm_node_replace(struct nm_node *node, struct nm_node *with)
{
    struct nm_node *parent = node->parent, *next = node->next;
    *node = *with;
    node->parent = parent;
    node->next = next;
    for (struct nm_node *child = node->first; child != NULL; child = child->next)
        child->parent = node;
    touch(parent);
}

void nm_node_insert(struct nm_node *parent, size_t index, struct nm_node *child)
{
    struct nm_node **link = &parent->first;
    for (; *link != NULL && index > 0; index--)
        link = &(*link)->next;
    child->parent = parent;
    child->next = *link;
    *link = child;
    parent->raw = false;
    touch(parent);
}

void nm_node_remove(struct nm_node *child)
{
    struct nm_node **link = &child->parent->first;
    while (*link != child)
        link = &(*link)->next;
    *link = child->next;
    touch(child->parent);
    child->parent = child->next = NULL;
}

size_t nm_node_count(const struct nm_node *parent)
{
    size_t count = 0;
    for (const struct nm_node *child = parent->first; child != NULL; child = child->next)
        count++;
    return count;
}

struct nm_node *nm_node_child(const struct nm_node *parent, size_t index)
{
    struct nm_node *child = parent->first;
    for (; child != NULL && index > 0; index--)
        child = child->next;
    return child;
}

size_t nm_node_index(const struct nm_node *child)
{
    size_t index = 0;
    if (child->parent != NULL)
        for (const struct nm_node *other = child->parent->first; other != child;
             other = other->next)
            index++;
    return index;
}

struct nm_node *nm_node_skip(const struct nm_node *root, const struct nm_node *node)
{
    for (; node != root && node != NULL; node = node->parent)
        if (node->next != NULL)
            return node->next;
    return NULL;
}

struct nm_node *nm_node_walk(const struct nm_node *root, const struct nm_node *node)
{
    return node->first != NULL ? node->first : nm_node_skip(root, node);
}

static bool spelt(const struct nm_name *name, const char *text, size_t size)
{
    return name != NULL && strncmp(name->text, text, size) == 0 && name->text[size] == '\0';
}

struct nm_node *nm_node_find(const struct nm_node *root, const char *names)
{
    size_t size = strcspn(names, ".");
    for (struct nm_node *node = root->first; node != NULL; node = nm_node_walk(root, node)) {
        if (!spelt(node->type->field, names, size) && !spelt(node->type->type_name, names, size))
            continue;
        struct nm_node *found = names[size] == '\0' ? node : nm_node_find(node, names + size + 1);
        if (found != NULL)
            return found;
    }
    return NULL;
}

struct nm_node *nm_node_aside(const struct nm_node *root)
{
    struct nm_node *node = root->first;
    while (node != NULL && !node->type->aside)
        node = nm_node_walk(root, node);
    return node;
}

bool nm_node_is_fixed(const struct nm_node *node)
{
    while (node != NULL && !node->type->fixed)
        node = node->parent;
    return node != NULL;
}

bool nm_node_is_address(const struct nm_node *node)
{
    while (node != NULL && !node->type->address)
        node = node->parent;
    return node != NULL;
}
