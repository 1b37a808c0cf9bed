#include "play/endings.h"

#include "rules/valid.h"

/* So that one deadly message among the first does not pass for the server's habit. */
enum { MESSAGES_TRIED = 4 };

struct lesson {
    struct nm_endings *endings;
    struct nm_composer composer;
    nm_endings_trial *trial;
    void *context;
    size_t abandoned; /* sessions, with no closing message */
};

/* True when the whole server exited. A signal that kills it is never usual. */
static bool play(struct lesson *lesson, const char **cause)
{
    struct nm_result result;
    *cause = NULL;
    if (!lesson->trial(lesson->context, &lesson->composer.test, &result))
        return false;
    if (result.may_be_usual && result.server_end != NM_SERVER_KILLED)
        *cause = nm_arena_format(&lesson->endings->arena, "%s", result.fault.cause);
    return result.server_end == NM_SERVER_EXITED;
}

static bool is_final(const struct nm_composer *composer)
{
    return composer->protocol->states[composer->session.state].final;
}

/* Sessions that the client just leaves. What all of them bring about is usual. */
static void learn_from_leaving(struct lesson *lesson)
{
    struct nm_endings *endings = lesson->endings;
    const struct nm_protocol *protocol = lesson->composer.protocol;
    const char *common = NULL;
    for (size_t i = 0; i < protocol->message_count && lesson->abandoned < MESSAGES_TRIED; i++) {
        nm_composer_begin(&lesson->composer, &endings->arena, NULL);
        if (!protocol->messages[i].enabled ||
            !nm_compose_message(&lesson->composer, &protocol->messages[i]) ||
            is_final(&lesson->composer))
            continue;
        const char *cause;
        bool has_exited = play(lesson, &cause), is_first = lesson->abandoned++ == 0;
        endings->serves_once = has_exited && (is_first || endings->serves_once);
        common = is_first || (common && cause && strcmp(common, cause) == 0) ? cause : NULL;
        if (!endings->serves_once && common == NULL)
            return;
    }
    if (common != NULL)
        NM_ARENA_PUSH(&endings->arena, endings->usual_causes, common);
}

/* Sessions that end as the protocol wants, as with QUIT. */
static void learn_from_closing(struct lesson *lesson)
{
    struct nm_endings *endings = lesson->endings;
    const struct nm_protocol *protocol = lesson->composer.protocol;
    for (size_t state = 0; state < protocol->state_count; state++) {
        nm_composer_begin(&lesson->composer, &endings->arena, NULL);
        if (!protocol->states[state].final || !nm_compose_reach(&lesson->composer, state))
            continue;
        const char *cause;
        bool has_exited = play(lesson, &cause);
        /* Where one request is the whole session, there is none to leave. */
        endings->serves_once |= has_exited && lesson->abandoned == 0;
        if (cause != NULL)
            NM_ARENA_PUSH(&endings->arena, endings->usual_causes, cause);
    }
}

void nm_endings_learn(struct nm_endings *endings, const struct nm_protocol *protocol,
                      nm_endings_trial *trial, void *context)
{
    struct lesson lesson = { endings, .trial = trial, .context = context };
    nm_composer_init(&lesson.composer, protocol);
    learn_from_leaving(&lesson);
    if (!endings->serves_once)
        learn_from_closing(&lesson);
    nm_composer_free(&lesson.composer);
}

bool nm_endings_explain(const struct nm_endings *endings, const struct nm_result *result)
{
    /* Such a server is one connection's process, and may die of our close. */
    if (result->server_end == NM_SERVER_KILLED)
        return endings->serves_once && strcmp(result->fault.cause, "SIGPIPE") == 0;
    if (result->server_end == NM_SERVER_EXITED && endings->serves_once)
        return true;
    for (size_t i = 0; i < endings->usual_causes.count; i++)
        if (strcmp(endings->usual_causes.items[i], result->fault.cause) == 0)
            return true;
    return false;
}

void nm_endings_free(struct nm_endings *endings)
{
    nm_arena_free(&endings->arena);
}
