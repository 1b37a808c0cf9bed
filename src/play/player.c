#include "play/player.h"

#include "base/clock.h"
#include "crypto/tls.h"
#include "executor/heap_link.h"
#include "play/endings.h"
#include "play/guard.h"
#include "play/own_address.h"
#include "play/snapshots.h"
#include "protocol/compile.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct nm_player {
    struct nm_player_config config;
    struct nm_target *target;
    struct nm_rng rng;
    struct nm_snapshots snapshots;
    struct nm_play_state own;
    struct nm_play_state *progress; /* of the open session: `own`, or a slot's while saving */
    struct nm_session probe;
    struct nm_tunnel probe_tunnel;
    struct nm_protocol *tls; /* the tunnels' description, once one is needed */
    bool tls_has_worked;
    struct nm_buffer unwrapped; /* what an answer carried through the tunnel */
    const struct nm_play_options *options;
    uint64_t unsavable; /* the key of a prefix that the target would not save */
    size_t held;        /* messages that wait for the step that they are joined with */
    NM_ARRAY(uint32_t) carried_features; /* new ones, from a saving that failed */
    struct nm_endings endings;
};

enum { PROBE_HIT_COST = 2 }; /* microseconds, for a trap */

static const struct nm_play_options no_options;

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

enum nm_status nm_player_open(const struct nm_player_config *config, struct nm_player **out,
                              struct nm_error *err)
{
    if (config->tls && config->protocol->transport != NM_TCP)
        return nm_fail(err, NM_BAD_INPUT, "--tls needs a protocol that runs over TCP");
    struct nm_player *player = nm_alloc(1, sizeof *player);
    player->config = *config;
    player->rng.state = config->seed;
    player->progress = &player->own;
    nm_play_state_init(&player->own, config->protocol);
    nm_session_init(&player->probe, config->protocol, 0);

    struct nm_target_config *target = &player->config.target;
    target->transport = config->protocol->transport;
    target->usual_port = config->protocol->port;
    enum nm_status status = nm_target_open(target, &player->target, err);
    if (status != NM_OK) {
        player->target = NULL;
        nm_player_close(player);
        return status;
    }
    nm_snapshots_init(&player->snapshots, config->protocol, nm_target_slots(player->target));
    *out = player;
    return NM_OK;
}

void nm_player_close(struct nm_player *player)
{
    if (player == NULL)
        return;
    if (player->target != NULL)
        nm_target_close(player->target);
    nm_snapshots_free(&player->snapshots);
    nm_play_state_free(&player->own);
    nm_session_free(&player->probe);
    nm_tunnel_free(&player->probe_tunnel);
    nm_protocol_free(player->tls);
    nm_buffer_free(&player->unwrapped);
    free(player->carried_features.items);
    nm_endings_free(&player->endings);
    free(player);
}

void nm_player_change_protocol(struct nm_player *player, const struct nm_protocol *protocol)
{
    nm_play_state_free(&player->own);
    nm_session_free(&player->probe);
    player->config.protocol = protocol;
    player->own = (struct nm_play_state){ 0 };
    nm_play_state_init(&player->own, protocol);
    nm_session_init(&player->probe, protocol, 0);
}

struct nm_target *nm_player_target(const struct nm_player *player)
{
    return player->target;
}

/* Bytes that go through a tunnel come here twice: from `inside` it, and as they travel. */
static void record(const struct nm_player *player, enum nm_sender sender, struct nm_span bytes,
                   bool inside)
{
    const struct nm_play_options *options = player->options;
    bool wants_inside = options->inside_tls && player->progress->tunnel.started;
    if (options->recording != NULL && inside == wants_inside && (!inside || bytes.size > 0))
        nm_recording_add(options->recording, options->arena, sender, bytes);
}

static void receive(struct nm_player *player, const struct nm_answer *answer)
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
}

static enum nm_status send_as_it_is(struct nm_player *player, const struct nm_outgoing *outgoing,
                                    bool *delivered, struct nm_error *err)
{
    struct nm_answer answer;
    NM_TRY(nm_target_send(player->target, outgoing, &answer, err));
    *delivered = answer.delivered;
    if (answer.delivered)
        record(player, NM_FROM_CLIENT, outgoing->bytes, false);
    receive(player, &answer);
    return NM_OK;
}

/* A handshake that fails ends the session. */
static enum nm_status start_tls(struct nm_player *player, struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    if (player->tls == NULL)
        NM_TRY(nm_tunnel_protocol(&player->tls, err));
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

static enum nm_status log_keys(const struct nm_player *player, struct nm_error *err)
{
    const struct nm_play_state *progress = player->progress;
    const char *path = player->config.key_log;
    struct nm_buffer lines = { 0 };
    nm_tls_write_key_log(&progress->session, &lines);
    if (progress->tunnel.started)
        nm_tls_write_key_log(&progress->tunnel.session, &lines);
    if (lines.size == 0)
        return NM_OK;
    enum nm_status status = NM_OK;
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || !nm_write_all(fd, nm_buffer_span(&lines)))
        status = nm_fail_errno(err, errno, "writing to SSLKEYLOGFILE, %s", path);
    if (fd >= 0)
        close(fd);
    nm_buffer_free(&lines);
    return status;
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

static enum nm_status begin(struct nm_player *player, struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    nm_session_reset(&progress->session, nm_rng_next(&player->rng));
    progress->session.is_exposed = leaves_sandbox(&player->config.target);
    nm_judge_reset(&progress->judge);
    progress->turns.count = 0;
    progress->withheld = progress->tunnel.started = false;
    struct nm_answer answer;
    NM_TRY(nm_target_begin(player->target, &answer, err));
    receive(player, &answer);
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
        .is_complete = is_complete,
        .context = player,
    };
    NM_TRY(transmit(player, &rest, delivered, err));
    if (channel == NM_CHANNEL_OPENS && !player->progress->ended)
        open_side(player, NM_SIDE_CONNECT);
    return NM_OK;
}

static enum nm_status take_turn(struct nm_player *player, const struct nm_step *step, bool last,
                                struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    struct nm_session *session = &progress->session;
    uint32_t own_address = nm_target_own_address(player->target);
    struct nm_step addressed = *step;
    if (own_address != NM_LOOPBACK && own_address != 0)
        addressed.root = nm_address_put(step->root, own_address, &session->arena);
    struct nm_encoded wire = nm_session_send(session, &addressed, last);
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
    bool may_be_empty = session->protocol->transport == NM_UDP && step->message->condition == NULL;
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

/* Sends the steps from where the session stands, up to `end`. */
static enum nm_status advance(struct nm_player *player, const struct nm_case *test, size_t end,
                              struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    player->held = 0;
    for (size_t at = progress->turns.count; at < end && !progress->ended; at++) {
        const struct nm_probing *probing = player->options->probing;
        if (probing != NULL && at >= probing->from_step)
            nm_target_probe(player->target, probing, at);
        NM_TRY(take_turn(player, &test->steps.items[at], at + 1 == end, err));
        if (progress->turns.count <= at)
            break;
        const struct nm_event *reply = progress->turns.items[at].reply;
        bool needs_this = player->options->spares_captives && at + 1 < end &&
                          test->steps.items[at + 1].message->captive;
        if (reply != NULL && reply->verdict == NM_VERDICT_REJECT &&
            (at + 1 == player->options->give_up_after || needs_this))
            break;
    }
    return NM_OK;
}

/* Opens a session from the slot, or from the start when there is none or the target lost it. */
static enum nm_status start_from(struct nm_player *player, struct nm_snapshot **slot,
                                 struct nm_error *err)
{
    bool resumed = false;
    if (*slot != NULL)
        NM_TRY(nm_target_resume(player->target, (size_t)(*slot - player->snapshots.slots), &resumed,
                                err));
    if (resumed) {
        nm_play_state_branch(player->progress, &(*slot)->progress);
        return NM_OK;
    }
    if (*slot != NULL)
        nm_snapshots_forget(&player->snapshots, *slot);
    *slot = NULL;
    return begin(player, err);
}

/* A fault here comes again when the whole case is played, but new code is reported only once. */
static enum nm_status abandon_saving(struct nm_player *player, uint64_t key, struct nm_error *err)
{
    player->unsavable = key;
    struct nm_result result;
    NM_TRY(nm_target_end(player->target, &result, err));
    for (size_t i = 0; i < result.new_feature_count; i++)
        NM_PUSH(player->carried_features, result.new_features[i]);
    return NM_OK;
}

static enum nm_status save(struct nm_player *player, const struct nm_case *test, size_t prefix,
                           struct nm_snapshot **slot, struct nm_error *err)
{
    uint64_t key = nm_case_key(test, prefix);
    struct nm_snapshot *vacant =
        key == player->unsavable ? NULL : nm_snapshots_vacate(&player->snapshots, *slot);
    if (vacant == NULL)
        return NM_OK;
    player->progress = &vacant->progress;
    NM_TRY(start_from(player, slot, err));
    NM_TRY(advance(player, test, prefix, err));
    bool saved = false;
    if (!vacant->progress.ended && vacant->progress.turns.count == prefix)
        NM_TRY(nm_target_save(player->target, (size_t)(vacant - player->snapshots.slots), &saved,
                              err));
    if (!saved)
        return abandon_saving(player, key, err);
    nm_judge_until(&vacant->progress.judge, &vacant->progress.session, SIZE_MAX);
    vacant->key = key;
    vacant->parent = *slot;
    vacant->last_used = ++player->snapshots.uses;
    *slot = vacant;
    return NM_OK;
}

/* Gives the best slot to start from, or NULL. */
static enum nm_status find_or_save(struct nm_player *player, const struct nm_case *test,
                                   const struct nm_play_options *options, struct nm_snapshot **slot,
                                   struct nm_error *err)
{
    *slot = NULL;
    if (player->snapshots.count == 0 || options->recording != NULL)
        return NM_OK;
    size_t prefix = NM_MIN(options->prefix, test->steps.count);
    while (prefix > 0 && test->steps.items[prefix - 1].delivery == NM_DELIVER_JOINED)
        prefix--;
    *slot = nm_snapshots_find(&player->snapshots, test, prefix);
    if (prefix == 0 || options->once || (*slot != NULL && (*slot)->progress.turns.count == prefix))
        return NM_OK;
    player->options = &no_options;
    return save(player, test, prefix, slot, err);
}

enum nm_status nm_player_prepare(struct nm_player *player, const struct nm_case *test,
                                 size_t prefix, struct nm_error *err)
{
    struct nm_snapshot *slot;
    return find_or_save(player, test, &(struct nm_play_options){ .prefix = prefix }, &slot, err);
}

static void add_carried_features(struct nm_player *player, struct nm_result *result)
{
    if (player->carried_features.count == 0)
        return;
    for (size_t i = 0; i < result->new_feature_count; i++)
        NM_PUSH(player->carried_features, result->new_features[i]);
    result->new_features = player->carried_features.items;
    result->new_feature_count = player->carried_features.count;
    player->carried_features.count = 0;
}

static void judge_what_arrived(struct nm_play_state *progress)
{
    size_t end =
        progress->turns.count ? progress->turns.items[progress->turns.count - 1].end_event : 0;
    const struct nm_session *session = &progress->session;
    while (end < session->events.count && session->events.items[end]->from == NM_SERVER)
        end++;
    nm_judge_until(&progress->judge, session, end);
}

static enum nm_status play(struct nm_player *player, const struct nm_case *test,
                           const struct nm_play_options *options, struct nm_run *run,
                           struct nm_error *err)
{
    if (options == NULL)
        options = &no_options;
    struct nm_snapshot *slot;
    NM_TRY(find_or_save(player, test, options, &slot, err));
    if (options->recording != NULL) {
        const struct nm_protocol *protocol = player->config.protocol;
        *options->recording = (struct nm_recording){
            .transport = protocol->transport,
            .server_port = protocol->port ? protocol->port : nm_target_port(player->target),
        };
    }
    struct nm_play_state *progress = player->progress = &player->own;
    player->options = options;
    if (options->heap != NULL && nm_target_heap(player->target) != NULL)
        nm_target_heap(player->target)->request = *options->heap;
    if (options->seed != 0)
        player->rng.state = options->seed;
    uint64_t began = player->config.times_cost ? nm_clock_nanoseconds() : 0;
    NM_TRY(start_from(player, &slot, err));
    *run = (struct nm_run){ .session = &progress->session, .resumed_at = progress->turns.count };
    NM_TRY(advance(player, test, test->steps.count, err));
    nm_session_flush(&progress->session);
    NM_TRY(nm_target_end(player->target, &run->result, err));
    add_carried_features(player, &run->result);
    judge_what_arrived(progress);
    run->result.cost += PROBE_HIT_COST * run->result.compared.operand_count;
    if (player->config.times_cost)
        run->result.cost = (nm_clock_nanoseconds() - began) / 1000 + 1;
    run->judge = &progress->judge;
    run->greeting = progress->greeting;
    run->turns = progress->turns.items;
    run->turn_count = progress->turns.count;
    run->withheld = progress->withheld;
    return options->recording != NULL && player->config.key_log != NULL ? log_keys(player, err)
                                                                        : NM_OK;
}

static bool try_ending(void *other, const struct nm_case *test, struct nm_result *result)
{
    struct nm_run run;
    struct nm_error ignored;
    if (play(other, test, NULL, &run, &ignored) != NM_OK)
        return false;
    *result = run.result;
    return true;
}

/* On servers of their own, and only once an ending is in question. */
static void learn_endings(struct nm_player *player)
{
    struct nm_player_config config = player->config;
    config.target.executor = NM_EXECUTOR_RESTART;
    config.target.plain = false;
    config.target.coverage = NULL;
    config.target.probe = NULL;
    config.target.heap.is_required = false;
    struct nm_player *other;
    struct nm_error ignored;
    player->endings.are_known = true;
    if (nm_player_open(&config, &other, &ignored) != NM_OK)
        return;
    nm_endings_learn(&player->endings, config.protocol, try_ending, other);
    nm_player_close(other);
}

enum nm_status nm_player_play(struct nm_player *player, const struct nm_case *test,
                              const struct nm_play_options *options, struct nm_run *run,
                              struct nm_error *err)
{
    NM_TRY(play(player, test, options, run, err));
    if (!run->result.may_be_usual)
        return NM_OK;
    if (!player->endings.are_known)
        learn_endings(player);
    if (nm_endings_explain(&player->endings, &run->result))
        run->result.outcome = NM_OUTCOME_FINISHED;
    return NM_OK;
}

const char *nm_turn_class(const struct nm_turn *turn)
{
    return turn->reply != NULL ? turn->reply->class_name : turn->ended ? "closed" : "silence";
}

const struct nm_recording *nm_run_recording(const struct nm_run *run, struct nm_arena *arena)
{
    const struct nm_session *session = run->session;
    struct nm_recording *recording = NM_NEW(arena, struct nm_recording, 1);
    recording->transport = session->protocol->transport;
    recording->server_port = session->protocol->port;
    for (size_t i = 0; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        /* Under a layer, one unit on the wire can hold several events. */
        if (i == 0 || event->wire.bytes != session->events.items[i - 1]->wire.bytes)
            nm_recording_add(recording, arena,
                             event->from == NM_CLIENT ? NM_FROM_CLIENT : NM_FROM_SERVER,
                             event->wire);
    }
    return recording;
}

uint64_t nm_run_replies_hash(const struct nm_run *run)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < run->session->events.count; i++)
        if (run->session->events.items[i]->from == NM_SERVER)
            hash = nm_mix(hash, run->session->events.items[i]->class_id);
    return hash;
}
