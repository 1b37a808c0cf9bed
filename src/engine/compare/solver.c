#include "engine/compare/solver.h"

#include "engine/compare/guesses.h"
#include "mutate/solve.h"

#include <ctype.h>

enum {
    HITS = 2,          /* of each comparer: its first rounds stand for a loop */
    ATTEMPTS = 3,      /* on one comparer, by messages of one type */
    VAIN_ATTEMPTS = 8, /* by messages of any type, on one that no byte has ever moved */
    MOST_UNKNOWNS = 96,
    MOST_BYTES = 128, /* each costs a run or two */
    MOST_BYTES_OF_A_LEAF = 48,
    MOST_BIT_BYTES = 16, /* each costs eight */
    MOST_SIZES = 4,
    MOST_GUESSES = 64,
};

/* One execution of a comparer, whose operand is to be solved for. */
struct unknown {
    struct nm_operands first;
    unsigned round;
    const struct nm_operands *latest; /* in the prober's log, or NULL */
    bool is_right;                    /* the operand that moves */
    bool is_spoilt;                   /* it moves by itself, or with too many bytes */
    NM_ARRAY(struct nm_influence) influences;
    NM_ARRAY(struct nm_influence) flips;
    struct nm_splice solution; /* that made the operands equal; its size is 0 for none */
};

struct solver {
    struct nm_prober *prober;
    const struct nm_case *test;
    size_t step;
    struct nm_view view;
    NM_ARRAY(struct unknown)
    unknowns; /* those of one comparer stand in the order of their rounds */
    struct nm_map made;
    struct nm_arena arena;
};

static bool is_open(const struct unknown *unknown)
{
    return !unknown->is_spoilt && nm_comparer_is_open(unknown->first.comparer);
}

static void match_log(struct solver *solver)
{
    const struct nm_prober *prober = solver->prober;
    for (size_t i = 0; i < solver->unknowns.count; i++) {
        struct unknown *unknown = &solver->unknowns.items[i];
        unknown->latest = NULL;
        for (size_t n = 0, round = 0; n < prober->operands.count && unknown->latest == NULL; n++)
            if (prober->operands.items[n].comparer == unknown->first.comparer &&
                round++ == unknown->round)
                unknown->latest = &prober->operands.items[n];
    }
}

/* After it, each unknown's `latest` is that of this run. */
static enum nm_status run_with(struct solver *solver, struct nm_splice splice, struct nm_error *err)
{
    struct nm_work *work = solver->prober->work;
    struct nm_step step;
    nm_arena_reset(&work->scratch);
    solver->prober->operands.count = 0;
    if (!nm_work_is_done(work) && nm_view_splice(&solver->view, splice, &work->scratch, &step)) {
        struct nm_case test = nm_case_with(&work->scratch, solver->test, solver->step, step);
        NM_TRY(nm_prober_run(solver->prober, &test, solver->step, solver->step, err));
    }
    match_log(solver);
    return NM_OK;
}

static void arm_unknowns(struct solver *solver)
{
    nm_prober_disarm(solver->prober);
    for (size_t i = 0; i < solver->unknowns.count; i++)
        if (solver->unknowns.items[i].round == 0)
            nm_prober_arm(solver->prober, solver->unknowns.items[i].first.comparer, HITS);
}

/* Whether a pointer is null, or a call has failed, is not a matter of degree. */
static bool can_be_solved(const struct nm_comparer *comparer)
{
    const struct nm_operand *right = &comparer->instruction.right;
    return right->kind != NM_OPERAND_CONSTANT || right->value > 1 || right->value < -1 ||
           (!comparer->tests_result && comparer->instruction.width < 8);
}

static uint64_t attempt_key(const struct solver *solver, const struct nm_comparer *comparer,
                            unsigned variant)
{
    return nm_mix(nm_mix(comparer->index, variant), solver->view.step.message->index);
}

static enum nm_status find_unknowns(struct solver *solver, unsigned variant, struct nm_map *tried,
                                    struct nm_error *err)
{
    struct nm_prober *prober = solver->prober;
    struct nm_frontier *frontier = &prober->work->seen.frontier;
    nm_frontier_update(frontier);
    nm_prober_disarm(prober);
    for (size_t i = 0; i < frontier->comparers.count; i++) {
        struct nm_comparer *comparer = frontier->comparers.items[i];
        if (!comparer->is_open || !can_be_solved(comparer))
            continue;
        const uint64_t *attempts = nm_map_find(tried, attempt_key(solver, comparer, variant));
        bool is_deaf = !comparer->by_bytes && comparer->attempts >= VAIN_ATTEMPTS;
        if (!is_deaf && (attempts == NULL || *attempts < (variant == 0 ? ATTEMPTS : 1)))
            nm_prober_arm(prober, comparer, HITS);
    }
    prober->probing.strings = variant > 0;
    NM_TRY(nm_prober_run(prober, solver->test, solver->step, solver->step, err));
    struct nm_map rounds = { 0 };
    for (size_t i = 0; i < prober->operands.count && solver->unknowns.count < MOST_UNKNOWNS; i++) {
        const struct nm_operands *hit = &prober->operands.items[i];
        unsigned round = (unsigned)(*nm_map_at(&rounds, hit->comparer->index))++;
        *nm_map_at(tried, attempt_key(solver, hit->comparer, variant)) += round == 0;
        hit->comparer->attempts += round == 0;
        NM_ARENA_PUSH(&solver->arena, solver->unknowns, (struct unknown){ *hit, round });
    }
    nm_map_free(&rounds);
    return NM_OK;
}

/* The operand that the latest run moved, if it moved just one. */
static bool has_moved(struct unknown *unknown, uint64_t *operand)
{
    const struct nm_operands *latest = unknown->latest;
    if (latest == NULL || unknown->is_spoilt)
        return false;
    bool left = latest->left != unknown->first.left, right = latest->right != unknown->first.right;
    if (left == right || (unknown->influences.count > 0 && right != unknown->is_right))
        return false;
    unknown->is_right = right;
    *operand = right ? latest->right : latest->left;
    return true;
}

static enum nm_status drop_the_restless(struct solver *solver, struct nm_error *err)
{
    NM_TRY(nm_prober_run(solver->prober, solver->test, solver->step, solver->step, err));
    match_log(solver);
    for (size_t i = 0; i < solver->unknowns.count; i++) {
        struct unknown *unknown = &solver->unknowns.items[i];
        unknown->is_spoilt = unknown->latest == NULL ||
                             unknown->latest->left != unknown->first.left ||
                             unknown->latest->right != unknown->first.right;
    }
    return NM_OK;
}

static enum nm_status change_byte(struct solver *solver, size_t at, uint8_t byte,
                                  struct nm_error *err)
{
    NM_TRY(run_with(solver, (struct nm_splice){ at, 1, nm_span_of(&byte, 1) }, err));
    for (size_t i = 0; i < solver->unknowns.count; i++) {
        struct unknown *unknown = &solver->unknowns.items[i];
        size_t count = unknown->influences.count;
        uint64_t operand;
        if (!has_moved(unknown, &operand) ||
            (count > 0 && unknown->influences.items[count - 1].at == at))
            continue;
        NM_ARENA_PUSH(&solver->arena, unknown->influences,
                      (struct nm_influence){ at, byte, operand });
        unknown->first.comparer->by_bytes = true;
        unknown->is_spoilt = count == NM_MOST_INFLUENCES;
    }
    return NM_OK;
}

/* One that keeps a digit a digit and a letter a letter, and so most often keeps to the path. */
static uint8_t neighbour_of(uint8_t byte)
{
    if (!isalpha(byte))
        return byte ^ 1;
    return tolower(byte) == 'f' || tolower(byte) == 'z' ? byte - 1 : byte + 1;
}

static bool may_follow(const struct unknown *unknown)
{
    const struct nm_operands *latest = unknown->latest;
    return !unknown->is_spoilt && (latest == NULL || latest->left != unknown->first.left ||
                                   latest->right != unknown->first.right);
}

/* Changes the whole leaf at once, and arms only what does not stay as it was. */
static enum nm_status arm_followers(struct solver *solver, const struct nm_view_leaf *leaf,
                                    size_t size, struct nm_error *err)
{
    uint8_t bytes[MOST_BYTES_OF_A_LEAF];
    bool is_text = solver->prober->work->protocol->textual;
    for (size_t i = 0; i < size; i++)
        bytes[i] = is_text ? neighbour_of(solver->view.bytes.bytes[leaf->at + i])
                           : (uint8_t)~solver->view.bytes.bytes[leaf->at + i];
    arm_unknowns(solver);
    NM_TRY(run_with(solver, (struct nm_splice){ leaf->at, size, nm_span_of(bytes, size) }, err));
    nm_prober_disarm(solver->prober);
    for (size_t i = 0; i < solver->unknowns.count; i++)
        if (may_follow(&solver->unknowns.items[i]))
            nm_prober_arm(solver->prober, solver->unknowns.items[i].first.comparer, HITS);
    return NM_OK;
}

static enum nm_status find_influences(struct solver *solver, struct nm_error *err)
{
    bool is_text = solver->prober->work->protocol->textual;
    size_t budget = MOST_BYTES;
    for (size_t i = 0; i < solver->view.leaves.count; i++) {
        const struct nm_view_leaf *leaf = &solver->view.leaves.items[i];
        size_t size = NM_MIN(NM_MIN(leaf->size, MOST_BYTES_OF_A_LEAF), budget);
        if (size == 0 || (is_text ? !nm_view_leaf_is_value(leaf)
                                  : leaf->is_locked || leaf->node->type->derived != NULL))
            continue;
        NM_TRY(arm_followers(solver, leaf, size, err));
        for (size_t n = 0; n < size && solver->prober->probing.armed.count > 0; n++, budget--) {
            uint8_t byte = solver->view.bytes.bytes[leaf->at + n];
            NM_TRY(change_byte(solver, leaf->at + n, neighbour_of(byte), err));
            /* A mask may hide the lowest bit. */
            if (!is_text)
                NM_TRY(change_byte(solver, leaf->at + n, byte ^ 0xfe, err));
        }
    }
    nm_prober_disarm(solver->prober);
    for (size_t i = 0; i < solver->unknowns.count; i++)
        if (solver->unknowns.items[i].influences.count > 0)
            nm_prober_arm(solver->prober, solver->unknowns.items[i].first.comparer, HITS);
    return NM_OK;
}

static uint64_t have_of(const struct unknown *unknown)
{
    return unknown->is_right ? unknown->first.right : unknown->first.left;
}

static size_t wants_of(const struct unknown *unknown, uint64_t wants[NM_MAX_WANTS])
{
    return nm_comparer_wants(unknown->first.comparer, have_of(unknown),
                             unknown->is_right ? unknown->first.left : unknown->first.right, wants);
}

static enum nm_status try_splice(struct solver *solver, struct nm_splice splice,
                                 struct nm_error *err)
{
    if (!nm_map_add(&solver->made, nm_span_hash(splice.with, nm_mix(splice.at, splice.size))))
        return NM_OK;
    NM_TRY(run_with(solver, splice, err));
    for (size_t i = 0; i < solver->unknowns.count && splice.size == splice.with.size; i++) {
        struct unknown *unknown = &solver->unknowns.items[i];
        if (unknown->latest != NULL && unknown->latest->left == unknown->latest->right &&
            unknown->first.left != unknown->first.right && unknown->solution.size == 0)
            unknown->solution = splice;
    }
    return NM_OK;
}

static enum nm_status try_solutions(struct solver *solver, struct unknown *unknown, bool by_bits,
                                    struct nm_error *err)
{
    uint64_t wants[NM_MAX_WANTS];
    size_t count = wants_of(unknown, wants);
    for (size_t i = 0; i < count && is_open(unknown); i++) {
        struct nm_equation equation = {
            &solver->view,
            have_of(unknown),
            wants[i],
            unknown->first.comparer->instruction.width,
            by_bits ? unknown->flips.items : unknown->influences.items,
            by_bits ? unknown->flips.count : unknown->influences.count,
        };
        struct nm_splices splices = { &solver->arena };
        (by_bits ? nm_solve_by_bits : nm_solve_as_number)(&equation, &splices);
        for (size_t n = 0; n < splices.count; n++)
            NM_TRY(try_splice(solver, splices.items[n], err));
    }
    return NM_OK;
}

static bool needs_bits_of(const struct unknown *unknown, size_t at)
{
    if (!is_open(unknown) || unknown->solution.size > 0 ||
        unknown->influences.count > sizeof(uint64_t))
        return false;
    for (size_t i = 0; i < unknown->influences.count; i++)
        if (unknown->influences.items[i].at == at)
            return true;
    return false;
}

static enum nm_status flip_bits(struct solver *solver, size_t at, struct nm_error *err)
{
    for (unsigned bit = 0; bit < 8; bit++) {
        uint8_t byte = (uint8_t)(solver->view.bytes.bytes[at] ^ 1U << bit);
        NM_TRY(run_with(solver, (struct nm_splice){ at, 1, nm_span_of(&byte, 1) }, err));
        for (size_t i = 0; i < solver->unknowns.count; i++) {
            struct unknown *unknown = &solver->unknowns.items[i];
            uint64_t operand;
            if (needs_bits_of(unknown, at) && has_moved(unknown, &operand))
                NM_ARENA_PUSH(&solver->arena, unknown->flips,
                              (struct nm_influence){ at, byte, operand });
        }
    }
    return NM_OK;
}

static enum nm_status solve_by_bits(struct solver *solver, struct nm_error *err)
{
    size_t budget = MOST_BIT_BYTES;
    for (size_t at = 0; at < solver->view.bytes.size && budget > 0; at++) {
        bool is_needed = false;
        for (size_t i = 0; i < solver->unknowns.count && !is_needed; i++)
            is_needed = needs_bits_of(&solver->unknowns.items[i], at);
        budget -= is_needed;
        if (is_needed)
            NM_TRY(flip_bits(solver, at, err));
    }
    for (size_t i = 0; i < solver->unknowns.count; i++)
        if (solver->unknowns.items[i].flips.count > 0)
            NM_TRY(try_solutions(solver, &solver->unknowns.items[i], true, err));
    return NM_OK;
}

/* Several comparisons may feed one branch, and then only all of them together open it. */
static enum nm_status join_solutions(struct solver *solver, const struct unknown *first,
                                     struct nm_error *err)
{
    struct nm_span old = solver->view.bytes, joined = nm_arena_copy(&solver->arena, old);
    size_t count = 0;
    for (size_t i = 0; i < solver->unknowns.count; i++) {
        const struct unknown *other = &solver->unknowns.items[i];
        if (other->first.comparer->block != first->first.comparer->block ||
            other->first.comparer->module != first->first.comparer->module)
            continue;
        count += other->solution.size > 0;
        for (size_t n = 0; n < other->solution.size; n++)
            if (other->solution.with.bytes[n] != old.bytes[other->solution.at + n])
                ((uint8_t *)joined.bytes)[other->solution.at + n] = other->solution.with.bytes[n];
    }
    return count > 1 ? try_splice(solver, (struct nm_splice){ 0, old.size, joined }, err) : NM_OK;
}

static enum nm_status resize(struct solver *solver, const struct nm_view_leaf *leaf, int64_t more,
                             struct nm_error *err)
{
    int64_t size = (int64_t)leaf->size;
    if (more < -size || more > NM_MAX_VALUE_SIZE - size)
        return NM_OK;
    struct nm_splice splice = { leaf->at + leaf->size };
    if (more < 0) {
        splice = (struct nm_splice){ splice.at - (size_t)-more, (size_t)-more };
    } else {
        uint8_t *filler = NM_NEW(&solver->arena, uint8_t, (size_t)more);
        splice.with = nm_span_of(memset(filler, 'A', (size_t)more), (size_t)more);
    }
    return try_splice(solver, splice, err);
}

/* An operand may be a value's length, which no change of a byte moves. */
static enum nm_status solve_size(struct solver *solver, const struct nm_view_leaf *leaf,
                                 struct nm_error *err)
{
    arm_unknowns(solver);
    NM_TRY(run_with(solver, (struct nm_splice){ leaf->at + leaf->size, 0, NM_SPAN("A") }, err));
    nm_prober_disarm(solver->prober);
    NM_ARRAY(int64_t) changes = { 0 };
    for (size_t i = 0; i < solver->unknowns.count; i++) {
        struct unknown *unknown = &solver->unknowns.items[i];
        size_t width = unknown->first.comparer->instruction.width;
        uint64_t operand, wants[NM_MAX_WANTS];
        if (!has_moved(unknown, &operand) || !is_open(unknown))
            continue;
        unknown->first.comparer->by_bytes = true;
        int64_t slope = nm_sign_extend(operand - have_of(unknown), width);
        for (size_t n = wants_of(unknown, wants); n-- > 0;)
            NM_ARENA_PUSH(&solver->arena, changes,
                          nm_solve_linear(have_of(unknown), wants[n], slope, width));
    }
    for (size_t i = 0; i < changes.count; i++)
        NM_TRY(resize(solver, leaf, changes.items[i], err));
    return NM_OK;
}

/* A variant of the message has not been probed before, so the plain guesses are new too. */
static enum nm_status guess_first(struct solver *solver, struct nm_map *tried, struct nm_error *err)
{
    struct nm_guesses guesses = { solver->test, solver->step, 1, MOST_GUESSES, tried };
    nm_guesses_make(&guesses, solver->prober);
    nm_prober_disarm(solver->prober);
    enum nm_status status = nm_guesses_try(&guesses, solver->prober, err);
    nm_guesses_free(&guesses);
    return status;
}

static enum nm_status solve(struct solver *solver, struct nm_error *err)
{
    arm_unknowns(solver);
    NM_TRY(drop_the_restless(solver, err));
    NM_TRY(find_influences(solver, err));
    for (size_t i = 0; i < solver->unknowns.count; i++)
        if (solver->unknowns.items[i].influences.count > 0)
            NM_TRY(try_solutions(solver, &solver->unknowns.items[i], false, err));
    NM_TRY(solve_by_bits(solver, err));
    for (size_t i = 0; i < solver->unknowns.count; i++)
        if (solver->unknowns.items[i].solution.size > 0 && is_open(&solver->unknowns.items[i]))
            NM_TRY(join_solutions(solver, &solver->unknowns.items[i], err));
    for (size_t i = 0, budget = MOST_SIZES; i < solver->view.leaves.count && budget > 0; i++) {
        if (nm_view_leaf_can_grow(&solver->view.leaves.items[i])) {
            budget--;
            NM_TRY(solve_size(solver, &solver->view.leaves.items[i], err));
        }
    }
    return NM_OK;
}

enum nm_status nm_solve_message(struct nm_prober *prober, const struct nm_case *test,
                                unsigned variant, struct nm_map *tried, struct nm_error *err)
{
    struct solver solver = { prober, test, test->steps.count - 1 };
    solver.view = nm_view_of(&solver.arena, &test->steps.items[solver.step]);
    enum nm_status status = find_unknowns(&solver, variant, tried, err);
    if (status == NM_OK && variant > 0)
        status = guess_first(&solver, tried, err);
    if (status == NM_OK && solver.unknowns.count > 0)
        status = solve(&solver, err);
    nm_map_free(&solver.made);
    nm_arena_free(&solver.arena);
    return status;
}
