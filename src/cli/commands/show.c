#include "base/text.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "inputs/learning.h"
#include "message/mask.h"
#include "message/tree_view.h"
#include "rules/valid.h"

#include <stdio.h>

static const struct nm_option_use options[] = {
    { NM_OPT_JSON, "print a line of JSON for each message and reply" },
    { 0 },
};

struct viewer {
    bool json;
    const char *path; /* NULL for a session of our own making */
    size_t session;
};

static const char *verdict_name(const struct nm_event *reply)
{
    if (reply->interim)
        return "interim";
    return reply->verdict == NM_VERDICT_ACCEPT   ? "accepted"
           : reply->verdict == NM_VERDICT_REJECT ? "rejected"
                                                 : "no verdict";
}

static void print_json(const struct viewer *viewer, const struct nm_protocol *protocol,
                       const struct nm_event *event)
{
    bool is_reply = event->from == NM_SERVER;
    json_t *line = json_pack(
        "{so sI ss so}", "input", viewer->path != NULL ? nm_json_text(viewer->path) : json_null(),
        "session", (json_int_t)viewer->session, "from", is_reply ? "server" : "client", "type",
        nm_json_text(is_reply ? event->class_name : event->message->name));
    nm_tree_json(protocol, event->root, line);
    nm_json_print(line);
}

static void add_heading(const struct nm_session *session, const struct nm_event *event,
                        size_t index, struct nm_buffer *out)
{
    if (event->from == NM_SERVER)
        nm_buffer_printf(out, "\nreply %s (%s)", event->class_name, verdict_name(event));
    else
        nm_buffer_printf(out, "\nmessage %zu: %s, %s state %s", index, event->message->name,
                         event->allowed ? "in" : "not allowed in",
                         session->protocol->states[event->state].name);
    nm_buffer_printf(out, ", %zu bytes%s\n", event->root->bytes.size,
                     event->opaque       ? ", encrypted"
                     : event->incomplete ? ", incomplete"
                                         : "");
}

static void print_session(const struct viewer *viewer, const struct nm_session *session,
                          const char *title)
{
    struct nm_buffer text = { 0 }, safe = { 0 };
    nm_buffer_printf(&text, "%s: session %zu\n", title, viewer->session);
    for (size_t i = 0, index = 0; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if (viewer->json) {
            print_json(viewer, session->protocol, event);
            continue;
        }
        add_heading(session, event, index, &text);
        nm_tree_text(event->root, NULL, &text);
        index += event->from == NM_CLIENT;
        nm_buffer_clear(&safe);
        nm_mask_values(session->protocol, nm_buffer_span(&text), &safe);
        nm_buffer_clear(&text);
        nm_text_printable(&text, nm_buffer_span(&safe));
        fputs(nm_buffer_text(&text), stdout);
        nm_buffer_clear(&text);
    }
    if (!viewer->json)
        putchar('\n');
    nm_buffer_free(&text);
    nm_buffer_free(&safe);
}

static enum nm_status show_input(void *context, const struct nm_input *input, struct nm_error *err)
{
    struct viewer *viewer = context;
    struct nm_session *session;
    NM_TRY(nm_input_session(input, &session, err));
    viewer->path = input->path;
    viewer->session = input->session;
    print_session(viewer, session, input->path);
    return NM_OK;
}

/* Adds the message unless it is shown already, or would end the session before its time. */
static void add_message(struct nm_composer *composer, const struct nm_message *message, bool *shown,
                        bool may_end)
{
    size_t before = composer->test.steps.count;
    if (shown[message->index] || !message->enabled)
        return;
    if (!nm_compose_message(composer, message) ||
        (!may_end && composer->protocol->states[composer->session.state].final))
        nm_composer_truncate(composer, before);
    for (size_t i = before; i < composer->test.steps.count; i++)
        shown[composer->test.steps.items[i].message->index] = true;
}

/* As many sessions as it takes to hold every message. */
static void show_valid_sessions(struct viewer *viewer, const struct nm_protocol *protocol,
                                struct nm_arena *arena)
{
    struct nm_composer composer;
    bool *shown = NM_NEW(arena, bool, protocol->message_count + 1);
    nm_composer_init(&composer, protocol);
    for (;; viewer->session++) {
        nm_composer_begin(&composer, arena, NULL);
        for (int may_end = 0; may_end < 2; may_end++)
            for (size_t i = 0; i < protocol->message_count; i++)
                add_message(&composer, &protocol->messages[i], shown, may_end);
        if (composer.test.steps.count == 0)
            break;
        print_session(viewer, &composer.session, "valid");
    }
    for (size_t i = 0; i < protocol->message_count; i++) {
        if (shown[i] || !protocol->messages[i].enabled)
            continue;
        nm_composer_begin(&composer, arena, NULL);
        nm_compose_step(&composer, nm_step_build(arena, &protocol->messages[i], NULL));
        print_session(
            viewer, &composer.session,
            nm_arena_format(arena, "%s, which no valid session holds", protocol->messages[i].name));
        viewer->session++;
    }
    nm_composer_free(&composer);
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    const struct nm_protocol *protocol;
    struct viewer viewer = { .json = nm_args_has(args, NM_OPT_JSON) };
    struct nm_inputs inputs = nm_inputs_from(args, 1);
    inputs.both_transports = strcmp(args->operands.items[0], "auto") == 0;
    NM_TRY(nm_inputs_protocol(&inputs, args->operands.items[0], &protocol, err));
    inputs.parts_cases = true;
    if (args->operands.count > 1)
        return nm_inputs_each(&inputs, show_input, &viewer, err);
    show_valid_sessions(&viewer, protocol, args->arena);
    return NM_OK;
}

const struct nm_command nm_command_show = {
    .name = "show",
    .operands = "PROTOCOL [INPUT...]",
    .summary = "Print each message as a tree of fields; with no input, those of valid sessions.",
    .examples = "nearmiss show mine.nm\n"
                "nearmiss show smtp session.pcap\n",
    .least_operands = 1,
    .options = { options, nm_param_options, nm_message_options, nm_input_options,
                 nm_input_port_option },
    .run = run,
};
