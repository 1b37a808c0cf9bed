#include "play/tunnel.h"

#include "base/text.h"
#include "crypto/dtls.h"
#include "crypto/hooks.h"
#include "crypto/tls.h"
#include "protocol/compile.h"

enum { TLS_1_2 = 0x0303 };

/* One hello for any server: both versions, and a share for each usual group. Its list of
 * extensions is left open. */
static const char description[] =
    "extend tls\n"
    "message client_hello = hello_12 {\n"
    "    record_version = 0x0301\n"
    "    cipher_suites = [\n"
    "        tls13_suite { suite = 0x1301 }, tls13_suite { suite = 0x1302 },\n"
    "        ecdhe_suite { suite = 0xc02f }, ecdhe_suite { suite = 0xc02b },\n"
    "        ecdhe_suite { suite = 0xc030 }, ecdhe_suite { suite = 0xc02c },\n"
    "        tls13_suite { suite = 0x1303 }, ecdhe_suite { suite = 0xcca8 },\n"
    "        rsa_suite { suite = 0x009c }, rsa_suite { suite = 0x009d }]\n"
    "    extensions = [\n"
    "        server_name, renegotiation_info, extended_master_secret, supported_groups,\n"
    "        point_formats, signature_algorithms,\n"
    "        supported_versions { versions = [0x0304, 0x0303] },\n"
    "        key_share { shares = [{ share_group = X25519 }, { share_group = SECP256R1 },\n"
    "                              { share_group = SECP384R1 }] }";

static const char finished[] = "22/20", hello_done[] = "22/14", server_key_exchange[] = "22/12",
                  certificate_request[] = "22/13", cookie_request[] = "22/3";

static enum nm_status load_dtls(const struct nm_protocol *inner, struct nm_protocol **out,
                                struct nm_error *err)
{
    static const char *const names[] = { "psk", "user" };
    struct nm_arena arena = { 0 };
    const char *settings[NM_COUNT(names)];
    size_t count = 0;
    for (const struct nm_param *param;
         count < NM_COUNT(names) && (param = nm_protocol_param(inner, names[count])) != NULL;
         count++)
        settings[count] =
            nm_arena_format(&arena, "%s=%s", names[count], nm_arena_text(&arena, param->value));
    const struct nm_compile_options options = { nm_hook_families, { settings, count } };
    enum nm_status status =
        nm_protocol_compile("tunnel", NM_SPAN("extend dtls"), &options, out, err);
    nm_arena_free(&arena);
    return status;
}

enum nm_status nm_tunnel_protocol(const struct nm_protocol *inner, struct nm_protocol **out,
                                  struct nm_error *err)
{
    if (inner->transport == NM_UDP)
        return load_dtls(inner, out, err);
    const struct nm_param *alpn = nm_protocol_param(inner, "alpn");
    struct nm_buffer text = { 0 };
    nm_buffer_printf(&text, "%s", description);
    if (alpn != NULL && alpn->value.size > 0) {
        nm_buffer_printf(&text, ", alpn { protocols = [{ protocol_name = \"");
        nm_text_escape(&text, alpn->value);
        nm_buffer_printf(&text, "\" }] }");
    }
    nm_buffer_printf(&text, "] }");
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    enum nm_status status =
        nm_protocol_compile("tunnel", nm_buffer_span(&text), &options, out, err);
    nm_buffer_free(&text);
    return status;
}

void nm_tunnel_start(struct nm_tunnel *tunnel, const struct nm_protocol *tls, uint64_t seed)
{
    if (tunnel->session.protocol == NULL)
        nm_session_init(&tunnel->session, tls, seed);
    nm_session_reset(&tunnel->session, seed);
    tunnel->started = true;
    tunnel->read = 0;
}

void nm_tunnel_free(struct nm_tunnel *tunnel)
{
    nm_session_free(&tunnel->session);
}

void nm_tunnel_branch(struct nm_tunnel *tunnel, const struct nm_tunnel *saved)
{
    tunnel->started = false;
    if (!saved->started)
        return;
    nm_tunnel_start(tunnel, saved->session.protocol, 0);
    nm_session_branch(&tunnel->session, &saved->session);
    tunnel->read = saved->read;
}

static bool server_sent(const struct nm_tunnel *tunnel, const char *class_name)
{
    for (size_t i = 0; i < tunnel->session.events.count; i++) {
        const struct nm_event *event = tunnel->session.events.items[i];
        if (event->from == NM_SERVER && !event->opaque &&
            strcmp(event->class_name, class_name) == 0)
            return true;
    }
    return false;
}

static bool is_dtls(const struct nm_tunnel *tunnel)
{
    return tunnel->session.protocol->transport == NM_UDP;
}

static bool owes_cookie(const struct nm_tunnel *tunnel)
{
    return is_dtls(tunnel) && tunnel->session.steps == 1 && server_sent(tunnel, cookie_request);
}

static bool has_sent_only_hello(const struct nm_tunnel *tunnel)
{
    return tunnel->session.steps == 1 ||
           (is_dtls(tunnel) && tunnel->session.steps == 2 && server_sent(tunnel, cookie_request));
}

/* Unless it is the last of its flight, the session holds it back for one write. */
static struct nm_span send_default(struct nm_tunnel *tunnel, const char *name, bool last)
{
    struct nm_session *session = &tunnel->session;
    struct nm_step step =
        nm_step_build(&session->arena, nm_protocol_message(session->protocol, name), NULL);
    step.delivery = NM_DELIVER_JOINED;
    return nm_session_send(session, &step, last).bytes;
}

/* The description leaves out the certificate and its proof, unless the server asked. */
static struct nm_span next_dtls_flight(struct nm_tunnel *tunnel)
{
    bool has_psk = nm_protocol_param(tunnel->session.protocol, "psk")->given;
    if (tunnel->session.steps == 0)
        return send_default(tunnel, has_psk ? "psk_hello" : "client_hello", true);
    if (owes_cookie(tunnel))
        return send_default(tunnel, has_psk ? "psk_cookie_hello" : "cookie_hello", true);
    if (!has_sent_only_hello(tunnel) || !server_sent(tunnel, hello_done))
        return NM_SPAN("");
    send_default(tunnel, "certificate", false);
    send_default(tunnel, has_psk ? "psk_key_exchange" : "key_exchange", false);
    send_default(tunnel, "certificate_verify", false);
    send_default(tunnel, "change_cipher_spec", false);
    return send_default(tunnel, "finished", true);
}

struct nm_span nm_tunnel_next_flight(struct nm_tunnel *tunnel)
{
    if (is_dtls(tunnel))
        return next_dtls_flight(tunnel);
    if (tunnel->session.steps == 0)
        return send_default(tunnel, "client_hello", true);
    bool tls13 = server_sent(tunnel, finished);
    if (!has_sent_only_hello(tunnel) || (!tls13 && !server_sent(tunnel, hello_done)))
        return NM_SPAN("");
    if (server_sent(tunnel, certificate_request))
        send_default(tunnel, tls13 ? "certificate_13" : "certificate", false);
    if (tls13)
        return send_default(tunnel, "finished_13", true);
    bool ephemeral = server_sent(tunnel, server_key_exchange);
    send_default(tunnel, ephemeral ? "client_key_exchange" : "rsa_key_exchange", false);
    send_default(tunnel, "change_cipher_spec", false);
    return send_default(tunnel, "finished", true);
}

bool nm_tunnel_is_waiting(const struct nm_tunnel *tunnel)
{
    return !server_sent(tunnel, finished) && !owes_cookie(tunnel) &&
           !(has_sent_only_hello(tunnel) && server_sent(tunnel, hello_done));
}

bool nm_tunnel_is_open(const struct nm_tunnel *tunnel)
{
    return tunnel->started && !has_sent_only_hello(tunnel) && server_sent(tunnel, finished);
}

const char *nm_tunnel_alert(const struct nm_tunnel *tunnel)
{
    const struct nm_event *last = tunnel->session.events.items[tunnel->session.events.count - 1];
    if (last->from == NM_SERVER && !last->opaque && last->root->bytes.bytes[0] == NM_TLS_ALERT)
        return last->class_name;
    return NULL;
}

/* A datagram is one record, however long. */
static struct nm_span wrap_datagram(struct nm_session *session, struct nm_span plain)
{
    struct nm_step step = nm_step_build(
        &session->arena, nm_protocol_message(session->protocol, "application_data"), NULL);
    nm_node_set_bytes(&session->arena, nm_node_find(step.root, "fragment"), plain);
    return nm_session_send(session, &step, true).bytes;
}

struct nm_span nm_tunnel_wrap(struct nm_tunnel *tunnel, struct nm_span plain)
{
    if (is_dtls(tunnel))
        return wrap_datagram(&tunnel->session, plain);
    struct nm_session *session = &tunnel->session;
    size_t records = (plain.size + NM_TLS_MAX_FRAGMENT - 1) / NM_TLS_MAX_FRAGMENT;
    size_t size = records * NM_TLS_HEADER_SIZE + plain.size;
    /* It has all the room that it needs, so it never grows. */
    struct nm_buffer framed = { .bytes = NM_NEW(&session->arena, uint8_t, size + 1),
                                .capacity = size + 1 };
    for (size_t at = 0; at < plain.size; at += NM_TLS_MAX_FRAGMENT) {
        struct nm_span fragment = nm_span_slice(plain, at, NM_TLS_MAX_FRAGMENT);
        nm_buffer_add_byte(&framed, NM_TLS_APPLICATION_DATA);
        nm_buffer_add_big_endian(&framed, 2, TLS_1_2);
        nm_buffer_add_big_endian(&framed, 2, fragment.size);
        nm_buffer_add(&framed, fragment);
    }
    struct nm_step step = { .message = nm_protocol_message(session->protocol, "application_data"),
                            .root = nm_node_stray(&session->arena, nm_buffer_span(&framed)) };
    return nm_session_send(session, &step, true).bytes;
}

void nm_tunnel_unwrap(struct nm_tunnel *tunnel, struct nm_span wire, struct nm_buffer *plain)
{
    size_t header_size = is_dtls(tunnel) ? NM_DTLS_HEADER_SIZE : NM_TLS_HEADER_SIZE;
    nm_session_feed(&tunnel->session, NM_SERVER, wire);
    for (; tunnel->read < tunnel->session.events.count; tunnel->read++) {
        const struct nm_event *event = tunnel->session.events.items[tunnel->read];
        struct nm_span record = event->root->bytes;
        if (event->from == NM_SERVER && !event->opaque && record.size > header_size &&
            record.bytes[0] == NM_TLS_APPLICATION_DATA)
            nm_buffer_add(plain, nm_span_slice(record, header_size, SIZE_MAX));
    }
}
