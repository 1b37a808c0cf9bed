/* Moves a counter or a state variable towards the value that a branch on the frontier wants, by
 * adding messages to the case that came closest. */
#include "engine/compare/ascent.h"
#include "engine/compare/guesses.h"
#include "engine/stages/stage.h"

enum {
    PERCENT = 4,
    PERCENT_WHEN_FLAT = 25,  /* while a foothold is unexplored, and nothing else opens code */
    HALVING_COST = 10000000, /* spent in vain: a large server never runs out of footholds */
    MOST_AT_ONCE = 48, /* comparers that share their first exploration; each costs a trap a run */
    MOST_HITS_A_MESSAGE = 3,
    WATCHED_STEPS = 6, /* at a case's end */
    MOST_SAMPLES = 64,
    MOST_GUESSED_SAMPLES = 12,
    MOST_GUESSES = 48,
    VARIED_VALUES = 3,
    RANDOM_MOVES = 128,
    FARTHEST_POINTER = 1 << 16,
};

struct climb {
    struct nm_stage *stage;
    struct nm_prober prober;
    NM_ARRAY(struct nm_ascent *) ascents;
    size_t covered;
    uint64_t covered_at;    /* the cost at which that last grew */
    uint64_t spent_in_vain; /* since the stage itself last brought something */
    uint32_t serial;
    struct nm_arena arena; /* for one move */

    /* The exploration that is under way. */
    NM_ARRAY(struct nm_ascent *) party; /* the first is its leader */
    struct nm_case from;
    bool came_closer;
};

static void open_climb(struct nm_stage *stage)
{
    *(struct climb *)stage->state = (struct climb){ stage, { stage->work, &stage->yield } };
}

static void close_climb(struct nm_stage *stage)
{
    struct climb *climb = stage->state;
    for (size_t i = 0; i < climb->ascents.count; i++)
        nm_ascent_free(climb->ascents.items[i]);
    free(climb->ascents.items);
    free(climb->party.items);
    nm_prober_free(&climb->prober);
    nm_arena_free(&climb->arena);
}

/* Choosing */

/* A flag that one message sets needs no climbing, and the test of a loop is no state. */
static bool can_be_climbed(const struct nm_comparer *comparer)
{
    const struct nm_operand *right = &comparer->instruction.right;
    bool is_flag = right->kind == NM_OPERAND_CONSTANT && right->value >= -1 && right->value <= 1;
    bool is_pointer = NM_MAX(comparer->left, comparer->right) > UINT32_MAX;
    return comparer->is_open && comparer->has_place && comparer->most_hits <= MOST_HITS_A_MESSAGE &&
           !(is_flag && (comparer->tests_result || comparer->place_distance <= 1)) &&
           !(is_pointer && comparer->place_distance > FARTHEST_POINTER);
}

static struct nm_case case_at(const struct nm_work *work, struct nm_place place)
{
    struct nm_case test = *work->schedule->corpus.entries.items[place.entry].steps;
    test.steps.count = place.step + 1;
    return test;
}

static void add_ascents(struct climb *climb)
{
    struct nm_work *work = climb->stage->work;
    const struct nm_comparers *comparers = &work->seen.frontier.comparers;
    for (size_t i = 0; i < comparers->count; i++) {
        struct nm_comparer *comparer = comparers->items[i];
        if (!can_be_climbed(comparer) || !nm_map_add(&climb->stage->tried, comparer->index))
            continue;
        struct nm_ascent *ascent = NM_NEW(&work->job.arena, struct nm_ascent, 1);
        *ascent = (struct nm_ascent){ comparer, .closest = UINT64_MAX };
        NM_PUSH(climb->ascents, ascent);
    }
}

/* Each gets its turn, and more turns the further it has come. One that follows a message's
 * bytes is mostly for the solver. */
static struct nm_ascent *choose_ascent(struct climb *climb)
{
    struct nm_ascent *best = NULL;
    double least = 0;
    for (size_t i = 0; i < climb->ascents.count; i++) {
        struct nm_ascent *ascent = climb->ascents.items[i];
        double claim =
            (double)ascent->spent / (1 + ascent->gains) * (ascent->comparer->by_bytes ? 4 : 1);
        if (ascent->comparer->is_open && (best == NULL || claim < least)) {
            best = ascent;
            least = claim;
        }
    }
    return best;
}

static bool is_unexplored(const struct nm_ascent *ascent)
{
    return ascent->footholds.count == 0 || nm_ascent_next(ascent) != NM_NOT_FOUND;
}

static bool has_unexplored_ground(const struct climb *climb)
{
    for (size_t i = 0; i < climb->ascents.count; i++)
        if (climb->ascents.items[i]->comparer->is_open && is_unexplored(climb->ascents.items[i]))
            return true;
    return false;
}

static const struct nm_message *observer_of(const struct nm_work *work,
                                            const struct nm_ascent *ascent)
{
    struct nm_place place = ascent->comparer->place;
    return case_at(work, place).steps.items[place.step].message;
}

/* Running */

static void arm_party(struct climb *climb)
{
    nm_prober_disarm(&climb->prober);
    for (size_t i = 0; i < climb->party.count; i++)
        nm_prober_arm(&climb->prober, climb->party.items[i]->comparer,
                      WATCHED_STEPS * MOST_HITS_A_MESSAGE);
}

static bool is_over(const struct climb *climb)
{
    const struct nm_work *work = climb->stage->work;
    return nm_work_is_done(work) ||
           (climb->party.count == 1 && !nm_comparer_is_open(climb->party.items[0]->comparer));
}

static enum nm_status run_case(struct climb *climb, const struct nm_case *test,
                               const struct nm_climb_move *move, struct nm_error *err)
{
    size_t place = nm_climb_place(move, &climb->from);
    size_t watched = NM_MIN(test->steps.count - place, WATCHED_STEPS);
    NM_TRY(nm_prober_run(&climb->prober, test, place, test->steps.count - watched, err));
    for (size_t i = 0; i < climb->party.count; i++)
        climb->came_closer |= nm_ascent_weigh(climb->party.items[i], &climb->prober, test, move);
    return NM_OK;
}

static enum nm_status run_guesses(struct climb *climb, const struct nm_case *test,
                                  const struct nm_climb_move *move, struct nm_error *err)
{
    struct nm_work *work = climb->stage->work;
    size_t place = nm_climb_place(move, &climb->from);
    struct nm_case probed = *test;
    probed.steps.count = place + 1;
    nm_prober_arm_widely(&climb->prober, true);
    NM_TRY(nm_prober_run(&climb->prober, &probed, place, place, err));
    struct nm_map tried = { 0 };
    struct nm_guesses guesses = { test, place, 1, MOST_GUESSES, &tried };
    nm_guesses_make(&guesses, &climb->prober);
    arm_party(climb);
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < guesses.list.count && status == NM_OK && !is_over(climb); i++) {
        struct nm_case guessed;
        struct nm_climb_move made = *move;
        nm_arena_reset(&work->scratch);
        if (!nm_guess_case(&guesses, &guesses.list.items[i], &work->scratch, &guessed))
            continue;
        made.unit[0] = guessed.steps.items[place];
        status = run_case(climb, &guessed, &made, err);
    }
    nm_guesses_free(&guesses);
    nm_map_free(&tried);
    return status;
}

static enum nm_status make_move(struct climb *climb, struct nm_climb_move move,
                                struct nm_error *err)
{
    struct nm_case test;
    nm_arena_reset(&climb->arena);
    if (is_over(climb) || !nm_climb_case(&move, &climb->from, &climb->serial, &climb->arena, &test))
        return NM_OK;
    NM_TRY(run_case(climb, &test, &move, err));
    return move.guesses ? run_guesses(climb, &test, &move, err) : NM_OK;
}

/* The observer may itself move the variable, or may set it back. */
static enum nm_status add_message(struct climb *climb, struct nm_step step, bool guesses,
                                  struct nm_error *err)
{
    NM_TRY(
        make_move(climb, (struct nm_climb_move){ { step }, 1, 1, false, .guesses = guesses }, err));
    NM_TRY(
        make_move(climb, (struct nm_climb_move){ { step }, 1, 1, true, .guesses = guesses }, err));
    for (size_t varied = 1; varied <= VARIED_VALUES && guesses; varied++)
        NM_TRY(make_move(climb, (struct nm_climb_move){ { step }, 1, 1, true, varied }, err));
    return NM_OK;
}

/* Moves */

static enum nm_status repeat_last_messages(struct climb *climb, struct nm_error *err)
{
    for (size_t length = 1; length <= NM_LONGEST_UNIT; length++) {
        for (size_t before = 0; before <= 1 && before + length <= climb->from.steps.count;
             before++) {
            struct nm_climb_move move = { .length = length, .times = 1, .before_observer = before };
            memcpy(move.unit,
                   &climb->from.steps.items[nm_climb_place(&move, &climb->from) - length],
                   length * sizeof(struct nm_step));
            move.guesses = length == 1;
            NM_TRY(make_move(climb, move, err));
            move.guesses = false;
            for (move.varied = 1; move.varied <= VARIED_VALUES; move.varied++)
                NM_TRY(make_move(climb, move, err));
        }
    }
    return NM_OK;
}

/* The messages of valid sessions, and those that opened code: all of them, or a fair sample. */
static size_t sample_messages(struct nm_work *work, struct nm_step samples[MOST_SAMPLES])
{
    struct nm_probe_cursor cursor = { 0 };
    struct nm_map trees = { 0 };
    size_t count = 0;
    for (struct nm_place place; nm_probe_cursor_next(&cursor, &work->schedule->corpus, &place);) {
        const struct nm_entry *entry = &work->schedule->corpus.entries.items[place.entry];
        struct nm_step step = entry->steps->steps.items[place.step];
        if (entry->visits[place.step].ended || !nm_map_add(&trees, (uintptr_t)step.root) ||
            !nm_step_is_small(step))
            continue;
        size_t at = count < MOST_SAMPLES ? count : nm_rng_below(&work->rng, count + 1);
        if (at < MOST_SAMPLES)
            samples[at] = (struct nm_step){ step.message, step.root };
        count++;
    }
    nm_map_free(&trees);
    return NM_MIN(count, MOST_SAMPLES);
}

static enum nm_status add_other_messages(struct climb *climb, bool guesses, struct nm_error *err)
{
    struct nm_work *work = climb->stage->work;
    struct nm_step samples[MOST_SAMPLES];
    size_t count = sample_messages(work, samples);
    for (size_t i = 0; i < count; i++)
        NM_TRY(add_message(climb, samples[i],
                           guesses && nm_rng_below(&work->rng, count) < MOST_GUESSED_SAMPLES, err));
    return NM_OK;
}

/* For a next state that a table gives, with no comparison to learn from. */
static enum nm_status add_random_messages(struct climb *climb,
                                          const struct nm_climb_move *last_move,
                                          struct nm_error *err)
{
    struct nm_work *work = climb->stage->work;
    struct nm_arena arena = { 0 };
    struct nm_step samples[MOST_SAMPLES];
    size_t count = sample_messages(work, samples);
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < RANDOM_MOVES && status == NM_OK && count > 0; i++) {
        struct nm_climb_move move = {
            { samples[nm_rng_below(&work->rng, count)] }, 1, 1, nm_rng_one_in(&work->rng, 2)
        };
        if (last_move->length > 0 && !nm_rng_one_in(&work->rng, 4))
            move =
                (struct nm_climb_move){ { last_move->unit[0] }, 1, 1, last_move->before_observer };
        nm_arena_reset(&arena);
        struct nm_view view = nm_view_of(&arena, &move.unit[0]);
        uint8_t byte = (uint8_t)nm_rng_next(&work->rng);
        struct nm_splice splice = { nm_rng_below(&work->rng, view.bytes.size), 1,
                                    nm_span_of(&byte, 1) };
        const struct nm_view_leaf *leaf = nm_view_leaf_of(&view, splice.at, 1);
        if (leaf != NULL && nm_view_leaf_is_value(leaf) &&
            nm_view_splice(&view, splice, &arena, &move.unit[0]))
            status = make_move(climb, move, err);
    }
    nm_arena_free(&arena);
    return status;
}

/* Exploring */

static enum nm_status explore(struct climb *climb, bool is_first, struct nm_error *err)
{
    NM_TRY(repeat_last_messages(climb, err));
    return add_other_messages(climb, is_first, err);
}

/* Those that the same type of message reaches are explored together, from the leader's case. */
static enum nm_status set_out(struct climb *climb, struct nm_ascent *leader, struct nm_error *err)
{
    struct nm_work *work = climb->stage->work;
    for (size_t i = 0; i < climb->ascents.count && climb->party.count < MOST_AT_ONCE; i++) {
        struct nm_ascent *other = climb->ascents.items[i];
        if (other != leader && other->footholds.count == 0 && other->comparer->is_open &&
            observer_of(work, other) == observer_of(work, leader))
            NM_PUSH(climb->party, other);
    }
    climb->from = case_at(work, leader->comparer->place);
    arm_party(climb);
    size_t last = climb->from.steps.count - 1, kept = 0;
    NM_TRY(nm_prober_run(&climb->prober, &climb->from, last, last, err));
    for (size_t i = 0; i < climb->party.count; i++) {
        struct nm_ascent *ascent = climb->party.items[i];
        nm_ascent_weigh(ascent, &climb->prober, &climb->from, NULL);
        if (ascent != leader && ascent->values.count == 0)
            continue;
        NM_PUSH(ascent->footholds,
                (struct nm_foothold){ climb->from, ascent->closest, .is_explored = true });
        climb->party.items[kept++] = ascent;
    }
    climb->party.count = kept;
    arm_party(climb);
    return explore(climb, true, err);
}

static enum nm_status go_on(struct climb *climb, struct nm_ascent *ascent, struct nm_error *err)
{
    struct nm_rng *rng = &climb->stage->work->rng;
    size_t next = nm_ascent_next(ascent);
    size_t index = next != NM_NOT_FOUND ? next : nm_rng_below(rng, ascent->footholds.count);
    /* The newest is the likeliest to be the furthest. */
    if (next == NM_NOT_FOUND && nm_rng_one_in(rng, 2))
        index = ascent->footholds.count - 1;
    struct nm_foothold foothold = ascent->footholds.items[index];
    climb->from = foothold.test;
    arm_party(climb);
    if (foothold.is_explored)
        return nm_rng_one_in(rng, 8) ? add_other_messages(climb, true, err)
                                     : add_random_messages(climb, &foothold.move, err);

    /* What has helped is done again, twice over; or, should that overshoot, once. */
    struct nm_climb_move again = foothold.move;
    climb->came_closer = false;
    again.times *= again.guesses ? 1 : 2;
    NM_TRY(make_move(climb, again, err));
    if (!climb->came_closer && again.times > 1) {
        again.times = 1;
        NM_TRY(make_move(climb, again, err));
    }
    bool has_repeated = foothold.has_repeated_move;
    ascent->footholds.items[index].has_repeated_move = true;
    if (climb->came_closer && !has_repeated)
        return NM_OK;
    ascent->footholds.items[index].is_explored = true;
    return explore(climb, false, err);
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct climb *climb = stage->state;
    size_t covered = nm_coverage_covered(work->seen.coverage);
    if (covered != climb->covered)
        climb->covered_at = work->runner.cost;
    climb->covered = covered;
    bool is_flat = work->runner.cost - climb->covered_at > work->runner.cost / 4;
    uint64_t eager =
        (uint64_t)PERCENT_WHEN_FLAT * HALVING_COST / (HALVING_COST + climb->spent_in_vain);
    stage->budget.percent =
        is_flat && has_unexplored_ground(climb) ? NM_MAX(eager, PERCENT) : PERCENT;
    while (nm_stage_may_go_on(stage) && nm_coverage_module_count(work->seen.coverage) > 0) {
        nm_frontier_update(&work->seen.frontier);
        add_ascents(climb);
        struct nm_ascent *ascent = choose_ascent(climb);
        if (ascent == NULL)
            break;
        uint64_t before = work->runner.cost, kept = stage->yield.kept;
        climb->party.count = 0;
        NM_PUSH(climb->party, ascent);
        NM_TRY(ascent->footholds.count == 0 ? set_out(climb, ascent, err)
                                            : go_on(climb, ascent, err));
        for (size_t i = 0; i < climb->party.count; i++)
            climb->party.items[i]->spent += (work->runner.cost - before) / climb->party.count + 1;
        climb->spent_in_vain =
            stage->yield.kept > kept ? 0 : climb->spent_in_vain + work->runner.cost - before;
        if (work->runner.cost == before)
            break;
    }
    return NM_OK;
}

const struct nm_stage_kind nm_climb_stage = {
    "climbed-operand",
    NM_PART_COMPARISONS | NM_PART_OPERANDS | NM_PART_CLIMBING,
    .percent = PERCENT,
    .after_tests = 4000,
    .state_size = sizeof(struct climb),
    .open = open_climb,
    .run = run,
    .close = close_climb,
};
