/* The side that is asked. A case holds only the answers under test, so the requests that come
 * before and after them get their default answers here. */
#include "message/eval.h"
#include "message/history.h"
#include "message/requests.h"
#include "play/player_parts.h"

enum { MOST_DEFAULT_ANSWERS = 40 }; /* in a session: a client may ask for ever */

static bool is_followed(const struct nm_protocol *protocol, const struct nm_message *sent)
{
    for (size_t i = 0; sent != NULL && i < protocol->message_count; i++)
        if (protocol->messages[i].enabled && protocol->messages[i].follows != NULL &&
            protocol->messages[i].follows[sent->index])
            return true;
    return false;
}

static bool has_answer(const struct nm_protocol *protocol, const char *class_name)
{
    for (size_t i = 0; i < protocol->message_count; i++)
        if (nm_patterns_match(&protocol->messages[i].answers, class_name))
            return true;
    return false;
}

/* The class of the oldest request that is owed an answer, or NULL. Passes those that are not. */
static const char *next_request(struct nm_play_state *progress)
{
    const struct nm_session *session = &progress->session;
    if (session->events.count == 0 && session->steps == 0)
        return "greeting";
    for (; progress->answered_until < session->events.count; progress->answered_until++) {
        const struct nm_event *event = session->events.items[progress->answered_until];
        if (event->from == NM_SERVER && has_answer(session->protocol, event->class_name))
            return event->class_name;
    }
    return NULL;
}

static bool is_due(struct nm_play_state *progress, const struct nm_message *message)
{
    if (is_followed(progress->session.protocol, progress->last_sent))
        return message->follows != NULL && message->follows[progress->last_sent->index];
    const char *request = next_request(progress);
    return request != NULL && nm_patterns_match(&message->answers, request);
}

static bool is_held_back(struct nm_session *session, const struct nm_message *message)
{
    if (message->guarded == NULL || !message->guarded->given)
        return message->guarded != NULL;
    struct nm_step step = nm_step_build(&session->arena, message, NULL);
    const struct nm_scope scope = { .arena = &session->arena,
                                    .node = step.root,
                                    .before = nm_history_last(session) };
    struct nm_value offered = nm_eval(&scope, message->offered);
    return offered.presence == NM_KNOWN && nm_span_equal(offered.bytes, message->guarded->value);
}

static const struct nm_message *first_due(struct nm_play_state *progress)
{
    const struct nm_protocol *protocol = progress->session.protocol;
    for (size_t i = 0; i < protocol->message_count; i++)
        if (protocol->messages[i].enabled && is_due(progress, &protocol->messages[i]) &&
            !is_held_back(&progress->session, &protocol->messages[i]) &&
            nm_protocol_next(protocol, progress->session.state, &protocol->messages[i]) !=
                NM_NO_STATE)
            return &protocol->messages[i];
    return NULL;
}

static void record_step(struct nm_player *player, const struct nm_step *step)
{
    if (player->options->recording != NULL)
        NM_ARENA_PUSH(player->options->arena, player->as_sent.steps,
                      nm_step_clone(player->options->arena, step));
}

/* It is no turn of the case's. */
static enum nm_status send_default(struct nm_player *player, const struct nm_message *message,
                                   struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    size_t turns = progress->turns.count;
    struct nm_step step = nm_step_build(&progress->session.arena, message, NULL);
    NM_TRY(nm_player_take_turn(player, &step, false, err));
    progress->ended |= progress->turns.count == turns;
    progress->turns.count = turns;
    return NM_OK;
}

void nm_player_note_sending(struct nm_player *player, const struct nm_step *step)
{
    struct nm_play_state *progress = player->progress;
    if (step->message->answers.count > 0 &&
        !is_followed(progress->session.protocol, progress->last_sent) &&
        next_request(progress) != NULL)
        progress->answered_until++;
    progress->last_sent = step->message;
    record_step(player, step);
}

enum nm_status nm_player_answer_until(struct nm_player *player, const struct nm_message *wanted,
                                      struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    if (!progress->session.protocol->has_answers ||
        (wanted != NULL && wanted->answers.count == 0 && wanted->follows == NULL))
        return NM_OK;
    while (!progress->ended && (wanted == NULL || !is_due(progress, wanted))) {
        const struct nm_message *due = first_due(progress);
        if (due == NULL || progress->default_answers++ == MOST_DEFAULT_ANSWERS) {
            progress->ended = true;
            break;
        }
        NM_TRY(send_default(player, due, err));
    }
    return NM_OK;
}

enum nm_status nm_player_attend_to_requests(struct nm_player *player, const struct nm_step *step,
                                            struct nm_error *err)
{
    struct nm_play_state *progress = player->progress;
    struct nm_session *session = &progress->session;
    const struct nm_message *due;
    while (!progress->ended && !session->progress.joining &&
           !nm_session_is_asked_for(session, step->message) &&
           (due = nm_session_default_answer(session)) != NULL &&
           progress->default_answers++ < MOST_DEFAULT_ANSWERS)
        NM_TRY(send_default(player, due, err));
    if (step->message->patience > 0 && !progress->ended &&
        !nm_session_is_asked_for(session, step->message)) {
        struct nm_answer answer;
        nm_history_start_turn(session);
        nm_target_await(player->target, step->message->patience, &answer);
        nm_player_receive(player, &answer);
    }
    if (!nm_session_leaves_out(session, step->message))
        record_step(player, step);
    return NM_OK;
}
