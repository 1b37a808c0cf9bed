/* A type that no input holds becomes a message with the header of one that does. Its body is
 * unknown. Zeroes are the best guess, since they are empty strings and empty lists in most
 * protocols. */
#include "learn/study.h"

static const size_t body_sizes[] = { 4, 0, 1, 2, 8, 12 };

/* How many of the parts are its header: up to the last that a pass found, but for a checksum at the
 * end. 0 unless they hold the type, and need no later part. */
static size_t header_parts(const struct nm_exchange *exchange)
{
    size_t count = 0;
    bool has_type = false;
    for (size_t i = 0; i < exchange->parts.count; i++) {
        const struct nm_part *part = &exchange->parts.items[i];
        if (part->role == NM_ROLE_SIZE || part->role == NM_ROLE_GROUP)
            break;
        has_type |= part->role == NM_ROLE_KIND && part->bytes.size == 1;
        if (part->is_mark && (part->role != NM_ROLE_CHECKSUM || i + 1 < exchange->parts.count))
            count = i + 1;
    }
    return has_type ? count : 0;
}

/* The first after a session's first, which may be a login and lack the token. */
static const struct nm_exchange *find_model(const struct nm_study *study)
{
    for (size_t i = 0; i < study->requests.count; i++) {
        const struct nm_exchange *exchange = study->requests.items[(i + 1) % study->requests.count];
        if (header_parts(exchange) > 0)
            return exchange;
    }
    return NULL;
}

static bool is_known(const struct nm_study *study, uint8_t type)
{
    for (size_t i = 0; i < study->requests.count; i++) {
        const struct nm_parts *marks = &study->requests.items[i]->marks;
        for (size_t m = 0; m < marks->count; m++)
            if (marks->items[m].role == NM_ROLE_KIND && marks->items[m].bytes.bytes[0] == type)
                return true;
    }
    return false;
}

static struct nm_exchange *make_example(struct nm_arena *arena, const struct nm_exchange *model,
                                        const uint8_t *type, size_t body_size)
{
    struct nm_exchange *example = NM_NEW(arena, struct nm_exchange, 1);
    example->marks = model->marks;
    for (size_t i = 0; i < header_parts(model); i++) {
        struct nm_part part = model->parts.items[i];
        part.bytes = part.role == NM_ROLE_KIND ? nm_span_of(type, 1) : part.bytes;
        NM_ARENA_PUSH(arena, example->parts, part);
    }
    NM_ARENA_PUSH(
        arena, example->parts,
        (struct nm_part){ NM_ROLE_OPEN,
                          nm_span_of(nm_arena_alloc(arena, body_size + 1, 1), body_size) });
    const struct nm_part *last = &model->parts.items[model->parts.count - 1];
    if (last->role == NM_ROLE_CHECKSUM)
        NM_ARENA_PUSH(arena, example->parts, *last);
    return example;
}

void nm_study_other_types(struct nm_study *study)
{
    const struct nm_exchange *model = find_model(study);
    for (size_t i = 0; model != NULL && i < study->evidence->other_types.count; i++) {
        const struct nm_other_type *type = &study->evidence->other_types.items[i];
        if (is_known(study, type->value))
            continue;
        struct nm_request_kind *kind = NM_NEW(&study->arena, struct nm_request_kind, 1);
        kind->name = nm_arena_format(&study->arena, "guessed_type_%02x", type->value);
        kind->silent = type->silent;
        for (size_t s = 0; s < NM_COUNT(body_sizes); s++)
            NM_ARENA_PUSH(&study->arena, kind->examples,
                          make_example(&study->arena, model, &type->value, body_sizes[s]));
        NM_ARENA_PUSH(&study->arena, study->kinds, kind);
    }
}
