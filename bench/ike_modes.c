/* Counts the rules of ikev1 as the SVCov paper does: once in each mode that they apply to.
 *
 * Any payload can be put into any message, so nearly every rule could apply in every mode. Here a
 * rule counts in a mode only if it is not vacuous in some valid message of that mode. */
#include "crypto/hooks.h"
#include "protocol/compile.h"
#include "rules/predicate.h"
#include "rules/valid.h"

#include <stdio.h>

enum { SAMPLES = 100, MOST_MESSAGES = 4 };

static const struct mode {
    const char *name;
    const char *messages[MOST_MESSAGES];
    size_t in_paper;
} modes[] = {
    { "main", { "main_1", "main_3", "main_5" }, 82 },
    { "aggressive", { "aggressive_1", "aggressive_3" }, 68 },
    { "quick", { "quick_1", "quick_3" }, 55 },
    { "informational", { "notify", "delete", "delete_child", "abort" }, 12 },
};

static void mark_rules(struct nm_composer *composer, const struct nm_message *message,
                       bool *applies)
{
    const struct nm_protocol *protocol = composer->protocol;
    struct nm_arena arena = { 0 };
    struct nm_rng rng = { 1 };
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        nm_arena_reset(&arena);
        nm_composer_begin(composer, &arena, &rng);
        if (!nm_compose_prefix(composer, message))
            continue;
        struct nm_step step = nm_step_build(&arena, message, &rng);
        nm_compose_trial(composer, &step);
        const struct nm_event *event =
            composer->trial.events.items[composer->trial.events.count - 1];
        struct nm_situation situation = nm_situation_of(&arena, event, &composer->judge.history);
        for (size_t i = 0; i < protocol->rule_count; i++)
            applies[i] |= protocol->rules[i].messages[message->index] &&
                          (nm_rule_truths(&situation, &protocol->rules[i]) & ~(1U << NM_MOOT)) != 0;
    }
    nm_arena_free(&arena);
}

static size_t count_rules(struct nm_composer *composer, const struct mode *mode)
{
    const struct nm_protocol *protocol = composer->protocol;
    bool *applies = nm_alloc(protocol->rule_count, sizeof *applies);
    for (size_t i = 0; i < MOST_MESSAGES && mode->messages[i] != NULL; i++)
        mark_rules(composer, nm_protocol_message(protocol, mode->messages[i]), applies);
    size_t count = 0;
    for (size_t i = 0; i < protocol->rule_count; i++)
        count += applies[i];
    free(applies);
    return count;
}

int main(void)
{
    const struct nm_compile_options options = { .hooks = nm_hook_families };
    struct nm_protocol *protocol;
    struct nm_error err;
    if (nm_protocol_load("ikev1", &options, &protocol, &err) != NM_OK) {
        fprintf(stderr, "%s\n", err.text);
        return 1;
    }
    struct nm_composer composer;
    nm_composer_init(&composer, protocol);
    size_t ours = 0, theirs = 0;
    printf("| mode | rules | in the paper |\n| --- | --- | --- |\n");
    for (size_t i = 0; i < NM_COUNT(modes); i++) {
        size_t count = count_rules(&composer, &modes[i]);
        printf("| %s | %zu | %zu |\n", modes[i].name, count, modes[i].in_paper);
        ours += count;
        theirs += modes[i].in_paper;
    }
    printf("| all, from %zu distinct rules | %zu | %zu |\n", protocol->rule_count, ours, theirs);
    nm_composer_free(&composer);
    nm_protocol_free(protocol);
    return 0;
}
