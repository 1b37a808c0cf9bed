/* Cutting the stream into lines and packets, and the fields that need keys. */
#include "crypto/arguments.h"
#include "crypto/reading.h"
#include "crypto/ssh.h"
#include "crypto/ssh_state.h"

/* OpenSSH's limit. A larger length shows a wrong key, and is not worth waiting for. */
enum { LARGEST_PACKET = 256 << 10 };

/* Until a party has named its version, it sends lines. Gives 0 while this one is not whole. */
static size_t take_line(const struct nm_hook_context *context, enum nm_party from,
                        struct nm_span bytes)
{
    struct nm_ssh_state *state = context->state;
    size_t end = nm_span_find(bytes, NM_SPAN("\n"));
    if (end == NM_NOT_FOUND)
        return 0;
    size_t size = end - (end > 0 && bytes.bytes[end - 1] == '\r');
    if (nm_span_starts_with(bytes, NM_SPAN("SSH-")))
        state->versions[from] = nm_arena_copy(context->arena, nm_span_slice(bytes, 0, size));
    return end + 1;
}

/* No packet starts with text, for its length would be absurd. */
static bool starts_with_line(const struct nm_ssh_state *state, enum nm_party from,
                             struct nm_span bytes)
{
    return (state->versions[from].size == 0 && bytes.size > 0 && bytes.bytes[0] != 0) ||
           (!state->ciphers[from].active && nm_span_starts_with(bytes, NM_SPAN("SSH-")));
}

static size_t plain_packet_size(struct nm_span start)
{
    struct nm_cursor cursor = nm_cursor_over(start);
    return NM_SSH_LENGTH_SIZE + nm_take_number(&cursor, NM_SSH_LENGTH_SIZE);
}

/* Packets are cut where their lengths say, as the server will cut them. With no keys, they go
 * plain.
 */
static bool seal(const struct nm_hook_context *context, const struct nm_step *step,
                 const struct nm_node *tree, struct nm_span plain, struct nm_buffer *wire)
{
    (void)step, (void)tree;
    struct nm_ssh_state *state = context->state;
    while (plain.size >= NM_SSH_LENGTH_SIZE) {
        bool is_line = starts_with_line(state, NM_CLIENT, plain);
        struct nm_span unit = nm_span_slice(
            plain, 0, is_line ? take_line(context, NM_CLIENT, plain) : plain_packet_size(plain));
        if (unit.size == 0)
            break;
        if (state->ciphers[NM_CLIENT].suite != NULL)
            nm_ssh_protect(&state->ciphers[NM_CLIENT], unit, wire);
        else
            nm_buffer_add(wire, unit);
        if (!is_line)
            nm_ssh_see_packet(context, NM_CLIENT, unit);
        plain = nm_span_slice(plain, unit.size, SIZE_MAX);
    }
    nm_buffer_add(wire, plain);
    return false;
}

static size_t open_unit(const struct nm_hook_context *context, enum nm_party from,
                        struct nm_span wire, struct nm_buffer *plain, bool *opaque)
{
    struct nm_ssh_state *state = context->state;
    struct nm_ssh_cipher *cipher = &state->ciphers[from];
    if (starts_with_line(state, from, wire)) {
        size_t size = take_line(context, from, wire);
        nm_buffer_add(plain, nm_span_slice(wire, 0, size));
        return size;
    }
    if (wire.size < NM_SSH_LENGTH_SIZE)
        return 0;
    size_t start = plain->size;
    size_t size =
        cipher->suite != NULL ? nm_ssh_protected_size(cipher, wire) : plain_packet_size(wire);
    bool is_readable = size <= LARGEST_PACKET && (cipher->suite != NULL || !cipher->active);
    if (is_readable && size > wire.size)
        return 0;
    if (is_readable && cipher->active)
        is_readable = nm_ssh_unprotect(cipher, nm_span_slice(wire, 0, size), plain);
    else if (is_readable)
        nm_buffer_add(plain, nm_span_slice(wire, 0, size));
    if (!is_readable) {
        /* Nothing shows where the next packet starts. */
        *cipher = (struct nm_ssh_cipher){ .active = true };
        *opaque = true;
        return wire.size;
    }
    nm_ssh_see_packet(context, from, nm_span_slice(nm_buffer_span(plain), start, SIZE_MAX));
    return size;
}

static bool public_value(const struct nm_hook_context *context, const struct nm_node *field,
                         const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    return nm_give_if_any(out, nm_ssh_public_value(context));
}

static bool public_key(const struct nm_hook_context *context, const struct nm_node *field,
                       const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field, (void)args, (void)arg_count;
    return nm_give_if_any(out, nm_ssh_public_key(context));
}

static bool signature(const struct nm_hook_context *context, const struct nm_node *field,
                      const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    (void)field;
    struct nm_span request = nm_arguments_joined(context->arena, args, arg_count);
    return nm_give_if_any(out, nm_ssh_sign(context, request));
}

/* For a payload of the size given. Sixteen bytes are a whole number of blocks for every cipher. */
static bool padding(const struct nm_hook_context *context, const struct nm_node *field,
                    const struct nm_value *args, size_t arg_count, struct nm_value *out)
{
    enum { BLOCK = 16, LEAST = 4 };
    static const uint8_t zeroes[LEAST + BLOCK];
    (void)field, (void)arg_count;
    const struct nm_ssh_state *state = context->state;
    size_t size = args[0].number + 1 + LEAST +
                  (nm_ssh_length_is_apart(&state->ciphers[NM_CLIENT]) ? 0 : NM_SSH_LENGTH_SIZE);
    return nm_give_if_any(out, nm_span_of(zeroes, LEAST + (BLOCK - size % BLOCK) % BLOCK));
}

const struct nm_hook_family nm_ssh_hooks = {
    .name = "ssh",
    .hooks =
        (const struct nm_hook[]){
            { "public_value", 0, 0, .compute = public_value },
            { "public_key", 0, 0, .compute = public_key },
            { "signature", 1, 4, .late = true, .checkable = true, .compute = signature },
            { "padding", 1, 1, .late = true, .compute = padding },
            { 0 },
        },
    .state_size = sizeof(struct nm_ssh_state),
    .seal = seal,
    .open = open_unit,
};
