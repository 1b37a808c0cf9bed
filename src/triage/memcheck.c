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

enum nm_opinion nm_ask_memcheck(const struct nm_scenario *scenario, struct nm_player_config config,
                                size_t turns, struct nm_arena *arena, const char **note)
{
    *note = "Memcheck was not asked, since valgrind is not installed.";
    if (!is_installed("valgrind", arena))
        return NM_OPINION_NONE;
    config.target.command = under_memcheck(config.target.command, arena);
    struct nm_showing showing = { 0 };
    struct nm_error ignored;
    enum nm_opinion opinion = NM_OPINION_NONE;
    *note = "Memcheck could not run this case.";
    if (nm_scenario_play(scenario, &config, &showing, &ignored) == NM_OK) {
        const struct nm_symptom *first = &showing.symptoms.items[0];
        if (showing.symptoms.count > 0 && first->kind == NM_MEMORY) {
            opinion = NM_OPINION_AGREES;
            *note = nm_arena_format(
                arena, "Memcheck, on the plain server, reports this for the same case: %s.",
                nm_symptom_title(first, arena));
        } else if (showing.played == scenario->count && showing.run.turn_count >= turns) {
            opinion = NM_OPINION_DISAGREES;
            *note = "Memcheck ran this case, and reports nothing.";
        }
    }
    nm_showing_free(&showing);
    return opinion;
}
