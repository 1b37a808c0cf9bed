#include "engine/survey.h"

#include "base/text.h"
#include "learn/text_framing.h"
#include "message/mask.h"

enum { QUOTED_SIZE = 160 };

void nm_survey_init(struct nm_survey *survey, struct nm_job *job, struct nm_replies_seen *seen)
{
    const struct nm_protocol *protocol = seen->protocol;
    *survey = (struct nm_survey){
        job, seen, .barriers = NM_NEW(&job->arena, struct nm_barrier, protocol->state_count),
        .was_accepted = NM_NEW(&job->arena, bool, protocol->params.count)
    };
}

/* A reply in words is quoted. A binary one says more by its class. */
static const char *describe_answer(const struct nm_protocol *protocol, struct nm_arena *arena,
                                   const struct nm_turn *turn)
{
    const struct nm_event *reply = turn->reply;
    if (reply == NULL || !(protocol->textual || nm_is_text(reply->root->bytes)))
        return nm_arena_format(arena, "%s", nm_turn_class(turn));
    struct nm_buffer text = { 0 }, masked = { 0 };
    nm_mask_event(protocol, reply, NULL, 0, &masked);
    nm_text_escape(&text, nm_span_slice(nm_span_trim(nm_buffer_span(&masked)), 0, QUOTED_SIZE));
    nm_buffer_free(&masked);
    const char *quoted = nm_arena_text(arena, nm_buffer_span(&text));
    nm_buffer_free(&text);
    return quoted;
}

/* A user and a password may be the same word. A field whose default is one of them is not the
 * other's. */
static bool belongs_to_another(const struct nm_protocol *protocol, const struct nm_type *type,
                               const struct nm_param *param)
{
    if (type->secret != NULL)
        return true;
    for (size_t i = 0; i < protocol->params.count && type->values.count > 0; i++)
        if (type->values.items[0].bytes.bytes == protocol->params.items[i].value.bytes)
            return &protocol->params.items[i] != param;
    return false;
}

static bool holds(const struct nm_protocol *protocol, const struct nm_step *step,
                  const struct nm_param *param)
{
    for (const struct nm_node *node = step->root; node != NULL && param->value.size > 0;
         node = nm_node_walk(step->root, node))
        if (node->type->secret == param->name ||
            (nm_node_is_leaf(node) && node->type->head == NM_CONTENT &&
             nm_span_find(node->bytes, param->value) != NM_NOT_FOUND &&
             !belongs_to_another(protocol, node->type, param)))
            return true;
    return false;
}

static struct nm_barrier barrier_at(struct nm_survey *survey, const struct nm_case *test,
                                    size_t refused, const char *answer)
{
    const struct nm_protocol *protocol = survey->seen->protocol;
    struct nm_arena *arena = &survey->job->arena;
    const struct nm_step *step = &test->steps.items[refused];
    struct nm_barrier barrier = {
        nm_arena_format(arena, "the server answered %s with \"%s\"", step->message->name, answer),
        NM_NEW(arena, bool, protocol->params.count), NM_NEW(arena, bool, protocol->params.count)
    };
    bool holds_any = false;
    for (size_t i = 0; i < protocol->params.count; i++)
        holds_any |= barrier.holds[i] = holds(protocol, step, &protocol->params.items[i]);
    /* The params of a layer, such as a key, are in no message. */
    for (size_t i = 0; i < protocol->params.count; i++)
        barrier.involves[i] =
            protocol->layer != NULL || barrier.holds[i] ||
            (holds_any && refused > 0 && holds(protocol, step - 1, &protocol->params.items[i]));
    return barrier;
}

static void add_acceptance(struct nm_survey *survey, const struct nm_step *step)
{
    const struct nm_protocol *protocol = survey->seen->protocol;
    survey->accepted++;
    survey->sealed_accepted += step->message->sealed;
    for (size_t i = 0; i < protocol->params.count; i++)
        survey->was_accepted[i] |= holds(protocol, step, &protocol->params.items[i]);
}

void nm_survey_add(struct nm_survey *survey, const struct nm_case *test, const struct nm_run *run,
                   size_t wanted_state)
{
    size_t state = 0;
    bool was_refused = false;
    survey->seen->states[state].reached = true;
    survey->answered += run->greeting != NULL;
    for (size_t i = 0; i < NM_MIN(run->turn_count, test->steps.count); i++) {
        const struct nm_turn *turn = &run->turns[i];
        if ((turn->message->condition != NULL || turn->message->answers.count > 0) &&
            turn->first_event == turn->end_event)
            continue;
        bool taken =
            turn->reply ? turn->reply->verdict != NM_VERDICT_REJECT : turn->message->silent;
        size_t next = nm_protocol_next(survey->seen->protocol, state, turn->message);
        if (taken && next != NM_NO_STATE)
            state = next;
        survey->seen->states[state].reached = true;
        survey->answered += turn->reply != NULL;
        survey->rejected += turn->reply != NULL && !taken;
        survey->sealed_sent += turn->message->sealed;
        if (taken && turn->reply != NULL)
            add_acceptance(survey, &test->steps.items[i]);
        if (taken || was_refused)
            continue;
        was_refused = true;
        const char *answer = describe_answer(test->protocol, &survey->job->arena, turn);
        struct nm_barrier barrier = barrier_at(survey, test, i, answer);
        if (survey->first_refusal.what == NULL)
            survey->first_refusal = barrier;
        if (wanted_state != NM_NO_STATE) {
            survey->barriers[wanted_state] = barrier;
            survey->seen->states[wanted_state].refusal = answer;
        }
    }
}

static bool is_lost(const struct nm_survey *survey, size_t state)
{
    return !survey->seen->states[state].reached && survey->barriers[state].what != NULL;
}

/* Not where the server only lacks one way to log in, and took the same values in another. */
static bool is_a_login(const struct nm_survey *survey, const struct nm_barrier *barrier)
{
    const struct nm_protocol *protocol = survey->seen->protocol;
    for (size_t i = 0; i < protocol->params.count; i++)
        if (barrier->holds[i] && !survey->was_accepted[i])
            return true;
    return protocol->params.count > 0 && survey->sealed_sent > 0 && survey->sealed_accepted == 0;
}

static bool was_given(const struct nm_protocol *protocol, const struct nm_barrier *barrier)
{
    for (size_t i = 0; i < protocol->params.count; i++)
        if (barrier->involves[i] && protocol->params.items[i].given)
            return true;
    return false;
}

static const char *settings_of(const struct nm_survey *survey, const struct nm_barrier *barrier)
{
    const struct nm_protocol *protocol = survey->seen->protocol;
    const char *text = "";
    for (size_t i = 0; i < protocol->params.count; i++)
        if (barrier->involves[i])
            text = nm_arena_format(&survey->job->arena, "%s --set %s=...", text,
                                   protocol->params.items[i].name);
    return text;
}

/* One warning for each refusal, with all the states that it cost. */
static void warn_of_lost_states(struct nm_survey *survey)
{
    const struct nm_protocol *protocol = survey->seen->protocol;
    for (size_t first = 0; first < protocol->state_count; first++) {
        if (!is_lost(survey, first))
            continue;
        struct nm_barrier barrier = survey->barriers[first];
        const char *lost = protocol->states[first].name, *settings = settings_of(survey, &barrier);
        for (size_t state = first + 1; state < protocol->state_count; state++) {
            if (!is_lost(survey, state) || strcmp(survey->barriers[state].what, barrier.what) != 0)
                continue;
            lost =
                nm_arena_format(&survey->job->arena, "%s, %s", lost, protocol->states[state].name);
            survey->barriers[state].what = NULL;
        }
        nm_job_warn(survey->job, "no valid session reaches %s: %s%s%s", lost, barrier.what,
                    *settings != '\0' ? "; try" : "", settings);
    }
}

enum nm_status nm_survey_conclude(struct nm_survey *survey, struct nm_error *err)
{
    const struct nm_protocol *protocol = survey->seen->protocol;
    for (size_t state = 0; state < protocol->state_count; state++) {
        const struct nm_barrier *barrier = &survey->barriers[state];
        if (!is_lost(survey, state) || !is_a_login(survey, barrier))
            continue;
        if (was_given(protocol, barrier))
            return nm_fail(err, NM_BAD_SERVER,
                           "the login that was given is refused, so %s cannot be tested: %s; "
                           "check%s",
                           protocol->states[state].name, barrier->what,
                           settings_of(survey, barrier));
        survey->job->stats.only_before_login = true;
    }
    static const char refused[] = "every valid session was rejected. In the first, %s; check the "
                                  "protocol, --port and%s, or give a session that works with -i";
    /* A client that has its answer has no more to say. */
    if (survey->accepted == 0 && survey->first_refusal.what != NULL && !protocol->plays_server) {
        const char *settings = settings_of(survey, &survey->first_refusal);
        settings = *settings != '\0' ? settings : " --set";
        if (survey->rejected > 0)
            return nm_fail(err, NM_BAD_SERVER, refused, survey->first_refusal.what, settings);
        /* Some servers never answer. */
        nm_job_warn(survey->job, refused, survey->first_refusal.what, settings);
    }
    warn_of_lost_states(survey);
    return NM_OK;
}
