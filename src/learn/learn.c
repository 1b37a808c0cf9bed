#include "learn/learn.h"

#include "crypto/hooks.h"
#include "formats/playback.h"
#include "learn/names.h"
#include "learn/write.h"
#include "protocol/compile.h"

enum { FEW_MESSAGES = 3 };

void nm_write_greets(const struct nm_study *study, struct nm_buffer *out)
{
    size_t answered = 0;
    size_t greeted = 0;
    for (size_t i = 0; i < study->dialogues.count; i++) {
        const struct nm_dialogue *dialogue = &study->dialogues.items[i];
        answered += dialogue->has_replies || dialogue->replay_count > 0;
        greeted += nm_best_reply(dialogue->exchanges.items).size > 0;
    }
    if (greeted * 2 > answered && study->transport == NM_TCP)
        nm_buffer_add_text(out, "    greets\n");
}

static void list_doubts(const struct nm_study *study, struct nm_buffer *doubts)
{
    const struct nm_stream_framing *framing = &study->framing[NM_FROM_CLIENT];
    bool is_binary = !nm_study_is_text(study, NM_FROM_CLIENT);
    bool is_unframed = is_binary && framing->prefix.form == NULL;
    if (is_unframed && study->is_end_to_end)
        nm_buffer_add_text(doubts,
                           "No length field was found, so each file is taken as one datagram.\n");
    else if (is_unframed && study->transport == NM_TCP && !framing->by_dissection)
        nm_buffer_add_text(doubts, "No length field was found, so what the client wrote at once is "
                                   "taken as one message.\n");
    if (is_binary && study->requests.count < FEW_MESSAGES &&
        study->evidence->dissections.count == 0)
        nm_buffer_add_text(doubts,
                           "There are too few messages to tell a type from other fields.\n");
    if (study->undivided > 0)
        nm_buffer_printf(doubts,
                         "%zu bytes from the client do not fit the framing: they may be encrypted, "
                         "or cut short.\n",
                         study->undivided);
    if (study->opens_with_tls)
        nm_buffer_add_text(doubts, "The sessions open with TLS, so only the hello is learned.\n");
}

static void write_opening(struct nm_study *study, struct nm_buffer *out)
{
    const char *name = study->evidence->name;
    size_t messages = study->requests.count;
    size_t sessions = study->dialogues.count;
    nm_buffer_printf(out, "# Learned by nearmiss from %zu message%s in %zu session%s", messages,
                     messages == 1 ? "" : "s", sessions, sessions == 1 ? "" : "s");
    const char *dissector = study->evidence->dissections.protocol;
    if (dissector != NULL)
        nm_buffer_printf(out, ", which tshark reads as %s",
                         nm_name_from(&study->arena, nm_span_of_text(dissector), ""));
    nm_buffer_add_text(out, ".\n");
    name = nm_name_from(&study->arena, nm_span_of_text(name ? name : "auto"), "learned");
    nm_buffer_printf(out, "protocol %s over %s", nm_name_declarable(&study->arena, name, "learned"),
                     study->transport == NM_TCP ? "tcp" : "udp");
    if (study->port != 0)
        nm_buffer_printf(out, " %u", study->port);
    uint16_t from_port = nm_recordings_fixed_port(&study->evidence->inputs);
    if (study->transport == NM_UDP && from_port != 0 && from_port != study->port)
        nm_buffer_printf(out, " from %u", from_port);
    nm_buffer_add_byte(out, '\n');
}

static void study_requests(struct nm_study *study)
{
    if (nm_study_is_text(study, NM_FROM_CLIENT)) {
        nm_study_tokens(study);
        nm_study_text_parts(study);
    } else {
        nm_study_checksum(study);
        nm_study_tokens(study);
        nm_study_columns(study);
        nm_study_binary_parts(study);
    }
    nm_study_kinds(study);
    nm_study_other_types(study);
}

static size_t misread_in(const struct nm_dialogue *dialogue, struct nm_session *session)
{
    nm_play_recording(session, dialogue->recording);
    size_t next = 1;
    for (size_t i = 0; i < session->events.count && next < dialogue->exchanges.count; i++) {
        const struct nm_event *event = session->events.items[i];
        if (event->from != NM_CLIENT)
            continue;
        if (event->wire.size != dialogue->exchanges.items[next].request.bytes.size)
            break;
        next++;
    }
    return dialogue->exchanges.count - next;
}

/* How many requests the description does not find again in the inputs. */
static size_t count_misread(const struct nm_study *study, struct nm_span text)
{
    struct nm_protocol *protocol;
    struct nm_error left_to_the_caller;
    if (nm_protocol_compile("learned", text, &(struct nm_compile_options){ nm_hook_families },
                            &protocol, &left_to_the_caller) != NM_OK)
        return SIZE_MAX;
    struct nm_session session;
    nm_session_init(&session, protocol, 0);
    size_t misread = 0;
    for (size_t i = 0;
         i < study->dialogues.count && (study->transport == NM_TCP || study->is_end_to_end); i++)
        misread += misread_in(&study->dialogues.items[i], &session);
    nm_session_free(&session);
    nm_protocol_free(protocol);
    return misread;
}

struct draft {
    struct nm_buffer text, doubts;
    size_t misread;
    bool is_binary;
};

static struct draft make_draft(const struct nm_evidence *evidence, bool is_coarse)
{
    struct nm_study study = { .evidence = evidence,
                              .is_coarse = is_coarse,
                              .kind_column = NM_NOT_FOUND };
    struct draft draft = { 0 };
    nm_study_dialogues(&study);
    if (study.requests.count > 0) {
        study_requests(&study);
        list_doubts(&study, &draft.doubts);
        write_opening(&study, &draft.text);
        nm_write_messages(&study, &draft.text);
        if (nm_study_is_text(&study, NM_FROM_SERVER))
            nm_write_text_replies(&study, &draft.text);
        else if (!nm_write_ber_replies(&study, &draft.text))
            nm_write_binary_replies(&study, &draft.text);
        nm_write_states(&study, &draft.text);
        draft.misread = count_misread(&study, nm_buffer_span(&draft.text));
        draft.is_binary = !nm_study_is_text(&study, NM_FROM_CLIENT);
    }
    nm_arena_free(&study.arena);
    return draft;
}

static void free_draft(struct draft *draft)
{
    nm_buffer_free(&draft->text);
    nm_buffer_free(&draft->doubts);
}

static void hand_over(struct draft *draft, struct nm_buffer *out, struct nm_buffer *doubts)
{
    if (draft->misread > 0 && draft->misread < SIZE_MAX)
        nm_buffer_printf(&draft->doubts,
                         "The description does not split the inputs as they were learned: %zu "
                         "message%s differ%s.\n",
                         draft->misread, draft->misread == 1 ? "" : "s",
                         draft->misread == 1 ? "s" : "");
    struct nm_span rest = nm_buffer_span(&draft->doubts);
    nm_buffer_add(doubts, rest);
    for (struct nm_span line; nm_take_line(&rest, NM_SPAN("\n"), &line);)
        nm_buffer_printf(out, "# %.*s\n", (int)line.size, (const char *)line.bytes);
    nm_buffer_add(out, nm_buffer_span(&draft->text));
}

enum nm_status nm_learn(const struct nm_evidence *evidence, struct nm_buffer *out,
                        struct nm_buffer *doubts, struct nm_error *err)
{
    struct draft fine = make_draft(evidence, false);
    if (fine.text.size == 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "there is nothing to learn from: no input holds a message from a client");
    /* Fields that were guessed wrongly can end a message too soon, or too late. */
    struct draft coarse = { .misread = SIZE_MAX };
    if (fine.misread > 0 && fine.is_binary) {
        coarse = make_draft(evidence, true);
        nm_buffer_add_text(
            &coarse.doubts,
            "The fields that were found would split the inputs wrongly, so most are left out.\n");
    }
    hand_over(coarse.misread < fine.misread ? &coarse : &fine, out, doubts);
    free_draft(&coarse);
    free_draft(&fine);
    return NM_OK;
}
