/* Which message some bytes are. */
#include "message/parser.h"

struct search {
    struct nm_arena *arena;
    const struct nm_scope *past;
    const struct nm_state *state;
    const struct nm_message *hint;
    struct nm_span bytes;
    bool whole, opaque, short_of_keys;
    int score;
    struct nm_parsed best; /* its root is NULL until a rival forces it to be parsed */
};

static bool has_field(const struct nm_node *root, const struct nm_name *name)
{
    for (const struct nm_node *node = root; node != NULL;
         node = (nm_type_holds(node->type, name) ? nm_node_walk : nm_node_skip)(root, node))
        if (nm_type_is(node->type, name) && !node->missing)
            return true;
    return false;
}

static bool is_allowed(const struct search *search, const struct nm_message *message)
{
    return search->state->next[message->index] != NM_NO_STATE;
}

/* Among messages whose keys match equally well. Each test outweighs all those after it. */
static size_t points(const struct search *search, const struct nm_message *message, size_t fields,
                     bool flawed, bool starved)
{
    size_t sum = fields * 2 + (search->opaque && message->sealed);
    sum = sum * 2 + is_allowed(search, message);
    sum = sum * 2 + !flawed;
    sum = sum * 2 + (message == search->hint);
    return sum * 2 + starved;
}

static size_t rank(const struct search *search, const struct nm_parsed *parsed)
{
    size_t fields = 0;
    for (size_t i = 0; i < parsed->message->with.count; i++)
        fields += has_field(parsed->root, parsed->message->with.items[i]);
    return points(search, parsed->message, fields, parsed->root->flawed, parsed->starved);
}

/* A field that a sound parse had room for, and did not find, is not in the bytes. */
static size_t most_fields(const struct nm_node *parsed, const struct nm_message *rival)
{
    size_t fields = 0;
    for (size_t i = 0; i < rival->with.count; i++) {
        const struct nm_name *name = rival->with.items[i];
        fields += parsed->flawed || !nm_type_holds(parsed->type, name) || has_field(parsed, name);
    }
    return fields;
}

static struct nm_parsed parse_as(const struct search *search, const struct nm_message *message)
{
    struct nm_parsed parsed =
        nm_parse_in(search->arena, search->past, message->type, search->bytes, search->whole);
    parsed.message = message;
    return parsed;
}

static void consider(struct search *search, const struct nm_message *message)
{
    if ((search->state->captive || message->captive) && !is_allowed(search, message))
        return;
    int score = nm_match_message_keys(search->arena, search->past, message->type, search->bytes,
                                      &search->short_of_keys);
    if (score > search->score) {
        search->score = score;
        search->best = (struct nm_parsed){ .message = message };
    } else if (score == search->score && score != NM_KEYS_DIFFER) {
        if (search->best.root == NULL)
            search->best = parse_as(search, search->best.message);
        size_t to_beat = rank(search, &search->best);
        if (points(search, message, most_fields(search->best.root, message), false, false) <=
            to_beat)
            return;
        struct nm_parsed rival = parse_as(search, message);
        if (rank(search, &rival) > to_beat)
            search->best = rival;
    }
}

static struct nm_parsed recognise(struct nm_arena *arena, const struct nm_scope *past,
                                  const struct nm_protocol *protocol, size_t state,
                                  const struct nm_message *hint, struct nm_span bytes, bool whole,
                                  bool opaque)
{
    struct search search = { .arena = arena,
                             .past = past,
                             .state = &protocol->states[state],
                             .hint = hint,
                             .bytes = bytes,
                             .whole = whole,
                             .opaque = opaque,
                             .score = NM_KEYS_DIFFER,
                             .best.message = protocol->unknown };
    const struct nm_message_list *lists[] = { &protocol->index->by_word[nm_index_bucket(bytes)],
                                              &protocol->index->others };
    if (hint != NULL && hint != protocol->unknown)
        consider(&search, hint);
    for (size_t list = 0; list < NM_COUNT(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            if (lists[list]->items[i] != hint)
                consider(&search, lists[list]->items[i]);

    struct nm_parsed parsed =
        search.best.root != NULL ? search.best : parse_as(&search, search.best.message);
    if (parsed.root->bytes.size == 0 && bytes.size > 0) {
        search.whole = parsed.starved || parsed.message == protocol->unknown;
        parsed = parse_as(&search, parsed.starved ? parsed.message : protocol->unknown);
    }
    if (parsed.root->bytes.size == 0 && bytes.size > 0) {
        search.whole = true;
        parsed = parse_as(&search, protocol->unknown);
    }
    parsed.starved |= parsed.message == protocol->unknown && search.short_of_keys;
    return parsed;
}

struct nm_parsed nm_parse_message(struct nm_arena *arena, const struct nm_protocol *protocol,
                                  size_t state, const struct nm_message *hint, struct nm_span bytes,
                                  bool whole)
{
    return recognise(arena, NULL, protocol, state, hint, bytes, whole, false);
}

struct nm_parsed nm_parse_message_after(const struct nm_scope *past,
                                        const struct nm_protocol *protocol, size_t state,
                                        const struct nm_message *hint, struct nm_span bytes,
                                        bool whole)
{
    return recognise(past->arena, past, protocol, state, hint, bytes, whole, false);
}

struct nm_parsed nm_parse_opaque_message(const struct nm_scope *past,
                                         const struct nm_protocol *protocol, size_t state,
                                         struct nm_span bytes)
{
    return recognise(past->arena, past, protocol, state, NULL, bytes, true, true);
}
