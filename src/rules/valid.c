#include "rules/valid.h"

enum {
    VARIED_ATTEMPTS = 4, /* at a message, before its defaults are taken */
    MAX_DEPTH = 6,       /* of needs that have needs */
    MAX_DETOURS = 8,     /* steps beyond the shortest way to a state */
};

/* Distances between states, found for one starting state at a time as they are asked for. */
struct nm_routes {
    size_t **from;
    size_t *queue;
};

void nm_composer_init(struct nm_composer *composer, const struct nm_protocol *protocol)
{
    *composer = (struct nm_composer){ .protocol = protocol };
    nm_session_init(&composer->session, protocol, 0);
    nm_session_init(&composer->trial, protocol, 0);
    nm_judge_init(&composer->judge, protocol);
    nm_judge_init(&composer->trial_judge, protocol);
    composer->routes = nm_alloc(1, sizeof *composer->routes);
    composer->routes->from = nm_alloc(protocol->state_count, sizeof(size_t *));
    composer->routes->queue = nm_alloc(protocol->state_count, sizeof(size_t));
}

void nm_composer_free(struct nm_composer *composer)
{
    nm_buffer_free(&composer->text);
    nm_session_free(&composer->trial);
    nm_session_free(&composer->session);
    nm_judge_free(&composer->judge);
    nm_judge_free(&composer->trial_judge);
    if (composer->routes == NULL)
        return;
    for (size_t state = 0; state < composer->protocol->state_count; state++)
        free(composer->routes->from[state]);
    free(composer->routes->from);
    free(composer->routes->queue);
    free(composer->routes);
}

void nm_composer_revise(struct nm_composer *composer)
{
    nm_session_reset(&composer->session, 0);
    nm_judge_reset(&composer->judge);
    composer->judge.history.presumes_acceptance = true;
    for (size_t i = 0; i < composer->test.steps.count; i++)
        nm_session_send(&composer->session, &composer->test.steps.items[i], true);
    nm_judge_until(&composer->judge, &composer->session, SIZE_MAX);
}

void nm_composer_truncate(struct nm_composer *composer, size_t steps)
{
    composer->test.steps.count = NM_MIN(steps, composer->test.steps.count);
    nm_composer_revise(composer);
}

void nm_composer_begin(struct nm_composer *composer, struct nm_arena *arena, struct nm_rng *rng)
{
    composer->test = (struct nm_case){ .protocol = composer->protocol };
    composer->arena = arena;
    composer->rng = rng;
    composer->spare_rng = (struct nm_rng){ 0 };
    nm_composer_revise(composer);
}

/* NM_NO_STATE too for a message that may not be sent. */
static size_t next_state(const struct nm_protocol *protocol, size_t state, size_t message)
{
    return protocol->messages[message].enabled ? protocol->states[state].next[message]
                                               : NM_NO_STATE;
}

static size_t *measure_from(const struct nm_protocol *protocol, size_t from, size_t *queue)
{
    size_t *distances = nm_alloc(protocol->state_count, sizeof *distances), queued = 0;
    for (size_t state = 0; state < protocol->state_count; state++)
        distances[state] = state == from ? 0 : NM_NOT_FOUND;
    queue[queued++] = from;
    for (size_t i = 0; i < queued; i++)
        for (size_t message = 0; message < protocol->message_count; message++) {
            size_t next = next_state(protocol, queue[i], message);
            if (next != NM_NO_STATE && distances[next] == NM_NOT_FOUND) {
                distances[next] = distances[queue[i]] + 1;
                queue[queued++] = next;
            }
        }
    return distances;
}

size_t nm_composer_distance(const struct nm_composer *composer, size_t from, size_t to)
{
    struct nm_routes *routes = composer->routes;
    if (routes->from[from] == NULL)
        routes->from[from] = measure_from(composer->protocol, from, routes->queue);
    return routes->from[from][to];
}

void nm_compose_step(struct nm_composer *composer, struct nm_step step)
{
    nm_case_insert(composer->arena, &composer->test, SIZE_MAX, step);
    nm_session_send(&composer->session, &step, true);
    nm_judge_until(&composer->judge, &composer->session, SIZE_MAX);
}

void nm_compose_trial(struct nm_composer *composer, const struct nm_step *step)
{
    for (const struct nm_node *node = step->root; node; node = nm_node_walk(step->root, node))
        composer->effort++;
    nm_session_branch(&composer->trial, &composer->session);
    nm_judge_branch(&composer->trial_judge, &composer->judge);
    nm_session_send(&composer->trial, step, true);
    nm_session_flush(&composer->trial);
    nm_judge_until(&composer->trial_judge, &composer->trial, SIZE_MAX);
}

static bool is_valid_here(struct nm_composer *composer, const struct nm_step *step)
{
    nm_compose_trial(composer, step);
    return composer->trial_judge.wrong_messages == composer->judge.wrong_messages;
}

bool nm_compose_here(struct nm_composer *composer, const struct nm_message *message)
{
    if (next_state(composer->protocol, composer->session.state, message->index) == NM_NO_STATE)
        return false;
    /* The defaults come first or last, for a rule on history may rule out either kind. */
    size_t plain_attempt = composer->rng == NULL ? 0 : VARIED_ATTEMPTS;
    struct nm_rng *rng = composer->rng == NULL ? &composer->spare_rng : composer->rng;
    for (size_t attempt = 0; attempt <= VARIED_ATTEMPTS; attempt++) {
        struct nm_step step =
            nm_step_build(composer->arena, message, attempt == plain_attempt ? NULL : rng);
        if (is_valid_here(composer, &step)) {
            nm_compose_step(composer, step);
            return true;
        }
    }
    return false;
}

/* Where to start looking among so many: at the first, or with an rng anywhere. */
static size_t first_choice(const struct nm_composer *composer, size_t count)
{
    return composer->rng == NULL ? 0 : nm_rng_below(composer->rng, count);
}

static size_t turn_of(const struct nm_composer *composer, size_t message)
{
    return composer->judge.history.latest[message].turn;
}

static bool makes_channel(const struct nm_message *message)
{
    return message->channel == NM_CHANNEL_OPENS || message->channel == NM_CHANNEL_ACCEPTS;
}

/* Each transfer uses up its second connection. */
static bool has_channel(const struct nm_composer *composer)
{
    size_t made = 0, used = 0;
    for (size_t i = 0; i < composer->protocol->message_count; i++) {
        const struct nm_message *message = &composer->protocol->messages[i];
        if (makes_channel(message))
            made = NM_MAX(made, turn_of(composer, i));
        else if (message->channel == NM_CHANNEL_USES)
            used = NM_MAX(used, turn_of(composer, i));
    }
    return made > used;
}

static void make_channel(struct nm_composer *composer)
{
    const struct nm_protocol *protocol = composer->protocol;
    size_t count = 0;
    for (size_t i = 0; i < protocol->message_count; i++)
        count += makes_channel(&protocol->messages[i]);
    /* Twice round, so that the ones passed over are tried if the rest fail. */
    size_t passed_over = first_choice(composer, count);
    for (size_t i = 0; i < 2 * protocol->message_count && !has_channel(composer); i++) {
        const struct nm_message *message = &protocol->messages[i % protocol->message_count];
        if (makes_channel(message) && passed_over > 0)
            passed_over--;
        else if (makes_channel(message))
            nm_compose_message(composer, message);
    }
}

/* Needs are hints, so one that cannot be met is passed over. */
void nm_compose_needs(struct nm_composer *composer, const struct nm_message *message)
{
    if (composer->depth >= MAX_DEPTH)
        return;
    bool wants_channel = message->channel == NM_CHANNEL_USES;
    composer->depth++;
    for (size_t i = 0; i < message->needs.count; i++) {
        const struct nm_message *need = message->needs.items[i];
        if (makes_channel(need))
            wants_channel = true;
        else if (turn_of(composer, need->index) == 0)
            nm_compose_message(composer, need);
    }
    if (wants_channel)
        make_channel(composer);
    composer->depth--;
}

/* Sends a message that leads nearer to the state, or only what such a message needs. */
static bool approach(struct nm_composer *composer, size_t goal)
{
    const struct nm_protocol *protocol = composer->protocol;
    size_t state = composer->session.state, steps = composer->test.steps.count;
    size_t distance = nm_composer_distance(composer, state, goal);
    /* Servers most often take the way that was declared first, so even varied routes favour it. */
    size_t first =
        first_choice(composer, 3) == 1 ? first_choice(composer, protocol->message_count) : 0;
    for (size_t i = 0; i < protocol->message_count; i++) {
        const struct nm_message *message =
            &protocol->messages[(first + i) % protocol->message_count];
        size_t next = next_state(protocol, state, message->index);
        if (next == NM_NO_STATE || nm_composer_distance(composer, next, goal) >= distance)
            continue;
        nm_compose_needs(composer, message);
        if (composer->session.state != state || nm_compose_here(composer, message))
            return true;
    }
    return composer->test.steps.count > steps;
}

bool nm_compose_reach(struct nm_composer *composer, size_t state)
{
    size_t distance = nm_composer_distance(composer, composer->session.state, state);
    if (distance == NM_NOT_FOUND)
        return false;
    for (size_t left = distance + MAX_DETOURS; left > 0; left--)
        if (composer->session.state == state || !approach(composer, state))
            break;
    return composer->session.state == state;
}

/* The nearest state that allows the message, or with none the nearest final one. */
static size_t nearest_state(const struct nm_composer *composer, const struct nm_message *message)
{
    const struct nm_protocol *protocol = composer->protocol;
    size_t nearest = NM_NO_STATE, least = NM_NOT_FOUND;
    for (size_t state = 0; state < protocol->state_count; state++) {
        size_t distance = nm_composer_distance(composer, composer->session.state, state);
        bool suits = message == NULL ? protocol->states[state].final
                                     : nm_protocol_next(protocol, state, message) != NM_NO_STATE;
        if (suits && distance < least) {
            nearest = state;
            least = distance;
        }
    }
    return nearest;
}

bool nm_compose_prefix(struct nm_composer *composer, const struct nm_message *message)
{
    if (!message->enabled || nearest_state(composer, message) == NM_NO_STATE)
        return false;
    nm_compose_needs(composer, message);
    size_t state = nearest_state(composer, message);
    return state != NM_NO_STATE && nm_compose_reach(composer, state);
}

bool nm_compose_message(struct nm_composer *composer, const struct nm_message *message)
{
    return nm_compose_prefix(composer, message) && nm_compose_here(composer, message);
}

static bool ends_session(const struct nm_protocol *protocol, const struct nm_message *message)
{
    for (size_t state = 0; state < protocol->state_count; state++) {
        size_t next = nm_protocol_next(protocol, state, message);
        if (next != NM_NO_STATE && protocol->states[next].final)
            return true;
    }
    return false;
}

/* By weight, among those allowed here or among all. NULL when there is none. */
static const struct nm_message *draw_message(struct nm_composer *composer, struct nm_rng *rng,
                                             bool here)
{
    const struct nm_protocol *protocol = composer->protocol;
    const struct nm_message *drawn = NULL;
    for (size_t i = 0, total = 0; i < protocol->message_count; i++) {
        const struct nm_message *message = &protocol->messages[i];
        if (!message->enabled || message->weight == 0 || ends_session(protocol, message) ||
            (here && next_state(protocol, composer->session.state, i) == NM_NO_STATE))
            continue;
        total += message->weight;
        if (nm_rng_below(rng, total) < message->weight)
            drawn = message;
    }
    return drawn;
}

void nm_compose_wander(struct nm_composer *composer, size_t messages)
{
    struct nm_rng *rng = composer->rng == NULL ? &composer->spare_rng : composer->rng;
    for (size_t sent = 0, attempts = 0; sent < messages && attempts < 2 * messages; attempts++) {
        const struct nm_message *message = draw_message(composer, rng, nm_rng_one_in(rng, 2));
        sent += message != NULL && nm_compose_message(composer, message);
    }
}

/* One step to a state that lies further from the start, by a message that asks for nothing else. */
static bool go_deeper(struct nm_composer *composer)
{
    const struct nm_protocol *protocol = composer->protocol;
    size_t state = composer->session.state, depth = nm_composer_distance(composer, 0, state);
    for (size_t i = 0; i < protocol->message_count; i++) {
        const struct nm_message *message = &protocol->messages[i];
        size_t next = next_state(protocol, state, i);
        if (next != NM_NO_STATE && !protocol->states[next].final && message->needs.count == 0 &&
            !message->starts_tls && nm_composer_distance(composer, 0, next) > depth &&
            nm_compose_here(composer, message))
            return true;
    }
    return false;
}

static size_t states_allowing(const struct nm_protocol *protocol, size_t message)
{
    size_t count = 0;
    for (size_t state = 0; state < protocol->state_count; state++)
        count += next_state(protocol, state, message) != NM_NO_STATE;
    return count;
}

/* A message that leads back, and that hardly any other state allows, completes what was begun: the
 * last chunk of a mail, the new name of a file. One that is allowed anywhere only abandons it. */
static void complete(struct nm_composer *composer)
{
    const struct nm_protocol *protocol = composer->protocol;
    size_t state = composer->session.state;
    for (size_t i = 0; i < protocol->message_count; i++) {
        size_t next = next_state(protocol, state, i);
        if (next != NM_NO_STATE && next != state && next != 0 && !protocol->states[next].final &&
            nm_composer_distance(composer, 0, next) < nm_composer_distance(composer, 0, state) &&
            states_allowing(protocol, i) <= 2 && nm_compose_here(composer, &protocol->messages[i]))
            return;
    }
}

void nm_compose_suffix(struct nm_composer *composer)
{
    /* Bounded, because a message whose bytes read back as another's may lead nowhere. */
    for (size_t left = composer->protocol->state_count; left > 0 && go_deeper(composer); left--)
        continue;
    complete(composer);
    size_t end = nearest_state(composer, NULL);
    if (end != NM_NO_STATE)
        nm_compose_reach(composer, end);
}
