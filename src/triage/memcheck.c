#include "triage/memcheck.h"

#include <unistd.h>

static bool is_installed(const char *program, struct nm_arena *arena)
{
    for (const char *at = getenv("PATH"); at != NULL && *at != '\0';) {
        int size = (int)strcspn(at, ":");
        if (access(nm_arena_format(arena, "%.*s/%s", size, at, program), X_OK) == 0)
            return true;
        at += size + (at[size] == ':');
    }
    return false;
}

static char *const *under_memcheck(char *const *command, struct nm_arena *arena)
{
    /* With a wide margin, so that an access far from its block does not land in the next. */
    static const char *const valgrind[] = { "valgrind", "-q", "--trace-children=yes",
                                            "--redzone-size=256" };
    struct nm_names words = { 0 };
    for (size_t i = 0; i < NM_COUNT(valgrind); i++)
        NM_ARENA_PUSH(arena, words, valgrind[i]);
    do
        NM_ARENA_PUSH(arena, words, *command);
    while (*command++ != NULL);
    return (char *const *)words.items;
}

static const struct nm_frame *innermost_own(const struct nm_fault *fault)
{
    for (size_t i = 0; i < fault->frame_count; i++)
        if (fault->frames[i].own)
            return &fault->frames[i];
    return NULL;
}

/* Memcheck finds something in most servers. This one is in our function, or of a block from it. */
static bool concerns(const struct nm_fault *report, const struct nm_frame *ours,
                     struct nm_arena *arena)
{
    for (size_t i = 0; ours != NULL && i < report->frame_count; i++)
        if (report->frames[i].own && report->frames[i].function_offset == ours->function_offset)
            return true;
    if (ours == NULL || ours->function == NULL)
        return false;
    int size = (int)strcspn(ours->function, ".");
    const char *name = nm_arena_format(arena, ": %.*s", size, ours->function);
    return nm_span_find(report->report, nm_span_of_text(name)) != NM_NOT_FOUND;
}

static enum nm_opinion read_opinion(const struct nm_showing *showing, const struct nm_fault *fault,
                                    struct nm_arena *arena, const char **note)
{
    enum nm_opinion opinion = NM_OPINION_DISAGREES;
    *note = "Memcheck ran this case, and reports nothing.";
    for (size_t i = showing->symptoms.count; i-- > 0;) {
        const struct nm_symptom *symptom = &showing->symptoms.items[i];
        if (symptom->kind != NM_MEMORY)
            continue;
        if (concerns(symptom->fault, innermost_own(fault), arena))
            opinion = NM_OPINION_AGREES;
        else if (opinion == NM_OPINION_AGREES)
            continue;
        else
            opinion = NM_OPINION_NONE;
        *note =
            nm_arena_format(arena, "Memcheck, on the plain server, reports %s: %s.",
                            opinion == NM_OPINION_AGREES ? "it too" : "what may be another fault",
                            nm_symptom_title(symptom, arena));
    }
    return opinion;
}

enum nm_opinion nm_ask_memcheck(const struct nm_scenario *scenario, struct nm_player_config config,
                                const struct nm_run *seen, const struct nm_fault *fault,
                                struct nm_arena *arena, const char **note)
{
    *note = "Memcheck was not asked, since valgrind is not installed.";
    if (!is_installed("valgrind", arena))
        return NM_OPINION_NONE;
    config.target.command = under_memcheck(config.target.command, arena);
    struct nm_showing showing = { 0 };
    struct nm_error ignored;
    bool has_run = nm_scenario_play(scenario, &config, &showing, &ignored) == NM_OK;
    enum nm_opinion opinion =
        has_run ? read_opinion(&showing, fault, arena, note) : NM_OPINION_NONE;
    if (!has_run ||
        (opinion == NM_OPINION_DISAGREES &&
         (showing.played < scenario->count || showing.run.turn_count < seen->turn_count))) {
        opinion = NM_OPINION_NONE;
        *note = "Memcheck could not run this case.";
    }
    nm_showing_free(&showing);
    return opinion;
}
