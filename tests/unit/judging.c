#include "judging.h"

#include "check.h"
#include "crypto/hooks.h"
#include "protocol/compile.h"

void judging_open(struct judging *judging, const char *description)
{
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    *judging = (struct judging){ 0 };
    if (strchr(description, ' ') == NULL)
        CHECK_OK(nm_protocol_load(description, &options, &judging->protocol, &err));
    else
        CHECK_OK(nm_protocol_compile("test.nm", nm_span_of_text(description), &options,
                                     &judging->protocol, &err));
    nm_session_init(&judging->session, judging->protocol, 1);
    nm_judge_init(&judging->judge, judging->protocol);
}

void judging_close(struct judging *judging)
{
    nm_buffer_free(&judging->ids);
    nm_judge_free(&judging->judge);
    nm_session_free(&judging->session);
    nm_protocol_free(judging->protocol);
}

static void judge_session(struct judging *judging)
{
    nm_session_flush(&judging->session);
    nm_judge_reset(&judging->judge);
    nm_judge_until(&judging->judge, &judging->session, SIZE_MAX);
}

void judging_talk(struct judging *judging, struct nm_span conversation)
{
    nm_session_reset(&judging->session, 1);
    while (conversation.size > 0) {
        struct nm_span turn =
            nm_span_slice(conversation, 0, nm_span_find(conversation, NM_SPAN("|")));
        bool is_reply = nm_span_starts_with(turn, NM_SPAN("<"));
        nm_session_feed(&judging->session, is_reply ? NM_SERVER : NM_CLIENT,
                        nm_span_slice(turn, is_reply, SIZE_MAX));
        conversation = nm_span_slice(conversation, turn.size + 1, SIZE_MAX);
    }
    judge_session(judging);
}

void judging_send(struct judging *judging, const struct nm_case *test)
{
    nm_session_reset(&judging->session, 1);
    for (size_t i = 0; i < test->steps.count; i++)
        nm_session_send(&judging->session, &test->steps.items[i], true);
    judge_session(judging);
}

const char *judging_ids(struct judging *judging, unsigned outcome)
{
    nm_buffer_clear(&judging->ids);
    for (size_t i = 0; i < judging->protocol->rule_count; i++)
        if ((judging->judge.outcomes[i] & outcome) != 0)
            nm_buffer_printf(&judging->ids, "%s%s", judging->ids.size > 0 ? " " : "",
                             judging->protocol->rules[i].id);
    return nm_buffer_text(&judging->ids);
}
