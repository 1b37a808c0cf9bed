#include "learn/builtin_match.h"

#include "crypto/hooks.h"
#include "formats/playback.h"
#include "learn/names.h"
#include "learn/write.h"
#include "protocol/builtin.h"
#include "protocol/compile.h"
#include "rules/judge.h"

enum { SESSIONS_TRIED = 16, CHUNKS_TRIED = 200, LONGEST_PARAMETER = 256 };

/* A real client may send an extension or two, and a capture may start in mid-session. But protocols
 * of one family share layouts, and then only their rules tell them apart. */
static const double least_read = 0.85, least_valid = 0.5;

struct tally {
    size_t messages, read, valid;
    size_t replies, read_replies;
};

static void play_start(struct nm_session *session, struct nm_recording recording)
{
    recording.chunks.count = NM_MIN(recording.chunks.count, CHUNKS_TRIED);
    nm_play_recording(session, &recording);
}

static bool is_read(const struct nm_protocol *protocol, const struct nm_event *event)
{
    return !event->incomplete && !event->root->flawed &&
           (event->from == NM_SERVER || event->message != protocol->unknown);
}

static void count_session(struct tally *tally, const struct nm_session *session,
                          struct nm_judge *judge)
{
    nm_judge_reset(judge);
    for (size_t i = 0; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        size_t wrong = judge->wrong_messages;
        nm_judge_until(judge, session, i + 1);
        /* What a layer cannot open counts against it only where nothing came before. */
        if (event->opaque && i > 0)
            continue;
        bool read = !event->opaque && is_read(session->protocol, event);
        if (event->from == NM_SERVER) {
            tally->replies++;
            tally->read_replies += read;
        } else {
            tally->messages++;
            tally->read += read;
            tally->valid += read && judge->wrong_messages == wrong;
        }
    }
}

/* From 0, where it does not read them, up to 2. */
static double fit_of(const struct nm_protocol *protocol, const struct nm_recordings *recordings)
{
    struct tally tally = { 0 };
    struct nm_session session;
    struct nm_judge judge;
    nm_session_init(&session, protocol, 0);
    nm_judge_init(&judge, protocol);
    for (size_t i = 0, tried = 0; i < recordings->count && tried < SESSIONS_TRIED; i++) {
        if (recordings->items[i].transport != protocol->transport)
            continue;
        play_start(&session, recordings->items[i]);
        count_session(&tally, &session, &judge);
        tried++;
    }
    nm_judge_free(&judge);
    nm_session_free(&session);
    double messages = (double)tally.messages;
    bool fits = tally.read > 0 && (double)tally.read >= least_read * messages &&
                (double)tally.valid >= least_valid * messages &&
                tally.read_replies * 3 >= tally.replies * 2;
    return fits ? (double)(tally.read + tally.valid) / messages : 0;
}

bool nm_protocol_reads(const struct nm_protocol *protocol, const struct nm_recordings *recordings)
{
    return fit_of(protocol, recordings) > 0;
}

/* NULL where it does not compile so. */
static struct nm_protocol *load(const char *name, struct nm_names settings)
{
    struct nm_compile_options options = { nm_hook_families, settings,
                                          .ignore_unknown_settings = true };
    struct nm_protocol *protocol;
    struct nm_error ignored;
    return nm_protocol_load(name, &options, &protocol, &ignored) == NM_OK ? protocol : NULL;
}

static const char *transport_setting(enum nm_transport transport)
{
    return transport == NM_TCP ? "transport=tcp" : "transport=udp";
}

#define STAND_IN "zqvalueqz"

/* What the message has where its default has the stand-in; or nothing. */
static struct nm_span value_in(const struct nm_node *root)
{
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        if (node->type->kind != NM_BYTES || node->type->values.count == 0)
            continue;
        struct nm_span usual = node->type->values.items[0].bytes;
        size_t at = nm_span_find(usual, NM_SPAN(STAND_IN));
        struct nm_span after = nm_span_slice(usual, at + strlen(STAND_IN), SIZE_MAX);
        if (at != NM_NOT_FOUND && node->bytes.size > at + after.size &&
            nm_span_starts_with(node->bytes, nm_span_slice(usual, 0, at)) &&
            nm_span_ends_with(node->bytes, after))
            return nm_span_slice(node->bytes, at, node->bytes.size - at - after.size);
    }
    return NM_SPAN("");
}

/* The last that the server did not refuse: a client may try a login that fails first. */
static struct nm_span recorded_value(const struct nm_protocol *marked,
                                     const struct nm_recordings *recordings, struct nm_arena *arena)
{
    struct nm_span value = NM_SPAN("");
    struct nm_session session;
    nm_session_init(&session, marked, 0);
    for (size_t i = 0; i < NM_MIN(recordings->count, SESSIONS_TRIED); i++) {
        if (recordings->items[i].transport != marked->transport)
            continue;
        play_start(&session, recordings->items[i]);
        for (size_t e = 0; e < session.events.count; e++) {
            const struct nm_event *event = session.events.items[e];
            const struct nm_event *next =
                e + 1 < session.events.count ? session.events.items[e + 1] : NULL;
            bool is_refused =
                next != NULL && next->request == event && next->verdict == NM_VERDICT_REJECT;
            struct nm_span found =
                event->from == NM_CLIENT && !is_refused ? value_in(event->root) : NM_SPAN("");
            if (found.size > 0 && found.size <= LONGEST_PARAMETER)
                value = nm_arena_copy(arena, found);
        }
    }
    nm_session_free(&session);
    return value;
}

static void write_parameters(const struct nm_protocol *protocol, const char *builtin,
                             const struct nm_recordings *recordings, struct nm_arena *arena,
                             struct nm_buffer *out)
{
    for (size_t i = 0; i < protocol->params.count; i++) {
        const struct nm_param *param = &protocol->params.items[i];
        /* What the user gives wins, and may be a secret. */
        if (param->given)
            continue;
        const char *settings[] = { transport_setting(protocol->transport),
                                   nm_arena_format(arena, "%s=" STAND_IN, param->name) };
        struct nm_protocol *marked = load(builtin, (struct nm_names){ settings, 2 });
        struct nm_span value =
            marked != NULL ? recorded_value(marked, recordings, arena) : NM_SPAN("");
        nm_protocol_free(marked);
        if (value.size == 0 || nm_span_equal(value, param->value))
            continue;
        nm_buffer_printf(out, "param %s = ", param->name);
        nm_write_string(value, out);
        nm_buffer_add_byte(out, '\n');
    }
}

static void write_extension(const struct nm_protocol *protocol, const char *builtin,
                            const struct nm_recordings *recordings, const char *name,
                            struct nm_buffer *out)
{
    struct nm_arena arena = { 0 };
    uint16_t port = 0;
    for (size_t i = 0; i < recordings->count && port == 0; i++)
        port = recordings->items[i].transport == protocol->transport
                   ? recordings->items[i].server_port
                   : 0;
    port = port != 0 ? port : protocol->port;
    name = nm_name_from(&arena, nm_span_of_text(name != NULL ? name : protocol->name), "learned");
    const char *over = protocol->over_tls ? "tls" : protocol->transport == NM_TCP ? "tcp" : "udp";
    bool has_choice = nm_protocol_param(protocol, "transport") != NULL;
    nm_buffer_printf(out,
                     "# The built-in description reads the sessions, so nothing was "
                     "learned.\nextend %s\nprotocol %s over %s",
                     builtin, nm_name_declarable(&arena, name, "learned"),
                     has_choice ? "transport" : over);
    if (port != 0)
        nm_buffer_printf(out, " %u", port);
    uint16_t from_port = nm_recordings_fixed_port(recordings);
    if (protocol->transport == NM_UDP && from_port != 0 && from_port != port)
        nm_buffer_printf(out, " from %u", from_port);
    nm_buffer_add_byte(out, '\n');
    if (has_choice)
        nm_buffer_printf(out, "param transport = \"%s\"\n", over);
    write_parameters(protocol, builtin, recordings, &arena, out);
    nm_arena_free(&arena);
}

const char *nm_match_builtin(const struct nm_recordings *recordings, struct nm_names settings,
                             const char *name, struct nm_buffer *out)
{
    enum nm_transport transport = nm_commoner_transport(recordings);
    struct nm_protocol *best = NULL;
    const char *best_name = NULL;
    double best_fit = 0;
    struct nm_names all = { 0 };
    NM_PUSH(all, transport_setting(transport));
    for (size_t i = 0; i < settings.count; i++)
        NM_PUSH(all, settings.items[i]);
    for (const struct nm_builtin *builtin = nm_builtins; builtin->name != NULL; builtin++) {
        struct nm_protocol *protocol = load(builtin->name, all);
        double fit =
            protocol != NULL && protocol->transport == transport ? fit_of(protocol, recordings) : 0;
        if (fit <= best_fit) {
            nm_protocol_free(protocol);
            continue;
        }
        nm_protocol_free(best);
        best = protocol;
        best_name = builtin->name;
        best_fit = fit;
    }
    if (best != NULL)
        write_extension(best, best_name, recordings, name, out);
    nm_protocol_free(best);
    free(all.items);
    return best_name;
}
