#include "triage/refusal.h"

/* How far a step is from what the description would send. */
enum likeness {
    DESCRIBED,
    SHRUNK, /* minimising may have made it so: no field has grown, and each param is in place */
    ALTERED,
};

struct reading {
    enum likeness likeness;
    bool has_param, has_secret;
};

static bool holds(const struct nm_node *leaf, const struct nm_constant *value)
{
    if (leaf->type->kind == NM_INTEGER)
        return leaf->numeric && leaf->number >= value->number && leaf->number <= value->last;
    return leaf->type->any_case ? nm_span_equal_any_case(leaf->bytes, value->bytes)
                                : nm_span_equal(leaf->bytes, value->bytes);
}

static enum likeness read_leaf(const struct nm_node *leaf, struct reading *reading)
{
    const struct nm_type *type = leaf->type;
    reading->has_secret |= type->secret != NULL;
    if (type->derived != NULL || type->argument != NULL)
        return leaf->pin == NM_PIN_NONE ? DESCRIBED : ALTERED;
    size_t longest = type->extent == NM_EXTENT_FIXED ? type->width : 0;
    bool wants_param = false;
    for (size_t i = 0; i < type->values.count; i++) {
        const struct nm_constant *value = &type->values.items[i];
        if (holds(leaf, value) && leaf->pin == NM_PIN_NONE) {
            reading->has_param |= value->versions != NULL;
            return DESCRIBED;
        }
        longest = NM_MAX(longest, value->bytes.size);
        wants_param |= value->versions != NULL;
    }
    if (type->kind == NM_INTEGER)
        return leaf->number == 0 ? (type->values.count == 0 ? DESCRIBED : SHRUNK) : ALTERED;
    if (wants_param || leaf->bytes.size > longest)
        return ALTERED;
    return type->values.count == 0 && !nm_node_is_stray(leaf) ? DESCRIBED : SHRUNK;
}

static struct reading read_step(const struct nm_step *step)
{
    struct reading reading = { DESCRIBED };
    for (const struct nm_node *node = step->root; node; node = nm_node_walk(step->root, node)) {
        enum likeness likeness = nm_node_is_leaf(node) ? read_leaf(node, &reading) : DESCRIBED;
        reading.likeness = NM_MAX(reading.likeness, likeness);
    }
    return reading;
}

static bool is_refusal(const struct nm_turn *turn)
{
    return turn->reply != NULL ? turn->reply->verdict == NM_VERDICT_REJECT : turn->ended;
}

/* The first step that goes worse than it did. */
static size_t barred_by_record(const struct nm_case *test, const struct nm_run *run,
                               const struct nm_names *replies)
{
    size_t steps = NM_MIN(replies->count, test->steps.count);
    for (size_t i = 0; i < steps; i++) {
        if (i == run->turn_count)
            return i;
        const struct nm_turn *turn = &run->turns[i];
        struct reading step = read_step(&test->steps.items[i]);
        if (i + 1 == steps)
            return is_refusal(turn) && step.likeness == DESCRIBED && step.has_secret &&
                           strcmp(nm_turn_class(turn), replies->items[i]) != 0
                       ? i
                       : NM_NOT_FOUND;
        bool is_accepted = turn->reply != NULL && turn->reply->verdict == NM_VERDICT_ACCEPT;
        /* A password that once was right may have come from a capture. */
        if (!is_accepted && strcmp(nm_turn_class(turn), replies->items[i]) != 0)
            return step.likeness != ALTERED || step.has_param || step.has_secret ? i : NM_NOT_FOUND;
    }
    return NM_NOT_FOUND;
}

/* With no record, only a step that leads to another state is known to be needed. */
static size_t barred_by_description(const struct nm_case *test, const struct nm_run *run,
                                    const struct nm_precedent *precedent)
{
    const struct nm_protocol *protocol = test->protocol;
    size_t state = 0;
    size_t alone = nm_case_steps_alone(test);
    for (size_t i = 0; i + 1 < test->steps.count && i < alone; i++) {
        if (i == run->turn_count)
            return i == 0 ? i : NM_NOT_FOUND;
        const struct nm_step *step = &test->steps.items[i];
        const struct nm_turn *turn = &run->turns[i];
        struct reading reading = read_step(step);
        size_t next = nm_protocol_next(protocol, state, step->message);
        if (next == NM_NO_STATE || protocol->states[next].final ||
            reading.likeness > (precedent->is_kept_case ? DESCRIBED : SHRUNK))
            return NM_NOT_FOUND;
        bool is_ignored = turn->reply == NULL && !step->message->silent &&
                          step->delivery != NM_DELIVER_JOINED && step->message->sealed;
        if (next != state && (is_refusal(turn) || is_ignored)) {
            bool is_login = reading.has_secret || (state == 0 && reading.has_param);
            bool is_expected = nm_names_have(&precedent->unreached, protocol->states[next].name);
            return is_expected || (precedent->is_kept_case && !is_login) ? NM_NOT_FOUND : i;
        }
        state = next;
    }
    return NM_NOT_FOUND;
}

size_t nm_barred_step(const struct nm_case *test, const struct nm_run *run,
                      const struct nm_precedent *precedent)
{
    if (run->withheld)
        return precedent->replies.count > run->turn_count ? run->turn_count : NM_NOT_FOUND;
    if (run->greeting != NULL && run->greeting->verdict == NM_VERDICT_REJECT &&
        test->steps.count > 0)
        return 0;
    return precedent->replies.count > 0 ? barred_by_record(test, run, &precedent->replies)
                                        : barred_by_description(test, run, precedent);
}
