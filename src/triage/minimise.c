#include "triage/minimise.h"

#include "mutate/mutate.h"

struct search {
    struct nm_shrink_oracle oracle;
    struct nm_case best, candidate;
    struct nm_arena arenas[2], scratch; /* the best is in arenas[wins % 2] */
    size_t wins;
    enum nm_status status;
    bool ended;
    struct nm_error *err;
};

static void start_candidate(struct search *search)
{
    nm_arena_reset(&search->scratch);
    search->candidate = nm_case_clone(&search->scratch, &search->best);
}

static bool try_candidate(struct search *search)
{
    enum nm_shrink_answer answer = NM_SHRINK_ENOUGH;
    if (!search->ended)
        search->status =
            search->oracle.ask(search->oracle.context, &search->candidate, &answer, search->err);
    search->ended = search->status != NM_OK || answer == NM_SHRINK_ENOUGH;
    if (search->ended || answer != NM_SHRINK_SAME)
        return false;
    struct nm_arena *arena = &search->arenas[++search->wins % 2];
    nm_arena_reset(arena);
    search->best = nm_case_copy(arena, &search->candidate);
    return true;
}

/* From the end, since what follows the cause is the likeliest to be idle. */
static void drop_steps(struct search *search)
{
    for (size_t run = (search->best.steps.count + 1) / 2; run > 0; run /= 2) {
        for (size_t end = search->best.steps.count; end >= run && !search->ended; end -= run) {
            if (run >= search->best.steps.count)
                break;
            start_candidate(search);
            for (size_t i = 0; i < run; i++)
                nm_case_remove(&search->candidate, end - run);
            try_candidate(search);
        }
    }
}

/* Two clients may do as one, and a number that is not used is then free for a higher one. */
static void merge_connections(struct search *search)
{
    for (unsigned from = 1; from < nm_case_connections(&search->best); from++) {
        bool is_gone = false;
        for (unsigned to = 0; to < from && !is_gone && !search->ended; to++) {
            start_candidate(search);
            is_gone = true;
            for (size_t i = 0; i < search->candidate.steps.count; i++) {
                struct nm_step *step = &search->candidate.steps.items[i];
                is_gone &= step->connection != from;
                step->connection = step->connection == from ? to : step->connection;
            }
            is_gone = is_gone || try_candidate(search);
        }
    }
}

/* The node at a place in the walk of a step's tree, or NULL past the end. */
static struct nm_node *node_at(const struct nm_case *test, size_t step, size_t place)
{
    return nm_node_at(test->steps.items[step].root, place);
}

static bool is_pinned(const struct nm_node *root)
{
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
        if (node->pin != NM_PIN_NONE)
            return true;
    return false;
}

/* True when the node is gone, so that another now stands in its place. */
static bool simplify_node(struct search *search, size_t step, size_t place)
{
    start_candidate(search);
    struct nm_node *node = node_at(&search->candidate, step, place);
    if (node->parent != NULL && (node->parent->type->kind == NM_LIST || nm_node_is_stray(node))) {
        nm_node_remove(node);
        if (try_candidate(search))
            return true;
        start_candidate(search);
        node = node_at(&search->candidate, step, place);
    }
    if (nm_node_is_stray(node) || (node->type->derived != NULL && node->pin == NM_PIN_NONE))
        return false;
    /* The default is plainer even at the same size: what is left of the mutation stands out. */
    struct nm_node *plain = nm_node_build(&search->scratch, node->type, NULL);
    struct nm_span now = nm_node_bytes(&search->scratch, node);
    struct nm_span then = nm_node_bytes(&search->scratch, plain);
    if (is_pinned(node) || (then.size <= now.size && !nm_span_equal(now, then))) {
        nm_node_replace(node, plain);
        try_candidate(search);
    }
    return false;
}

static bool has_default_value(const struct nm_node *leaf)
{
    const struct nm_constants *values = &leaf->type->values;
    for (size_t i = 0; i < values->count; i++)
        if (nm_span_equal(leaf->bytes, values->items[i].bytes))
            return true;
    return false;
}

/* A long run mostly needs some least length, which cutting ever smaller pieces from its end finds.
 * Only a short value is worth trying piece by piece. */
static void shorten_leaf(struct search *search, size_t step, size_t place)
{
    enum { PIECES_TRIED = 16 };
    const struct nm_node *leaf = node_at(&search->best, step, place);
    if (!nm_node_is_leaf(leaf) || leaf->type->derived != NULL || has_default_value(leaf) ||
        (leaf->type->kind == NM_INTEGER && leaf->numeric) ||
        leaf->type->extent == NM_EXTENT_FIXED ||
        (leaf->type->head == NM_HEAD_MARKER && leaf->bytes.size <= 2))
        return;
    struct nm_buffer value = { 0 };
    for (size_t piece = (leaf->bytes.size + 1) / 2; piece > 0; piece /= 2) {
        size_t end = node_at(&search->best, step, place)->bytes.size;
        size_t misses_left = end / piece > PIECES_TRIED ? 1 : PIECES_TRIED;
        for (; end >= piece && misses_left > 0 && !search->ended; end -= piece) {
            start_candidate(search);
            struct nm_node *node = node_at(&search->candidate, step, place);
            nm_buffer_replace(&value, 0, SIZE_MAX, node->bytes);
            nm_buffer_replace(&value, end - piece, piece, NM_SPAN(""));
            nm_node_set_bytes(&search->scratch, node, nm_buffer_span(&value));
            misses_left -= !try_candidate(search);
        }
    }
    nm_buffer_free(&value);
}

static void simplify_step(struct search *search, size_t step)
{
    if (search->best.steps.items[step].act == NM_ACT_RESET) {
        start_candidate(search);
        search->candidate.steps.items[step].act = NM_ACT_CLOSE;
        try_candidate(search);
    }
    if (search->best.steps.items[step].act != NM_ACT_SEND)
        return;
    if (search->best.steps.items[step].delivery != NM_DELIVER_WHOLE) {
        start_candidate(search);
        search->candidate.steps.items[step].delivery = NM_DELIVER_WHOLE;
        try_candidate(search);
    }
    for (size_t place = 0; !search->ended && node_at(&search->best, step, place) != NULL;)
        place += !simplify_node(search, step, place);
    for (size_t place = 0; !search->ended && node_at(&search->best, step, place) != NULL; place++)
        shorten_leaf(search, step, place);
}

enum nm_status nm_minimise(struct nm_case *test, struct nm_shrink_oracle oracle,
                           struct nm_arena *arena, struct nm_error *err)
{
    enum { MOST_PASSES = 4 };
    struct search search = { .oracle = oracle, .best = *test, .err = err };
    size_t wins = SIZE_MAX;
    for (size_t pass = 0; pass < MOST_PASSES && wins != search.wins && !search.ended; pass++) {
        wins = search.wins;
        drop_steps(&search);
        merge_connections(&search);
        for (size_t step = search.best.steps.count; step-- > 0;)
            simplify_step(&search, step);
    }
    *test = nm_case_copy(arena, &search.best);
    nm_arena_free(&search.arenas[0]);
    nm_arena_free(&search.arenas[1]);
    nm_arena_free(&search.scratch);
    return search.status;
}
