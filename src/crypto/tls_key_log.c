/* Key logs: lines of "LABEL CLIENT_RANDOM SECRET", the last two in hexadecimal. */
#include "base/cursor.h"
#include "base/text.h"
#include "crypto/dtls.h"
#include "crypto/tls_state.h"
#include "message/session.h"

struct nm_tls_logged {
    const struct nm_tls_logged *earlier;
    const char *label;
    struct nm_span client_random;
    struct nm_tls_secret secret;
};

static bool read_hex(struct nm_cursor *line, struct nm_tls_secret *out)
{
    struct nm_span digits;
    if (!nm_cursor_word(line, &digits) || digits.size % 2 != 0 ||
        digits.size > 2 * sizeof out->bytes)
        return false;
    out->size = digits.size / 2;
    for (size_t i = 0; i < out->size; i++) {
        uint64_t byte;
        if (!nm_span_to_number(nm_span_slice(digits, 2 * i, 2), 16, &byte))
            return false;
        out->bytes[i] = (uint8_t)byte;
    }
    return true;
}

static bool look_up(struct nm_span key_log, const char *label, struct nm_span client_random,
                    struct nm_tls_secret *out)
{
    struct nm_cursor lines = nm_cursor_over(nm_span_skip_bom(key_log));
    for (struct nm_span text; nm_cursor_saved_line(&lines, &text);) {
        struct nm_cursor line = nm_cursor_over(text);
        struct nm_span word;
        struct nm_tls_secret random;
        if (nm_cursor_word(&line, &word) && nm_span_equal(word, nm_span_of_text(label)) &&
            read_hex(&line, &random) && nm_span_equal(nm_tls_secret_span(&random), client_random) &&
            read_hex(&line, out))
            return true;
    }
    return false;
}

struct nm_tls_secret nm_tls_settle_secret(const struct nm_hook_context *context, const char *label,
                                          struct nm_tls_secret own)
{
    struct nm_tls_state *state = context->state;
    struct nm_span client_random = state->handshake.client_random;
    struct nm_tls_secret secret;
    if (!look_up(context->key_log, label, client_random, &secret))
        secret = own;
    if (secret.size > 0) {
        struct nm_tls_logged *entry = NM_NEW(context->arena, struct nm_tls_logged, 1);
        *entry = (struct nm_tls_logged){ state->logged, label, client_random, secret };
        state->logged = entry;
    }
    return secret;
}

void nm_tls_write_key_log(const struct nm_session *session, struct nm_buffer *out)
{
    if (session->protocol->layer != &nm_tls_hooks && session->protocol->layer != &nm_dtls_hooks)
        return;
    const struct nm_tls_state *state = session->layer_state;
    for (const struct nm_tls_logged *entry = state->logged; entry; entry = entry->earlier) {
        nm_buffer_printf(out, "%s ", entry->label);
        nm_text_hex(out, entry->client_random);
        nm_buffer_add_byte(out, ' ');
        nm_text_hex(out, nm_tls_secret_span(&entry->secret));
        nm_buffer_add_byte(out, '\n');
    }
}
