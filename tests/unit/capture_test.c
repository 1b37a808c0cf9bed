#include "base/rng.h"
#include "formats/aflnet.h"
#include "formats/capture/pcap_writer.h"
#include "formats/capture/selection.h"
#include "unit/capture_builder.h"
#include "unit/check.h"

#include <netinet/tcp.h>

static struct nm_arena arena;
static struct nm_recordings sessions;
static struct nm_capture parsed;

/* Frees the capture's file. */
static enum nm_status pick(struct test_capture *capture, struct nm_wanted selection,
                           struct nm_error *err)
{
    nm_arena_reset(&arena);
    sessions = (struct nm_recordings){ 0 };
    enum nm_status status = nm_capture_read(nm_buffer_span(&capture->file), &arena, &parsed, err);
    nm_buffer_free(&capture->file);
    NM_TRY(status);
    return nm_select_sessions(&parsed, &selection, &arena, &sessions, err);
}

#define ANY ((struct nm_wanted){ 0 })

/* The session as ">client<server>client". */
static struct nm_span script(size_t session)
{
    static struct nm_buffer text;
    nm_buffer_clear(&text);
    CHECK(session < sessions.count);
    const struct nm_recording *recording = &sessions.items[session];
    for (size_t i = 0; i < recording->chunks.count; i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        if (i == 0 || chunk[-1].sender != chunk->sender || recording->transport == NM_UDP)
            nm_buffer_add_byte(&text, chunk->sender == NM_FROM_CLIENT ? '>' : '<');
        nm_buffer_add(&text, chunk->bytes);
    }
    return nm_buffer_span(&text);
}

static struct test_packet tcp(uint16_t from, uint16_t to, uint32_t sequence, const char *payload)
{
    return (struct test_packet){ .from_port = from,
                                 .to_port = to,
                                 .flags = TH_PUSH,
                                 .sequence = sequence,
                                 .payload = nm_span_of_text(payload) };
}

static struct test_packet syn(uint16_t from, uint16_t to, uint32_t sequence)
{
    struct test_packet packet = tcp(from, to, sequence, "");
    packet.flags = TH_SYN;
    return packet;
}

static struct test_packet udp(uint16_t from, uint16_t to, const char *payload)
{
    struct test_packet packet = tcp(from, to, 0, payload);
    packet.udp = true;
    return packet;
}

TEST(every_link_type_gives_the_same_session)
{
    static const struct test_capture links[] = {
        { 1, NM_SPAN_INIT("aaaaaabbbbbb\x08\x00") },
        { 1, NM_SPAN_INIT("aaaaaabbbbbb\x81\x00\0\7\x08\x00") },
        { 1, NM_SPAN_INIT("aaaaaabbbbbb\x88\xa8\0\7\x81\x00\0\7\x86\xdd") },
        { 113, NM_SPAN_INIT("\0\0\0\1\0\6aaaaaa\0\0\x08\x00") },
        { 276, NM_SPAN_INIT("\x08\x00\0\0\0\0\0\1\0\1\0\6aaaaaa\0\0") },
        { 0, NM_SPAN_INIT("\2\0\0\0") },
        { 108, NM_SPAN_INIT("\0\0\0\2") },
        { 101 },
        { 228 },
        { 229 },
    };
    for (size_t i = 0; i < NM_COUNT(links) * 2; i++) {
        struct test_capture capture = links[i / 2];
        struct test_packet packet = tcp(40000, 21, 5, "NOOP");
        packet.ipv6 = i % 2;
        capture_packet(&capture, packet);
        CHECK_OK(pick(&capture, ANY, &err));
        CHECK_BYTES(script(0), ">NOOP");
    }
}

TEST(link_padding_is_not_payload)
{
    struct test_capture capture = RAW_CAPTURE;
    struct nm_buffer ip = { 0 };
    struct test_packet packet = tcp(40000, 21, 5, "A");
    build_ip(&ip, &packet);
    nm_buffer_add_run(&ip, 0, 5);
    capture_ip(&capture, nm_buffer_span(&ip));
    nm_buffer_free(&ip);
    CHECK_OK(pick(&capture, ANY, &err));
    CHECK_BYTES(script(0), ">A");
}

TEST(an_unknown_link_type_is_named)
{
    struct test_capture capture = { .link_type = 105 };
    capture_packet(&capture, tcp(40000, 21, 5, "NOOP"));
    CHECK_FAILS(pick(&capture, ANY, &err), "link type 105 (IEEE802_11)");
}

TEST(a_snap_length_is_reported_wherever_it_cuts)
{
    for (size_t snap = 1; snap < 44; snap++) {
        struct test_capture capture = { .link_type = 101, .snap = snap };
        capture_packet(&capture, tcp(40000, 21, 5, "NOOP"));
        CHECK_FAILS(pick(&capture, ANY, &err), "snap length");
    }
}

TEST(a_cut_packet_of_unrelated_traffic_does_no_harm)
{
    struct test_capture capture = { .link_type = 101, .snap = 44 };
    capture_packet(&capture, tcp(40001, 80, 5, "a long request"));
    capture_packet(&capture, tcp(40000, 21, 5, "NOOP"));
    CHECK_OK(pick(&capture, (struct nm_wanted){ .likely_port = 21 }, &err));
    CHECK_BYTES(script(0), ">NOOP");
}

TEST(a_file_that_ends_inside_a_packet_gives_what_came_before)
{
    struct test_capture capture = RAW_CAPTURE;
    capture_packet(&capture, tcp(40000, 21, 5, "one"));
    capture_packet(&capture, tcp(40000, 21, 8, "two"));
    capture.file.size -= 2;
    CHECK_OK(pick(&capture, ANY, &err));
    CHECK_BYTES(script(0), ">one");
    CHECK(parsed.warnings.count == 1 && strstr(parsed.warnings.items[0], "packet 2") != NULL);
}

TEST(a_stream_stops_at_a_hole_and_says_so)
{
    struct test_capture capture = RAW_CAPTURE;
    capture_packet(&capture, tcp(40000, 21, 5, "one"));
    capture_packet(&capture, tcp(40000, 21, 11, "three"));
    CHECK_OK(pick(&capture, ANY, &err));
    CHECK_BYTES(script(0), ">one");
    CHECK(parsed.warnings.count == 1);
    CHECK(strstr(parsed.warnings.items[0], "client's bytes before packet 2") != NULL);
}

TEST(ports_used_again_start_another_session_but_a_repeated_syn_does_not)
{
    struct test_capture capture = RAW_CAPTURE;
    capture_packet(&capture, syn(40000, 21, 100));
    capture_packet(&capture, syn(40000, 21, 100));
    capture_packet(&capture, tcp(40000, 21, 101, "one"));
    capture_packet(&capture, syn(40000, 21, 9000));
    capture_packet(&capture, tcp(40000, 21, 9001, "two"));
    CHECK_OK(pick(&capture, ANY, &err));
    assert_int_equal(sessions.count, 2);
    CHECK_BYTES(script(1), ">two");
}

TEST(without_a_handshake_the_ports_tell_who_greets)
{
    struct test_capture capture = RAW_CAPTURE;
    capture_packet(&capture, tcp(2121, 40000, 1, "220"));
    capture_packet(&capture, tcp(40000, 2121, 1, "QUIT"));
    CHECK_OK(pick(&capture, ANY, &err));
    CHECK_BYTES(script(0), "<220>QUIT");
}

static double fits_quit(void *context, const struct nm_recording *recording)
{
    (void)context;
    for (size_t i = 0; i < recording->chunks.count; i++)
        if (recording->chunks.items[i].sender == NM_FROM_CLIENT)
            return nm_span_equal(recording->chunks.items[i].bytes, NM_SPAN("QUIT"));
    return 0;
}

static struct test_capture between_high_ports(void)
{
    struct test_capture capture = RAW_CAPTURE;
    capture_packet(&capture, tcp(50000, 40000, 1, "220"));
    capture_packet(&capture, tcp(40000, 50000, 1, "QUIT"));
    return capture;
}

TEST(where_the_ports_tell_nothing_the_protocol_or_the_user_must)
{
    struct test_capture capture = between_high_ports();
    CHECK_FAILS(pick(&capture, ANY, &err), "10.0.0.0:50000 <-> 10.0.0.0:40000");
    capture = between_high_ports();
    CHECK_OK(pick(&capture, (struct nm_wanted){ .port = 50000 }, &err));
    CHECK_BYTES(script(0), "<220>QUIT");
    capture = between_high_ports();
    CHECK_OK(pick(&capture, (struct nm_wanted){ .fit = fits_quit }, &err));
    CHECK_BYTES(script(0), "<220>QUIT");
}

TEST(between_equal_udp_ports_the_first_to_speak_is_the_client)
{
    struct test_capture capture = RAW_CAPTURE;
    struct test_packet request = udp(500, 500, "request");
    struct test_packet reply = udp(500, 500, "reply");
    request.from_host = reply.to_host = 9;
    capture_packet(&capture, request);
    capture_packet(&capture, reply);
    CHECK_OK(pick(&capture, (struct nm_wanted){ .likely_port = 500 }, &err));
    CHECK_BYTES(script(0), ">request<reply");
}

static struct test_capture three_services(void)
{
    struct test_capture capture = RAW_CAPTURE;
    capture_packet(&capture, udp(40002, 53, "query"));
    capture_packet(&capture, tcp(40001, 8080, 1, "GET"));
    capture_packet(&capture, tcp(40000, 2121, 1, "QUIT"));
    return capture;
}

TEST(several_services_are_listed_unless_something_picks_one)
{
    struct test_capture capture = three_services();
    CHECK_FAILS(pick(&capture, ANY, &err), " 2  tcp  10.0.0.0:40001 -> 10.0.0.0:8080");
    capture = three_services();
    CHECK_FAILS(pick(&capture, (struct nm_wanted){ .port = 25 }, &err), "sends to port 25");
    capture = three_services();
    CHECK_FAILS(pick(&capture, (struct nm_wanted){ .conversation = 4 }, &err), "no conversation 4");

    const struct nm_wanted ways[] = {
        { .port = 2121 }, { .likely_port = 2121 }, { .conversation = 3 }, { .fit = fits_quit }
    };
    for (size_t i = 0; i < NM_COUNT(ways); i++) {
        capture = three_services();
        CHECK_OK(pick(&capture, ways[i], &err));
        assert_int_equal(sessions.count, 1);
        CHECK_BYTES(script(0), ">QUIT");
    }
}

TEST(an_announced_connection_is_a_side_and_no_session)
{
    struct test_capture capture = RAW_CAPTURE;
    capture_packet(&capture, tcp(40000, 21, 1, "PORT 10,0,0,0,156,65\n"));
    capture_packet(&capture, syn(20, 40001, 0));
    capture_packet(&capture, tcp(40001, 20, 1, "upload"));
    capture_packet(&capture, tcp(21, 40000, 1, "226"));
    CHECK_OK(pick(&capture, ANY, &err));
    assert_int_equal(sessions.count, 1);
    CHECK(sessions.items[0].sides.count == 1);
    const struct nm_side_connection *side = sessions.items[0].sides.items;
    assert_int_equal(side->opener, NM_FROM_SERVER);
    assert_int_equal(side->port, 40001);
    CHECK_BYTES(side->from_client, "upload");
}

TEST(ip_fragments_are_joined_in_any_order)
{
    struct test_packet packet = udp(40000, 500, "0123456789abcdefgh");
    struct nm_buffer whole = { 0 };
    build_ip(&whole, &packet);
    struct test_capture capture = RAW_CAPTURE;
    static const uint8_t order[] = { 3, 1, 1, 0, 2 };
    for (size_t i = 0; i < NM_COUNT(order); i++) {
        struct nm_span part = nm_span_slice(nm_buffer_span(&whole), 20 + 8U * order[i], 8);
        uint8_t ip[28];
        memcpy(ip, whole.bytes, 20);
        memcpy(ip + 20, part.bytes, part.size);
        ip[3] = (uint8_t)(20 + part.size);
        ip[6] = order[i] == 3 ? 0 : 0x20;
        ip[7] = order[i];
        capture_ip(&capture, nm_span_of(ip, 20 + part.size));
    }
    nm_buffer_free(&whole);
    CHECK_OK(pick(&capture, ANY, &err));
    CHECK_BYTES(script(0), ">0123456789abcdefgh");
}

static void add_block(struct nm_buffer *file, uint32_t type, struct nm_span head,
                      struct nm_span body)
{
    size_t padding = -body.size % 4;
    size_t size = 12 + head.size + body.size + padding;
    nm_buffer_add_big_endian(file, 4, type);
    nm_buffer_add_big_endian(file, 4, size);
    nm_buffer_add(file, head);
    nm_buffer_add(file, body);
    nm_buffer_add_run(file, 0, padding);
    nm_buffer_add_big_endian(file, 4, size);
}

TEST(a_pcapng_file_may_mix_link_types_and_carry_secrets)
{
    struct test_capture capture = { 0 };
    struct nm_buffer *file = &capture.file;
    add_block(file, 0x0a0d0d0a, NM_SPAN("\x1a\x2b\x3c\x4d\0\1\0\0"), NM_SPAN("whatever"));
    add_block(file, 1, NM_SPAN("\0\x69\0\0\0\0\0\x40"), NM_SPAN(""));
    add_block(file, 1, NM_SPAN("\0\x65\0\0\0\0\xff\xff"), NM_SPAN(""));
    add_block(file, 10, NM_SPAN("TLSK\0\0\0\3"), NM_SPAN("key"));
    add_block(file, 6, NM_SPAN("\0\0\0\0whenever\0\0\0\5\0\0\0\5"), NM_SPAN("radio"));
    struct nm_buffer ip = { 0 };
    struct test_packet packet = udp(40000, 53, "query");
    build_ip(&ip, &packet);
    add_block(file, 6, NM_SPAN("\0\0\0\1whenever\0\0\0\x21\0\0\0\x21"), nm_buffer_span(&ip));
    nm_buffer_free(&ip);
    CHECK_OK(pick(&capture, ANY, &err));
    CHECK_BYTES(script(0), ">query");
    CHECK_BYTES(parsed.secrets, "key\n");
}

enum { MOST_PACKETS = 4096 };

/* A dialogue of random turns, cut into segments, some of which come again in larger ones. */
static size_t random_dialogue(struct nm_rng *rng, struct test_packet *packets,
                              struct nm_buffer *expected)
{
    static uint8_t letters[256];
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (uint8_t)('a' + nm_rng_below(rng, 26));
    /* Near the top, so that the numbers wrap. */
    uint32_t next[2] = { -(uint32_t)nm_rng_below(rng, 300), (uint32_t)nm_rng_next(rng) };
    const uint16_t ports[2] = { 40000, 21 };
    size_t count = 0;
    for (size_t turn = 0, turns = nm_rng_between(rng, 1, 12); turn < turns; turn++) {
        size_t end = turn % 2;
        struct nm_span bytes = nm_span_of(letters + turn, nm_rng_between(rng, 1, 100));
        nm_buffer_add_byte(expected, "><"[end]);
        nm_buffer_add(expected, bytes);
        for (size_t at = 0; at < bytes.size;) {
            struct test_packet packet = tcp(ports[end], ports[!end], next[end] + (uint32_t)at, "");
            packet.flags = TH_ACK;
            packet.acknowledged = next[!end];
            packet.payload = nm_span_slice(bytes, at, nm_rng_between(rng, 1, 30));
            packets[count++] = packet;
            if (nm_rng_one_in(rng, 3))
                at += packet.payload.size;
            else if (nm_rng_one_in(rng, 2))
                at += nm_rng_between(rng, 1, packet.payload.size);
        }
        next[end] += (uint32_t)bytes.size;
    }
    return count;
}

TEST(reassembly_undoes_any_splitting_resending_and_reordering)
{
    static struct test_packet packets[MOST_PACKETS];
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct nm_rng rng = { seed };
        struct nm_buffer expected = { 0 };
        size_t count = random_dialogue(&rng, packets, &expected);
        struct test_capture capture = RAW_CAPTURE;
        if (seed % 2)
            capture_packet(&capture, syn(40000, 21, packets[0].sequence - 1));
        while (count > 0) {
            size_t chosen = nm_rng_below(&rng, count);
            capture_packet(&capture, packets[chosen]);
            packets[chosen] = packets[--count];
        }
        CHECK_OK(pick(&capture, ANY, &err));
        check_bytes(script(0), nm_buffer_span(&expected), __FILE__, __LINE__);
        nm_buffer_free(&expected);
    }
}

TEST(a_written_capture_reads_back_the_same)
{
    static uint8_t large[100000];
    for (enum nm_transport transport = NM_TCP; transport <= NM_UDP; transport++) {
        struct nm_arena own = { 0 };
        struct nm_recording recording = { .transport = transport, .server_port = 7 };
        size_t size = transport == NM_TCP ? sizeof large : 60000;
        nm_recording_add(&recording, &own, NM_FROM_CLIENT, nm_span_of(large, size));
        nm_recording_add(&recording, &own, NM_FROM_SERVER, NM_SPAN("ok"));
        struct test_capture capture = { 0 };
        nm_pcap_write(&recording, &capture.file);
        nm_arena_free(&own);
        CHECK_OK(pick(&capture, ANY, &err));
        assert_int_equal(sessions.items[0].transport, transport);
        assert_int_equal(script(0).size, size + 4);
        CHECK(nm_span_ends_with(script(0), NM_SPAN("\0<ok")));
    }
}

TEST(an_aflnet_replay_file_is_known_by_sizes_that_add_up)
{
    struct nm_span file = NM_SPAN("\3\0\0\0one\1\0\0\0002");
    CHECK(nm_is_aflnet_replay(file));
    CHECK(!nm_is_aflnet_replay(nm_span_slice(file, 0, file.size - 1)));
    CHECK(!nm_is_aflnet_replay(NM_SPAN("USER a\r\n")));
    CHECK(!nm_is_aflnet_replay(NM_SPAN("\0\0\0\0")));

    struct nm_recording recording = { 0 };
    CHECK_OK(nm_aflnet_read(file, &arena, &recording, &err));
    assert_int_equal(recording.chunks.count, 2);
    struct nm_buffer again = { 0 };
    nm_aflnet_write(&recording, &again);
    CHECK(nm_span_equal(nm_buffer_span(&again), file));
    nm_buffer_free(&again);
    CHECK_FAILS(nm_aflnet_read(nm_span_slice(file, 0, 11), &arena, &recording, &err), "byte 7");
}

RUN_TESTS(CASE(every_link_type_gives_the_same_session), CASE(link_padding_is_not_payload),
          CASE(an_unknown_link_type_is_named), CASE(a_snap_length_is_reported_wherever_it_cuts),
          CASE(a_cut_packet_of_unrelated_traffic_does_no_harm),
          CASE(a_file_that_ends_inside_a_packet_gives_what_came_before),
          CASE(a_stream_stops_at_a_hole_and_says_so),
          CASE(ports_used_again_start_another_session_but_a_repeated_syn_does_not),
          CASE(without_a_handshake_the_ports_tell_who_greets),
          CASE(where_the_ports_tell_nothing_the_protocol_or_the_user_must),
          CASE(between_equal_udp_ports_the_first_to_speak_is_the_client),
          CASE(several_services_are_listed_unless_something_picks_one),
          CASE(an_announced_connection_is_a_side_and_no_session),
          CASE(ip_fragments_are_joined_in_any_order),
          CASE(a_pcapng_file_may_mix_link_types_and_carry_secrets),
          CASE(reassembly_undoes_any_splitting_resending_and_reordering),
          CASE(a_written_capture_reads_back_the_same),
          CASE(an_aflnet_replay_file_is_known_by_sizes_that_add_up))
