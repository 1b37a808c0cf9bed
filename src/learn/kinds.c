/* Groups the requests into the description's messages, and finds what each does. */
#include "learn/study.h"

#include "base/rng.h"
#include "base/text.h"
#include "formats/port_mention.h"
#include "learn/dissected.h"
#include "learn/names.h"
#include "learn/nesting.h"

#include <ctype.h>

enum { MOST_KINDS = 200, MOST_SHAPES = 12 /* of one type */, ANNOUNCEMENT_REACH = 4 };

struct grouping {
    struct nm_study *study;
    struct nm_map places; /* from a request's identity to its kind, plus 1 */
    struct nm_map firsts,
        shapes; /* from a type to its first kind, plus 1; and to how many it has */
    struct nm_map names;
};

static const struct nm_part *key_part(const struct nm_exchange *exchange)
{
    for (size_t i = 0; i < exchange->marks.count; i++) {
        const struct nm_part *part = &exchange->marks.items[i];
        if (part->role == NM_ROLE_KEYWORD || part->role == NM_ROLE_KIND)
            return part;
    }
    return NULL;
}

static const char *type_name(struct nm_arena *arena, struct nm_span key)
{
    struct nm_buffer digits = { 0 };
    nm_text_hex(&digits, key);
    const char *name = nm_arena_format(arena, "type_%s", nm_buffer_text(&digits));
    nm_buffer_free(&digits);
    return name;
}

/* Requests that give the same name here are of one type. */
static const char *identity(struct nm_study *study, const struct nm_exchange *exchange)
{
    struct nm_arena *arena = &study->arena;
    const struct nm_request *request = &exchange->request;
    if (request->shape == NM_SHAPE_BLOCK)
        return exchange[-1].kind ? nm_arena_format(arena, "%s_body", exchange[-1].kind->name)
                                 : NULL;
    if (request->is_opening)
        return "opening";
    struct nm_span items = request->body;
    struct nm_span first;
    if (request->shape == NM_SHAPE_COUNTED &&
        nm_take_sized_item(&items, study->framing[NM_FROM_CLIENT].line_end, &first))
        return nm_name_from(arena, first, "request_");
    const struct nm_part *key = key_part(exchange);
    if (key == NULL)
        return request->shape == NM_SHAPE_LINE ? "other_line" : "request";
    if (key->role == NM_ROLE_KIND)
        return type_name(arena, key->bytes);
    return nm_name_from(arena, key->bytes, "");
}

static struct nm_request_kind *new_kind(struct grouping *grouping,
                                        const struct nm_exchange *exchange, const char *name)
{
    struct nm_study *study = grouping->study;
    const struct nm_part *key = key_part(exchange);
    struct nm_span meaning = key != NULL && key->role == NM_ROLE_KIND
                                 ? nm_dissected_meaning(exchange, key->bytes.bytes)
                                 : NM_SPAN("");
    if (meaning.size > 0 && !exchange->request.is_opening)
        name = nm_name_from(&study->arena, meaning, "");
    struct nm_request_kind *kind = NM_NEW(&study->arena, struct nm_request_kind, 1);
    kind->name = nm_name_take(&study->arena, &grouping->names,
                              nm_name_declarable(&study->arena, name, "command"));
    NM_ARENA_PUSH(&study->arena, study->kinds, kind);
    return kind;
}

/* Openings have no type to go by, and are told apart by their parts. */
static uint64_t shape_of(const struct nm_exchange *exchange)
{
    return exchange->request.is_opening ? nm_nest_shape(&exchange->parts) : exchange->shape;
}

static void join_kind(struct grouping *grouping, struct nm_exchange *exchange)
{
    struct nm_study *study = grouping->study;
    const char *name = identity(study, exchange);
    if (name == NULL)
        return;
    bool is_line = exchange->request.shape == NM_SHAPE_LINE;
    uint64_t type =
        nm_span_hash(nm_span_of_text(name), is_line ? NM_SHAPE_SIZED : exchange->request.shape);
    uint64_t *place = nm_map_at(&grouping->places, nm_mix(type, shape_of(exchange)));
    uint64_t *first = nm_map_at(&grouping->firsts, type);
    if (*place == 0) {
        /* A request past the limits is read as one of its type, and teaches no fields. */
        if (study->kinds.count == MOST_KINDS ||
            ++*nm_map_at(&grouping->shapes, type) > MOST_SHAPES) {
            exchange->kind = *first == 0 ? NULL : study->kinds.items[*first - 1];
            return;
        }
        struct nm_request_kind *kind = new_kind(grouping, exchange, name);
        *place = study->kinds.count;
        *first = *first == 0 ? *place : *first;
        kind->first_of_type = study->kinds.items[*first - 1];
    }
    exchange->kind = study->kinds.items[*place - 1];
    NM_ARENA_PUSH(&study->arena, exchange->kind->examples, exchange);
    if (exchange->request.shape == NM_SHAPE_BLOCK)
        exchange[-1].kind->block = exchange->kind;
}

/* Of messages that fit equally well the first is taken, so the most detailed goes first. */
static void order_shapes(struct nm_study *study)
{
    struct nm_request_kind **kinds = study->kinds.items;
    for (size_t i = 0; i < study->kinds.count; i++)
        for (size_t later = i + 1; later < study->kinds.count; later++)
            if (kinds[later]->first_of_type == kinds[i]->first_of_type &&
                nm_nest_detail(&kinds[later]->examples.items[0]->parts) >
                    nm_nest_detail(&kinds[i]->examples.items[0]->parts)) {
                struct nm_request_kind *coarser = kinds[i];
                kinds[i] = kinds[later];
                kinds[later] = coarser;
            }
}

/* The live server's silence is no refusal where the capture shows it too, or where the session goes
 * on. Nor is it where the server, which need not wait for the client, has said its part already. */
static void find_live_silence(const struct nm_dialogue *dialogue)
{
    size_t last_answered = 0;
    for (size_t i = 1; i < dialogue->exchanges.count; i++)
        if (dialogue->exchanges.items[i].again[0].size +
                dialogue->exchanges.items[i].again[1].size >
            0)
            last_answered = i;
    size_t recorded = 0;
    size_t live = 0;
    for (size_t i = 0; i < dialogue->exchanges.count; i++) {
        const struct nm_exchange *exchange = &dialogue->exchanges.items[i];
        size_t answer = NM_MAX(exchange->again[0].size, exchange->again[1].size);
        recorded += exchange->reply.size;
        live += answer;
        bool as_recorded = dialogue->has_replies && (exchange->reply.size == 0 ||
                                                     live >= recorded - exchange->reply.size / 8);
        if (exchange->kind != NULL && answer == 0 && (i < last_answered || as_recorded))
            exchange->kind->silent = true;
    }
}

static bool is_ever_answered(const struct nm_request_kind *kind)
{
    for (size_t i = 0; i < kind->examples.count; i++)
        if (nm_best_reply(kind->examples.items[i]).size > 0)
            return true;
    return false;
}

/* A request that was written together with the next shows nothing: the client did not wait. */
static void find_recorded_silence(const struct nm_dialogue *dialogue)
{
    for (size_t i = 1; i < dialogue->exchanges.count; i++) {
        const struct nm_exchange *exchange = &dialogue->exchanges.items[i];
        bool stands_alone =
            i + 1 == dialogue->exchanges.count || exchange[1].place != exchange->place;
        if (exchange->kind != NULL && !exchange->kind->silent && exchange->reply.size == 0 &&
            stands_alone)
            exchange->kind->silent = !is_ever_answered(exchange->kind);
    }
}

/* The port as an expression over the text's runs of digits, counted from its end. */
static const char *port_expression(struct nm_arena *arena, const char *subject, struct nm_span text,
                                   const struct nm_port_mention *mention)
{
    size_t runs = 0;
    for (size_t i = mention->at; i < text.size; i++)
        runs += isdigit(text.bytes[i]) && (i == mention->at || !isdigit(text.bytes[i - 1]));
    if (mention->form == NM_PORT_DECIMAL)
        return nm_arena_format(arena, "number(%s, -%zu)", subject, runs);
    return nm_arena_format(arena, "number(%s, -%zu) * 256 + number(%s, -%zu)", subject, runs,
                           subject, runs - 1);
}

/* The last request that began before this many chunks had passed; 0 for none. */
static size_t request_before(const struct nm_dialogue *dialogue, size_t chunks)
{
    size_t index = dialogue->exchanges.count - 1;
    while (index > 0 && dialogue->exchanges.items[index].place >= chunks)
        index--;
    return index;
}

static void announce(struct nm_study *study, struct nm_request_kind *kind, bool we_connect,
                     struct nm_span text, const struct nm_port_mention *mention)
{
    kind->announces_own_port = !we_connect;
    kind->port_option = nm_arena_format(
        &study->arena, "%s port (%s)", we_connect ? "opens" : "accepts",
        port_expression(&study->arena, we_connect ? "reply" : "message", text, mention));
}

static void study_side(struct nm_study *study, const struct nm_dialogue *dialogue,
                       const struct nm_side_connection *side)
{
    bool we_connect = side->opener == NM_FROM_CLIENT;
    size_t last = request_before(dialogue, side->opened_after);
    for (size_t i = last; i > 0 && last - i < ANNOUNCEMENT_REACH; i--) {
        const struct nm_exchange *exchange = &dialogue->exchanges.items[i];
        struct nm_span text = we_connect ? exchange->reply : exchange->request.bytes;
        struct nm_port_mention mention;
        if (exchange->kind == NULL || !nm_find_port_mention(text, side->port, &mention))
            continue;
        announce(study, exchange->kind, we_connect, text, &mention);

        size_t user = request_before(dialogue, side->used_after);
        struct nm_request_kind *kind = dialogue->exchanges.items[user].kind;
        if (user > i && kind != NULL) {
            kind->transfers = true;
            kind->upload = side->from_client.size > 0 ? side->from_client : kind->upload;
        }
        return;
    }
}

/* A seed shows no second connection, but may give the server an address to call. */
static void guess_sides(struct nm_study *study, const struct nm_dialogue *dialogue)
{
    for (size_t i = 1; i + 1 < dialogue->exchanges.count; i++) {
        const struct nm_exchange *exchange = &dialogue->exchanges.items[i];
        struct nm_request_kind *next = exchange[1].kind;
        struct nm_span text = exchange->request.bytes;
        struct nm_port_mention mention;
        uint16_t port;
        if (exchange->kind == NULL || next == NULL || !nm_find_loopback_port(text, &port) ||
            !nm_find_port_mention(text, port, &mention))
            continue;
        announce(study, exchange->kind, false, text, &mention);
        next->transfers = true;
    }
}

void nm_study_kinds(struct nm_study *study)
{
    struct grouping grouping = { .study = study };

    for (size_t i = 0; i < study->requests.count; i++)
        join_kind(&grouping, study->requests.items[i]);
    nm_map_free(&grouping.places);
    nm_map_free(&grouping.firsts);
    nm_map_free(&grouping.shapes);
    nm_map_free(&grouping.names);
    order_shapes(study);

    for (size_t d = 0; d < study->dialogues.count; d++) {
        const struct nm_dialogue *dialogue = &study->dialogues.items[d];
        struct nm_request_kind *last =
            dialogue->exchanges.items[dialogue->exchanges.count - 1].kind;
        if (dialogue->starts_tls && last != NULL)
            last->starts_tls = true;
        if (dialogue->replay_count > 0)
            find_live_silence(dialogue);
        else if (dialogue->has_replies)
            find_recorded_silence(dialogue);
        for (size_t i = 0; i < dialogue->recording->sides.count; i++)
            study_side(study, dialogue, &dialogue->recording->sides.items[i]);
        if (!dialogue->has_replies)
            guess_sides(study, dialogue);
    }
}
