#include "message/stored_step.h"

#include "message/parse.h"
#include "message/secrets.h"
#include "message/shape.h"
#include "message/tree.h"

/* Which marks to believe. Each is tried in turn, until the tree gives the stored bytes. */
enum trust { TRUST_ALL, TRUST_SESSION_VALUES, TRUST_NONE };

struct marking {
    struct nm_arena *arena;
    struct nm_stored_step stored;
    enum trust trust;
    size_t next, attached;
    NM_ARRAY(struct nm_node *) stand_ins;
};

static const char *mark_name(const struct nm_node *leaf)
{
    const char *label = nm_type_label(leaf->type);
    return *label != '\0' ? label : "-";
}

static void add_mark(void *context, struct nm_node *leaf, size_t offset)
{
    struct marking *marking = context;
    struct nm_live_mark mark = { offset, leaf->bytes.size, mark_name(leaf), leaf->pin,
                                 leaf->amount };
    mark.is_stand_in = nm_stands_in_for(leaf) != NULL;
    if (mark.is_stand_in)
        mark.name = leaf->type->secret;
    if (mark.is_stand_in || (leaf->type->derived != NULL && leaf->pin != NM_PIN_VALUE))
        NM_ARENA_PUSH(marking->arena, marking->stored.marks, mark);
}

/* Marks and leaves both come in the order of their offsets. */
static void attach_mark(void *context, struct nm_node *leaf, size_t offset)
{
    struct marking *marking = context;
    const struct nm_live_mark *marks = marking->stored.marks.items;
    size_t count = marking->stored.marks.count;
    while (marking->next < count && marks[marking->next].offset < offset)
        marking->next++;
    /* Bytes that only look like a stand-in are sent as they are. */
    const struct nm_expr *derived = leaf->type->derived;
    if (derived != NULL || (nm_stands_in_for(leaf) != NULL &&
                            !nm_names_have(&marking->stored.defaulted, leaf->type->secret)))
        leaf->pin = NM_PIN_VALUE;
    if (marking->next == count)
        return;
    const struct nm_live_mark *mark = &marks[marking->next];
    if (mark->offset != offset || mark->size != leaf->bytes.size ||
        mark->is_stand_in != (derived == NULL) ||
        (mark->size == 0 && derived != NULL && strcmp(mark->name, mark_name(leaf)) != 0))
        return;
    marking->next++;
    if (mark->is_stand_in) {
        leaf->pin = NM_PIN_NONE;
        marking->attached++;
        NM_ARENA_PUSH(marking->arena, marking->stand_ins, leaf);
        return;
    }
    bool from_session = (derived->uses & (NM_USES_SESSION | NM_USES_SETTING)) != 0;
    if (marking->trust == TRUST_ALL || (marking->trust == TRUST_SESSION_VALUES && from_session)) {
        nm_node_pin(leaf, mark->pin, mark->amount);
        marking->attached++;
    }
}

/* The stored bytes are already distorted, and sending will distort them again. */
static void undo_distortions(struct nm_arena *arena, struct nm_node *root)
{
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
        nm_node_distort(arena, node, node->pin,
                        node->pin == NM_PIN_DELTA ? -(int64_t)node->amount : node->amount);
}

/* Makes the marked fields of a fresh tree live. False if it would then send other bytes. */
static bool bring_to_life(struct marking *marking, struct nm_step *step)
{
    marking->next = marking->attached = marking->stand_ins.count = 0;
    nm_node_locate_live(step->root, marking, attach_mark);
    undo_distortions(marking->arena, step->root);
    struct nm_node *aside = nm_node_aside(step->root);
    if (aside != NULL && marking->stored.has_upload)
        nm_node_replace(aside,
                        nm_parse(marking->arena, aside->type, marking->stored.upload, true).root);
    return marking->attached == 0 ||
           nm_span_equal(nm_node_bytes(marking->arena, nm_step_settle(marking->arena, step)),
                         marking->stored.bytes);
}

struct nm_stored_step nm_step_store(struct nm_arena *arena, const struct nm_step *step)
{
    if (step->act != NM_ACT_SEND)
        return (struct nm_stored_step){ .connection = step->connection, .act = step->act };
    struct nm_node *settled = nm_step_settle(arena, step), *aside = nm_node_aside(settled);
    struct marking marking = {
        .arena = arena,
        .stored = { .message = step->message->name,
                    .bytes = nm_node_bytes(arena, settled),
                    .has_upload = aside != NULL,
                    .upload = aside != NULL ? nm_node_bytes(arena, aside) : NM_SPAN(""),
                    .delivery = step->delivery,
                    .split_at = step->split_at,
                    .connection = step->connection },
    };
    nm_node_locate_live(settled, &marking, add_mark);
    bool needs_shape = nm_shape_is_needed(settled);
    if (marking.stored.marks.count == 0 && !needs_shape)
        return marking.stored;

    struct nm_step parsed = *step;
    parsed.root = nm_parse(arena, step->message->type, marking.stored.bytes, true).root;
    if (needs_shape || !bring_to_life(&marking, &parsed) ||
        marking.attached < marking.stored.marks.count) {
        struct nm_buffer shape = { 0 };
        nm_shape_write(settled, &shape);
        marking.stored.shape = nm_arena_copy(arena, nm_buffer_span(&shape));
        nm_buffer_free(&shape);
    }
    return marking.stored;
}

/* The description's default may have been edited since. */
static void renew_stand_in(struct nm_node *leaf)
{
    const struct nm_constants *values = &leaf->type->values;
    for (size_t i = 0; i < values->count && nm_stands_in_for(leaf) == NULL; i++)
        if (nm_constant_secret(&values->items[i]) != NULL && nm_node_is_leaf(leaf))
            nm_node_store_bytes(leaf, values->items[i].bytes);
}

struct nm_step nm_step_restore(struct nm_arena *arena, const struct nm_protocol *protocol,
                               const struct nm_stored_step *stored)
{
    if (stored->act != NM_ACT_SEND)
        return nm_step_of_act(arena, protocol, stored->connection, stored->act);
    struct nm_step step = { .message = nm_protocol_message(protocol, stored->message),
                            .delivery = stored->delivery,
                            .split_at = stored->split_at,
                            .connection = stored->connection };
    if (step.message == NULL)
        step.message = nm_parse_message(arena, protocol, 0, NULL, stored->bytes, true).message;
    struct marking marking = { .arena = arena, .stored = *stored, .trust = TRUST_ALL };
    do {
        step.root = stored->shape.size > 0
                        ? nm_shape_read(arena, step.message->type, stored->shape, stored->bytes)
                        : NULL;
        if (step.root == NULL)
            step.root = nm_parse(arena, step.message->type, stored->bytes, true).root;
    } while (!bring_to_life(&marking, &step) && marking.trust++ < TRUST_NONE);
    for (size_t i = 0; i < marking.stand_ins.count; i++)
        renew_stand_in(marking.stand_ins.items[i]);
    nm_params_update(arena, step.root);
    nm_secrets_take_out(step.root);
    return step;
}
