#include "plan/suite.h"

#include "base/map.h"
#include "rules/breaker.h"

enum { VARIANTS_PER_RULE = 3, ATTEMPTS_PER_VARIANT = 3 };

/* A valid case, with one step to be exchanged for a wrong one. */
struct entry {
    const struct nm_case *valid;
    size_t step;
    struct nm_step wrong;
    const struct nm_rule *rule;
};

/* A message in a state that does not allow it. There are about as many as states times messages,
 * each with a long way there, so its case is composed only when it is asked for. */
struct misplaced {
    uint32_t state, message;
};

struct nm_suite {
    const struct nm_protocol *protocol;
    NM_ARRAY(struct entry) entries;
    NM_ARRAY(struct misplaced) misplaced;
    struct nm_arena arena;
};

struct builder {
    struct nm_suite *suite;
    struct nm_composer composer;
    struct nm_arena scratch;
    struct nm_rng rng;
    struct nm_case *valid; /* filled in once its path has been walked */
    struct nm_map kept;    /* the wrong forms of the present step */
};

static enum nm_status check_path(const struct nm_protocol *protocol, const struct nm_paths *paths,
                                 const struct nm_test_path *path, struct nm_error *err)
{
    for (size_t i = 0; i < path->count; i++) {
        const struct nm_path_step *step = &path->items[i];
        const char *from = paths->states.items[step->from], *to = paths->states.items[step->to];
        const char *message = paths->messages.items[step->message];
        if (step->message >= protocol->message_count)
            return nm_fail(err, NM_BAD_INPUT, "%s has no message named %s", protocol->name,
                           message);
        if (step->from >= protocol->state_count || step->to >= protocol->state_count)
            return nm_fail(err, NM_BAD_INPUT,
                           "%s has no state named %s; 'nearmiss describe' lists them",
                           protocol->name, step->from >= protocol->state_count ? from : to);
        if (i == 0 && step->from != 0)
            return nm_fail(err, NM_BAD_INPUT, "a path starts in %s, not %s",
                           protocol->states[0].name, from);
        if (protocol->states[step->from].next[step->message] != step->to)
            return nm_fail(err, NM_BAD_INPUT, "in %s, %s does not lead from %s to %s",
                           protocol->name, message, from, to);
        if (!protocol->messages[step->message].enabled)
            return nm_fail(err, NM_BAD_INPUT, "--only or --skip rules out %s", message);
    }
    return NM_OK;
}

enum nm_status nm_suite_paths(const struct nm_protocol *protocol, const char *file,
                              struct nm_span text, struct nm_arena *arena, struct nm_paths *out,
                              struct nm_error *err)
{
    struct nm_test_path transitions = { 0 };
    *out = (struct nm_paths){ 0 };
    for (size_t i = 0; i < protocol->message_count; i++)
        NM_ARENA_PUSH(arena, out->messages, protocol->messages[i].name);
    for (size_t from = 0; from < protocol->state_count; from++) {
        const struct nm_state *state = &protocol->states[from];
        NM_ARENA_PUSH(arena, out->states, state->name);
        for (size_t i = 0; i < protocol->message_count; i++)
            if (protocol->messages[i].enabled && state->next[i] != NM_NO_STATE)
                NM_ARENA_PUSH(arena, transitions, (struct nm_path_step){ from, i, state->next[i] });
    }
    if (file == NULL) {
        nm_paths_cover(out, &transitions, 0, arena);
        return NM_OK;
    }
    NM_TRY(nm_paths_parse(out, file, text, arena, err));
    for (size_t i = 0; i < out->all.count; i++)
        if (check_path(protocol, out, &out->all.items[i], err) != NM_OK) {
            nm_error_prefix(err, "%s:%zu", file, out->all.items[i].line);
            return NM_BAD_INPUT;
        }
    return NM_OK;
}

/* The step is one that the composer has just tried. */
static void keep(struct builder *builder, struct nm_step *wrong)
{
    const struct nm_rule_list *violated = &builder->composer.trial_judge.violated;
    struct nm_arena *arena = &builder->suite->arena;
    if (!nm_map_add(&builder->kept, nm_step_hash(wrong, 0)))
        return;
    struct entry entry = { .valid = builder->valid,
                           .step = builder->composer.test.steps.count,
                           .wrong = *wrong,
                           .rule = violated->count > 0 ? violated->items[0] : NULL };
    entry.wrong.root = nm_node_copy(arena, wrong->root);
    NM_PUSH(builder->suite->entries, entry);
}

static void break_each_rule(struct builder *builder, const struct nm_message *message)
{
    const struct nm_rule_list *rules = &builder->composer.judge.by_message[message->index];
    for (size_t i = 0; i < rules->count; i++)
        for (size_t variant = 0; variant < VARIANTS_PER_RULE; variant++) {
            struct nm_attempt attempt = { .rule = rules->items[i],
                                          .message = message,
                                          .variant = variant };
            bool broken = false;
            for (size_t tries = 0; !broken && tries < ATTEMPTS_PER_VARIANT;
                 tries++, attempt.varied = true)
                broken = nm_break_rule(&builder->composer, &attempt, &builder->rng);
            if (!broken && variant == 0)
                break;
            if (broken)
                keep(builder, &attempt.step);
        }
}

/* A field that is far too long also overruns what holds it, and so breaks several rules. The
 * paper still counts it as one invalid field, and it is what overflows buffers. */
static void overrun_each_field(struct builder *builder, const struct nm_message *message)
{
    static const struct {
        uint8_t byte;
        size_t count;
    } runs[] = { { 'a', 300 }, { ' ', 300 }, { 'a', 1100 }, { ' ', 2100 }, { 'a', 9000 } };
    struct nm_arena *arena = &builder->scratch;
    struct nm_step step = nm_step_build(arena, message, NULL);
    struct nm_buffer run = { 0 };
    for (struct nm_node *field = step.root; field != NULL; field = nm_node_walk(step.root, field)) {
        const struct nm_type *type = field->type;
        if (type->kind != NM_BYTES || type->fixed_bits != SIZE_MAX ||
            type->extent != NM_EXTENT_OPEN || type->derived != NULL || type->key ||
            field->bytes.size == 0 || nm_node_is_fixed(field))
            continue;
        struct nm_span usual = field->bytes;
        for (size_t i = 0; i < NM_COUNT(runs); i++) {
            nm_buffer_clear(&run);
            nm_buffer_add(&run, nm_span_slice(usual, 0, 1));
            nm_buffer_add_run(&run, runs[i].byte, runs[i].count);
            nm_buffer_add(&run, nm_span_slice(usual, 1, SIZE_MAX));
            nm_node_set_bytes(arena, field, nm_buffer_span(&run));
            nm_compose_trial(&builder->composer, &step);
            keep(builder, &step);
        }
        nm_node_set_bytes(arena, field, usual);
    }
    nm_buffer_free(&run);
}

/* A description with no rules still has fields whose values can be far from the valid ones. */
static void push_each_number(struct builder *builder, const struct nm_message *message)
{
    struct nm_arena *arena = &builder->scratch;
    struct nm_step step = nm_step_build(arena, message, NULL);
    for (struct nm_node *field = step.root; field != NULL; field = nm_node_walk(step.root, field)) {
        if (field->type->kind != NM_INTEGER || field->type->key || nm_node_is_fixed(field))
            continue;
        const struct nm_node usual = *field;
        const uint64_t extremes[] = { 0, nm_type_largest(field->type) };
        for (size_t i = 0; i < NM_COUNT(extremes); i++) {
            if (extremes[i] == usual.number && field->type->derived == NULL)
                continue;
            nm_node_set_number(arena, field, extremes[i]);
            nm_compose_trial(&builder->composer, &step);
            keep(builder, &step);
        }
        *field = usual;
    }
}

static bool fits_here(struct builder *builder, const struct nm_path_step *step)
{
    struct nm_composer *composer = &builder->composer;
    const struct nm_message *message = &composer->protocol->messages[step->message];
    if (!nm_compose_reach(composer, step->from))
        return false;
    size_t steps = composer->test.steps.count;
    nm_compose_needs(composer, message);
    if (composer->session.state != step->from)
        nm_composer_truncate(composer, steps);
    struct nm_step usual = nm_step_build(&builder->scratch, message, NULL);
    nm_compose_trial(composer, &usual);
    return nm_judge_is_valid(&composer->trial_judge);
}

/* The machine may allow a step that a rule on history does not, as an extension's command after
 * the wrong greeting. Then one other message is looked for that makes it valid. */
static bool prepare(struct builder *builder, const struct nm_path_step *step)
{
    struct nm_composer *composer = &builder->composer;
    size_t steps = composer->test.steps.count;
    if (fits_here(builder, step))
        return true;
    for (size_t i = 0; i <= composer->protocol->message_count; i++) {
        nm_composer_truncate(composer, steps);
        if (i < composer->protocol->message_count &&
            nm_compose_here(composer, &composer->protocol->messages[i]) && fits_here(builder, step))
            return true;
    }
    return false;
}

static void begin_case(struct builder *builder)
{
    nm_arena_reset(&builder->scratch);
    nm_composer_begin(&builder->composer, &builder->scratch, NULL);
    builder->valid = NM_NEW(&builder->suite->arena, struct nm_case, 1);
}

static void end_case(struct builder *builder)
{
    *builder->valid = nm_case_copy(&builder->suite->arena, &builder->composer.test);
}

static void add_path(struct builder *builder, const struct nm_test_path *path)
{
    struct nm_composer *composer = &builder->composer;
    begin_case(builder);
    for (size_t i = 0; i < path->count; i++) {
        const struct nm_message *message = &composer->protocol->messages[path->items[i].message];
        if (!prepare(builder, &path->items[i]))
            continue;
        if (path->items[i].fuzz) {
            nm_map_clear(&builder->kept);
            overrun_each_field(builder, message);
            break_each_rule(builder, message);
            push_each_number(builder, message);
        }
        nm_compose_step(composer, nm_step_build(&builder->scratch, message, NULL));
    }
    end_case(builder);
}

/* In a captive state, or for a message that only such a state allows, order has no meaning. */
static void add_misplaced(struct builder *builder, size_t state, const bool *messages)
{
    const struct nm_protocol *protocol = builder->composer.protocol;
    nm_arena_reset(&builder->scratch);
    nm_composer_begin(&builder->composer, &builder->scratch, NULL);
    if (protocol->states[state].captive || !nm_compose_reach(&builder->composer, state))
        return;
    for (size_t i = 0; i < protocol->message_count; i++)
        if (messages[i] && protocol->states[state].next[i] == NM_NO_STATE &&
            !protocol->messages[i].captive)
            NM_PUSH(builder->suite->misplaced, (struct misplaced){ (uint32_t)state, (uint32_t)i });
}

static void mark_used(const struct nm_paths *paths, bool *states, bool *messages)
{
    for (size_t i = 0; i < paths->all.count; i++)
        for (size_t at = 0; at < paths->all.items[i].count; at++) {
            const struct nm_path_step *step = &paths->all.items[i].items[at];
            states[step->from] = messages[step->message] = true;
        }
}

struct nm_suite *nm_suite_new(const struct nm_protocol *protocol, const struct nm_paths *paths)
{
    struct builder builder = { .suite = nm_alloc(1, sizeof *builder.suite) };
    bool *states = NM_NEW(&builder.suite->arena, bool, protocol->state_count);
    bool *messages = NM_NEW(&builder.suite->arena, bool, protocol->message_count + 1);
    builder.suite->protocol = protocol;
    nm_composer_init(&builder.composer, protocol);
    for (size_t i = 0; i < paths->all.count; i++)
        add_path(&builder, &paths->all.items[i]);

    mark_used(paths, states, messages);
    for (size_t state = 0; state < protocol->state_count; state++)
        if (states[state])
            add_misplaced(&builder, state, messages);

    nm_composer_free(&builder.composer);
    nm_arena_free(&builder.scratch);
    nm_map_free(&builder.kept);
    return builder.suite;
}

void nm_suite_free(struct nm_suite *suite)
{
    if (suite == NULL)
        return;
    free(suite->entries.items);
    free(suite->misplaced.items);
    nm_arena_free(&suite->arena);
    free(suite);
}

size_t nm_suite_size(const struct nm_suite *suite)
{
    return suite->entries.count + suite->misplaced.count;
}

static struct nm_suite_case compose_misplaced(const struct nm_protocol *protocol,
                                              struct misplaced misplaced, struct nm_arena *arena)
{
    struct nm_composer composer;
    nm_composer_init(&composer, protocol);
    nm_composer_begin(&composer, arena, NULL);
    nm_compose_reach(&composer, misplaced.state);
    struct nm_step step = nm_step_build(arena, &protocol->messages[misplaced.message], NULL);
    nm_compose_trial(&composer, &step);
    const struct nm_rule_list *violated = &composer.trial_judge.violated;
    struct nm_suite_case made = { .step = composer.test.steps.count,
                                  .rule = violated->count > 0 ? violated->items[0] : NULL };
    nm_compose_step(&composer, step);
    nm_compose_suffix(&composer);
    made.test = nm_case_copy(arena, &composer.test);
    nm_composer_free(&composer);
    return made;
}

struct nm_suite_case nm_suite_case(const struct nm_suite *suite, size_t index,
                                   struct nm_arena *arena)
{
    if (index >= suite->entries.count)
        return compose_misplaced(suite->protocol,
                                 suite->misplaced.items[index - suite->entries.count], arena);
    const struct entry *entry = &suite->entries.items[index];
    struct nm_suite_case made = { .test.protocol = entry->valid->protocol,
                                  .step = entry->step,
                                  .rule = entry->rule };
    for (size_t i = 0; i < entry->valid->steps.count; i++)
        nm_case_insert(arena, &made.test, SIZE_MAX,
                       i == entry->step ? entry->wrong : entry->valid->steps.items[i]);
    return made;
}
