#include "message/transforms.h"

#include "message/tree.h"

void nm_transform_bind(const struct nm_scope *scope, struct nm_node *argument, bool in_session)
{
    const struct nm_expr *expr = argument->type->argument;
    struct nm_node *transform = argument->parent;
    struct nm_scope inner = *scope;
    inner.field = transform;
    inner.node = transform->parent != NULL ? transform->parent : transform;
    struct nm_value value = { .presence = NM_UNKNOWABLE };
    if (in_session || (expr->uses & NM_USES_SESSION) == 0)
        value = nm_eval(&inner, expr);
    bool known = value.presence == NM_KNOWN;
    bool numeric = known && nm_value_is_integer(&value, expr);
    if (!known || (numeric && value.node == NULL))
        value.bytes = NM_SPAN("");
    if (argument->missing == !known && argument->number == value.number &&
        nm_span_equal(argument->bytes, value.bytes))
        return;
    nm_node_store_bytes(argument, value.bytes);
    argument->missing = !known;
    argument->numeric = numeric;
    argument->number = value.number;
}

void nm_transform_add_arguments(const struct nm_scope *scope, struct nm_node *transform,
                                bool in_session)
{
    struct nm_node *last = NULL;
    for (size_t i = 1; i < transform->type->children.count; i++) {
        nm_node_append(transform, &last,
                       nm_node_build(scope->arena, transform->type->children.items[i], NULL));
        nm_transform_bind(scope, last, in_session);
    }
}

/* False when an argument is not known. */
static bool prepare(const struct nm_node *transform, struct nm_coding *coding,
                    struct nm_value *args)
{
    coding->transform = transform->type->transform;
    coding->out = coding->in;
    for (const struct nm_node *node = transform->first; node != NULL; node = node->next) {
        if (node->type->argument == NULL || coding->arg_count == NM_MAX_ARGUMENTS)
            continue;
        if (node->missing)
            return false;
        /* Lua takes an integer field as a number; a mask takes its bytes. */
        bool as_number = node->numeric && coding->transform->encoder != NULL;
        args[coding->arg_count++] =
            (struct nm_value){ .numeric = node->numeric,
                               .number = node->number,
                               .bytes = as_number ? NM_SPAN("") : node->bytes };
    }
    return true;
}

struct nm_span nm_transform_encode(struct nm_arena *arena, const struct nm_node *transform,
                                   struct nm_span plain)
{
    struct nm_value args[NM_MAX_ARGUMENTS];
    struct nm_coding coding = { .arena = arena, .args = args, .in = plain };
    return prepare(transform, &coding, args) && coding.transform->encode(&coding) ? coding.out
                                                                                  : plain;
}

bool nm_transform_decode(const struct nm_node *transform, struct nm_coding *coding)
{
    struct nm_value args[NM_MAX_ARGUMENTS];
    coding->args = args;
    bool decoded = !prepare(transform, coding, args) || coding->transform->decode(coding);
    coding->args = NULL;
    return decoded;
}
