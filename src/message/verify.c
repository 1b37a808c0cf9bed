#include "message/verify.h"

#include "message/case.h"
#include "message/transforms.h"
#include "protocol/lua_host.h"

#include <inttypes.h>

enum { MOST_VALUES_TRIED = 32 }; /* for each message, beside its defaults */

struct trial {
    const struct nm_protocol *protocol;
    struct nm_arena arena;
    struct nm_step step;
    struct nm_error *err;
};

static enum nm_status check_lua(struct trial *trial)
{
    const char *error =
        trial->protocol->lua != NULL ? nm_lua_take_error(trial->protocol->lua) : NULL;
    if (error != NULL)
        return nm_fail(trial->err, NM_BAD_INPUT, "in message '%s', %s", trial->step.message->name,
                       error);
    return NM_OK;
}

static enum nm_status refuse_overflow(struct trial *trial, const struct nm_node *size)
{
    const struct nm_expr *expr = size->type->derived;
    const struct nm_scope scope = { &trial->arena, size->parent != NULL ? size->parent : size,
                                    size };
    return nm_fail(trial->err, NM_BAD_INPUT,
                   "in message '%s', %.*s is %" PRId64 ", which the field '%s' cannot hold; give "
                   "it a wider type, or use a shorter value",
                   trial->step.message->name, (int)expr->source.size,
                   (const char *)expr->source.bytes, (int64_t)nm_eval(&scope, expr).number,
                   nm_type_label(size->type));
}

static enum nm_status check_coded(struct trial *trial, const struct nm_node *node)
{
    struct nm_coding coding = { .arena = &trial->arena, .in = nm_node_bytes(&trial->arena, node) };
    bool decoded = nm_transform_decode(node, &coding);
    NM_TRY(check_lua(trial));
    if (decoded && nm_span_equal(coding.out, nm_node_bytes(&trial->arena, node->first)))
        return NM_OK;
    return nm_fail(trial->err, NM_BAD_INPUT,
                   "in message '%s', the Lua function '%s' does not give back what '%s' was given",
                   trial->step.message->name, node->type->transform->decoder->name,
                   node->type->transform->encoder->name);
}

static enum nm_status check_step(struct trial *trial)
{
    const struct nm_node *root = nm_step_settle(&trial->arena, &trial->step);
    NM_TRY(check_lua(trial));
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        if (node->overflows)
            return refuse_overflow(trial, node);
        if (node->type->kind == NM_TRANSFORM && node->type->transform->decoder != NULL &&
            node->first != NULL)
            NM_TRY(check_coded(trial, node));
    }
    return NM_OK;
}

static struct nm_span longest_value(const struct nm_type *type)
{
    struct nm_span longest = { 0 };
    for (size_t i = 0; type->kind == NM_BYTES && i < type->values.count; i++)
        if (type->values.items[i].bytes.size > longest.size)
            longest = type->values.items[i].bytes;
    return longest;
}

/* The default message, and then that with each field in turn at its longest listed value. */
static enum nm_status check_message(struct trial *trial, const struct nm_message *message)
{
    nm_arena_reset(&trial->arena);
    trial->step = nm_step_build(&trial->arena, message, NULL);
    NM_TRY(check_step(trial));
    struct nm_node *root = trial->step.root;
    size_t tried = 0;
    for (struct nm_node *node = root; node != NULL && tried < MOST_VALUES_TRIED;
         node = nm_node_walk(root, node)) {
        struct nm_span usual = node->bytes, longest = longest_value(node->type);
        if (longest.size <= usual.size || node->type->derived != NULL)
            continue;
        tried++;
        nm_node_set_bytes(&trial->arena, node, longest);
        NM_TRY(check_step(trial));
        nm_node_set_bytes(&trial->arena, node, usual);
    }
    return NM_OK;
}

enum nm_status nm_protocol_verify(const struct nm_protocol *protocol, struct nm_error *err)
{
    struct trial trial = { .protocol = protocol, .err = err };
    enum nm_status status = NM_OK;
    if (protocol->lua != NULL)
        nm_lua_report_errors(protocol->lua, false);
    for (size_t i = 0; status == NM_OK && i < protocol->message_count; i++)
        if (protocol->messages[i].enabled)
            status = check_message(&trial, &protocol->messages[i]);
    nm_arena_free(&trial.arena);
    if (protocol->lua != NULL)
        nm_lua_report_errors(protocol->lua, true);
    return status;
}
