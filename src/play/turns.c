#include "play/guard.h"
#include "play/own_address.h"
#include "play/player_parts.h"

static struct nm_span unwrap(struct nm_player *player, struct nm_tunnel *tunnel,
                             struct nm_span wire)
{
    nm_buffer_clear(&player->unwrapped);
    nm_tunnel_unwrap(tunnel, wire, &player->unwrapped);
    return nm_buffer_span(&player->unwrapped);
}

/* For a server that cannot be watched, the description says when a reply is whole. */
static bool is_complete(void *context, struct nm_span reply)
{
    struct nm_player *player = context;
    struct nm_session *probe = &player->probe;
    if (player->progress->tunnel.started) {
        struct nm_tunnel *tunnel = &player->probe_tunnel;
        nm_tunnel_branch(tunnel, &player->progress->tunnel);
        reply = unwrap(player, tunnel, reply);
        bool greeting_is_due = nm_tunnel_is_open(tunnel) && probe->protocol->replies.greets &&
                               player->progress->session.steps == 0;
        if (nm_tunnel_is_waiting(&player->progress->tunnel) && !greeting_is_due)
            return !nm_tunnel_is_waiting(tunnel);
    }
    if (probe->protocol->replies.framing == NM_FRAMING_CHUNKS || reply.size == 0)
        return false;
    nm_session_branch(probe, &player->progress->session);
    nm_session_feed(probe, NM_SERVER, reply);
    if (probe->events.count == 0 || probe->inflows[NM_SERVER].plain.size > 0 ||
        probe->inflows[NM_SERVER].wire.size > 0)
        return false;
    const struct nm_event *last = probe->events.items[probe->events.count - 1];
    const struct nm_event *request = last->previous;
    while (request != NULL && request->from != NM_CLIENT)
        request = request->previous;
    return last->from == NM_SERVER && !last->interim && last->request == request;
}

struct nm_recording *nm_player_recording(const struct nm_player *player)
{
    const struct nm_play_options *options = player->options;
    return options->recording != NULL
               ? nm_recording_of(options->recording, player->connection, options->arena)
               : NULL;
}

/* Bytes that go through a tunnel come here twice: from `inside` it, and as they travel. */
static void record(struct nm_player *player, enum nm_sender sender, struct nm_span bytes,
                   bool inside)
{
    const struct nm_play_options *options = player->options;
    bool wants_inside = options->inside_tls && player->progress->tunnel.started;
    if (options->recording != NULL && inside == wants_inside && (!inside || bytes.size > 0))
        nm_recording_add_at(nm_player_recording(player), options->arena, sender, bytes,
                            ++player->moment);
}

void nm_player_receive(struct nm_player *player, const struct nm_answer *answer)
{
    struct nm_session *session = &player->progress->session;
    struct nm_tunnel *tunnel = &player->progress->tunnel;
    bool datagrams = session->protocol->transport == NM_UDP;
    struct nm_span rest = answer->bytes;
    for (size_t i = 0; i < (datagrams ? answer->datagram_count : rest.size > 0); i++) {
        struct nm_span piece =
            nm_span_slice(rest, 0, datagrams ? answer->datagram_sizes[i] : SIZE_MAX);
        struct nm_span plain = tunnel->started ? unwrap(player, tunnel, piece) : piece;
        record(player, NM_FROM_SERVER, piece, false);
        record(player, NM_FROM_SERVER, plain, true);
        nm_session_feed(session, NM_SERVER, plain);
        rest = nm_span_slice(rest, piece.size, SIZE_MAX);
    }
    player->progress->ended = answer->ended;
    player->is_over |= answer->ends_all;
}

static enum nm_status send_as_it_is(struct nm_player *player, const struct nm_outgoing *outgoing,
                                    bool *delivered, struct nm_error *err)
{
    struct nm_answer answer;
    NM_TRY(nm_target_send(player->target, outgoing, &answer, err));
    *delivered = answer.delivered;
    if (answer.delivered)
        record(player, NM_FROM_CLIENT, outgoing->bytes, false);
    nm_player_receive(player, &answer);
    return NM_OK;
}

/* A handshake that fails ends the session. */
static enum nm_status start_tls(struct nm_player *player, struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    if (player->tls == NULL)
        NM_TRY(nm_tunnel_protocol(player->config.protocol, &player->tls, err));
    nm_tunnel_start(&progress->tunnel, player->tls, nm_rng_next(&player->rng));
    progress->tunnel.session.is_exposed = progress->session.is_exposed;
    struct nm_outgoing flight = { .is_complete = is_complete, .context = player };
    while (!progress->ended && (flight.bytes = nm_tunnel_next_flight(&progress->tunnel)).size > 0) {
        bool delivered;
        NM_TRY(send_as_it_is(player, &flight, &delivered, err));
    }
    progress->ended |= !nm_tunnel_is_open(&progress->tunnel);
    player->tls_has_worked |= !progress->ended;
    return NM_OK;
}

static enum nm_status start_tls_on_connect(struct nm_player *player, struct nm_error *err)
{
    bool spoke_first = player->progress->session.events.count > 0;
    NM_TRY(start_tls(player, err));
    if (player->tls_has_worked)
        return NM_OK;
    const char *alert = nm_tunnel_alert(&player->progress->tunnel);
    if (alert != NULL)
        return nm_fail(err, NM_BAD_SERVER,
                       "the server refused our TLS handshake with the alert %s; we offer TLS 1.3, "
                       "and 1.2 with AEAD suites, and have no client certificate",
                       strrchr(alert, '/') + 1);
    return nm_fail(err, NM_BAD_SERVER, "the server %s; does this port expect TLS on connecting?",
                   spoke_first ? "greeted us in plain text" : "did not complete a TLS handshake");
}

static bool agrees_to_tls(const struct nm_session *session, size_t since)
{
    for (size_t i = since; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if (event->from == NM_SERVER && event->message != NULL && event->message->starts_tls &&
            event->verdict == NM_VERDICT_ACCEPT && !event->interim)
            return true;
    }
    return false;
}

static const struct nm_event *last_reply(const struct nm_session *session, size_t since)
{
    for (size_t i = session->events.count; i-- > since;)
        if (session->events.items[i]->from == NM_SERVER)
            return session->events.items[i];
    return NULL;
}

/* A server that is given a way out may be a proxy, which passes our bytes on. */
static bool leaves_sandbox(const struct nm_target_config *target)
{
    return target->executor == NM_EXECUTOR_CONNECT || target->no_sandbox ||
           target->forwards.count > 0;
}

enum nm_status nm_player_greet(struct nm_player *player, const struct nm_answer *answer,
                               struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    nm_session_reset(&progress->session, nm_rng_next(&player->rng));
    progress->session.is_exposed = leaves_sandbox(&player->config.target);
    nm_judge_reset(&progress->judge);
    progress->turns.count = progress->answered_until = progress->default_answers = 0;
    progress->last_sent = NULL;
    progress->withheld = progress->tunnel.started = false;
    nm_player_receive(player, answer);
    if (player->config.tls || player->config.protocol->over_tls)
        NM_TRY(start_tls_on_connect(player, err));
    progress->greeting = last_reply(&progress->session, 0);
    return NM_OK;
}

static void open_side(struct nm_player *player, enum nm_side_role role)
{
    uint16_t port;
    if (nm_session_port(&player->progress->session, &port))
        nm_target_open_side(player->target, role, port);
}

static enum nm_status transmit(struct nm_player *player, struct nm_outgoing *outgoing,
                               bool *delivered, struct nm_error *err)
{
    record(player, NM_FROM_CLIENT, outgoing->bytes, true);
    if (player->progress->tunnel.started)
        outgoing->bytes = nm_tunnel_wrap(&player->progress->tunnel, outgoing->bytes);
    return send_as_it_is(player, outgoing, delivered, err);
}

/* At a pause, an interim reply is all that comes. */
static bool ends_pause(void *context, struct nm_span reply)
{
    struct nm_player *player = context;
    size_t events = player->progress->session.events.count;
    nm_session_branch(&player->probe, &player->progress->session);
    return is_complete(context, reply) || last_reply(&player->probe, events) != NULL;
}

/* Sends the bytes up to each pause. *sent is SIZE_MAX if the server would hear no more of them. */
static enum nm_status send_to_pauses(struct nm_player *player, const struct nm_encoded *wire,
                                     size_t *sent, bool *delivered, struct nm_error *err)
{
    const struct nm_session *session = &player->progress->session;
    for (size_t i = 0; i < wire->pauses.count && *sent != SIZE_MAX; i++) {
        size_t events = session->events.count;
        struct nm_outgoing part = { .bytes = nm_span_slice(wire->bytes, *sent,
                                                           wire->pauses.items[i] - *sent),
                                    .is_complete = ends_pause,
                                    .context = player };
        NM_TRY(transmit(player, &part, delivered, err));
        const struct nm_event *reply = last_reply(session, events);
        bool is_over = player->progress->ended || (reply != NULL && !reply->interim);
        *sent = is_over ? SIZE_MAX : wire->pauses.items[i];
    }
    return NM_OK;
}

static enum nm_status exchange(struct nm_player *player, const struct nm_encoded *wire,
                               enum nm_side_channel channel, bool last, bool *delivered,
                               struct nm_error *err)
{
    if (channel == NM_CHANNEL_ACCEPTS)
        open_side(player, NM_SIDE_LISTEN);
    if (wire->split_at > 0) {
        struct nm_outgoing start = { .bytes = nm_span_slice(wire->bytes, 0, wire->split_at) };
        NM_TRY(transmit(player, &start, delivered, err));
        if (player->progress->ended)
            return NM_OK;
    }
    size_t sent = wire->split_at;
    NM_TRY(send_to_pauses(player, wire, &sent, delivered, err));
    if (sent == SIZE_MAX)
        return NM_OK;
    struct nm_outgoing rest = {
        .bytes = nm_span_slice(wire->bytes, sent, SIZE_MAX),
        .uses_side = channel == NM_CHANNEL_USES,
        .side_data = wire->upload,
        .is_last = last && player->progress == &player->own && channel != NM_CHANNEL_OPENS,
        .may_skip_hang_up = player->options->may_skip_hang_up,
        .is_complete = is_complete,
        .context = player,
    };
    NM_TRY(transmit(player, &rest, delivered, err));
    if (channel == NM_CHANNEL_OPENS && !player->progress->ended)
        open_side(player, NM_SIDE_CONNECT);
    return NM_OK;
}

enum nm_status nm_player_take_turn(struct nm_player *player, const struct nm_step *step, bool last,
                                   struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    struct nm_session *session = &progress->session;
    uint32_t own_address = nm_target_own_address(player->target);
    if (session->protocol->answers_server)
        NM_TRY(nm_player_attend_to_requests(player, step, err));
    if (progress->ended)
        return NM_OK;
    struct nm_step addressed = *step;
    if (own_address != NM_LOOPBACK && own_address != 0)
        addressed.root = nm_address_put(step->root, own_address, &session->arena);
    if (session->protocol->has_answers)
        nm_player_note_sending(player, step);
    struct nm_encoded wire = nm_session_send(session, &addressed, last);
    last &= !session->protocol->has_answers;
    struct nm_turn turn = { .message = step->message, .first_event = wire.first_event };
    if (session->protocol->has_stand_ins && wire.tree != addressed.root)
        turn.filled_in = wire.tree;
    enum nm_side_channel channel = NM_CHANNEL_NONE;
    if (!nm_may_send(session, wire.first_event, player->config.keep_addresses, own_address)) {
        progress->ended = progress->withheld = true;
        return NM_OK;
    }
    for (size_t i = wire.first_event; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if (i == wire.first_event)
            turn.message = event->message;
        channel = event->message->channel;
        player->held += !event->incomplete || session->protocol->transport == NM_UDP;
    }
    bool may_be_empty = session->protocol->transport == NM_UDP &&
                        step->message->condition == NULL && step->message->answers.count == 0;
    if (!wire.held && (wire.bytes.size > 0 || may_be_empty)) {
        bool delivered;
        NM_TRY(exchange(player, &wire, channel, last, &delivered, err));
        if (delivered && player->config.messages != NULL)
            *player->config.messages += player->held;
        player->held = 0;
        if (!delivered)
            return NM_OK;
        bool goes_on = !progress->ended && (!last || progress != &player->own);
        if (goes_on && !progress->tunnel.started && agrees_to_tls(session, turn.first_event))
            NM_TRY(start_tls(player, err));
    }
    turn.end_event = session->events.count;
    turn.reply = last_reply(session, turn.first_event);
    turn.upload = channel == NM_CHANNEL_USES ? wire.upload : NM_SPAN("");
    turn.ended = progress->ended;
    NM_PUSH(progress->turns, turn);
    return NM_OK;
}

enum nm_status nm_player_leave(struct nm_player *player, enum nm_act act, struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    struct nm_span farewell = nm_buffer_span(&progress->session.held);
    if (progress->ended)
        farewell.size = 0;
    record(player, NM_FROM_CLIENT, farewell, true);
    if (progress->tunnel.started && farewell.size > 0)
        farewell = nm_tunnel_wrap(&progress->tunnel, farewell);
    if (farewell.size > 0)
        record(player, NM_FROM_CLIENT, farewell, false);
    if (farewell.size > 0 && player->config.messages != NULL)
        *player->config.messages += player->held;
    player->held = 0;
    struct nm_recording *recording = nm_player_recording(player);
    if (recording != NULL) {
        recording->left_at = ++player->moment;
        recording->was_reset = act == NM_ACT_RESET;
    }
    struct nm_answer answer;
    NM_TRY(nm_target_act(player->target, act, farewell, &answer, err));
    nm_player_receive(player, &answer);
    return NM_OK;
}

bool nm_player_gives_up(const struct nm_player *player, size_t step, const struct nm_event *reply,
                        const struct nm_step *next)
{
    const struct nm_play_options *options = player->options;
    return reply != NULL && reply->verdict == NM_VERDICT_REJECT &&
           (step + 1 == options->give_up_after ||
            (options->spares_captives && next != NULL && next->message->captive));
}
