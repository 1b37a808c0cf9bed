#include "repro/script.h"

#include "base/text.h"
#include "repro/code.h"
#include "repro/fields.h"
#include "repro/runtime.h"

static const char next_argument[] = ",\n           ";

/* Imported where the script's text uses them. */
static const char *const modules[] = {
    "base64",     "binascii", "contextlib", "ctypes", "functools",    "hashlib",
    "hmac",       "json",     "re",         "select", "socket",       "struct",
    "subprocess", "sys",      "time",       "typing", "urllib.parse", "zlib",
};

struct writer {
    struct nm_session session;
    struct nm_script_step step;
    struct nm_buffer held; /* the arguments of steps that are joined with the next */
    size_t held_count, held_size;
    bool has_left;
    struct nm_buffer *out;
};

static bool is_sealed(const struct nm_case *test)
{
    for (size_t i = 0; i < test->steps.count; i++) {
        const struct nm_message *message = test->steps.items[i].message;
        if (message->sealed || (message->starts_tls && i + 1 < test->steps.count))
            return true;
    }
    return test->protocol->over_tls;
}

static void write_sending(struct writer *writer, const struct nm_message *message,
                          const struct nm_encoded *wire)
{
    struct nm_buffer *out = writer->out;
    nm_buffer_printf(out, "    c.send(\"%s\"", message->name);
    /* A layer may have put the bytes in records of its own making. */
    if (wire->bytes.size != writer->held_size || !nm_span_ends_with(wire->bytes, wire->plain)) {
        nm_buffer_clear(&writer->held);
        writer->held_count = 0;
        nm_script_add_bytes(&writer->held, wire->bytes, next_argument, &writer->held_count);
    }
    if (writer->held_count > 0)
        nm_buffer_add_text(out, writer->held_count == 1 ? ", " : next_argument);
    nm_buffer_add(out, nm_buffer_span(&writer->held));
    if (wire->split_at != 0)
        nm_buffer_printf(out, ", split_at=%zu", wire->split_at);
    nm_buffer_add_text(out, message->silent ? ", wait=PAUSE)\n" : ")\n");
    nm_buffer_clear(&writer->held);
    writer->held_count = writer->held_size = 0;
}

static void write_side(struct writer *writer, const struct nm_message *message,
                       const struct nm_encoded *wire)
{
    const char *port = NULL;
    if (message->channel == NM_CHANNEL_OPENS)
        port = nm_script_number(&writer->step, message->port);
    if (port != NULL)
        nm_buffer_printf(writer->out, "    connect_side(c, live(lambda: %s, 0))\n", port);
    if (message->channel == NM_CHANNEL_USES) {
        size_t count = 1;
        nm_buffer_printf(writer->out, "    transfer(c, \"%s\"", message->name);
        nm_script_add_bytes(writer->out, wire->upload, next_argument, &count);
        nm_buffer_add_text(writer->out, ")\n");
    }
}

/* Sends the bytes up to each pause, and returns how many those were. */
static size_t write_pauses(struct writer *writer, const struct nm_message *message,
                           const struct nm_encoded *wire)
{
    size_t sent = 0;
    for (size_t i = 0; i < wire->pauses.count; sent = wire->pauses.items[i++]) {
        size_t count = 1;
        nm_buffer_printf(writer->out, "    c.send(\"%s\"", message->name);
        nm_script_add_range(&writer->step, sent, wire->pauses.items[i], next_argument, &count,
                            writer->out);
        nm_buffer_add_text(writer->out, ")\n");
    }
    return sent;
}

static void write_step(struct writer *writer, const struct nm_step *step, bool last)
{
    struct nm_session *session = &writer->session;
    size_t events = session->events.count;
    writer->step.before = events > 0 ? session->events.items[events - 1] : NULL;
    struct nm_encoded wire = nm_session_send(session, step, last);
    writer->step.tree = wire.tree;
    writer->step.bytes = wire.plain;
    if (step->message->patience > 0)
        nm_buffer_printf(writer->out, "    c.read(\"request\", %u)\n", step->message->patience);
    nm_script_assign(&writer->step, writer->out);
    size_t sent = write_pauses(writer, step->message, &wire);
    nm_script_add_range(&writer->step, sent, wire.plain.size, next_argument, &writer->held_count,
                        &writer->held);
    writer->held_size += wire.plain.size;

    uint16_t port;
    if (step->message->channel == NM_CHANNEL_ACCEPTS && nm_session_port(session, &port))
        nm_buffer_printf(writer->out, "    listen_side(c, %u)\n", port);
    if (wire.held)
        return;
    write_sending(writer, step->message, &wire);
    write_side(writer, step->message, &wire);
}

static void write_act(struct writer *writer, enum nm_act act)
{
    if (act == NM_ACT_UNREAD || act == NM_ACT_READ)
        nm_buffer_printf(writer->out, "    c.reads = %s\n", act == NM_ACT_READ ? "True" : "False");
    if (act == NM_ACT_UNREAD_DATA || act == NM_ACT_READ_DATA)
        nm_buffer_printf(writer->out, "    c.holds_data = %s\n",
                         act == NM_ACT_READ_DATA ? "False" : "True");
    if (nm_act_is_on_data(act) && act != NM_ACT_UNREAD_DATA)
        nm_buffer_printf(writer->out, "    end_data(c, \"%s\")\n", nm_act_name(act));
    if (!nm_act_leaves(act))
        return;
    nm_buffer_printf(writer->out, "    leave(c%s", writer->held_count > 0 ? ", " : "");
    nm_buffer_add(writer->out, nm_buffer_span(&writer->held));
    nm_buffer_add_text(writer->out, act == NM_ACT_RESET ? ", reset=True)\n" : ")\n");
    writer->has_left = true;
}

static void write_session(const struct nm_case *test, size_t number, struct nm_buffer *out)
{
    const struct nm_protocol *protocol = test->protocol;
    struct nm_arena arena = { 0 };
    struct writer writers[NM_MAX_CONNECTIONS];
    for (unsigned i = 0; i < NM_COUNT(writers); i++) {
        writers[i] = (struct writer){ .step = { protocol, &arena, i }, .out = out };
        nm_session_init(&writers[i].session, protocol, 0);
    }
    nm_buffer_printf(out, "\n\ndef session_%zu(c):\n", number);
    nm_buffer_printf(out, "    c.read(\"greeting\", %s)\n",
                     protocol->replies.greets ? "5" : "PAUSE");
    unsigned in_use = nm_case_has_company(test) ? NM_MAX_CONNECTIONS : 0;
    for (size_t i = 0; i < test->steps.count; i++) {
        const struct nm_step *step = &test->steps.items[i];
        struct writer *writer = &writers[step->connection];
        if (writer->has_left)
            continue;
        if (step->connection != in_use)
            nm_buffer_printf(out, "    c = turn_to(c, %u, %s)\n", step->connection + 1,
                             protocol->replies.greets ? "1" : "PAUSE");
        in_use = step->connection;
        if (step->act == NM_ACT_SEND)
            write_step(writer, step, !nm_case_may_join(test, i));
        else
            write_act(writer, step->act);
    }
    for (size_t i = 0; i < NM_COUNT(writers); i++) {
        nm_session_free(&writers[i].session);
        nm_buffer_free(&writers[i].held);
    }
    nm_arena_free(&arena);
}

static void write_opening(struct nm_span code, const char *title, struct nm_buffer *out)
{
    nm_buffer_add_text(
        out, "#!/usr/bin/env python3\n"
             "\"\"\"Written by nearmiss. Run it with the server's HOST and PORT.\"\"\"\n");
    for (size_t i = 0; i < NM_COUNT(modules); i++) {
        char *use = nm_format("%s.", modules[i]);
        if (nm_span_find(code, nm_span_of_text(use)) != NM_NOT_FOUND)
            nm_buffer_printf(out, "import %s\n", modules[i]);
        free(use);
    }
    /* Escaped twice, so that it is harmless in the script, and again when printed. */
    struct nm_buffer printable = { 0 };
    nm_text_printable(&printable, nm_span_of_text(title));
    nm_buffer_add_text(out, "\nTITLE = b\"");
    nm_text_escape(out, nm_buffer_span(&printable));
    nm_buffer_add_text(out, "\".decode()\n");
    nm_buffer_free(&printable);
}

static void write_code(const struct nm_case *cases, size_t count, struct nm_buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        if (is_sealed(&cases[i])) {
            nm_buffer_add_text(
                out, "\nprint(TITLE)\n"
                     "sys.exit(\"This session is encrypted with keys that are new each time. \"\n"
                     "         \"Run its case with: nearmiss replay CASE --connect HOST:PORT\")\n");
            return;
        }
    }
    bool over_udp = count > 0 && cases[0].protocol->transport == NM_UDP;
    struct nm_buffer sessions = { 0 };
    nm_buffer_printf(&sessions, "KIND = socket.%s\n", over_udp ? "SOCK_DGRAM" : "SOCK_STREAM");
    nm_buffer_add_text(&sessions, "PAUSE = 0.05  # seconds of silence that end a reply\n");
    nm_buffer_printf(&sessions, "FROM_PORT = %u\n", count > 0 ? cases[0].protocol->from_port : 0);
    nm_buffer_printf(&sessions, "LISTENS = %s\n",
                     count > 0 && cases[0].protocol->plays_server ? "True" : "False");
    for (size_t i = 0; i < count; i++)
        write_session(&cases[i], i + 1, &sessions);
    nm_buffer_add_text(&sessions, "\n\nSESSIONS = [");
    for (size_t i = 0; i < count; i++)
        nm_buffer_printf(&sessions, "%ssession_%zu", i > 0 ? ", " : "", i + 1);
    nm_buffer_add_text(&sessions, "]\n");
    if (count > 0 && cases[0].protocol->lua != NULL &&
        nm_span_find(nm_buffer_span(&sessions), NM_SPAN("lua(\"")) != NM_NOT_FOUND)
        nm_code_add_lua(cases[0].protocol, &sessions);
    nm_buffer_add(out, nm_buffer_span(&sessions));
    nm_script_add_runtime(nm_buffer_span(&sessions), out);
    nm_buffer_free(&sessions);
}

void nm_script_write(const struct nm_case *cases, size_t count, const char *title,
                     struct nm_buffer *out)
{
    struct nm_buffer code = { 0 };
    write_code(cases, count, &code);
    write_opening(nm_buffer_span(&code), title, out);
    nm_buffer_add(out, nm_buffer_span(&code));
    nm_buffer_free(&code);
}
