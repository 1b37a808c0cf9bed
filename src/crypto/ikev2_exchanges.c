/* Follows the exchanges that make, replace and delete an association. It reads bytes and not trees,
 * since the keys depend on what the peer saw. */
#include "crypto/ikev2_state.h"
#include "crypto/reading.h"
#include "message/session.h"

enum { SA = 33, KEY_EXCHANGE = 34, NONCE = 40, DELETE = 42 };
enum { IKE_SA_INIT = 34, CREATE_CHILD_SA = 36, INFORMATIONAL = 37 };
enum { FIRST_PAYLOAD_AT = 16, FLAGS_AT = 19, RESPONSE_FLAG = 0x20, PROTOCOL_IKE = 1 };

/* Where the first payload of a type starts, in the message or in its opened Encrypted payload; or
 * 0. */
static size_t find_payload(struct nm_span message, uint64_t wanted)
{
    if (message.size < NM_IKE_HEADER_SIZE)
        return 0;
    struct nm_cursor cursor = { message, NM_IKE_HEADER_SIZE };
    uint64_t type = message.bytes[FIRST_PAYLOAD_AT];
    while (type != 0 && nm_cursor_left(&cursor) >= NM_IKEV2_PAYLOAD_HEADER_SIZE) {
        if (type == wanted)
            return cursor.at;
        uint64_t next = nm_take_number(&cursor, 1);
        nm_take(&cursor, 1); /* critical */
        size_t size = nm_take_number(&cursor, 2) - NM_IKEV2_PAYLOAD_HEADER_SIZE;
        if (type != NM_IKEV2_ENCRYPTED)
            nm_take(&cursor, size);
        type = next;
    }
    return 0;
}

size_t nm_ikev2_find_encrypted(struct nm_span message)
{
    return find_payload(message, NM_IKEV2_ENCRYPTED);
}

/* Of a payload or a proposal, which start alike. */
static struct nm_cursor take_body(struct nm_cursor cursor)
{
    nm_take(&cursor, 2);
    size_t size = nm_take_number(&cursor, 2) - NM_IKEV2_PAYLOAD_HEADER_SIZE;
    return nm_cursor_over(nm_take(&cursor, size));
}

static struct nm_cursor payload_body(struct nm_span message, uint64_t type)
{
    size_t at = find_payload(message, type);
    return take_body((struct nm_cursor){ message, at != 0 ? at : message.size });
}

struct proposal {
    uint64_t number, protocol;
    struct nm_span spi, transforms;
};

/* The one with this number, or with 0 the first. */
static struct proposal find_proposal(struct nm_span message, uint64_t number)
{
    struct nm_cursor proposals = payload_body(message, SA);
    while (nm_cursor_left(&proposals) > 0) {
        struct nm_cursor body = take_body(proposals);
        nm_take(&proposals, NM_IKEV2_PAYLOAD_HEADER_SIZE + body.span.size);
        struct proposal proposal = { .number = nm_take_number(&body, 1) };
        proposal.protocol = nm_take_number(&body, 1);
        size_t spi_size = nm_take_number(&body, 1);
        nm_take(&body, 1); /* number of transforms */
        proposal.spi = nm_take(&body, spi_size);
        proposal.transforms = nm_cursor_rest(&body);
        if (number == 0 || proposal.number == number)
            return proposal;
    }
    return (struct proposal){ 0 };
}

/* Completes an association that has its SPIs, from the exchange that made it. */
static void agree(const struct nm_hook_context *context, const struct nm_ikev2_association *old,
                  struct nm_span response, struct nm_ikev2_association *association)
{
    enum { GROUP_AND_RESERVED_SIZE = 4 };
    const struct nm_ikev2_state *state = context->state;
    const struct nm_span messages[] = {
        [NM_CLIENT] = state->latest_request, [NM_SERVER] = response
    };
    struct nm_span values[2];
    for (size_t party = 0; party < 2; party++) {
        association->nonces[party] = payload_body(messages[party], NONCE).span;
        values[party] = nm_span_slice(payload_body(messages[party], KEY_EXCHANGE).span,
                                      GROUP_AND_RESERVED_SIZE, SIZE_MAX);
    }
    association->suite = nm_ikev2_read_suite(find_proposal(response, 0).transforms);
    nm_ikev2_derive_keys(context, old, values, association);
}

struct nm_ikev2_association *nm_ikev2_association_of(struct nm_ikev2_state *state,
                                                     struct nm_span spis)
{
    struct nm_span successor = state->successor.spis[NM_CLIENT];
    return successor.size > 0 && nm_span_starts_with(spis, successor) ? &state->successor
                                                                      : &state->current;
}

static void see_request(struct nm_ikev2_state *state, const struct nm_ike_header *header,
                        struct nm_span message)
{
    struct nm_span spi = nm_span_slice(header->cookies, 0, NM_IKEV2_SPI_SIZE);
    state->latest_request = message;
    if (header->exchange == IKE_SA_INIT && !nm_span_equal(spi, state->current.spis[NM_CLIENT])) {
        state->current = (struct nm_ikev2_association){ .spis[NM_CLIENT] = spi };
        state->successor = (struct nm_ikev2_association){ 0 };
    }
    /* A responder waits for the right number, whatever else comes. */
    struct nm_ikev2_association *association = nm_ikev2_association_of(state, header->cookies);
    struct nm_cursor id = nm_cursor_over(header->message_id);
    if (nm_take_number(&id, 4) == association->next_id)
        association->next_id++;
}

static void see_response(const struct nm_hook_context *context, const struct nm_ike_header *header,
                         struct nm_span message)
{
    struct nm_ikev2_state *state = context->state;
    struct nm_ikev2_association *current = &state->current;
    struct proposal chosen = find_proposal(message, 0);
    if (header->exchange == IKE_SA_INIT && chosen.protocol == PROTOCOL_IKE &&
        current->spis[NM_SERVER].size == 0) {
        state->opening = state->latest_request;
        current->spis[NM_SERVER] = nm_span_slice(header->cookies, NM_IKEV2_SPI_SIZE, SIZE_MAX);
        agree(context, NULL, message, current);
    } else if (header->exchange == CREATE_CHILD_SA && chosen.protocol == PROTOCOL_IKE) {
        struct nm_ikev2_association successor = {
            .spis = { find_proposal(state->latest_request, chosen.number).spi, chosen.spi },
        };
        *current = *nm_ikev2_association_of(state, header->cookies);
        agree(context, current, message, &successor);
        state->successor = successor;
    } else if (header->exchange == INFORMATIONAL && state->successor.spis[NM_CLIENT].size > 0 &&
               nm_ikev2_association_of(state, header->cookies) == current) {
        struct nm_cursor deletion = payload_body(state->latest_request, DELETE);
        if (nm_take_number(&deletion, 1) != PROTOCOL_IKE)
            return;
        *current = state->successor;
        state->successor = (struct nm_ikev2_association){ 0 };
    }
}

void nm_ikev2_observe(const struct nm_hook_context *context, const struct nm_event *event)
{
    struct nm_ikev2_state *state = context->state;
    struct nm_span message = event->root->bytes;
    struct nm_ike_header header;
    if (!nm_ike_read_header(message, &header))
        return;
    bool is_response = (message.bytes[FLAGS_AT] & RESPONSE_FLAG) != 0;
    if (event->from == NM_CLIENT && !is_response) {
        state->latest_wire = event->wire;
        see_request(state, &header, message);
    } else if (event->from == NM_SERVER && is_response) {
        see_response(context, &header, message);
    }
}
