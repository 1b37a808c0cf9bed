#include "learn/learn.h"

#include "learn/names.h"
#include "learn/write.h"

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

static void write_opening(struct nm_study *study, const char *name, struct nm_buffer *out)
{
    size_t messages = study->requests.count;
    size_t sessions = study->dialogues.count;
    nm_buffer_printf(out, "# Learned by nearmiss from %zu message%s in %zu session%s.\n", messages,
                     messages == 1 ? "" : "s", sessions, sessions == 1 ? "" : "s");
    bool is_binary = !nm_study_is_text(study, NM_FROM_CLIENT);
    if (is_binary && study->transport == NM_TCP &&
        study->framing[NM_FROM_CLIENT].prefix.form == NULL)
        nm_buffer_add_text(out, "# No length field was found, so what the client wrote at once is "
                                "taken as one message.\n");
    if (is_binary && messages < FEW_MESSAGES)
        nm_buffer_add_text(out,
                           "# That is too few to tell a message's type from its other fields.\n");
    name = nm_name_from(&study->arena, nm_span_of_text(name ? name : "auto"), "learned");
    nm_buffer_printf(out, "protocol %s over %s", nm_name_declarable(&study->arena, name, "learned"),
                     study->transport == NM_TCP ? "tcp" : "udp");
    if (study->port != 0)
        nm_buffer_printf(out, " %u", study->port);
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
}

enum nm_status nm_learn(const struct nm_evidence *evidence, struct nm_buffer *out,
                        struct nm_error *err)
{
    struct nm_study study = { .kind_column = NM_NOT_FOUND };
    nm_study_dialogues(&study, evidence);
    bool has_requests = study.requests.count > 0;
    if (has_requests) {
        study_requests(&study);
        write_opening(&study, evidence->name, out);
        nm_write_messages(&study, out);
        if (nm_study_is_text(&study, NM_FROM_SERVER))
            nm_write_text_replies(&study, out);
        else
            nm_write_binary_replies(&study, out);
        nm_write_states(&study, out);
    }
    nm_arena_free(&study.arena);
    if (!has_requests)
        return nm_fail(err, NM_BAD_INPUT,
                       "there is nothing to learn from: no input holds a message from a client");
    return NM_OK;
}
