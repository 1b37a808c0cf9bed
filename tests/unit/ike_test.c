/* The IKE layer, with no server: a responder that echoes what it is sent gets both sides to keys.
 */
#include "check.h"
#include "judging.h"

#include "base/memory.h"
#include "crypto/hooks.h"
#include "crypto/ike_state.h"
#include "message/session.h"
#include "protocol/compile.h"

#include <openssl/crypto.h>

static struct nm_span from_hex(struct nm_arena *arena, const char *digits)
{
    size_t size = strlen(digits) / 2;
    uint8_t *bytes = NM_NEW(arena, uint8_t, size);
    CHECK(OPENSSL_hexstr2buf_ex(bytes, size, NULL, digits, '\0'));
    return nm_span_of(bytes, size);
}

static void check_secret(struct nm_ike_secret secret, const char *digits)
{
    struct nm_arena arena = { 0 };
    check_bytes(nm_ike_span(&secret), from_hex(&arena, digits), __FILE__, __LINE__);
    nm_arena_free(&arena);
}

/* From NIST's test vectors for SP 800-135. This one takes SKEYID as signatures do; all that follows
 * SKEYID is the same with a pre-shared key. */
TEST(the_key_schedule_gives_the_published_keys)
{
    struct nm_arena arena = { 0 };
    const EVP_MD *sha1 = nm_ike_find_hash(2);
    struct nm_span shared = from_hex(
        &arena, "2a2e0bbe8da3657a83f3d35826e49e2d38e557e912a1b9e6c30c63577b3eab715466202862027f2c"
                "26f3090743555579611771db0b92bef93834432a3a7762fc8a0f4889fd281d6082770d10a40d7bad"
                "61e832f041e620d6787e7f62ab2861ddfbe272e0d9d3cdec5f1bbf750e24b8b32d6d714968ad69ce"
                "5086c32ad2742ebc");
    struct nm_span nonces = from_hex(&arena, "ced5635da67960756244b427712fb776");
    struct nm_span cookies = from_hex(&arena, "382e5c8b0a3fa307ba4b7616700a2413");
    struct nm_ike_secret skeyid = nm_ike_prf(sha1, nonces, &shared, 1);
    struct nm_ike_keys keys = nm_ike_schedule(sha1, skeyid, shared, cookies, 16);
    check_secret(keys.skeyid, "dc37ac99de6dcfbd1ee74af7fb36f9b4b0a7829d");
    check_secret(keys.skeyid_d, "486293ed547adb562cefdaf43d3d8457b196f2b6");
    check_secret(keys.skeyid_a, "f4053b5ca07e59bb41b8f401037ca90b72b3917e");
    check_secret(keys.skeyid_e, "49a1d53a80fb77e663552964fbbcb45092021473");
    check_secret(keys.cipher_key, "49a1d53a80fb77e663552964fbbcb450");

    /* Appendix B's longer key for the same input, worked out with Python's hmac. */
    check_secret(nm_ike_schedule(sha1, skeyid, shared, cookies, 32).cipher_key,
                 "dbe7a1ae4f76e6c66288748b73d73c87141d43198957f96f22fdf7c98140dfa3");
    nm_arena_free(&arena);
}

TEST(a_public_value_fills_its_group_and_a_longer_one_gives_no_secret)
{
    uint8_t room[NM_IKE_MAX_GROUP_SIZE];
    assert_int_equal(nm_ike_public_value(2).size, 128);
    assert_int_equal(nm_ike_public_value(14).size, 256);
    assert_int_equal(nm_ike_public_value(19).size, 0);
    assert_true(nm_span_equal(nm_ike_shared_secret(14, NM_SPAN("\x02"), NM_SPAN(""), room),
                              nm_ike_public_value(14)));
    assert_int_equal(nm_ike_shared_secret(2, nm_ike_public_value(14), NM_SPAN(""), room).size, 0);
}

TEST(a_log_gives_the_keys_of_the_association_asked_for)
{
    struct nm_span log = NM_SPAN("\xef\xbb\xbf\"0102030405060708\",\"aabb\"\r\n\r\n"
                                 "05[IKE] SKEYID => 2 bytes @ 0x1\n05[IKE]    0: 11 12   ..\n"
                                 "05[IKE] initial IV => 1 bytes @ 0x1\n05[IKE]    0: 01   .\n"
                                 "07[IKE] SKEYID => 2 bytes @ 0x1\n07[IKE]    0: 21 22   !\"\n"
                                 "07[IKE] initial IV => 1 bytes @ 0x1\n07[IKE]    0: 02   .\n"
                                 "07[IKE] initial IV => 900 bytes @ 0x1\n07[IKE]    0: 03   .\n");
    struct nm_ike_keys keys;
    CHECK(nm_ike_logged_keys(log, NM_SPAN("nearmiss"), NM_SPAN("\x02"), &keys));
    check_secret(keys.skeyid, "2122");
    CHECK(nm_ike_logged_keys(log, NM_SPAN("\1\2\3\4\5\6\7\10"), NM_SPAN("\x09"), &keys));
    check_secret(keys.cipher_key, "aabb");
    assert_false(nm_ike_logged_keys(log, NM_SPAN("nearmiss"), NM_SPAN("\x03"), &keys));
}

/* Our session, and a reader of what went over the wire. */
struct rig {
    struct nm_arena arena;
    struct nm_protocol *protocol;
    struct nm_session ours;
    struct judging reader;
};

static struct nm_step step_of(struct rig *rig, const char *name)
{
    return nm_step_build(&rig->arena, nm_protocol_message(rig->protocol, name), NULL);
}

static const struct nm_event *read_last(const struct rig *rig)
{
    return rig->reader.session.events.items[rig->reader.session.events.count - 1];
}

static struct nm_encoded send_step(struct rig *rig, struct nm_step step)
{
    struct nm_encoded wire = nm_session_send(&rig->ours, &step, false);
    nm_session_feed(&rig->reader.session, NM_CLIENT, wire.bytes);
    return wire;
}

static void exchange_keys(struct rig *rig, const char *setting)
{
    *rig = (struct rig){ 0 };
    struct nm_compile_options options = { .hooks = nm_hook_families };
    NM_ARENA_PUSH(&rig->arena, options.settings, setting);
    CHECK_OK(nm_protocol_load("ikev1", &options, &rig->protocol, &err));
    nm_session_init(&rig->ours, rig->protocol, 1);
    judging_open(&rig->reader, "ikev1");
    const char *const names[] = { "main_1", "main_3" };
    for (size_t i = 0; i < NM_COUNT(names); i++) {
        struct nm_encoded wire = send_step(rig, step_of(rig, names[i]));
        nm_session_feed(&rig->ours, NM_SERVER, wire.bytes);
        nm_session_feed(&rig->reader.session, NM_SERVER, wire.bytes);
    }
}

static const char *broken_rules(struct rig *rig)
{
    nm_judge_until(&rig->reader.judge, &rig->reader.session, SIZE_MAX);
    return judging_ids(&rig->reader, NM_RULE_VIOLATED);
}

static void close_rig(struct rig *rig)
{
    judging_close(&rig->reader);
    nm_session_free(&rig->ours);
    nm_protocol_free(rig->protocol);
    nm_arena_free(&rig->arena);
}

TEST(each_sealed_message_opens_to_its_plain_text_and_its_hash_agrees)
{
    struct rig rig;
    exchange_keys(&rig, "psk=fuzz");
    const char *const names[] = { "main_5", "quick_1", "notify", "quick_3", "delete" };
    for (size_t i = 0; i < NM_COUNT(names); i++) {
        struct nm_encoded wire = send_step(&rig, step_of(&rig, names[i]));
        assert_false(nm_span_equal(wire.bytes, wire.plain));
        assert_true(nm_span_equal(read_last(&rig)->root->bytes, wire.plain));
        assert_string_equal(read_last(&rig)->message->name, names[i]);
        assert_int_equal(nm_node_find(read_last(&rig)->root, "hash")->agreement, NM_AGREES);
    }
    assert_string_equal(broken_rules(&rig), "");
    close_rig(&rig);
}

TEST(a_mutated_identity_is_hashed_as_sent_so_only_its_own_rule_breaks)
{
    struct rig rig;
    exchange_keys(&rig, "psk=fuzz");
    struct nm_step step = step_of(&rig, "main_5");
    nm_node_set_bytes(&rig.arena, nm_node_find(step.root, "ipv4"), NM_SPAN(""));
    send_step(&rig, step);
    assert_string_equal(broken_rules(&rig), "ipv4-size");
    close_rig(&rig);
}

TEST(a_spoilt_hash_is_seen_through_the_cipher)
{
    struct rig rig;
    exchange_keys(&rig, "psk=fuzz");
    struct nm_step step = step_of(&rig, "main_5");
    nm_node_pin(nm_node_find(step.root, "hash"), NM_PIN_FLIP, 0);
    send_step(&rig, step);
    assert_string_equal(broken_rules(&rig), "hash-i");
    close_rig(&rig);
}

TEST(another_key_leaves_a_message_sealed_and_unjudged)
{
    struct rig rig;
    exchange_keys(&rig, "psk=other");
    send_step(&rig, step_of(&rig, "main_5"));
    assert_true(read_last(&rig)->opaque);
    assert_string_equal(broken_rules(&rig), "");
    close_rig(&rig);
}

TEST(a_retransmission_breaks_no_rule_and_leaves_the_iv_alone)
{
    struct rig rig;
    exchange_keys(&rig, "psk=fuzz");
    struct nm_encoded wire = send_step(&rig, step_of(&rig, "main_5"));
    nm_session_feed(&rig.reader.session, NM_CLIENT, wire.bytes);
    assert_true(nm_span_equal(read_last(&rig)->root->bytes, wire.plain));
    wire = send_step(&rig, step_of(&rig, "quick_1"));
    assert_true(nm_span_equal(read_last(&rig)->root->bytes, wire.plain));
    assert_string_equal(broken_rules(&rig), "");
    close_rig(&rig);
}

TEST(behind_a_marker_esp_and_keepalives_are_no_messages)
{
    struct rig rig;
    exchange_keys(&rig, "marker=yes");
    struct nm_encoded wire = send_step(&rig, step_of(&rig, "main_5"));
    assert_int_equal(wire.bytes.size, wire.plain.size + 4);
    nm_session_feed(&rig.reader.session, NM_CLIENT, NM_SPAN("\xff"));
    nm_session_feed(&rig.reader.session, NM_CLIENT, NM_SPAN("\1\2\3\4\0\0\0\1 an ESP packet"));
    assert_true(nm_span_equal(read_last(&rig)->root->bytes, wire.plain));
    close_rig(&rig);
}

RUN_TESTS(CASE(the_key_schedule_gives_the_published_keys),
          CASE(a_public_value_fills_its_group_and_a_longer_one_gives_no_secret),
          CASE(a_log_gives_the_keys_of_the_association_asked_for),
          CASE(each_sealed_message_opens_to_its_plain_text_and_its_hash_agrees),
          CASE(a_mutated_identity_is_hashed_as_sent_so_only_its_own_rule_breaks),
          CASE(a_spoilt_hash_is_seen_through_the_cipher),
          CASE(another_key_leaves_a_message_sealed_and_unjudged),
          CASE(a_retransmission_breaks_no_rule_and_leaves_the_iv_alone),
          CASE(behind_a_marker_esp_and_keepalives_are_no_messages))
