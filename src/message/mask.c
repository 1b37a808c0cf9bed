#include "message/mask.h"

#include "base/map.h"
#include "base/text.h"
#include "message/tree.h"
#include "protocol/base64.h"

#include <ctype.h>

enum { SPELLINGS = 6 };

/* What hides each byte of a text. */
struct masking {
    struct nm_span bytes;
    const char **labels; /* NULL for a byte that shows */
    size_t offset;       /* of the bytes, in the tree whose fields are being masked */
    struct nm_arena arena;
};

static struct masking begin(struct nm_span bytes)
{
    struct masking masking = { bytes };
    masking.labels = NM_NEW(&masking.arena, const char *, bytes.size + 1);
    return masking;
}

static void hide(struct masking *masking, size_t from, size_t to, const char *label)
{
    for (size_t at = from; at < NM_MIN(to, masking->bytes.size); at++)
        if (masking->labels[at] == NULL)
            masking->labels[at] = label;
}

static void finish(struct masking *masking, struct nm_buffer *out)
{
    for (size_t at = 0; at < masking->bytes.size; at++) {
        if (masking->labels[at] == NULL)
            nm_buffer_add_byte(out, masking->bytes.bytes[at]);
        else if (at == 0 || masking->labels[at - 1] != masking->labels[at])
            nm_buffer_printf(out, "<%s>", masking->labels[at]);
    }
    nm_arena_free(&masking->arena);
}

static void spell(struct nm_span value, struct nm_arena *arena, struct nm_span out[SPELLINGS])
{
    struct nm_buffer text = { 0 };
    out[0] = value;
    nm_text_escape(&text, value);
    out[1] = nm_arena_copy(arena, nm_buffer_span(&text));
    nm_buffer_clear(&text);
    nm_text_hex(&text, value);
    out[2] = nm_arena_copy(arena, nm_buffer_span(&text));
    /* Base64 differs by where the value starts. Its first and last digits hold other bits too. */
    for (size_t lead = 0; lead < 3; lead++) {
        nm_buffer_clear(&text);
        nm_buffer_add_run(&text, 0, lead);
        nm_buffer_add(&text, value);
        size_t first = (lead * 8 + 5) / 6, end = text.size * 8 / 6;
        out[3 + lead] =
            nm_span_slice(nm_base64_encode(arena, nm_buffer_span(&text)), first, end - first);
    }
    nm_buffer_free(&text);
}

static struct nm_span in_lower_case(struct nm_arena *arena, struct nm_span bytes)
{
    uint8_t *lower = NM_NEW(arena, uint8_t, bytes.size + 1);
    for (size_t i = 0; i < bytes.size; i++)
        lower[i] = (uint8_t)tolower(bytes.bytes[i]);
    return nm_span_of(lower, bytes.size);
}

/* Hides each run of `size` bytes that the text shares with the spelling. */
static bool hide_shared(struct masking *masking, struct nm_span spelling, size_t size,
                        const char *label)
{
    if (masking->bytes.size < size)
        return false;
    struct nm_map pieces = { 0 };
    spelling = in_lower_case(&masking->arena, spelling);
    for (size_t at = 0; at + size <= spelling.size; at++)
        nm_map_add(&pieces, nm_span_hash(nm_span_slice(spelling, at, size), 0));
    size_t end = 0;
    struct nm_span text = in_lower_case(&masking->arena, masking->bytes);
    for (size_t at = 0; at + size <= text.size; at++) {
        if (nm_map_find(&pieces, nm_span_hash(nm_span_slice(text, at, size), 0)) != NULL) {
            hide(masking, NM_MAX(at, end), at + size, label);
            end = at + size;
        }
    }
    nm_map_free(&pieces);
    return end > 0;
}

static bool hide_param(struct masking *masking, const struct nm_param *param, bool only_whole)
{
    if (!param->secret || param->value.size < NM_SHORTEST_MASKED)
        return false;
    struct nm_span spellings[SPELLINGS];
    spell(param->value, &masking->arena, spellings);
    bool any = false;
    for (size_t i = 0; i < SPELLINGS; i++) {
        /* A default is public. Its pieces, such as a domain, are bound to show elsewhere. */
        size_t piece = spellings[i].size * NM_SHORTEST_MASKED / param->value.size;
        any |= hide_shared(masking, spellings[i],
                           only_whole || !param->given ? spellings[i].size : piece, param->name);
    }
    return any;
}

static bool hide_values(struct masking *masking, const struct nm_protocol *protocol,
                        bool only_whole)
{
    bool any = false;
    for (size_t i = 0; i < protocol->params.count; i++)
        any |= hide_param(masking, &protocol->params.items[i], only_whole);
    return any;
}

bool nm_shows_secret(struct nm_span bytes, const struct nm_param *param)
{
    struct masking masking = begin(bytes);
    bool shows = hide_param(&masking, param, false);
    nm_arena_free(&masking.arena);
    return shows;
}

bool nm_ends_in_start_of_secret(const struct nm_protocol *protocol, struct nm_span bytes)
{
    enum { FEW = 3 };
    struct nm_arena arena = { 0 };
    bool ends = false;
    for (size_t i = 0; i < protocol->params.count && bytes.size >= FEW; i++) {
        const struct nm_param *param = &protocol->params.items[i];
        if (!param->secret || !param->given)
            continue;
        struct nm_span spellings[SPELLINGS];
        spell(param->value, &arena, spellings);
        for (size_t n = 0; n < SPELLINGS; n++)
            ends |= nm_span_equal_any_case(nm_span_slice(bytes, bytes.size - FEW, FEW),
                                           nm_span_slice(spellings[n], 0, FEW));
    }
    nm_arena_free(&arena);
    return ends;
}

void nm_mask_values(const struct nm_protocol *protocol, struct nm_span bytes, struct nm_buffer *out)
{
    struct masking masking = begin(bytes);
    hide_values(&masking, protocol, false);
    finish(&masking, out);
}

static const char *mask_text(const struct nm_protocol *protocol, const char *text, bool only_whole,
                             struct nm_arena *arena)
{
    struct masking masking = begin(nm_span_of_text(text));
    struct nm_buffer masked = { 0 };
    bool any = hide_values(&masking, protocol, only_whole);
    finish(&masking, &masked);
    text = any ? nm_arena_text(arena, nm_buffer_span(&masked)) : text;
    nm_buffer_free(&masked);
    return text;
}

const char *nm_mask_text(const struct nm_protocol *protocol, const char *text,
                         struct nm_arena *arena)
{
    return mask_text(protocol, text, false, arena);
}

const char *nm_mask_whole_values(const struct nm_protocol *protocol, const char *text,
                                 struct nm_arena *arena)
{
    return mask_text(protocol, text, true, arena);
}

/* A field that holds something else may hold a capture's password, so only its size is told. */
static const char *label_of(struct masking *masking, const struct nm_node *leaf)
{
    const struct nm_type *type = leaf->type;
    bool is_usual = type->derived != NULL;
    for (size_t i = 0; i < type->values.count; i++)
        is_usual |= nm_span_equal(leaf->bytes, nm_constant_sent(&type->values.items[i])->bytes);
    return is_usual ? type->secret
                    : nm_arena_format(&masking->arena, "another %s, of %zu bytes", type->secret,
                                      leaf->bytes.size);
}

/* Inside an encoding, the offset is the encoding's own. */
static void hide_field(struct masking *masking, const struct nm_node *leaf, size_t offset,
                       const char *label)
{
    const struct nm_node *whole = leaf;
    for (const struct nm_node *outer = leaf; outer != NULL; outer = outer->parent)
        whole = outer->type->kind == NM_TRANSFORM ? outer : whole;
    size_t end = offset + nm_node_size(whole);
    if (end > masking->offset)
        hide(masking, NM_MAX(offset, masking->offset) - masking->offset, end - masking->offset,
             label);
}

static void hide_parsed_field(void *masking, struct nm_node *leaf, size_t offset)
{
    if (leaf->type->secret != NULL)
        hide_field(masking, leaf, offset, label_of(masking, leaf));
}

static void hide_sent_field(void *masking, struct nm_node *leaf, size_t offset)
{
    if (leaf->type->secret != NULL)
        hide_field(masking, leaf, offset, leaf->type->secret);
}

void nm_mask_event(const struct nm_protocol *protocol, const struct nm_event *event,
                   const struct nm_node *sent, size_t offset, struct nm_buffer *out)
{
    struct masking masking = begin(event->root != NULL ? event->root->bytes : event->wire);
    if (event->root != NULL)
        nm_node_locate_live(nm_node_clone(&masking.arena, event->root), &masking,
                            hide_parsed_field);
    masking.offset = offset;
    if (sent != NULL)
        nm_node_locate_live(nm_node_clone(&masking.arena, sent), &masking, hide_sent_field);
    hide_values(&masking, protocol, false);
    finish(&masking, out);
}
