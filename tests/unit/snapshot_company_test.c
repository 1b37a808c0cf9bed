/* Several connections under snapshots must go as they do on a restarted server. */
#include "awkward_rig.h"
#include "base/rng.h"

enum { CLIENTS = 3, MOST_MOVES = 14 };

struct move {
    unsigned client;
    enum nm_act act;
    const char *line;
};

static void note(struct nm_buffer *out, unsigned client, bool *ended)
{
    *ended = rig.answer.ended;
    nm_buffer_printf(out, "%u<%.*s%s>", client, (int)rig.answer.bytes.size,
                     rig.answer.bytes.size > 0 ? (const char *)rig.answer.bytes.bytes : "",
                     *ended ? "ended" : "");
}

static void make_move(struct move move)
{
    if (move.act != NM_ACT_SEND) {
        CHECK_OK(nm_target_act(rig.target, move.act, NM_SPAN(""), &rig.answer, &err));
        return;
    }
    struct nm_outgoing message = { nm_span_of_text(move.line), strcmp(move.line, "take\n") == 0,
                                   NM_SPAN("data") };
    CHECK_OK(nm_target_send(rig.target, &message, &rig.answer, &err));
    if (strcmp(move.line, "passive 4002\n") == 0)
        nm_target_open_side(rig.target, NM_SIDE_CONNECT, 4002);
}

/* Writes down all that each client sees. */
static enum nm_outcome play(const struct move *moves, size_t count, struct nm_buffer *out)
{
    bool is_open[CLIENTS] = { true }, ended[CLIENTS] = { false };
    rig_begin();
    for (size_t i = 0; i < count; i++) {
        struct move move = moves[i];
        if (ended[move.client])
            continue;
        nm_target_turn_to(rig.target, move.client);
        move.act = is_open[move.client] ? move.act : NM_ACT_OPEN;
        is_open[move.client] = true;
        make_move(move);
        note(out, move.client, &ended[move.client]);
        for (unsigned other = 0; other < CLIENTS; other++) {
            if (other == move.client || !is_open[other] || ended[other])
                continue;
            nm_target_overhear(rig.target, other, &rig.answer);
            note(out, other, &ended[other]);
        }
        nm_buffer_add_text(out, "\n");
    }
    return rig_end();
}

static void play_at_random(struct nm_buffer *out)
{
    static const enum nm_act acts[] = { NM_ACT_CLOSE, NM_ACT_RESET, NM_ACT_UNREAD, NM_ACT_READ };
    static const char *const lines[] = { "count\n", "count\n", "quiet\n", "cou", "nt\n" };
    struct nm_rng rng = { 1 };
    for (int session = 0; session < 25; session++) {
        struct move moves[MOST_MOVES];
        for (size_t i = 0; i < MOST_MOVES; i++)
            moves[i] =
                (struct move){ (unsigned)nm_rng_below(&rng, CLIENTS),
                               nm_rng_one_in(&rng, 4) ? acts[nm_rng_below(&rng, NM_COUNT(acts))]
                                                      : NM_ACT_SEND,
                               lines[nm_rng_below(&rng, NM_COUNT(lines))] };
        assert_int_equal(play(moves, MOST_MOVES, out), NM_OUTCOME_FINISHED);
    }
}

static void disturb_transfers(struct nm_buffer *out)
{
    static const enum nm_act endings[] = { NM_ACT_CLOSE_DATA, NM_ACT_RESET_DATA, NM_ACT_READ_DATA };
    for (size_t i = 0; i < NM_COUNT(endings); i++) {
        const struct move moves[] = { { .line = "passive 4002\n" }, { .act = NM_ACT_UNREAD_DATA },
                                      { .line = "take\n" },         { .line = "count\n" },
                                      { .act = endings[i] },        { .line = "passive 4002\n" },
                                      { .act = endings[i] },        { .line = "take\n" },
                                      { .act = NM_ACT_READ_DATA },  { .line = "count\n" } };
        assert_int_equal(play(moves, NM_COUNT(moves), out), NM_OUTCOME_FINISHED);
    }
}

static void compare(const char *script, void (*sessions)(struct nm_buffer *out), const char *holds)
{
    static const enum nm_executor_kind executors[] = { NM_EXECUTOR_RESTART, NM_EXECUTOR_SNAPSHOT };
    static struct nm_buffer seen[NM_COUNT(executors)];
    for (size_t i = 0; i < NM_COUNT(executors); i++) {
        nm_buffer_clear(&seen[i]);
        rig_open(executors[i], script);
        rig_session("count"); /* which shows that it goes back to its port */
        sessions(&seen[i]);
    }
    assert_string_equal(nm_buffer_text(&seen[0]), nm_buffer_text(&seen[1]));
    CHECK(strstr(nm_buffer_text(&seen[1]), holds) != NULL);
}

TEST(clients_of_a_threaded_server_see_the_same)
{
    compare("exec ./awkward --thread", play_at_random, "2<200 2");
}

TEST(clients_that_queue_for_a_server_see_the_same)
{
    compare("exec ./awkward", play_at_random, "2<220 hello");
}

TEST(a_transfer_that_is_held_up_or_cut_goes_the_same)
{
    compare("exec ./awkward --fork", disturb_transfers, "0<>\n0<>\n0<200 moved 4");
}

TEST(a_client_that_another_process_would_take_is_left_to_a_running_server)
{
    struct nm_buffer seen = { 0 };
    rig_open(NM_EXECUTOR_SNAPSHOT, "exec ./awkward --fork");
    rig_session("count");
    assert_int_equal(play(&(struct move){ .client = 1 }, 1, &seen), NM_OUTCOME_UNFAITHFUL);
    nm_buffer_free(&seen);
}

RUN_RIG_TESTS(RIG_CASE(clients_of_a_threaded_server_see_the_same),
              RIG_CASE(clients_that_queue_for_a_server_see_the_same),
              RIG_CASE(a_transfer_that_is_held_up_or_cut_goes_the_same),
              RIG_CASE(a_client_that_another_process_would_take_is_left_to_a_running_server))
