#include "message/requests.h"

#include "message/eval.h"
#include "message/history.h"

void nm_session_note_request(struct nm_session *session, const struct nm_event *reply)
{
    const struct nm_protocol *protocol = session->protocol;
    for (size_t i = 0; protocol->answers_server && i < protocol->message_count; i++)
        if (nm_patterns_match(&protocol->messages[i].answers, reply->class_name))
            session->progress.open_request = reply;
}

static bool fails_condition(struct nm_session *session, const struct nm_message *message)
{
    if (message->condition == NULL)
        return false;
    const struct nm_scope scope = { .arena = &session->arena,
                                    .node = &(struct nm_node){ message->type },
                                    .before = nm_history_last(session) };
    struct nm_value value = nm_eval(&scope, message->condition);
    if (value.presence != NM_KNOWN || message->unwanted == NULL)
        return value.presence == NM_ABSENT;
    struct nm_value unwanted = nm_eval(&scope, message->unwanted);
    return unwanted.presence == NM_KNOWN && nm_value_equal(&value, &unwanted);
}

bool nm_session_is_asked_for(struct nm_session *session, const struct nm_message *message)
{
    const struct nm_event *request = session->progress.open_request;
    return request != NULL && nm_patterns_match(&message->answers, request->class_name) &&
           !fails_condition(session, message);
}

const struct nm_message *nm_session_default_answer(struct nm_session *session)
{
    const struct nm_protocol *protocol = session->protocol;
    for (size_t i = 0; session->progress.open_request != NULL && i < protocol->message_count; i++) {
        const struct nm_message *message = &protocol->messages[i];
        if (message->enabled && nm_session_is_asked_for(session, message) &&
            nm_protocol_next(protocol, session->state, message) != NM_NO_STATE)
            return message;
    }
    return NULL;
}

bool nm_session_leaves_out(struct nm_session *session, const struct nm_message *message)
{
    const struct nm_event *last = nm_history_last(session);
    if (nm_message_answers_server(session->protocol, message) && last != NULL && last->any_reply)
        return !nm_session_is_asked_for(session, message);
    return fails_condition(session, message);
}
