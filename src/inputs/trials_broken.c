/* The trials of sessions whose last message is changed on purpose. */
#include "inputs/trials.h"
#include "learn/text_framing.h"

#include <ctype.h>

/* Each costs a session, and a slow server runs ten a second. */
enum { MOST_TARGETS = 6, MOST_PROBES = 24, MOST_LENGTHS = 8, TYPES_TRIED = 64 };

/* Sessions that each end with the first message of some kind. */
static size_t find_targets(const struct nm_trials *trials, struct nm_case targets[MOST_TARGETS])
{
    size_t count = 0;
    struct nm_case test;
    for (size_t input = 0, n = 0;
         n < NM_MOST_CHECKED && nm_trials_next_input(trials, &input, &test); input++, n++)
        for (size_t step = 0; step < test.steps.count && count < MOST_TARGETS; step++) {
            const struct nm_message *message = test.steps.items[step].message;
            bool is_new = message != trials->protocol->unknown && !message->silent;
            for (size_t i = 0; i < count && is_new; i++)
                is_new = targets[i].steps.items[targets[i].steps.count - 1].message != message;
            targets[count] = test;
            targets[count].steps.count = step + 1;
            count += is_new;
        }
    return count;
}

static struct nm_node *last_root(const struct nm_case *test)
{
    return test->steps.items[test->steps.count - 1].root;
}

static bool may_break(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    bool is_literal =
        type->kind == NM_BYTES && (type->extent == NM_EXTENT_LITERAL ||
                                   type->extent == NM_EXTENT_EOL || type->extent == NM_EXTENT_RUN);
    return nm_node_is_leaf(node) && node->bytes.size > 0 && !nm_node_is_address(node) &&
           !type->aside && type->head != NM_HEAD_LENGTH &&
           (!is_literal || type->head == NM_HEAD_COMMAND);
}

/* Its size stays, and no line ends in it, so that the server still finds the message's end. */
static void garble(struct nm_arena *arena, struct nm_node *leaf)
{
    uint8_t *bytes = nm_arena_alloc(arena, leaf->bytes.size, 1);
    bool is_text = leaf->type->text || (leaf->bytes.size > 1 && nm_is_text(leaf->bytes));
    for (size_t i = 0; i < leaf->bytes.size; i++)
        bytes[i] = !is_text                      ? leaf->bytes.bytes[i] ^ 0x6d
                   : leaf->bytes.bytes[i] <= ' ' ? leaf->bytes.bytes[i]
                                                 : 'Z';
    nm_node_set_bytes(arena, leaf, nm_span_of(bytes, leaf->bytes.size));
}

enum {
    BREAK_COMMAND,
    BREAK_CONTENT,
    BREAK_ONE_FIELD /* the first; later ones follow */,
    BREAKS = BREAK_ONE_FIELD + 6
};

/* False when the message has nothing to break in this way. */
static bool break_last(struct nm_arena *arena, struct nm_case *test, size_t way)
{
    struct nm_node *root = last_root(test);
    size_t fields = 0;
    bool any = false;
    for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node)) {
        if (!may_break(node))
            continue;
        if (node->type->head == NM_HEAD_COMMAND
                ? way != BREAK_COMMAND
                : way != BREAK_ONE_FIELD + fields++ &&
                      (way != BREAK_CONTENT || node->type->derived != NULL))
            continue;
        garble(arena, node);
        any = true;
    }
    return any;
}

static struct nm_broken_exchange last_exchange(struct nm_arena *arena,
                                               const struct nm_recording *recording)
{
    struct nm_broken_exchange probe = { 0 };
    struct nm_buffer reply = { 0 };
    for (size_t i = 0; i < recording->chunks.count; i++) {
        const struct nm_chunk *chunk = &recording->chunks.items[i];
        if (chunk->sender == NM_FROM_SERVER) {
            nm_buffer_add(&reply, chunk->bytes);
        } else {
            probe.request = chunk->bytes;
            nm_buffer_clear(&reply);
        }
    }
    probe.reply = nm_arena_copy(arena, nm_buffer_span(&reply));
    nm_buffer_free(&reply);
    return probe;
}

enum nm_status nm_trials_probe(struct nm_trials *trials, struct nm_error *err)
{
    struct nm_case targets[MOST_TARGETS];
    size_t count = find_targets(trials, targets);
    size_t played = 0;
    trials->evidence->probes.count = 0;
    for (size_t way = 0; way < BREAKS; way++)
        for (size_t i = 0; i < count && played < MOST_PROBES; i++) {
            struct nm_case broken = nm_case_clone(trials->arena, &targets[i]);
            struct nm_trial_outcome outcome;
            if (!break_last(trials->arena, &broken, way))
                continue;
            NM_TRY(nm_trials_play(trials, &broken, &outcome, err));
            played++;
            if (outcome.finished && outcome.reached_last)
                NM_ARENA_PUSH(trials->arena, trials->evidence->probes,
                              last_exchange(trials->arena, &outcome.recording));
        }
    return NM_OK;
}

static bool is_length(const struct nm_node *node)
{
    return node->type->derived != NULL && node->type->head == NM_HEAD_LENGTH && !node->type->text &&
           node->pin == NM_PIN_NONE;
}

/* A copy in which the first string after the nth field has lost its last byte. That field keeps its
 * value if `pins`. False if there is no such string. */
static bool shrink_after(struct nm_arena *arena, const struct nm_case *test, size_t place,
                         bool pins, struct nm_case *out)
{
    *out = nm_case_clone(arena, test);
    struct nm_node *root = last_root(out);
    struct nm_node *length = root;
    while (place-- > 0)
        length = nm_node_walk(root, length);
    struct nm_node *string = length;
    while (string != NULL && !(string->type->kind == NM_BYTES &&
                               string->type->extent == NM_EXTENT_OPEN && string->bytes.size > 1))
        string = nm_node_walk(root, string);
    if (string == NULL)
        return false;
    nm_node_set_bytes(arena, string, nm_span_slice(string->bytes, 0, string->bytes.size - 1));
    if (pins)
        nm_node_pin(length, NM_PIN_VALUE, 0);
    return true;
}

static bool draws(const struct nm_trial_outcome *outcome, const struct nm_trial_outcome *valid)
{
    return outcome->last_class != NULL && strcmp(outcome->last_class, valid->last_class) == 0;
}

/* A true length that is left too large starves the server, or makes it misread what follows. */
static enum nm_status check_lengths_of(struct nm_trials *trials, const struct nm_case *test,
                                       size_t *checked, bool *refuted, struct nm_error *err)
{
    const struct nm_node *root = last_root(test);
    struct nm_trial_outcome valid = { 0 }, outcome;
    size_t place = 0;
    for (const struct nm_node *node = root; node != NULL && *checked < MOST_LENGTHS;
         node = nm_node_walk(root, node), place++) {
        struct nm_case shrunk;
        if (!is_length(node) || !shrink_after(trials->arena, test, place, false, &shrunk))
            continue;
        if (!valid.finished)
            NM_TRY(nm_trials_play(trials, test, &valid, err));
        if (valid.last_class == NULL)
            return NM_OK;
        ++*checked;
        NM_TRY(nm_trials_play(trials, &shrunk, &outcome, err));
        if (draws(&outcome, &valid) || !shrink_after(trials->arena, test, place, true, &shrunk))
            continue;
        NM_TRY(nm_trials_play(trials, &shrunk, &outcome, err));
        if (draws(&outcome, &valid))
            nm_trials_refute(&trials->evidence->no_length_at, nm_offset_in_message(root, node),
                             "length", refuted);
    }
    return NM_OK;
}

enum nm_status nm_trials_check_lengths(struct nm_trials *trials, bool *refuted,
                                       struct nm_error *err)
{
    struct nm_case targets[MOST_TARGETS];
    size_t count = find_targets(trials, targets);
    size_t checked = 0;
    *refuted = false;
    for (size_t i = 0; i < count; i++)
        NM_TRY(check_lengths_of(trials, &targets[i], &checked, refuted, err));
    return NM_OK;
}

/* A message's type where it is one byte of its header, or NULL. */
static struct nm_node *type_field(const struct nm_case *test)
{
    struct nm_node *node = last_root(test)->first;
    while (node != NULL && !(node->type->head == NM_HEAD_COMMAND &&
                             node->type->kind == NM_INTEGER && node->bytes.size == 1))
        node = node->next;
    return node;
}

/* Types are letters, or small numbers, or lie near one another. */
static bool is_worth_trying(uint8_t value, uint8_t known)
{
    if (isalpha(known))
        return isalpha(value);
    return value >= known - NM_MIN(known, TYPES_TRIED / 2) &&
           value < NM_MAX(known, TYPES_TRIED / 2) + TYPES_TRIED / 2;
}

struct answer {
    uint8_t type;
    const char *class;
    size_t size;
};

/* A refusal may quote the type, in more digits or fewer. */
static bool is_alike(const struct answer *one, const struct answer *other)
{
    return strcmp(one->class, other->class) == 0 && one->size <= other->size + 2 &&
           other->size <= one->size + 2;
}

/* The class is NULL where the session did not get so far. */
static enum nm_status try_type(struct nm_trials *trials, const struct nm_case *target, uint8_t type,
                               struct answer *out, struct nm_error *err)
{
    struct nm_case other = nm_case_clone(trials->arena, target);
    struct nm_trial_outcome outcome;
    nm_node_set_number(trials->arena, type_field(&other), type);
    NM_TRY(nm_trials_play(trials, &other, &outcome, err));
    *out = (struct answer){ type,
                            .size = last_exchange(trials->arena, &outcome.recording).reply.size };
    if (outcome.finished && outcome.reached_last)
        out->class = outcome.last_class != NULL ? outcome.last_class : "";
    return NM_OK;
}

/* Most values are unknown to the server, so two in three draw one answer. Or else NULL. */
static const struct answer *usual_answer(const struct answer *answers, size_t count)
{
    for (size_t usual = 0; usual < count; usual++) {
        size_t alike = 0;
        for (size_t i = 0; i < count; i++)
            alike += is_alike(&answers[usual], &answers[i]);
        if (alike * 3 >= count * 2)
            return &answers[usual];
    }
    return NULL;
}

enum nm_status nm_trials_find_types(struct nm_trials *trials, struct nm_error *err)
{
    struct nm_case targets[MOST_TARGETS];
    size_t count = find_targets(trials, targets);
    /* The second kind comes after a login, if there is one, and is still cheap to reach. */
    const struct nm_case *target = count > 0 ? &targets[count > 1] : NULL;
    if (target == NULL || type_field(target) == NULL)
        return NM_OK;
    struct answer answers[TYPES_TRIED];
    size_t answered = 0;
    for (unsigned value = 0; value <= UINT8_MAX && answered < TYPES_TRIED; value++) {
        if (!is_worth_trying((uint8_t)value, (uint8_t)type_field(target)->number))
            continue;
        NM_TRY(try_type(trials, target, (uint8_t)value, &answers[answered], err));
        answered += answers[answered].class != NULL;
    }
    const struct answer *usual = usual_answer(answers, answered);
    for (size_t i = 0; usual != NULL && i < answered; i++) {
        if (is_alike(usual, &answers[i]))
            continue;
        /* A reply can be lost to a reset, so an unusual one must come twice. */
        struct answer again;
        NM_TRY(try_type(trials, target, answers[i].type, &again, err));
        if (again.class != NULL && is_alike(&again, &answers[i]))
            NM_ARENA_PUSH(trials->arena, trials->evidence->other_types,
                          (struct nm_other_type){ again.type, again.size == 0 });
    }
    return NM_OK;
}
