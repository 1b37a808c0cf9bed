#include "mutate/connections.h"

#include "mutate/fields.h"

/* More clients seldom add anything that fewer could not, and each costs a connection. */
enum { MOST_CLIENTS = 4, LONGEST_SESSION = 16 };

struct script {
    struct nm_step steps[LONGEST_SESSION];
    size_t count;
};

static struct nm_rng *rng_of(const struct nm_mutation *mutation)
{
    return mutation->mutator->rng;
}

static size_t any_step(const struct nm_mutation *mutation)
{
    return nm_rng_below(rng_of(mutation), mutation->test.steps.count);
}

static void focus_on(struct nm_mutation *mutation, size_t step)
{
    mutation->focus = step;
    mutation->owns_focus = false;
}

static bool insert(struct nm_mutation *mutation, size_t at, struct nm_step step,
                   unsigned connection)
{
    if (mutation->test.steps.count >= NM_MAX_MUTATED_STEPS)
        return false;
    step.connection = connection;
    focus_on(mutation, NM_MIN(at, mutation->test.steps.count));
    nm_case_insert(mutation->arena, &mutation->test, at, step);
    return true;
}

static bool insert_act(struct nm_mutation *mutation, size_t at, enum nm_act act,
                       unsigned connection)
{
    struct nm_step step = nm_step_of_act(mutation->arena, mutation->test.protocol, connection, act);
    return insert(mutation, at, step, connection);
}

/* The first messages of one connection, from before `end`. */
static struct script script_of(const struct nm_case *test, unsigned connection, size_t end)
{
    struct script script = { .count = 0 };
    for (size_t i = 0; i < NM_MIN(end, test->steps.count) && script.count < LONGEST_SESSION; i++)
        if (test->steps.items[i].connection == connection &&
            test->steps.items[i].act == NM_ACT_SEND)
            script.steps[script.count++] = test->steps.items[i];
    return script;
}

/* A twin of a client that is there contends for the same names; any other brings another role. */
static struct script any_script(struct nm_mutation *mutation)
{
    struct nm_mutator *mutator = mutation->mutator;
    const struct nm_message *message =
        nm_rng_one_in(mutator->rng, 4) ? NULL : nm_mutation_any_message(mutation);
    size_t at;
    const struct nm_case *donor =
        message != NULL ? mutator->find_donor(mutator->context, message, &at) : NULL;
    if (donor == NULL) {
        donor = &mutation->test;
        at = any_step(mutation);
    }
    return script_of(donor, donor->steps.items[at].connection,
                     nm_rng_one_in(mutator->rng, 2) ? at + 1 : SIZE_MAX);
}

/* From `at` on, with the steps that are there between its own by turns, or all after them. */
static bool weave(struct nm_mutation *mutation, const struct script *script, size_t at,
                  bool by_turns)
{
    unsigned connection = nm_case_connections(&mutation->test);
    bool inserted = false;
    for (size_t i = 0; connection < MOST_CLIENTS && i < script->count; i++) {
        inserted |= insert(mutation, at, script->steps[i], connection);
        at += 1 + (by_turns ? nm_rng_below(rng_of(mutation), 3) : 0);
    }
    return inserted;
}

static bool add_client(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct script script = any_script(mutation);
    return weave(mutation, &script, any_step(mutation) + 1, nm_rng_one_in(rng_of(mutation), 3));
}

/* Gives the rest of what the connection did, which is taken out of the case. */
static struct script cut_off(struct nm_mutation *mutation, size_t from, unsigned connection)
{
    struct script rest = { .count = 0 };
    for (size_t i = from; i < mutation->test.steps.count;) {
        struct nm_step step = mutation->test.steps.items[i];
        if (step.connection != connection) {
            i++;
            continue;
        }
        if (step.act == NM_ACT_SEND && rest.count < LONGEST_SESSION)
            rest.steps[rest.count++] = step;
        nm_case_remove(&mutation->test, i);
    }
    return rest;
}

static void cut_message(struct nm_mutation *mutation, struct nm_step *step)
{
    step->root = nm_step_settle(mutation->arena, step);
    struct nm_span bytes = nm_node_bytes(mutation->arena, step->root);
    if (bytes.size > 1)
        nm_node_set_bytes(
            mutation->arena, step->root,
            nm_span_slice(bytes, 0, nm_rng_between(rng_of(mutation), 1, bytes.size - 1)));
}

static enum nm_act any_leaving(const struct nm_mutation *mutation)
{
    return mutation->test.protocol->transport == NM_TCP && nm_rng_one_in(rng_of(mutation), 3)
               ? NM_ACT_RESET
               : NM_ACT_CLOSE;
}

/* Once it has its reply, before that, or in the middle of its message. */
static bool leave_after(struct nm_mutation *mutation, size_t at, struct script *rest)
{
    struct nm_rng *rng = rng_of(mutation);
    struct nm_step *step = &mutation->test.steps.items[at];
    unsigned connection = step->connection;
    bool is_stream = mutation->test.protocol->transport == NM_TCP;
    if (nm_act_leaves(step->act))
        return false;
    if (is_stream && step->act == NM_ACT_SEND && nm_rng_one_in(rng, 5))
        step->delivery = NM_DELIVER_JOINED;
    else if (is_stream && step->act == NM_ACT_SEND && nm_rng_one_in(rng, 6))
        cut_message(mutation, step);
    *rest = cut_off(mutation, at + 1, connection);
    size_t later = nm_rng_one_in(rng, 4) ? nm_rng_below(rng, mutation->test.steps.count - at) : 0;
    focus_on(mutation, at);
    return insert_act(mutation, at + 1 + later, any_leaving(mutation), connection);
}

static bool leave_early(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct script rest;
    return leave_after(mutation, any_step(mutation), &rest);
}

/* It begins as it did before, for a server that resumes sessions, and goes on where it had left. */
static bool come_back(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    size_t at = any_step(mutation);
    struct script rest;
    struct script script =
        script_of(&mutation->test, mutation->test.steps.items[at].connection, at + 1);
    if (!leave_after(mutation, at, &rest))
        return false;
    size_t opening = nm_rng_between(rng_of(mutation), 1, 3);
    script.count = NM_MIN(script.count, opening);
    for (size_t i = 0; i < rest.count && script.count < LONGEST_SESSION; i++)
        script.steps[script.count++] = rest.steps[i];
    size_t from = nm_rng_between(rng_of(mutation), mutation->focus + 1, mutation->test.steps.count);
    weave(mutation, &script, from, false);
    return true;
}

static bool stop_reading(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    size_t at = any_step(mutation);
    return insert_act(mutation, at + 1, NM_ACT_UNREAD, mutation->test.steps.items[at].connection);
}

static bool add_silent_client(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    unsigned connection = nm_case_connections(&mutation->test);
    return connection < MOST_CLIENTS &&
           insert_act(mutation, any_step(mutation), NM_ACT_OPEN, connection);
}

/* To anywhere between its neighbours on its own connection, so that each session stays as it is. */
static bool shift_step(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    size_t at = any_step(mutation), first = at, last = at;
    const struct nm_step *steps = mutation->test.steps.items, step = steps[at];
    while (first > 0 && steps[first - 1].connection != step.connection)
        first--;
    while (last + 1 < mutation->test.steps.count && steps[last + 1].connection != step.connection)
        last++;
    size_t to = nm_rng_between(rng_of(mutation), first, last);
    if (to == at)
        return false;
    nm_case_remove(&mutation->test, at);
    nm_case_insert(mutation->arena, &mutation->test, to, step);
    focus_on(mutation, to);
    return true;
}

/* One that some client of the case has sent, or one of any kind. */
static struct nm_step any_message(struct nm_mutation *mutation)
{
    struct nm_mutator *mutator = mutation->mutator;
    struct nm_step step = mutation->test.steps.items[any_step(mutation)];
    const struct nm_message *message = nm_mutation_any_message(mutation);
    if (message == NULL || (step.act == NM_ACT_SEND && nm_rng_one_in(mutator->rng, 3)))
        return step;
    size_t at;
    const struct nm_case *donor = mutator->find_donor(mutator->context, message, &at);
    return donor != NULL ? donor->steps.items[at]
                         : nm_step_build(mutation->arena, message, mutator->rng);
}

static bool interject(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    size_t after = any_step(mutation);
    size_t at = nm_rng_between(rng_of(mutation), after + 1, mutation->test.steps.count);
    return insert(mutation, at, any_message(mutation),
                  mutation->test.steps.items[after].connection);
}

/* One client leaves at the end, and another then runs into what the server still holds of it. */
static bool outlive(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    struct nm_rng *rng = rng_of(mutation);
    unsigned count = nm_case_connections(&mutation->test);
    if (count == 1)
        return false;
    unsigned leaves = (unsigned)nm_rng_below(rng, count);
    unsigned stays = (leaves + (unsigned)nm_rng_between(rng, 1, count - 1)) % count;
    if (!insert_act(mutation, SIZE_MAX, any_leaving(mutation), leaves))
        return false;
    for (size_t left = nm_rng_between(rng, 1, 3); left > 0; left--)
        insert(mutation, SIZE_MAX, any_message(mutation), stays);
    return true;
}

static bool is_transfer(const struct nm_step *step)
{
    return step->act == NM_ACT_SEND && step->message->channel == NM_CHANNEL_USES;
}

bool nm_case_has_transfer(const struct nm_case *test)
{
    for (size_t i = 0; i < test->steps.count; i++)
        if (is_transfer(&test->steps.items[i]))
            return true;
    return false;
}

/* The data connection is gone when the transfer begins, or stays open while other messages come. */
static bool disturb_transfer(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    static const enum nm_act endings[] = { NM_ACT_CLOSE_DATA, NM_ACT_RESET_DATA, NM_ACT_READ_DATA };
    struct nm_rng *rng = rng_of(mutation);
    if (!nm_case_has_transfer(&mutation->test))
        return false;
    size_t at = any_step(mutation);
    while (!is_transfer(&mutation->test.steps.items[at]))
        at = (at + 1) % mutation->test.steps.count;
    unsigned connection = mutation->test.steps.items[at].connection;
    if (nm_rng_one_in(rng, 6))
        return insert_act(mutation, at, endings[nm_rng_below(rng, 2)], connection);
    if (!insert_act(mutation, at, NM_ACT_UNREAD_DATA, connection))
        return false;
    at += 2;
    for (size_t left = nm_rng_below(rng, 3); left > 0; left--)
        insert(mutation, at++, any_message(mutation), connection);
    if (!nm_rng_one_in(rng, 4))
        insert_act(mutation, at, endings[nm_rng_below(rng, NM_COUNT(endings))], connection);
    return true;
}

static double weigh_value(const struct nm_node *node, const void *context)
{
    const struct nm_node *like = context;
    if (!nm_node_is_leaf(node) || node->type->head != NM_CONTENT || node->type->derived != NULL ||
        node->type->secret != NULL || node->bytes.size == 0)
        return 0;
    return like == NULL ||
           (node->type->kind == like->type->kind && !nm_span_equal(node->bytes, like->bytes));
}

/* Clients meet where they name the same thing: a topic, a file, a room, each other. */
static bool share_value(struct nm_mutation *mutation, const struct nm_strategy *strategy)
{
    (void)strategy;
    size_t at = any_step(mutation);
    const struct nm_step *step = &mutation->test.steps.items[at];
    const struct nm_step *other = &mutation->test.steps.items[any_step(mutation)];
    if (step->connection == other->connection || step->act != NM_ACT_SEND ||
        other->act != NM_ACT_SEND)
        return false;
    focus_on(mutation, at);
    struct nm_node *field = nm_mutation_pick(mutation, weigh_value, NULL);
    const struct nm_node *value =
        field != NULL ? nm_pick_node(rng_of(mutation), other->root, weigh_value, field) : NULL;
    if (value == NULL)
        return false;
    if (field->type->kind == NM_INTEGER)
        nm_node_set_number(mutation->arena, field, value->number);
    else
        nm_node_set_bytes(mutation->arena, field, value->bytes);
    return true;
}

const struct nm_strategy nm_connection_strategies[NM_CONNECTION_STRATEGIES] = {
    [NM_ADD_CLIENT] = { "add-client", NM_LEVEL_SEQUENCE, 2, add_client },
    [NM_OUTLIVE] = { "outlive", NM_LEVEL_SEQUENCE, 1, outlive },
    [NM_DISTURB_TRANSFER] = { "disturb-transfer", NM_LEVEL_SEQUENCE, 0, disturb_transfer },
    { "leave-early", NM_LEVEL_SEQUENCE, 4, leave_early },
    { "come-back", NM_LEVEL_SEQUENCE, 1, come_back },
    { "stop-reading", NM_LEVEL_SEQUENCE, 0.5, stop_reading },
    { "add-silent-client", NM_LEVEL_SEQUENCE, 0.3, add_silent_client },
    { "shift-step", NM_LEVEL_SEQUENCE, 2, shift_step },
    { "interject", NM_LEVEL_SEQUENCE, 3, interject },
    { "share-value", NM_LEVEL_SEQUENCE, 2, share_value },
};
