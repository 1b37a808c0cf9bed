/* A derived field is read backwards: "n := size(body) + 2" says that body has n - 2 bytes. */
#include "message/parser.h"

static bool is_number(const struct nm_expr *expr)
{
    return expr->operation == NM_EXPR_CONSTANT && expr->constant.numeric;
}

/* Undoes one step of arithmetic with a constant, and returns the other operand; or NULL. */
static const struct nm_expr *undo(const struct nm_expr *expr, uint64_t *value)
{
    bool constant_first = is_number(expr->args[0]);
    if (!constant_first && !is_number(expr->args[1]))
        return NULL;
    uint64_t constant = expr->args[!constant_first]->constant.number;
    bool failed = true;
    if (expr->operation == NM_EXPR_ADD) {
        failed = __builtin_sub_overflow(*value, constant, value);
    } else if (expr->operation == NM_EXPR_SUBTRACT && !constant_first) {
        failed = __builtin_add_overflow(*value, constant, value);
    } else if (expr->operation == NM_EXPR_DIVIDE && !constant_first) {
        failed = __builtin_mul_overflow(*value, constant, value);
    } else if (expr->operation == NM_EXPR_MULTIPLY && constant > 0) {
        *value /= constant;
        failed = false;
    }
    return failed ? NULL : expr->args[constant_first];
}

static size_t field_index(const struct nm_parse_frame *frame, const struct nm_name *name)
{
    const struct nm_type *type = frame->node->type;
    for (size_t i = 0; type->kind == NM_RECORD && i < type->children.count; i++)
        if (nm_type_is(type->children.items[i], name))
            return i;
    return NM_NOT_FOUND;
}

/* The end of `size` bytes from `start`, within `end`. */
static size_t clamped(struct nm_parser *p, struct nm_parse_frame *frame, size_t start,
                      uint64_t size, size_t end)
{
    if (size <= end - start)
        return start + size;
    nm_fall_short(p, frame);
    return end;
}

static void narrow_inner(struct nm_parser *p, const struct nm_parse_frame *outer, size_t end)
{
    for (struct nm_parse_frame *frame = p->top; frame != outer; frame = frame->up) {
        frame->end = NM_MIN(frame->end, end);
        frame->limit = NM_MIN(frame->limit, end);
        frame->closed = true;
    }
}

/* A size that ends before the field that gave it is no help, and neither is one that contradicts a
 * datagram's own. Both are passed over, and so leave only their own field wrong. */
static void bound_whole(struct nm_parser *p, struct nm_parse_frame *frame, size_t start,
                        uint64_t size)
{
    if (size < p->at + (p->bit > 0) - start || (p->whole && frame->up->node == NULL))
        return;
    narrow_inner(p, frame->up, clamped(p, frame, start, size, frame->end));
    frame->exact = true;
}

static void bound_run(struct nm_parser *p, struct nm_parse_frame *record, size_t start,
                      uint64_t size, size_t last)
{
    if (size < p->at + (p->bit > 0) - start || last == NM_NOT_FOUND || last < record->index)
        return;
    record->limit = clamped(p, record, start, size, record->limit);
    record->run_last = last;
    record->in_run = true;
    narrow_inner(p, record, record->limit);
}

static size_t start_of_field(const struct nm_parser *p, const struct nm_parse_frame *record,
                             size_t index)
{
    const struct nm_type *type = record->node->type->children.items[index];
    const struct nm_node *child = record->node->first;
    while (child->type != type && child->next != NULL)
        child = child->next;
    return type->aside ? p->at : (size_t)(child->bytes.bytes - p->bytes.bytes);
}

static void postpone(struct nm_parser *p, struct nm_promise promise)
{
    if (p->promise_count < NM_MAX_PROMISES)
        p->promises[p->promise_count++] = promise;
}

/* A `sized` field that ends a record of known size says where the fields before it end. */
static void bound_by_trailer(struct nm_parser *p, struct nm_parse_frame *record, size_t index,
                             uint64_t size)
{
    const struct nm_types *fields = &record->node->type->children;
    if (record->exact && !record->in_run && index + 1 == fields->count &&
        index > record->index + 1 && fields->items[index]->sized && size <= record->end - p->at)
        bound_run(p, record, p->at, record->end - p->at - size, index - 1);
}

/* Looks a name up as nm_select does, but among fields that may not have been parsed yet. */
static void promise_by_name(struct nm_parser *p, const struct nm_path *path,
                            struct nm_promise promise)
{
    const struct nm_name *name = path->names.items[0];
    bool simple = path->names.count == 1, is_size = promise.what == NM_EXPR_SIZE;
    promise.first = path->names.items[path->names.count - 1];
    for (struct nm_parse_frame *frame = p->top->up; frame->node != NULL; frame = frame->up) {
        size_t index = field_index(frame, name);
        if (index == NM_NOT_FOUND && !nm_type_is(frame->node->type, name))
            continue;
        promise.scope = frame;
        promise.direct = simple;
        if (simple && is_size && index != NM_NOT_FOUND && promise.last == NULL)
            bound_by_trailer(p, frame, index, promise.value);
        if (!simple || (index != NM_NOT_FOUND && index > frame->index))
            postpone(p, promise);
        else if (is_size && index == NM_NOT_FOUND)
            bound_whole(p, frame, frame->start, promise.value);
        else if (is_size)
            bound_run(p, frame, start_of_field(p, frame, index), promise.value,
                      promise.last != NULL ? field_index(frame, promise.last) : index);
        return;
    }
    for (const struct nm_parse_frame *frame = p->top->up; frame->node != NULL; frame = frame->up)
        if (nm_type_holds(frame->node->type, name)) {
            promise.scope = frame;
            postpone(p, promise);
            return;
        }
}

static void promise_by_place(struct nm_parser *p, enum nm_origin origin, struct nm_promise promise)
{
    struct nm_parse_frame *frame = p->top->up;
    if (origin == NM_FROM_FOLLOWING) {
        while (frame->node != NULL && frame->node->type->most <= 1)
            frame = frame->up;
        frame->next_link = promise.link;
    } else if (promise.what == NM_EXPR_SIZE && frame->node != NULL) {
        while (origin == NM_FROM_MESSAGE && frame->up->node != NULL)
            frame = frame->up;
        bound_whole(p, frame, origin == NM_FROM_REST ? p->at : frame->start, promise.value);
    }
}

void nm_make_promise(struct nm_parser *p)
{
    const struct nm_node *node = p->top->node;
    const struct nm_expr *expr = node->type->derived;
    struct nm_promise promise = { .value = node->number };
    bool is_fallback = false;
    if (expr->operation == NM_EXPR_ELSE) {
        is_fallback = is_number(expr->args[1]) && expr->args[1]->constant.number == node->number;
        expr = expr->args[0];
    }
    if (expr->operation == NM_EXPR_KIND)
        promise.link = (struct nm_link){ .field = node, .ends = is_fallback };
    else if (!node->numeric)
        return;
    while (expr != NULL && expr->operation >= NM_EXPR_ADD && expr->operation <= NM_EXPR_DIVIDE)
        expr = undo(expr, &promise.value);
    if (expr == NULL || expr->operation < NM_EXPR_SIZE || expr->operation > NM_EXPR_KIND)
        return;

    promise.what = expr->operation;
    expr = expr->operation == NM_EXPR_SIZE ? expr->args[0] : expr;
    if (expr->path == NULL || expr->path->origin >= NM_FROM_SENT ||
        (promise.what == NM_EXPR_SIZE && expr->operation != NM_EXPR_FIELD))
        return;
    if (expr->last != NULL && expr->last->names.count > 0)
        promise.last = expr->last->names.items[0];
    if (expr->path->names.count > 0)
        promise_by_name(p, expr->path, promise);
    else
        promise_by_place(p, expr->path->origin, promise);
}

static void keep(struct nm_parser *p, const struct nm_promise *promise)
{
    struct nm_parse_frame *frame = p->top;
    if (promise->what == NM_EXPR_COUNT) {
        frame->counted = true;
        frame->count = promise->value;
    } else if (promise->what == NM_EXPR_KIND) {
        *(frame->node->type->kind == NM_LIST ? &frame->next_link : &frame->link) = promise->link;
    } else if (promise->last != NULL) {
        bound_run(p, frame->up, p->at, promise->value, field_index(frame->up, promise->last));
    } else if (!frame->exact) {
        frame->end = frame->limit = clamped(p, frame, p->at, promise->value, frame->end);
        frame->exact = frame->closed = true;
    }
}

void nm_keep_promises(struct nm_parser *p)
{
    size_t kept = 0;
    for (size_t i = 0; i < p->promise_count; i++) {
        const struct nm_promise *promise = &p->promises[i];
        if (nm_type_is(p->top->node->type, promise->first) &&
            (!promise->direct || promise->scope == p->top->up))
            keep(p, promise);
        else
            p->promises[kept++] = *promise;
    }
    p->promise_count = kept;
}

void nm_drop_promises(struct nm_parser *p)
{
    size_t kept = 0;
    for (size_t i = 0; i < p->promise_count; i++)
        if (p->promises[i].scope != p->top)
            p->promises[kept++] = p->promises[i];
    p->promise_count = kept;
}
