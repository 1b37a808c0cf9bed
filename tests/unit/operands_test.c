/* Finding an operand in a message, and solving for one that does not stand there. */
#include "check.h"
#include "described.h"
#include "mutate/mutate.h"
#include "mutate/solve.h"

static struct described d;

static struct nm_view view_of(const char *layout)
{
    described_open(&d, layout);
    struct nm_step step = described_step(&d, "m");
    return nm_view_of(&d.arena, &step);
}

static struct nm_span sent(const struct nm_view *view, struct nm_splice splice)
{
    struct nm_step step;
    CHECK(nm_view_splice(view, splice, &d.arena, &step));
    return nm_node_bytes(&d.arena, nm_step_settle(&d.arena, &step));
}

static bool offers(const struct nm_view *view, const struct nm_splices *splices,
                   struct nm_span wanted)
{
    for (size_t i = 0; i < splices->count; i++)
        if (nm_span_equal(sent(view, splices->items[i]), wanted))
            return true;
    return false;
}

#define BINARY "protocol p over tcp 1\nmessage m "

TEST(a_splice_may_lie_across_fields_and_sizes_follow_it)
{
    struct nm_view view =
        view_of(BINARY "{ n: u8 := size(body)  body: { a: u16 = 0x0102  b: bytes = \"xyz\" } }");
    CHECK_BYTES(view.bytes, "\5\1\2xyz");
    CHECK_BYTES(sent(&view, (struct nm_splice){ 2, 2, NM_SPAN("AB") }), "\5\1AByz");
    CHECK_BYTES(sent(&view, (struct nm_splice){ 6, 0, NM_SPAN("!!") }), "\7\1\2xyz!!");
    CHECK_BYTES(sent(&view, (struct nm_splice){ 0, 1, NM_SPAN("\11") }), "\11\1\2xyz");
    described_close(&d);
}

TEST(a_view_follows_a_size_into_its_longer_form)
{
    described_open(&d, BINARY "{ one of { { u1 = 0  u7 key = 0..2 := size(data) },"
                              "{ x\"fe\"  u8 = 0  u8 := size(data) } }  data: bytes = \"a\" }");
    struct nm_step step = described_step(&d, "m");
    nm_node_set_bytes(&d.arena, nm_node_find(step.root, "data"), NM_SPAN("abcd"));
    struct nm_view view = nm_view_of(&d.arena, &step);
    CHECK_BYTES(view.bytes, "\376\0\4abcd");
    for (size_t i = 0; i < view.leaves.count; i++)
        CHECK(nm_node_at(view.step.root, view.leaves.items[i].place) == view.leaves.items[i].node);
    CHECK_BYTES(sent(&view, (struct nm_splice){ 6, 1, NM_SPAN("!") }), "\376\0\4abc!");
    described_close(&d);
}

TEST(a_fixed_field_is_never_spliced)
{
    struct nm_view view = view_of(BINARY "{ a: u8 = 1  b: u8 fixed = 2 }");
    struct nm_step step;
    CHECK(!nm_view_splice(&view, (struct nm_splice){ 0, 2, NM_SPAN("\3\4") }, &d.arena, &step));
    CHECK(nm_view_splice(&view, (struct nm_splice){ 0, 2, NM_SPAN("\3\2") }, &d.arena, &step));
    described_close(&d);
}

TEST(an_integer_is_found_in_every_width_and_order)
{
    for (size_t size = 2; size <= 8; size++) {
        for (size_t is_big_endian = 0; is_big_endian <= 1; is_big_endian++) {
            struct nm_view view = view_of(BINARY "{ a: bytes = \"..abcdefgh..\" }");
            uint8_t wanted[] = "..abcdefgh..";
            uint64_t have = 0, want = 0;
            for (size_t i = 0; i < size; i++) {
                size_t shift = 8 * (is_big_endian ? size - 1 - i : i);
                have |= (uint64_t)wanted[2 + i] << shift;
                wanted[2 + i] = (uint8_t)(0x11 + i);
                want |= (uint64_t)wanted[2 + i] << shift;
            }
            struct nm_splices splices = { &d.arena };
            nm_substitute_integer(&(struct nm_substitution){ &view, false, 4 }, have, want, 8,
                                  &splices);
            CHECK(offers(&view, &splices, nm_span_of(wanted, sizeof wanted - 1)));
            described_close(&d);
        }
    }
}

TEST(an_integer_is_found_as_text_and_as_a_varint)
{
    struct nm_view view = view_of(BINARY "{ v: varint = 300  a: bytes = \" 17 -5 ff\" }");
    struct nm_substitution where = { &view, true, 4 };
    struct nm_splices splices = { &d.arena };
    nm_substitute_integer(&where, 300, 1, 4, &splices);
    nm_substitute_integer(&where, 17, 0xfffffffe, 4, &splices);
    nm_substitute_integer(&where, 0xfffffffb, 1000, 4, &splices);
    nm_substitute_integer(&where, 255, 0xbeef, 4, &splices);
    CHECK(offers(&view, &splices, NM_SPAN("\1 17 -5 ff")));
    CHECK(offers(&view, &splices, NM_SPAN("\xac\2 -2 -5 ff")));
    CHECK(offers(&view, &splices, NM_SPAN("\xac\2 4294967294 -5 ff")));
    CHECK(offers(&view, &splices, NM_SPAN("\xac\2 17 1000 ff")));
    CHECK(offers(&view, &splices, NM_SPAN("\xac\2 17 -5 beef")));
    described_close(&d);
}

static uint32_t word_at(struct nm_span bytes)
{
    return (uint32_t)bytes.bytes[0] << 24 | bytes.bytes[1] << 16 | bytes.bytes[2] << 8 |
           bytes.bytes[3];
}

static uint32_t shifted(uint32_t x)
{
    return x - 73001200;
}

static uint32_t hashed(uint32_t x)
{
    return x * 0x9e3779b1U + 5;
}

static uint32_t masked(uint32_t x)
{
    return (x >> 3 ^ x >> 9 ^ 0x5a5a) & 0x0ff0f0f0;
}

static uint32_t swapped(uint32_t x)
{
    return __builtin_bswap32(x) + 9;
}

TEST(an_operand_that_is_worked_out_from_a_field_is_solved_for)
{
    static const struct {
        uint32_t (*operand)(uint32_t);
        bool by_bits;
    } kinds[] = { { shifted }, { hashed }, { swapped }, { masked, true } };
    struct nm_rng rng = { 1 };
    for (size_t round = 0; round < 50 * NM_COUNT(kinds); round++) {
        uint32_t (*operand)(uint32_t) = kinds[round % NM_COUNT(kinds)].operand;
        bool by_bits = kinds[round % NM_COUNT(kinds)].by_bits;
        struct nm_view view = view_of(BINARY "{ a: u16 = 0x1234  b: u16 = 0x5678 }");
        struct nm_influence influences[32];
        struct nm_equation equation = { &view, operand(word_at(view.bytes)),
                                        operand((uint32_t)nm_rng_next(&rng)), 4, influences };
        for (size_t bit = 0; bit < 32; bit += by_bits ? 1 : 8) {
            uint8_t byte = (uint8_t)(view.bytes.bytes[bit / 8] ^ 1U << bit % 8);
            struct nm_span changed = sent(&view, (struct nm_splice){ bit / 8, 1, { &byte, 1 } });
            influences[equation.count++] =
                (struct nm_influence){ bit / 8, byte, operand(word_at(changed)) };
        }
        struct nm_splices splices = { &d.arena };
        (by_bits ? nm_solve_by_bits : nm_solve_as_number)(&equation, &splices);
        bool is_solved = false;
        for (size_t i = 0; i < splices.count; i++)
            is_solved |= operand(word_at(splices.items[i].with)) == equation.want;
        CHECK(is_solved);
        described_close(&d);
    }
}

TEST(a_number_in_text_is_solved_for_through_a_factor)
{
    struct nm_view view = view_of(BINARY "{ a: bytes = \"n=500;\" }");
    const struct nm_influence influences[] = { { 2, '4', 1211 },
                                               { 3, '1', 1541 },
                                               { 4, '1', 1514 } };
    struct nm_splices splices = { &d.arena };
    nm_solve_as_number(&(struct nm_equation){ &view, 1511, 22020110, 8, influences, 3 }, &splices);
    CHECK(offers(&view, &splices, NM_SPAN("n=7340033;")));
    described_close(&d);
}

RUN_TESTS(CASE(a_splice_may_lie_across_fields_and_sizes_follow_it),
          CASE(a_view_follows_a_size_into_its_longer_form), CASE(a_fixed_field_is_never_spliced),
          CASE(an_integer_is_found_in_every_width_and_order),
          CASE(an_integer_is_found_as_text_and_as_a_varint),
          CASE(an_operand_that_is_worked_out_from_a_field_is_solved_for),
          CASE(a_number_in_text_is_solved_for_through_a_factor))
