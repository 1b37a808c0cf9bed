/* Chance can take long to bring one value to one field. So each field of each message that the
 * server accepts is also given fixed values, once. The rounds go over all messages in turn, and the
 * few tests that most often break a parser come first. */
#include "engine/stages/stage.h"
#include "mutate/limits.h"

struct round {
    bool (*takes)(const struct nm_node *node);
    /* Makes the nth change to the node. False past the last. */
    bool (*change)(struct nm_work *work, struct nm_node *node, size_t nth);
    /* Or this does, which sees the whole message. */
    bool (*reach)(const struct nm_limit_edit *edit, struct nm_node *node, size_t nth);
};

static bool is_text_length(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    return type->head == NM_HEAD_LENGTH && type->kind == NM_INTEGER && type->encoding == NM_DECIMAL;
}

static bool is_item(const struct nm_node *node)
{
    return node->parent != NULL && node->parent->type->kind == NM_LIST &&
           node->parent->type->most > 1;
}

static bool is_value(const struct nm_node *node)
{
    const struct nm_type *type = node->type;
    if (is_text_length(node))
        return true;
    if (!nm_node_is_leaf(node) || type->head != NM_CONTENT || type->derived != NULL ||
        nm_node_is_fixed(node))
        return false;
    if (type->kind == NM_INTEGER)
        return type->encoding == NM_DECIMAL;
    return type->extent == NM_EXTENT_OPEN || type->extent == NM_EXTENT_RUN;
}

static bool set_value(struct nm_work *work, struct nm_node *leaf, enum nm_sweep_list list,
                      size_t nth)
{
    struct nm_bytes_edit edit = { &work->bytes, &work->rng, work->mutator.words };
    nm_buffer_replace(edit.value, 0, SIZE_MAX, leaf->bytes);
    if (!nm_bytes_sweep(&edit, list, nth))
        return false;
    nm_node_set_bytes(&work->scratch, leaf, nm_buffer_span(edit.value));
    return true;
}

static bool set_number(struct nm_work *work, struct nm_node *leaf, size_t nth)
{
    return set_value(work, leaf, NM_SWEEP_NUMBERS, nth);
}

static bool set_size(struct nm_work *work, struct nm_node *leaf, size_t nth)
{
    return set_value(work, leaf, NM_SWEEP_SIZES, nth);
}

static bool set_string(struct nm_work *work, struct nm_node *leaf, size_t nth)
{
    return set_value(work, leaf, work->protocol->textual ? NM_SWEEP_TEXT : NM_SWEEP_BYTES, nth);
}

static bool multiply(struct nm_work *work, struct nm_node *item, size_t nth)
{
    enum { ROOM = 8192 };
    static const size_t copies[] = { 20, 300 };
    if (nth == NM_COUNT(copies))
        return false;
    size_t place = nm_node_index(item);
    for (size_t left = NM_MIN(copies[nth], ROOM / (nm_node_size(item) + 1) + 1); left > 0; left--)
        nm_node_insert(item->parent, place, nm_node_clone(&work->scratch, item));
    return true;
}

struct sweep {
    size_t round, places_done;
};

static const struct round rounds[] = {
    { is_text_length, set_number },
    { is_item, multiply },
    { nm_is_argument, .reach = nm_drop_argument },
    { is_value, set_size },
    { nm_is_varint, .reach = nm_stretch_varint },
    { nm_is_fillable, .reach = nm_fill_to_limit },
    { is_value, set_string },
    { is_value, set_number },
};

static enum nm_status sweep_field(struct nm_stage *stage, struct nm_place place, size_t field,
                                  struct nm_error *err)
{
    struct nm_work *work = stage->work;
    const struct round *round = &rounds[((const struct sweep *)stage->state)->round];
    const struct nm_case *original = work->schedule->corpus.entries.items[place.entry].steps;
    for (size_t nth = 0; !nm_work_is_done(work); nth++) {
        nm_arena_reset(&work->scratch);
        struct nm_case test = *original;
        test.steps.count = NM_MIN(test.steps.count, place.step + 2);
        test = nm_case_clone(&work->scratch, &test);
        struct nm_node *node = nm_node_at(test.steps.items[place.step].root, field);
        struct nm_limit_edit edit = { work->protocol, &test.steps.items[place.step], &work->scratch,
                                      NM_LARGEST_FILLING };
        if (round->reach != NULL ? !round->reach(&edit, node, nth)
                                 : !round->change(work, node, nth))
            break;
        struct nm_trial trial = { &test, place.step, place.step, .gives_up = true,
                                  .source = &stage->yield };
        struct nm_trial_result result;
        NM_TRY(nm_work_test(work, &trial, &result, err));
    }
    return NM_OK;
}

/* Gives the place in the tree's walk of a field that this round has yet to sweep, or NM_NOT_FOUND.
 */
static size_t claim_field(struct nm_stage *stage, struct nm_place place)
{
    struct nm_work *work = stage->work;
    const struct sweep *sweep = stage->state;
    const struct nm_entry *entry = &work->schedule->corpus.entries.items[place.entry];
    const struct nm_visit *visit = &entry->visits[place.step];
    const struct nm_node *root = entry->steps->steps.items[place.step].root;
    uint64_t salt = nm_mix(sweep->round, visit->message);
    size_t field = 0;
    for (const struct nm_node *node = root; node != NULL && !visit->invalid;
         node = nm_node_walk(root, node), field++) {
        /* A list's items are of one type, and differ in its alternatives. */
        const struct nm_node *named =
            node->type->kind == NM_CHOICE && node->first ? node->first : node;
        uint64_t key = nm_mix(salt, named->type->id);
        if (rounds[sweep->round].takes(node) && nm_map_add(&stage->tried, key) &&
            nm_job_owns(&work->job, key))
            return field;
    }
    return NM_NOT_FOUND;
}

static enum nm_status run(struct nm_stage *stage, struct nm_error *err)
{
    struct nm_work *work = stage->work;
    struct sweep *sweep = stage->state;
    const struct nm_places *valid = &work->schedule->corpus.valid;
    while (sweep->round < NM_COUNT(rounds) && nm_stage_may_go_on(stage)) {
        if (sweep->places_done == valid->count) {
            sweep->round++;
            sweep->places_done = 0;
            continue;
        }
        struct nm_place place = valid->items[sweep->places_done];
        size_t field = claim_field(stage, place);
        if (field == NM_NOT_FOUND)
            sweep->places_done++;
        else
            NM_TRY(sweep_field(stage, place, field, err));
    }
    return NM_OK;
}

/* It is finite, and a fifth lets it end within the first minute on most servers. */
const struct nm_stage_kind nm_sweep_stage = { "sweep", NM_PART_SWEEP, .percent = 20,
                                              .state_size = sizeof(struct sweep), .run = run };
