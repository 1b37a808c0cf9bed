#include "unit/check.h"

#include "base/text.h"
#include "crypto/hooks.h"
#include "crypto/tls.h"
#include "crypto/tls_exchange.h"
#include "crypto/tls_keys.h"
#include "message/session.h"
#include "protocol/compile.h"

/* The simple handshake of RFC 8448 3. */
#define SERVER_HELLO                                                                               \
    "160303005a020000560303a6af06a4121860dc5e6e60249cd34c95930c8ac5cb1434dac155772ed3e26928001301" \
    "00002e00330024001d0020c9828876112095fe66762bdbf7c672e156d6cc253b833df1dd69b1b04e751f0f002b00" \
    "020304"
#define CLIENT_SECRET "b3eddb126e067f35a780b3abf45e2d8f3b1a950738f52e9600746a0e27a55a21"
#define CLIENT_FINISHED                                                                            \
    "170303003575ec4dc238cce60b298044a71e219c56cc77b0517fe9b93c7a4bfc44d87f38f80338ac98fc46deb384" \
    "bd1caeacab6867d726c40546"

static struct nm_arena arena;

static struct nm_span hex(const char *digits)
{
    struct nm_buffer bytes = { 0 };
    CHECK(nm_text_unhex(&bytes, nm_span_of_text(digits)));
    struct nm_span copy = nm_arena_copy(&arena, nm_buffer_span(&bytes));
    nm_buffer_free(&bytes);
    return copy;
}

#define CHECK_HEX(span, digits) check_bytes((span), hex(digits), __FILE__, __LINE__)
#define CHECK_SECRET(secret, digits) CHECK_HEX(nm_tls_secret_span(&(secret)), digits)

static const struct nm_protocol *tls(void)
{
    static struct nm_protocol *protocol;
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    if (protocol == NULL)
        CHECK_OK(nm_protocol_load("tls", &options, &protocol, &err));
    return protocol;
}

static struct nm_step step_of(const char *name, enum nm_delivery delivery, size_t split_at)
{
    struct nm_step step = nm_step_build(&arena, nm_protocol_message(tls(), name), NULL);
    step.delivery = delivery;
    step.split_at = split_at;
    return step;
}

static struct nm_encoded send_step(struct nm_session *session, struct nm_step step)
{
    return nm_session_send(session, &step, false);
}

static struct nm_encoded send_whole(struct nm_session *session, const char *name)
{
    return send_step(session, step_of(name, NM_DELIVER_WHOLE, 0));
}

static const struct nm_event *last_event(const struct nm_session *session)
{
    CHECK(session->events.count > 0);
    return session->events.items[session->events.count - 1];
}

static size_t record_count(struct nm_span wire)
{
    size_t count = 0;
    for (size_t at = 0; at < wire.size; count++)
        at += NM_TLS_HEADER_SIZE + ((size_t)wire.bytes[at + 3] << 8 | wire.bytes[at + 4]);
    return count;
}

/* A live session that has TLS 1.3 handshake keys, and a reader of its recording. */
static void start_both(struct nm_session *live, struct nm_session *reader)
{
    nm_session_init(live, tls(), 1);
    nm_session_init(reader, tls(), 2);
    nm_session_feed(reader, NM_CLIENT, send_whole(live, "client_hello_13").bytes);
    nm_session_feed(live, NM_SERVER, hex(SERVER_HELLO));
    nm_session_feed(reader, NM_SERVER, hex(SERVER_HELLO));
}

TEST(the_tls13_schedule_gives_the_secrets_of_rfc_8448)
{
    const enum nm_tls_hash hash = NM_TLS_SHA256;
    const struct nm_span none = { 0 };
    struct nm_tls_secret early = nm_tls_next_stage(hash, NULL, none);
    CHECK_SECRET(early, "33ad0a1c607ec03b09e6cd9893680ce210adf300aa1f2660e1b22e10f170f92a");
    struct nm_tls_secret handshake = nm_tls_next_stage(
        hash, &early, hex("8bd4054fb55b9d63fdfbacf9f04b9f0d35e6d63f537563efd46272900f89492d"));
    CHECK_SECRET(handshake, "1dc826e93606aa6fdc0aadc12f741b01046aa6b99f691ed221a9f0ca043fbeac");
    struct nm_span hellos = hex("860c06edc07858ee8e78f0e7428c58edd6b43f2ca3e6e95f02ed063cf0e1cad8");
    struct nm_tls_secret client = nm_tls_expand(hash, &handshake, "c hs traffic", hellos, 32);
    CHECK_SECRET(client, CLIENT_SECRET);
    struct nm_tls_secret key = nm_tls_expand(hash, &client, "key", none, 16);
    CHECK_SECRET(key, "dbfaa693d1762c5b666af5d950258d01");
    struct nm_tls_secret iv = nm_tls_expand(hash, &client, "iv", none, 12);
    CHECK_SECRET(iv, "5bd3c71b836e0b76bb73265f");
    struct nm_tls_secret master = nm_tls_next_stage(hash, &handshake, none);
    CHECK_SECRET(master, "18df06843d13a08bf2a449844c5f8a478001bc4d4c627984d5a41da8d0402919");
}

/* The SHA-256 vector that TLS libraries commonly test with. */
TEST(the_tls12_prf_gives_the_known_bytes)
{
    uint8_t out[48];
    nm_tls_prf(NM_TLS_SHA256, hex("9bbe436ba940f017b17652849a71db35"), "test label",
               hex("a0ba9f936cda311827a6f796ffd5198c"), out, sizeof out);
    CHECK_HEX(nm_span_of(out, sizeof out), "e3f229ba727be17b8d122620557cd453c2aab21d07c3d495"
                                           "329b52d4e61edb5a6b301791e90d35c9c9a46b4e14baf9af");
}

TEST(a_server_value_of_the_wrong_size_gives_no_secret)
{
    struct nm_span point = nm_tls_public_value(23);
    CHECK_HEX(nm_span_slice(point, 0, 5), "046b17d1f2");
    assert_int_equal(nm_tls_shared_secret(23, point).size, 32);
    assert_int_equal(nm_tls_shared_secret(23, nm_span_slice(point, 0, 64)).size, 0);
    assert_int_equal(nm_tls_shared_secret(0x1234, point).size, 0);
    assert_int_equal(nm_tls_rsa_encrypt(&arena, NM_SPAN("no certificate"), point).size, 0);
}

static const struct nm_event *read_finished(struct nm_session *reader, const char *key_log_format)
{
    struct nm_session client;
    nm_session_init(&client, tls(), 1);
    struct nm_span hello = send_whole(&client, "client_hello_13").bytes;
    struct nm_buffer random = { 0 };
    nm_text_hex(&random, nm_node_find(last_event(&client)->root, "client_random")->bytes);
    nm_session_init(reader, tls(), 2);
    reader->key_log =
        nm_span_of_text(nm_arena_format(&arena, key_log_format, nm_buffer_text(&random)));
    nm_session_feed(reader, NM_CLIENT, hello);
    nm_session_feed(reader, NM_SERVER, hex(SERVER_HELLO));
    nm_session_feed(reader, NM_CLIENT, hex(CLIENT_FINISHED));
    nm_buffer_free(&random);
    nm_session_free(&client);
    return last_event(reader);
}

TEST(a_key_log_opens_the_finished_of_rfc_8448_however_it_was_saved)
{
    static const char *const logs[] = {
        "CLIENT_HANDSHAKE_TRAFFIC_SECRET %s " CLIENT_SECRET,
        "\xef\xbb\xbf"
        "CLIENT_HANDSHAKE_TRAFFIC_SECRET %s " CLIENT_SECRET "\r\n",
        "# keys\n\nCLIENT_RANDOM 00 zz\n  CLIENT_HANDSHAKE_TRAFFIC_SECRET\t%s  " CLIENT_SECRET
        " \n",
    };
    for (size_t i = 0; i < NM_COUNT(logs); i++) {
        struct nm_session reader;
        const struct nm_event *finished = read_finished(&reader, logs[i]);
        assert_false(finished->opaque);
        assert_string_equal(finished->message->name, "finished_13");
        CHECK_HEX(nm_span_slice(finished->root->bytes, 0, 13), "160303002414000020a8ec436d");
        nm_session_free(&reader);
    }
}

TEST(without_its_key_a_record_is_opaque_and_of_no_known_kind)
{
    struct nm_session reader;
    const struct nm_event *sealed = read_finished(&reader, "CLIENT_RANDOM %s " CLIENT_SECRET);
    assert_true(sealed->opaque);
    assert_ptr_equal(sealed->message, tls()->unknown);
    nm_session_free(&reader);
}

TEST(a_message_split_anywhere_is_read_back_whole)
{
    for (size_t at = NM_TLS_HEADER_SIZE + 1; at < NM_TLS_HEADER_SIZE + 36; at++) {
        struct nm_session live, reader;
        start_both(&live, &reader);
        struct nm_encoded wire = send_step(&live, step_of("finished_13", NM_DELIVER_SPLIT, at));
        assert_int_equal(record_count(wire.bytes), 2);
        nm_session_feed(&reader, NM_CLIENT, wire.bytes);
        assert_int_equal(reader.events.count, 3);
        assert_true(nm_span_equal(last_event(&reader)->root->bytes, wire.plain));
        assert_int_equal(nm_node_find(last_event(&reader)->root, "verify_data")->agreement,
                         NM_AGREES);
        nm_session_free(&live);
        nm_session_free(&reader);
    }
}

TEST(joined_messages_share_a_record_unless_the_keys_change_between_them)
{
    struct nm_session live, reader;
    start_both(&live, &reader);
    assert_true(send_step(&live, step_of("certificate_13", NM_DELIVER_JOINED, 0)).held);
    struct nm_encoded wire = send_whole(&live, "finished_13");
    assert_int_equal(record_count(wire.bytes), 1);
    nm_session_feed(&reader, NM_CLIENT, wire.bytes);
    assert_int_equal(reader.events.count, 4);
    assert_string_equal(last_event(&reader)->message->name, "finished_13");
    nm_session_free(&live);
    nm_session_free(&reader);

    start_both(&live, &reader);
    send_step(&live, step_of("finished_13", NM_DELIVER_JOINED, 0));
    assert_int_equal(record_count(send_whole(&live, "key_update").bytes), 2);
    nm_session_free(&live);
    nm_session_free(&reader);
}

TEST(the_transcript_holds_a_mutation_as_it_was_sent)
{
    struct nm_session live, reader;
    start_both(&live, &reader);
    struct nm_step certificate = step_of("certificate_13", NM_DELIVER_WHOLE, 0);
    nm_node_set_bytes(&arena, nm_node_find(certificate.root, "body"), NM_SPAN("wrong"));
    nm_session_feed(&reader, NM_CLIENT, send_step(&live, certificate).bytes);
    nm_session_feed(&reader, NM_CLIENT, send_whole(&live, "finished_13").bytes);
    assert_int_equal(nm_node_find(last_event(&reader)->root, "verify_data")->agreement, NM_AGREES);
    nm_session_free(&live);
    nm_session_free(&reader);
}

TEST(branches_of_one_session_seal_alike)
{
    struct nm_session live, branch;
    start_both(&live, &branch);
    nm_session_branch(&branch, &live);
    struct nm_span first = nm_arena_copy(&arena, send_whole(&branch, "finished_13").bytes);
    assert_int_equal(first.bytes[0], NM_TLS_APPLICATION_DATA);
    nm_session_branch(&branch, &live);
    assert_true(nm_span_equal(send_whole(&branch, "finished_13").bytes, first));
    nm_session_free(&live);
    nm_session_free(&branch);
}

RUN_TESTS(CASE(the_tls13_schedule_gives_the_secrets_of_rfc_8448),
          CASE(the_tls12_prf_gives_the_known_bytes),
          CASE(a_server_value_of_the_wrong_size_gives_no_secret),
          CASE(a_key_log_opens_the_finished_of_rfc_8448_however_it_was_saved),
          CASE(without_its_key_a_record_is_opaque_and_of_no_known_kind),
          CASE(a_message_split_anywhere_is_read_back_whole),
          CASE(joined_messages_share_a_record_unless_the_keys_change_between_them),
          CASE(the_transcript_holds_a_mutation_as_it_was_sent),
          CASE(branches_of_one_session_seal_alike))
