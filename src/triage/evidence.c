#include "triage/evidence.h"

#include "base/text.h"
#include "fault/build.h"
#include "fault/heap_fault.h"
#include "fault/stack.h"
#include "fault/symbols.h"
#include "formats/capture/pcap_writer.h"
#include "message/case_file.h"
#include "message/mask.h"
#include "repro/script.h"
#include "triage/field_view.h"

#include <inttypes.h>

enum { SHOWN_PER_LINE = 400, SHOWN_LINES = 40, SHOWN_REPORT = 16384 };

static void add_lines(struct nm_names *lines, const struct nm_event *event, struct nm_span rest,
                      bool textual, struct nm_arena *arena)
{
    struct nm_buffer text = { 0 };
    for (size_t count = 1; count == 1 || rest.size > 0; count++) {
        size_t end =
            textual && count < SHOWN_LINES ? nm_span_find(rest, NM_SPAN("\n")) : NM_NOT_FOUND;
        struct nm_span line = nm_span_slice(rest, 0, end == NM_NOT_FOUND ? SIZE_MAX : end + 1);
        rest = nm_span_slice(rest, line.size, SIZE_MAX);
        nm_buffer_clear(&text);
        nm_buffer_add_text(&text, event->from == NM_CLIENT ? "> " : "< ");
        nm_text_escape(&text, nm_span_slice(line, 0, SHOWN_PER_LINE));
        if (line.size > SHOWN_PER_LINE)
            nm_buffer_printf(&text, "... (%zu bytes in all)", line.size);
        NM_ARENA_PUSH(arena, *lines, nm_arena_text(arena, nm_buffer_span(&text)));
    }
    nm_buffer_free(&text);
}

static void add_upload(struct nm_names *lines, struct nm_span upload, struct nm_arena *arena)
{
    struct nm_buffer text = { 0 };
    nm_buffer_printf(&text, "(%zu bytes for the second connection: ", upload.size);
    nm_text_escape(&text, nm_span_slice(upload, 0, SHOWN_PER_LINE));
    nm_buffer_add_text(&text, upload.size > SHOWN_PER_LINE ? "...)" : ")");
    NM_ARENA_PUSH(arena, *lines, nm_arena_text(arena, nm_buffer_span(&text)));
    nm_buffer_free(&text);
}

static struct nm_span masked(const struct nm_run *run, size_t index, struct nm_buffer *room)
{
    const struct nm_event *const *events = run->session->events.items;
    const struct nm_turn *turn = NULL;
    for (size_t i = 0; i < run->turn_count && run->turns[i].first_event <= index; i++)
        turn = events[index]->from == NM_CLIENT ? &run->turns[i] : NULL;
    size_t offset = 0;
    for (size_t i = turn != NULL ? turn->first_event : index; i < index; i++)
        offset += events[i]->root->bytes.size;
    nm_buffer_clear(room);
    nm_mask_event(run->session->protocol, events[index], turn != NULL ? turn->filled_in : NULL,
                  offset, room);
    return nm_buffer_span(room);
}

static struct nm_span masked_values(const struct nm_run *run, struct nm_span bytes,
                                    struct nm_buffer *room)
{
    nm_buffer_clear(room);
    nm_mask_values(run->session->protocol, bytes, room);
    return nm_buffer_span(room);
}

/* Notes the acts of the turns up to this event. */
static void add_acts(struct nm_names *lines, const struct nm_run *run, size_t *turn, size_t event,
                     struct nm_arena *arena)
{
    static const char *const verbs[NM_ACT_COUNT] = { [NM_ACT_OPEN] = "open",
                                                     [NM_ACT_CLOSE] = "close",
                                                     [NM_ACT_RESET] = "reset",
                                                     [NM_ACT_UNREAD] = "stop reading",
                                                     [NM_ACT_READ] = "go on reading",
                                                     [NM_ACT_CLOSE_DATA] = "close the data of",
                                                     [NM_ACT_RESET_DATA] = "reset the data of",
                                                     [NM_ACT_UNREAD_DATA] = "hold up the data of",
                                                     [NM_ACT_READ_DATA] =
                                                         "go on with the data of" };
    for (; *turn < run->turn_count && run->turns[*turn].first_event <= event; ++*turn)
        if (run->turns[*turn].act != NM_ACT_SEND)
            NM_ARENA_PUSH(arena, *lines,
                          nm_arena_format(arena, "(we %s connection %u)",
                                          verbs[run->turns[*turn].act],
                                          run->turns[*turn].connection + 1));
}

struct nm_names nm_transcript(const struct nm_run *run, struct nm_arena *arena)
{
    struct nm_names lines = { 0 };
    struct nm_buffer room = { 0 };
    const struct nm_session *session = run->session;
    size_t sent = run->turn_count > 0 ? run->turns[run->turn_count - 1].end_event : 0;
    size_t acts = 0;
    for (size_t i = 0, turn = 0; i < session->events.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if (event->from == NM_CLIENT && i >= sent)
            break;
        size_t noted = lines.count;
        add_acts(&lines, run, &acts, i, arena);
        const uint8_t *on = run->connections;
        if (on != NULL && (i == 0 || on[i] != on[i - 1] || lines.count > noted))
            NM_ARENA_PUSH(arena, lines, nm_arena_format(arena, "(on connection %d)", on[i] + 1));
        if (event->from == NM_CLIENT && !session->protocol->textual)
            NM_ARENA_PUSH(arena, lines, nm_arena_format(arena, "(%s)", event->message->name));
        add_lines(&lines, event, masked(run, i, &room), session->protocol->textual, arena);
        for (; turn < run->turn_count && run->turns[turn].first_event <= i; turn++)
            if (run->turns[turn].upload.size > 0)
                add_upload(&lines, masked_values(run, run->turns[turn].upload, &room), arena);
    }
    nm_buffer_free(&room);
    add_acts(&lines, run, &acts, SIZE_MAX, arena);
    if (run->withheld)
        NM_ARENA_PUSH(arena, lines, "(the next message may not be sent)");
    else if (run->turn_count > 0 && run->turns[run->turn_count - 1].ended)
        NM_ARENA_PUSH(arena, lines, "(the session ended here)");
    return lines;
}

/* Of the last messages, since those of a long case are mostly alike. */
static struct nm_names list_fields(const struct nm_run *run, struct nm_arena *arena)
{
    enum { SHOWN_MESSAGES = 12 };
    struct nm_names lines = { 0 };
    if (run->turn_count == 0)
        return lines;
    struct nm_buffer room = { 0 };
    struct nm_judge judge;
    nm_judge_init(&judge, run->session->protocol);
    size_t first =
        run->turns[run->turn_count - NM_MIN(run->turn_count, SHOWN_MESSAGES)].first_event;
    for (size_t i = 0; i < run->turns[run->turn_count - 1].end_event; i++) {
        const struct nm_event *event = run->connections != NULL
                                           ? run->session->events.items[i]
                                           : nm_judge_next(&judge, run->session);
        if (i >= first && event->from == NM_CLIENT)
            nm_field_view_add(event, masked(run, i, &room),
                              judge.just_violated.count > 0 ? judge.just_violated.items[0] : NULL,
                              arena, &lines);
    }
    nm_judge_free(&judge);
    nm_buffer_free(&room);
    return lines;
}

static const char *copy_or_null(struct nm_arena *arena, const char *text)
{
    return text == NULL ? NULL : nm_arena_text(arena, nm_span_of_text(text));
}

static const char *describe_heap_fault(const struct nm_fault *fault, struct nm_arena *arena)
{
    struct nm_buffer text = { 0 };
    nm_heap_fault_describe(fault, &text);
    nm_buffer_add_text(&text, "\n\nA plain server may show no sign of this. 'nearmiss replay' runs "
                              "it under the guard. For repro.py, ");
    nm_buffer_add_text(&text,
                       fault->heap->is_resource
                           ? "run it many times, and watch the server's memory or /proc/PID/fd."
                           : "start the server under valgrind.");
    const char *described = nm_arena_text(arena, nm_buffer_span(&text));
    nm_buffer_free(&text);
    return described;
}

static const char *describe_fault(const struct nm_fault *fault, struct nm_arena *arena)
{
    if (fault->heap != NULL)
        return describe_heap_fault(fault, arena);
    struct nm_buffer text = { 0 };
    nm_buffer_add_text(&text, fault->cause != NULL ? fault->cause : "unknown");
    struct nm_span report = nm_span_trim(nm_span_slice(fault->report, 0, SHOWN_REPORT));
    if (report.size > 0)
        nm_buffer_add_text(&text, "\n\nThe server's last output:\n");
    nm_text_printable(&text, report);
    const char *described = nm_arena_text(arena, nm_buffer_span(&text));
    nm_buffer_free(&text);
    return described;
}

struct nm_finding nm_finding_of(const struct nm_run *run, const struct nm_symptom *symptom,
                                struct nm_arena *arena)
{
    struct nm_symptom described = *symptom;
    struct nm_fault fault;
    if (symptom->fault != NULL) {
        fault = nm_fault_with_source(symptom->fault, arena);
        described.fault = &fault;
    }
    symptom = &described;
    char *id = NM_NEW(arena, char, NM_ID_SIZE);
    nm_symptom_id(symptom, id);
    struct nm_finding finding = {
        .id = id,
        .kind = nm_finding_kind_name(symptom->kind),
        .title = nm_mask_text(run->session->protocol, nm_symptom_title(symptom, arena), arena),
        .conversation = nm_transcript(run, arena),
        .fields = list_fields(run, arena),
        .id_version = NM_ID_VERSION,
    };
    for (size_t i = 0; i < run->turn_count; i++)
        NM_ARENA_PUSH(arena, finding.replies, copy_or_null(arena, nm_turn_class(&run->turns[i])));
    if (symptom->kind == NM_ACCEPTED) {
        const struct nm_rule *rule = symptom->accepted->rule;
        finding.rule = rule->id;
        finding.cause = nm_arena_format(
            arena, "The server answered %s, %s. %s (%s)", symptom->accepted->reply->class_name,
            rule->on_replies ? "and that reply is wrong" : "but must reject this", rule->text,
            rule->source);
        return finding;
    }
    const struct nm_rule_list *violated = &run->judge->violated;
    finding.rule = violated->count > 0 ? violated->items[violated->count - 1]->id : NULL;
    finding.cause =
        nm_mask_text(run->session->protocol, describe_fault(symptom->fault, arena), arena);
    for (size_t i = 0; i < symptom->fault->frame_count; i++) {
        const struct nm_frame *frame = &symptom->fault->frames[i];
        struct nm_finding_frame copy = { copy_or_null(arena, frame->module),
                                         copy_or_null(arena, frame->function),
                                         copy_or_null(arena, frame->file), frame->offset,
                                         frame->line };
        NM_ARENA_PUSH(arena, finding.frames, copy);
    }
    return finding;
}

void nm_finding_print_cause(const struct nm_finding *finding, struct nm_buffer *out)
{
    struct nm_buffer text = { 0 };
    nm_buffer_printf(&text, "Cause: %s\n", finding->cause);
    if (finding->frames.count > 0)
        nm_buffer_add_text(&text, "\nStack:\n");
    for (size_t i = 0; i < finding->frames.count; i++) {
        const struct nm_finding_frame *frame = &finding->frames.items[i];
        nm_buffer_printf(&text, "  #%-2zu %s", i,
                         frame->function && *frame->function ? frame->function : "?");
        if (frame->file != NULL && *frame->file != '\0')
            nm_buffer_printf(&text, " at %s:%" PRIu64, frame->file, frame->line);
        if (frame->module != NULL && *frame->module != '\0')
            nm_buffer_printf(&text, " (%s+0x%" PRIx64 ")", nm_path_name(frame->module),
                             frame->offset);
        nm_buffer_add_byte(&text, '\n');
    }
    nm_text_printable(out, nm_buffer_span(&text));
    nm_buffer_free(&text);
}

static void write_client_start(const struct nm_store *store, struct nm_buffer *out)
{
    const struct nm_names *command = &nm_store_settings(store)->command;
    nm_buffer_add_text(out, "(it listens there; then start the client)\n   ");
    nm_text_shell_words(out, command->items, command->count);
}

static void write_report(const struct nm_store *store, const struct nm_finding *finding,
                         const struct nm_scenario *scenario, struct nm_buffer *out)
{
    nm_text_printable(out, nm_span_of_text(finding->title));
    nm_buffer_printf(out, "\n\nId:    %s\nKind:  %s\n", finding->id, finding->kind);
    if (finding->rule != NULL && *finding->rule != '\0')
        nm_buffer_printf(out, "Rule:  %s\n", finding->rule);
    nm_buffer_printf(
        out, "Recurred in %" PRIu64 " of %" PRIu64 " runs on a freshly started server%s.\n",
        finding->recurred, finding->attempts, finding->confirmed ? "" : ": not confirmed");
    if (finding->fixed)
        nm_buffer_add_text(out, "Fixed: it no longer shows on a rebuilt server.\n");
    if (scenario->count > 1)
        nm_buffer_printf(out, "It comes after %zu earlier session%s, in the files history-*.\n",
                         scenario->count - 1, scenario->count == 2 ? "" : "s");
    nm_buffer_add_text(out, "\nIn this folder, run either of:\n"
                            "  nearmiss replay case\n"
                            "  python3 repro.py HOST PORT     ");
    if (scenario->items->protocol->plays_server)
        write_client_start(store, out);
    else
        nm_buffer_add_text(out, "(or ./SOCKET, or -- PROGRAM)");
    nm_buffer_add_text(out, "\n\nConversation:\n");
    for (size_t i = 0; i < finding->conversation.count; i++)
        nm_buffer_printf(out, "  %s\n", finding->conversation.items[i]);
    nm_buffer_add_byte(out, '\n');
    nm_finding_print_cause(finding, out);
    if (finding->fields.count > 0)
        nm_buffer_add_text(out, "\nWhat was sent, field by field:\n");
    for (size_t i = 0; i < finding->fields.count; i++)
        nm_buffer_printf(out, "  %s\n", finding->fields.items[i]);
}

struct folder {
    NM_ARRAY(struct nm_finding_file) files;
    struct nm_buffer content; /* of the next file */
    struct nm_arena arena;
};

static void add_file(struct folder *folder, const char *name)
{
    struct nm_finding_file file = { name, nm_arena_copy(&folder->arena,
                                                        nm_buffer_span(&folder->content)) };
    NM_ARENA_PUSH(&folder->arena, folder->files, file);
    nm_buffer_clear(&folder->content);
}

enum nm_status nm_evidence_store(struct nm_worker *worker, const struct nm_finding *finding,
                                 const struct nm_scenario *scenario,
                                 const struct nm_recording *recording,
                                 const struct nm_case *as_sent, struct nm_error *err)
{
    struct folder folder = { 0 };
    for (size_t i = 0; i < scenario->count; i++) {
        nm_case_write(&scenario->items[i], NULL, &folder.content);
        add_file(&folder, i + 1 == scenario->count
                              ? "case"
                              : nm_arena_format(&folder.arena, "history-%zu", i + 1));
    }
    write_report(nm_worker_store(worker), finding, scenario, &folder.content);
    add_file(&folder, "report.txt");
    struct nm_recording as_on_wire = nm_recording_copy(recording, &folder.arena);
    if (scenario->items->protocol->plays_server)
        nm_recording_mirror(&as_on_wire);
    nm_pcap_write(&as_on_wire, &folder.content);
    add_file(&folder, "session.pcap");
    if (as_sent->steps.count > 0 && scenario->count == 1)
        nm_script_write(as_sent, 1, finding->title, &folder.content);
    else
        nm_script_write(scenario->items, scenario->count, finding->title, &folder.content);
    add_file(&folder, "repro.py");

    bool added;
    enum nm_status status =
        nm_worker_add_finding(worker, finding, folder.files.items, folder.files.count, &added, err);
    nm_buffer_free(&folder.content);
    nm_arena_free(&folder.arena);
    return status;
}

enum nm_status nm_evidence_revise(const struct nm_store *store, const char *id,
                                  const struct nm_finding *finding,
                                  const struct nm_scenario *scenario, struct nm_error *err)
{
    struct nm_buffer report = { 0 };
    write_report(store, finding, scenario, &report);
    enum nm_status status = nm_finding_revise(store, id, finding, nm_buffer_span(&report), err);
    nm_buffer_free(&report);
    return status;
}

uint64_t nm_finding_build(const struct nm_finding *finding, uint64_t server_build)
{
    const char *last = "";
    for (size_t i = 0; i < finding->frames.count && server_build != 0; i++) {
        const char *module = finding->frames.items[i].module;
        if (module != NULL && strcmp(module, last) != 0 && nm_module_is_own(module))
            server_build = nm_build_add_file(server_build, last = module);
    }
    return server_build;
}
