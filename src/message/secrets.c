#include "message/secrets.h"

#include "message/mask.h"
#include "message/parse.h"
#include "message/tree.h"

const struct nm_constant *nm_stands_in_for(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (type->secret == NULL || type->derived != NULL || node->pin != NM_PIN_NONE || node->missing)
        return NULL;
    for (size_t i = 0; i < type->values.count; i++) {
        const struct nm_constant *value = &type->values.items[i];
        if (nm_span_equal(node->bytes, value->bytes) &&
            !nm_span_equal(value->bytes, nm_constant_sent(value)->bytes))
            return value;
    }
    return NULL;
}

void nm_secrets_fill_in(struct nm_node *root)
{
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        const struct nm_constant *value = nm_stands_in_for(node);
        if (value != NULL)
            nm_node_store_bytes(node, nm_constant_sent(value)->bytes);
    }
}

void nm_secrets_take_out(struct nm_node *root)
{
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        const struct nm_type *type = node->type;
        if (type->secret == NULL || node->missing)
            continue;
        if (type->derived != NULL) {
            if (node->pin == NM_PIN_NONE && (type->derived->uses & NM_USES_SETTING) != 0)
                nm_node_store_bytes(node, type->values.count > 0 ? type->values.items[0].bytes
                                                                 : NM_SPAN(""));
            continue;
        }
        for (size_t i = 0; i < type->values.count; i++) {
            const struct nm_constant *value = &type->values.items[i];
            struct nm_span sent = nm_constant_sent(value)->bytes;
            if (nm_span_equal(node->bytes, sent) && !nm_span_equal(sent, value->bytes)) {
                nm_node_store_bytes(node, value->bytes);
                node->pin = NM_PIN_NONE;
                break;
            }
        }
    }
}

static bool holds(struct nm_arena *arena, const struct nm_node *node,
                  const struct nm_constant *value)
{
    if (node->type->kind == NM_INTEGER)
        return node->numeric && value->numeric && node->number == value->number;
    return nm_span_equal(nm_node_bytes(arena, node), value->bytes);
}

/* True if the node got one of the values. */
static bool update(struct nm_arena *arena, struct nm_node *node, const struct nm_constants *values)
{
    for (size_t i = 0; i < values->count; i++) {
        const struct nm_constant *value = &values->items[i], *former = nm_constant_former(value);
        if (nm_span_equal(former->bytes, value->bytes) || !holds(arena, node, former))
            continue;
        if (nm_type_is_leaf(node->type))
            nm_node_set_constant(arena, node, value);
        else
            nm_node_replace(node, nm_parse(arena, node->type, value->bytes, true).root);
        return true;
    }
    return false;
}

void nm_params_update(struct nm_arena *arena, struct nm_node *root)
{
    for (struct nm_node *node = root; node != NULL;) {
        const struct nm_type *type = node->type;
        bool updated =
            type->derived == NULL && !node->missing && update(arena, node, &type->values);
        for (size_t i = 0; i < type->usual.count && !updated; i++)
            updated = type->usual.items[i]->spelled_out &&
                      update(arena, node, &type->usual.items[i]->values);
        node = updated ? nm_node_skip(root, node) : nm_node_walk(root, node);
    }
}

static bool is_wrong_secret(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (type->secret == NULL || type->derived != NULL)
        return false;
    for (size_t i = 0; i < type->values.count; i++)
        if (nm_span_equal(node->bytes, nm_constant_sent(&type->values.items[i])->bytes))
            return false;
    return true;
}

bool nm_session_has_wrong_secret(const struct nm_session *session)
{
    for (size_t i = 0; session->protocol->has_stand_ins && i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        for (const struct nm_node *node = event->from == NM_CLIENT ? event->root : NULL;
             node != NULL; node = nm_node_walk(event->root, node))
            if (is_wrong_secret(node))
                return true;
    }
    return false;
}

bool nm_word_is_secret(const struct nm_protocol *protocol, struct nm_span word)
{
    for (size_t i = 0; protocol->has_stand_ins && i < protocol->params.count; i++) {
        const struct nm_param *param = &protocol->params.items[i];
        if (param->secret && param->given &&
            (nm_span_equal(word, param->value) || nm_shows_secret(word, param)))
            return true;
    }
    return false;
}
