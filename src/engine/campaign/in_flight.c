#include "engine/campaign/in_flight.h"

#include "formats/playback.h"
#include "message/secrets.h"

enum { LEVELS = 1 << NM_LEVEL_HEAD | 1 << NM_LEVEL_CONTENT | 1 << NM_LEVEL_BYTES, ATTEMPTS = 16 };

struct flight {
    struct nm_arena arena;
    struct nm_mutator mutator;
    unsigned levels;
    struct nm_session reader;

    struct nm_step mutated;
    size_t place; /* of that step in its session's case */
};

bool nm_mutates_in_flight(const struct nm_campaign *campaign)
{
    return (campaign->method.parts & LEVELS) != 0;
}

/* Reads the session anew, since keys are logged later than the first records that they open. */
static void read_up_to(struct nm_session *reader, const struct nm_recording *session, size_t offset)
{
    nm_session_reset(reader, 0);
    for (size_t i = 0; i < session->chunks.count; i++) {
        const struct nm_chunk *chunk = &session->chunks.items[i];
        size_t size = i + 1 == session->chunks.count ? offset : SIZE_MAX;
        nm_session_feed(reader, chunk->sender == NM_FROM_CLIENT ? NM_CLIENT : NM_SERVER,
                        nm_span_slice(chunk->bytes, 0, size));
    }
}

static bool is_step(const struct nm_event *event)
{
    return event->from == NM_CLIENT && !event->opaque;
}

static struct nm_span wire_of(const struct nm_event *event)
{
    return event->wire.size > 0 ? event->wire : event->root->bytes;
}

/* Picks one of the messages that lie wholly in the write, whose events start at `first`. */
static const struct nm_event *choose_message(struct flight *flight, size_t first,
                                             struct nm_span write, size_t *offset)
{
    const struct nm_session *reader = &flight->reader;
    const struct nm_event *chosen = NULL;
    size_t candidates = 0, steps = 0, at = 0;
    for (size_t i = 0; i < reader->events.count; i++) {
        const struct nm_event *event = reader->events.items[i];
        steps += is_step(event);
        if (i < first || event->from != NM_CLIENT)
            continue;
        size_t gap = nm_span_find(nm_span_slice(write, at, SIZE_MAX), wire_of(event));
        if (gap == NM_NOT_FOUND)
            break;
        if (is_step(event) && event->message->enabled &&
            nm_rng_one_in(flight->mutator.rng, ++candidates)) {
            chosen = event;
            *offset = at + gap;
            flight->place = steps - 1;
        }
        at += gap + wire_of(event).size;
    }
    return chosen;
}

static bool mutate(struct flight *flight, const struct nm_event *event)
{
    struct nm_step step = { event->message, nm_node_copy(&flight->arena, event->root) };
    for (struct nm_node *node = step.root; node != NULL; node = nm_node_walk(step.root, node))
        if (node->agreement == NM_DISAGREES)
            node->pin = NM_PIN_VALUE;
    nm_secrets_take_out(step.root);
    double *shares = NM_NEW(&flight->arena, double, nm_strategy_count());
    nm_strategy_shares(&step, flight->levels, shares);
    for (size_t i = 0; i < ATTEMPTS; i++) {
        const struct nm_strategy *strategy =
            nm_strategy_at(nm_rng_weighted(flight->mutator.rng, shares, nm_strategy_count()));
        struct nm_mutation mutation = { &flight->mutator, &flight->arena,
                                        .test.protocol = flight->reader.protocol };
        nm_case_insert(&flight->arena, &mutation.test, 0, step);
        if (strategy != NULL && nm_mutate(&mutation, strategy) && mutation.test.steps.count == 1 &&
            nm_step_hash(&mutation.test.steps.items[0], 0) != nm_step_hash(&step, 0)) {
            flight->mutated = mutation.test.steps.items[0];
            return true;
        }
    }
    return false;
}

/* Sizes and hashes are made right again, but what the client drew at random must stay its own. */
static struct nm_step with_clients_values(struct flight *flight)
{
    struct nm_step step = nm_step_clone(&flight->arena, &flight->mutated);
    for (struct nm_node *node = step.root; node != NULL; node = nm_node_walk(step.root, node)) {
        const struct nm_expr *derived = node->type->derived;
        if (derived != NULL && node->agreement == NM_UNCHECKED && node->pin == NM_PIN_NONE &&
            (derived->uses & NM_USES_LATE_HOOK) == 0)
            node->pin = NM_PIN_VALUE;
    }
    return step;
}

static bool offer(void *context, const struct nm_recording *session, struct nm_span key_log,
                  struct nm_buffer *out)
{
    struct flight *flight = context;
    if (session->transport != flight->reader.protocol->transport)
        return false;
    struct nm_span write = session->chunks.items[session->chunks.count - 1].bytes;
    flight->reader.key_log = key_log;
    read_up_to(&flight->reader, session, 0);
    size_t first = flight->reader.events.count, offset = 0;
    nm_session_feed(&flight->reader, NM_CLIENT, write);
    const struct nm_event *event = choose_message(flight, first, write, &offset);
    if (event == NULL || !mutate(flight, event))
        return false;
    size_t end = offset + wire_of(event).size;
    struct nm_step step = with_clients_values(flight);
    read_up_to(&flight->reader, session, offset);
    nm_buffer_add(out, nm_span_slice(write, 0, offset));
    nm_buffer_add(out, nm_session_send(&flight->reader, &step, true).bytes);
    nm_buffer_add(out, nm_span_slice(write, end, SIZE_MAX));
    return true;
}

static void add_mutant(struct flight *flight, const struct nm_client_result *run,
                       struct nm_arena *arena, struct nm_seeds *mutants)
{
    flight->reader.key_log = run->key_log;
    nm_play_recording(&flight->reader, &run->sessions.items[0]);
    struct nm_case test =
        nm_recording_to_case(&flight->reader, &run->sessions.items[0], &flight->arena);
    if (flight->place >= test.steps.count)
        return;
    test.steps.items[flight->place] = flight->mutated;
    NM_ARENA_PUSH(arena, *mutants,
                  (struct nm_seed){ "a client's mutated session", nm_case_copy(arena, &test) });
}

static size_t count_writes(const struct nm_recordings *sessions)
{
    size_t writes = 0;
    for (size_t i = 0; i < sessions->count; i++)
        for (size_t n = 0; n < sessions->items[i].chunks.count; n++)
            writes += sessions->items[i].chunks.items[n].sender == NM_FROM_CLIENT;
    return writes;
}

static const struct nm_case *no_donor(void *context, const struct nm_message *message, size_t *step)
{
    (void)context;
    (void)message;
    *step = 0;
    return NULL;
}

enum nm_status nm_mutate_in_flight(struct nm_campaign *campaign, struct nm_client_config client,
                                   const struct nm_client_result *first_run, struct nm_rng *rng,
                                   struct nm_arena *arena, struct nm_error *err)
{
    const struct nm_protocol *protocol = campaign->server.protocol;
    struct flight flight = { .mutator = { protocol, rng, .find_donor = no_donor },
                             .levels = campaign->method.parts & LEVELS };
    flight.mutator.message_shares = NM_NEW(&flight.arena, double, protocol->message_count);
    nm_mutator_init(&flight.mutator);
    nm_session_init(&flight.reader, protocol, 0);

    struct nm_interceptor interceptor = { nm_rng_below(rng, count_writes(&first_run->sessions)),
                                          offer, &flight };
    client.interceptor = &interceptor;
    client.either_transport = false;
    struct nm_target_config target = campaign->server.target;
    target.transport = protocol->transport;
    target.usual_port = protocol->port;
    struct nm_client_result run;
    enum nm_status status = nm_client_run(&client, target, &flight.arena, &run, err);
    if (status == NM_OK && run.sessions.count > 0)
        add_mutant(&flight, &run, arena, &campaign->mutants);

    nm_session_free(&flight.reader);
    nm_mutator_free(&flight.mutator);
    nm_arena_free(&flight.arena);
    return status;
}
