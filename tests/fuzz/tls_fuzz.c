/* The input is a conversation: each turn has a byte that says who speaks, two bytes of size, and
 * then the bytes. On our turn they choose a message to send. It is also the key log. */
#include "base/cursor.h"
#include "crypto/hooks.h"
#include "crypto/tls.h"
#include "fuzz/harness.h"
#include "message/session.h"
#include "protocol/compile.h"

enum turn { RECORDED_CLIENT, SERVER, OURS, TURNS };

static const struct nm_protocol *tls(void)
{
    static struct nm_protocol *protocol;
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    struct nm_error err;
    if (protocol == NULL && nm_protocol_load("tls", &options, &protocol, &err) != NM_OK)
        abort();
    return protocol;
}

static void send_chosen(struct nm_session *session, struct nm_span choice)
{
    if (choice.size < 3)
        return;
    const struct nm_message *message = &tls()->messages[choice.bytes[0] % tls()->message_count];
    struct nm_step step = nm_step_build(&session->arena, message, NULL);
    step.delivery = (enum nm_delivery)(choice.bytes[1] % (NM_DELIVER_JOINED + 1));
    step.split_at = choice.bytes[2];
    nm_session_send(session, &step, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nm_session session;
    nm_session_init(&session, tls(), 1);
    session.key_log = nm_span_of(data, size);
    struct nm_cursor turns = nm_cursor_over(nm_span_of(data, size));
    uint64_t turn, length;
    struct nm_span bytes;
    while (nm_cursor_big_endian(&turns, 1, &turn) && nm_cursor_big_endian(&turns, 2, &length) &&
           nm_cursor_take(&turns, NM_MIN(length, nm_cursor_left(&turns)), &bytes)) {
        if (turn % TURNS == OURS)
            send_chosen(&session, bytes);
        else
            nm_session_feed(&session, turn % TURNS == SERVER ? NM_SERVER : NM_CLIENT, bytes);
    }
    nm_session_flush(&session);
    struct nm_buffer log = { 0 };
    nm_tls_write_key_log(&session, &log);
    nm_buffer_free(&log);
    nm_session_free(&session);
    return 0;
}
