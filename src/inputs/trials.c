/* The trials of whole, valid sessions. */
#include "inputs/trials.h"

#include "base/log.h"
#include "formats/playback.h"

/* Two plays show which parts of a reply vary. The caps keep a large folder, or a slow server, from
 * delaying the start. */
enum {
    MOST_REPLAYED = 32,
    MOST_STEPS = 128,
    PLAYS_AN_INPUT = 2,
    MOST_TOKENS = 8,
    MOST_FAULTS = 16,
    BYTES_COMPARED = 1 << 16,
};

bool nm_trials_next_input(const struct nm_trials *trials, size_t *input, struct nm_case *test)
{
    const struct nm_recordings *inputs = &trials->evidence->inputs;
    while (*input < inputs->count && inputs->items[*input].transport != trials->protocol->transport)
        ++*input;
    if (*input >= inputs->count)
        return false;
    struct nm_session reader;
    nm_session_init(&reader, trials->protocol, 0);
    nm_play_recording(&reader, &inputs->items[*input]);
    *test = nm_recording_to_case(&reader, &inputs->items[*input], trials->arena);
    test->steps.count = NM_MIN(test->steps.count, MOST_STEPS);
    nm_session_free(&reader);
    return true;
}

/* A message with a pause in it goes out in several writes, and the learner counts by messages. */
static struct nm_recording by_messages(const struct nm_recording *written, const struct nm_run *run,
                                       struct nm_arena *arena)
{
    struct nm_recording joined = { written->transport, .client_chunks_are_messages = true };
    struct nm_buffer sent = { 0 };
    nm_recording_stream(written, NM_FROM_CLIENT, &sent);
    size_t begun = 0;
    size_t seen = 0;
    for (size_t i = 0, turn = 0; i < written->chunks.count; i++) {
        const struct nm_chunk *chunk = &written->chunks.items[i];
        if (chunk->sender == NM_FROM_SERVER) {
            NM_ARENA_PUSH(arena, joined.chunks, *chunk);
            continue;
        }
        bool goes_on = seen < begun;
        seen += chunk->bytes.size;
        if (goes_on)
            continue;
        size_t start = begun;
        for (; begun < seen && turn < run->turn_count; turn++)
            for (size_t e = run->turns[turn].first_event; e < run->turns[turn].end_event; e++)
                begun += run->session->events.items[e]->from == NM_CLIENT
                             ? run->session->events.items[e]->wire.size
                             : 0;
        begun = NM_MAX(begun, seen);
        nm_recording_add(&joined, arena, NM_FROM_CLIENT,
                         nm_span_slice(nm_buffer_span(&sent), start, begun - start));
    }
    nm_buffer_free(&sent);
    return joined;
}

enum nm_status nm_trials_play(struct nm_trials *trials, const struct nm_case *test,
                              struct nm_trial_outcome *out, struct nm_error *err)
{
    *out = (struct nm_trial_outcome){ 0 };
    struct nm_play_options options = { .recording = &out->recording,
                                       .arena = trials->arena,
                                       .inside_tls = true };
    struct nm_run run;
    NM_TRY(nm_player_play(trials->player, test, &options, &run, err));
    out->recording = by_messages(&out->recording, &run, trials->arena);
    out->finished = run.result.outcome == NM_OUTCOME_FINISHED;
    out->reached_last = run.turn_count > 0 && run.turn_count == test->steps.count;
    for (size_t i = 0; i < run.turn_count; i++)
        out->answered += run.turns[i].reply != NULL;
    if (out->reached_last && run.turns[run.turn_count - 1].reply != NULL)
        out->last_class =
            nm_arena_format(trials->arena, "%s", nm_turn_class(&run.turns[run.turn_count - 1]));
    if (!out->finished && trials->faults.count < MOST_FAULTS)
        NM_ARENA_PUSH(trials->arena, trials->faults, out->recording);
    return NM_OK;
}

enum nm_status nm_trials_replay(struct nm_trials *trials, struct nm_error *err)
{
    struct nm_case test;
    trials->evidence->replays.count = 0;
    for (size_t input = 0, n = 0; n < MOST_REPLAYED && nm_trials_next_input(trials, &input, &test);
         input++, n++)
        for (size_t i = 0; i < PLAYS_AN_INPUT; i++) {
            struct nm_trial_outcome outcome;
            NM_TRY(nm_trials_play(trials, &test, &outcome, err));
            if (outcome.finished)
                NM_ARENA_PUSH(trials->arena, trials->evidence->replays,
                              (struct nm_replay){ input, outcome.recording });
        }
    return NM_OK;
}

/* How a session fared. Its replies are compared as runs of four bytes, wherever they stand, so that
 * neither the learned classes nor the server's timing come into it. */
struct merit {
    size_t answered;
    size_t runs, runs_drawn; /* of the recorded replies */
};

static enum nm_status weigh(struct nm_trials *trials, const struct nm_case *test, size_t input,
                            struct merit *out, struct nm_error *err)
{
    enum { RUN = 4 };
    struct nm_trial_outcome outcome;
    NM_TRY(nm_trials_play(trials, test, &outcome, err));
    struct nm_buffer live = { 0 }, recorded = { 0 };
    struct nm_map drawn = { 0 };
    nm_recording_stream(&outcome.recording, NM_FROM_SERVER, &live);
    nm_recording_stream(&trials->evidence->inputs.items[input], NM_FROM_SERVER, &recorded);
    for (size_t at = 0; at + RUN <= NM_MIN(live.size, BYTES_COMPARED); at++)
        nm_map_add(&drawn, nm_span_hash(nm_span_of(live.bytes + at, RUN), 0));
    *out = (struct merit){ outcome.answered };
    for (; out->runs + RUN <= NM_MIN(recorded.size, BYTES_COMPARED); out->runs++)
        out->runs_drawn +=
            nm_map_find(&drawn, nm_span_hash(nm_span_of(recorded.bytes + out->runs, RUN), 0)) !=
            NULL;
    nm_map_free(&drawn);
    nm_buffer_free(&live);
    nm_buffer_free(&recorded);
    return NM_OK;
}

/* Times and counters make a few runs differ between any two plays. */
static bool is_better(struct merit one, struct merit other)
{
    return one.runs_drawn > other.runs_drawn + 2 + one.runs / 50 ||
           (one.answered > other.answered && one.runs_drawn >= other.runs_drawn);
}

size_t nm_offset_in_message(const struct nm_node *root, const struct nm_node *field)
{
    size_t offset = 0;
    for (const struct nm_node *node = root; node != field; node = nm_node_walk(root, node))
        offset += nm_node_is_leaf(node) ? node->bytes.size : 0;
    return offset;
}

static bool is_live_token(const struct nm_node *node)
{
    return node->type->derived != NULL && (node->type->derived->uses & NM_USES_REPLY) != 0 &&
           node->pin == NM_PIN_NONE;
}

/* A copy that sends the recorded value for the tokens at this offset, or with NM_NOT_FOUND for all.
 */
static struct nm_case without_tokens(struct nm_arena *arena, const struct nm_case *test,
                                     size_t offset)
{
    struct nm_case copy = nm_case_clone(arena, test);
    for (size_t i = 0; i < copy.steps.count; i++) {
        struct nm_node *root = copy.steps.items[i].root;
        for (struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
            if (is_live_token(node) &&
                (offset == NM_NOT_FOUND || nm_offset_in_message(root, node) == offset))
                nm_node_pin(node, NM_PIN_VALUE, 0);
    }
    return copy;
}

static size_t find_tokens(const struct nm_case *test, size_t offsets[MOST_TOKENS])
{
    size_t count = 0;
    for (size_t i = 0; i < test->steps.count; i++) {
        const struct nm_node *root = test->steps.items[i].root;
        for (const struct nm_node *node = root; node != NULL && count < MOST_TOKENS;
             node = nm_node_walk(root, node)) {
            if (!is_live_token(node))
                continue;
            size_t known = 0;
            offsets[count] = nm_offset_in_message(root, node);
            while (offsets[known] != offsets[count])
                known++;
            count += known == count;
        }
    }
    return count;
}

void nm_trials_refute(struct nm_map *places, size_t offset, const char *guess, bool *refuted)
{
    if (!nm_map_add(places, offset))
        return;
    nm_note("the live server shows that byte %zu of a message starts no %s; it is sent as recorded",
            offset, guess);
    *refuted = true;
}

/* Each is tried without the others' help, and then all together: two wrong ones hide each other. */
static enum nm_status check_tokens(struct nm_trials *trials, const struct nm_case *test,
                                   size_t input, bool *refuted, struct nm_error *err)
{
    size_t offsets[MOST_TOKENS];
    size_t count = find_tokens(test, offsets);
    struct merit learned, other;
    if (count == 0)
        return NM_OK;
    NM_TRY(weigh(trials, test, input, &learned, err));
    for (size_t i = 0; i < count + (count > 1) && !*refuted; i++) {
        struct nm_case plainer =
            without_tokens(trials->arena, test, i < count ? offsets[i] : NM_NOT_FOUND);
        NM_TRY(weigh(trials, &plainer, input, &other, err));
        for (size_t t = 0; t < count && is_better(other, learned); t++)
            if (t == i || i == count)
                nm_trials_refute(&trials->evidence->no_token_at, offsets[t], "token", refuted);
    }
    return NM_OK;
}

/* Joins the steps that the client wrote at once. False if it wrote each alone. */
static bool join_as_recorded(struct nm_case *test, const struct nm_recording *recording)
{
    bool any = false;
    size_t written = 0;
    size_t sent = 0;
    for (size_t i = 0, chunk = 0; i + 1 < test->steps.count; i++) {
        sent += nm_node_size(test->steps.items[i].root);
        for (; written < sent && chunk < recording->chunks.count; chunk++)
            written += recording->chunks.items[chunk].sender == NM_FROM_CLIENT
                           ? recording->chunks.items[chunk].bytes.size
                           : 0;
        if (written > sent)
            test->steps.items[i].delivery = NM_DELIVER_JOINED;
        any |= written > sent;
    }
    return any;
}

static enum nm_status check_framing(struct nm_trials *trials, const struct nm_case *test,
                                    size_t input, bool *refuted, struct nm_error *err)
{
    const struct nm_recording *recording = &trials->evidence->inputs.items[input];
    struct nm_case joined = nm_case_clone(trials->arena, test);
    if (trials->evidence->keeps_writes || recording->transport != NM_TCP ||
        !nm_recording_has(recording, NM_FROM_SERVER) || !join_as_recorded(&joined, recording))
        return NM_OK;
    struct merit apart, together;
    NM_TRY(weigh(trials, test, input, &apart, err));
    NM_TRY(weigh(trials, &joined, input, &together, err));
    /* Giving up the framing costs much, so the difference must be plain. */
    if (is_better(together, apart) && together.runs_drawn > 2 * apart.runs_drawn) {
        nm_note("the live server does not take the client's writes in the pieces that were "
                "learned; they are kept whole");
        *refuted = trials->evidence->keeps_writes = true;
    }
    return NM_OK;
}

enum nm_status nm_trials_check_sessions(struct nm_trials *trials, bool *refuted,
                                        struct nm_error *err)
{
    struct nm_case test;
    *refuted = false;
    for (size_t input = 0, n = 0;
         n < NM_MOST_CHECKED && !*refuted && nm_trials_next_input(trials, &input, &test);
         input++, n++) {
        NM_TRY(check_tokens(trials, &test, input, refuted, err));
        if (!*refuted)
            NM_TRY(check_framing(trials, &test, input, refuted, err));
    }
    return NM_OK;
}
