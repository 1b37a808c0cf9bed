#include "executor/live/called.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "process/server_parts.h"

enum { SHOWN_OUTPUT = 1500 };

static const double patience_seconds = 15;

static enum nm_status fail_uncalled(struct nm_server *server, bool has_ended, struct nm_error *err)
{
    struct nm_span output = nm_span_trim(nm_server_output(server));
    struct nm_buffer shown = { 0 };
    nm_text_printable(
        &shown, nm_span_slice(output, output.size - NM_MIN(output.size, SHOWN_OUTPUT), SIZE_MAX));
    nm_error_write(err, 0,
                   "the client (%s) %s 127.0.0.1 on %s port %u; check --port, and the address that "
                   "it is given.\n%s%s",
                   server->config.command[0], has_ended ? "ended without calling" : "does not call",
                   server->config.transport == NM_TCP ? "TCP" : "UDP", nm_server_port(server),
                   output.size > 0 ? "Its last output:\n" : "It wrote nothing.",
                   nm_buffer_text(&shown));
    nm_buffer_free(&shown);
    return NM_BAD_SERVER;
}

enum nm_status nm_await_client(struct nm_server *server, struct nm_wire *wire, int *leash,
                               struct nm_error *err)
{
    NM_SCOPED_FD callee = -1;
    nm_wire_close(wire);
    NM_TRY(nm_server_callee(server, &callee, err));
    NM_TRY(nm_server_caller(server, leash, err));
    (void)connect(*leash, &server->address.any, nm_address_size(&server->address));
    double deadline = nm_clock_seconds() + patience_seconds;
    /* It is there only so that a pause ends with the call. */
    struct nm_wire awaited = { NM_TCP, callee, -1, -1 };
    for (unsigned round = 0;; nm_server_pause(server, &awaited, round++)) {
        char byte;
        bool has_ended = recv(*leash, &byte, 1, 0) == 0;
        nm_server_idle(server);
        nm_server_output(server);
        if (nm_wire_answer_call(wire, &callee))
            return NM_OK;
        if (has_ended || (!server->config.interactive && nm_clock_seconds() > deadline))
            return fail_uncalled(server, has_ended, err);
    }
}
