/* Any bytes, as any transform, library type or integer of no fixed size, give a tree that writes
 * them back, also when it is stored and restored. The first byte chooses the layout. */
#include "crypto/hooks.h"
#include "fuzz/harness.h"
#include "message/parse.h"
#include "message/shape.h"
#include "message/stored_step.h"
#include "protocol/compile.h"
#include "protocol/lua_host.h"

static const char description[] =
    "protocol p over tcp "
    "lua { function turn(s) return s:reverse() end } "
    "type sized_json = { u8 := size(json) json } "
    "message a = ber message b = json message c = protobuf "
    "message d { quoted \" \" json_quoted \" \" percent of text \" \" hex of ber eol } "
    "message e { deflate of sized_json  zlib of ber  gzip of bytes } "
    "message f { k: u16  n: u8 := size(v)  v: xor(k) of sized_json  coded(turn, turn) of ber } "
    "message g { i4 u4 i16le zigzag base128 ber_length prefixed(5, 0x20) signed varint signed "
    "decimal \";\" signed bytes } "
    "message h { f: u8  by f & 3 { 0: sized_json, 1: first of { ber, json }, other: {} }  "
    "            bytes := zeroes(-offset(f) - f % 4 & 3)  by sent(h).f { 1: ber, other: u8 } }";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct nm_protocol *protocol;
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    struct nm_error err;
    if (protocol == NULL &&
        nm_protocol_compile("p.nm", NM_SPAN(description), &options, &protocol, &err) != NM_OK)
        abort();
    size_t block = nm_lua_block_size(nm_span_of(data, size));
    if (block != NM_NOT_FOUND && data[block] != '}')
        abort();
    if (size == 0)
        return 0;

    struct nm_arena arena = { 0 };
    struct nm_span bytes = nm_span_of(data + 1, size - 1);
    struct nm_step step = { .message = &protocol->messages[data[0] % protocol->message_count] };
    step.root = nm_node_copy(&arena, nm_parse(&arena, step.message->type, bytes, true).root);
    if (!nm_span_equal(nm_node_bytes(&arena, step.root), bytes))
        abort();
    struct nm_stored_step stored = nm_step_store(&arena, &step);
    if (!nm_span_equal(nm_node_bytes(&arena, nm_step_restore(&arena, protocol, &stored).root),
                       stored.bytes))
        abort();
    nm_parse(&arena, step.message->type, bytes, false);
    nm_shape_read(&arena, step.message->type, bytes, bytes);
    nm_arena_free(&arena);
    return 0;
}
