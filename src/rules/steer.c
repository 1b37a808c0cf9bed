/* Logic, and the tests on a message's structure. */
#include "rules/steer.h"

struct nm_situation nm_steering_situation(const struct nm_steering *steering,
                                          const struct nm_node *subject)
{
    const struct nm_session *session = &steering->composer->session;
    size_t events = session->events.count;
    return (struct nm_situation){
        .scope = { .arena = steering->reshaper.arena,
                   .node = subject,
                   .before = events == 0 ? NULL : session->events.items[events - 1] },
        .history = &steering->composer->judge.history,
        .message = steering->step.message,
    };
}

static struct nm_node *latest_sent(const struct nm_case *test, const bool *messages)
{
    for (size_t i = test->steps.count; i-- > 0;)
        if (messages == NULL || messages[test->steps.items[i].message->index])
            return test->steps.items[i].root;
    return NULL;
}

struct nm_node *nm_steer_locate(struct nm_steering *steering, struct nm_node *subject,
                                const struct nm_path *path)
{
    struct nm_path in_earlier_step = *path;
    if (path->origin == NM_FROM_REPLY ||
        (path->origin == NM_FROM_SENT && !steering->may_change_past))
        return NULL;
    if (path->origin == NM_FROM_SENT) {
        const struct nm_case *test = &steering->composer->test;
        if (latest_sent(test, path->messages) == NULL && path->messages != NULL)
            nm_steer_send(steering, path->messages);
        if ((subject = latest_sent(test, path->messages)) == NULL)
            return NULL;
        steering->changed_past = true;
        in_earlier_step.origin = NM_FROM_MESSAGE;
        path = &in_earlier_step;
    }
    struct nm_situation situation = nm_steering_situation(steering, subject);
    struct nm_node *field = nm_resolve(&situation.scope, path);
    return field != NULL ? field : nm_reshape_add(&steering->reshaper, subject, path);
}

/* Operands must both be so for a true "and" or a false "or". Otherwise either will do. */
static bool steer_both(struct nm_steering *steering, struct nm_node *subject,
                       const struct nm_predicate *predicate, bool wanted)
{
    const struct nm_predicate *const *operands = predicate->operands;
    if ((predicate->test == NM_TEST_AND) == wanted)
        return nm_steer(steering, subject, operands[0], wanted) &&
               nm_steer(steering, subject, operands[1], wanted);
    size_t first = nm_rng_below(steering->reshaper.rng, 2);
    return nm_steer(steering, subject, operands[first], wanted) ||
           nm_steer(steering, subject, operands[1 - first], wanted);
}

static bool steer_presence(struct nm_steering *steering, struct nm_node *subject,
                           const struct nm_path *path, bool wanted)
{
    enum { MOST_DROPPED = 64 };
    steering->how = wanted ? "a part added" : "a part left out";
    if (wanted)
        return nm_steer_locate(steering, subject, path) != NULL;
    struct nm_situation situation = nm_steering_situation(steering, subject);
    for (size_t dropped = 0; dropped < MOST_DROPPED && path->origin < NM_FROM_SENT; dropped++) {
        struct nm_matches matches = nm_select(&situation.scope, path);
        struct nm_node *field = nm_matches_next(&matches);
        while (field != NULL && field->missing)
            field = nm_matches_next(&matches);
        if (field == NULL)
            return true;
        if (field == subject)
            nm_reshape_blank(&steering->reshaper, field);
        else
            nm_reshape_drop(&steering->reshaper, field);
    }
    return false;
}

static struct nm_node *random_leaf(struct nm_node *whole, struct nm_rng *rng)
{
    struct nm_node *chosen = whole;
    size_t seen = 0;
    for (struct nm_node *node = whole; node != NULL; node = nm_node_walk(whole, node))
        if (nm_node_is_leaf(node) && node->bytes.size > 0 && nm_rng_one_in(rng, ++seen))
            chosen = node;
    return chosen;
}

static bool spoil_layout(struct nm_steering *steering, struct nm_node *whole)
{
    const struct nm_reshaper *reshaper = &steering->reshaper;
    struct nm_node *leaf = random_leaf(whole, reshaper->rng);
    struct nm_node *parent = leaf == whole ? NULL : leaf->parent;
    switch (parent == NULL ? 0 : (steering->variant + nm_rng_one_in(reshaper->rng, 3)) % 4) {
    case 0:
        steering->how = "cut short";
        for (struct nm_node *node = whole; node != NULL; node = nm_node_walk(whole, node))
            leaf = nm_node_is_leaf(node) && node->bytes.size > 0 ? node : leaf;
        nm_node_set_bytes(
            reshaper->arena, leaf,
            nm_span_slice(leaf->bytes, 0, nm_rng_below(reshaper->rng, leaf->bytes.size)));
        break;
    case 1:
        steering->how = "a byte too many";
        nm_node_insert(whole, SIZE_MAX, nm_node_stray(reshaper->arena, NM_SPAN("?")));
        break;
    case 2:
        steering->how = "a part left out";
        nm_reshape_blank(reshaper, leaf);
        break;
    default:
        steering->how = "a stray byte inside";
        nm_node_insert(parent, nm_node_index(leaf), nm_node_stray(reshaper->arena, NM_SPAN("?")));
    }
    return true;
}

static bool repeat_item(struct nm_steering *steering, struct nm_node *subject,
                        const struct nm_path *path)
{
    struct nm_situation situation = nm_steering_situation(steering, subject);
    struct nm_matches matches = nm_select(&situation.scope, path);
    struct nm_node *field = nm_steer_locate(steering, subject, path), *other;
    for (size_t skipped = 0;
         skipped <= steering->variant && (other = nm_matches_next(&matches)) != NULL; skipped++)
        field = other;
    struct nm_node *item = nm_enclosing_item(field);
    if (item == NULL)
        return false;
    steering->how = "an item repeated";
    /* An item may be valid only with the one after it, as a unit is with its amount. */
    struct nm_node *last =
        item->next != NULL && nm_rng_one_in(steering->reshaper.rng, 3) ? item->next : item;
    size_t index = nm_node_index(last) + 1;
    if (last != item)
        nm_node_insert(item->parent, index, nm_node_clone(steering->reshaper.arena, last));
    nm_node_insert(item->parent, index, nm_node_clone(steering->reshaper.arena, item));
    return true;
}

/* Numbers are made to count upwards; other fields get a new last letter. */
static bool tell_apart(struct nm_steering *steering, struct nm_node *subject,
                       const struct nm_path *path)
{
    struct nm_situation situation = nm_steering_situation(steering, subject);
    struct nm_matches matches = nm_select(&situation.scope, path);
    struct nm_arena *arena = steering->reshaper.arena;
    const struct nm_node *previous = NULL;
    for (struct nm_node *field; (field = nm_matches_next(&matches)) != NULL; previous = field) {
        if (previous == NULL || !nm_node_is_leaf(field))
            continue;
        if (field->type->kind == NM_INTEGER && field->number <= previous->number) {
            nm_node_set_number(arena, field, previous->number + 1);
        } else if (field->type->kind != NM_INTEGER && field->bytes.size > 0) {
            uint8_t *bytes = (uint8_t *)nm_arena_copy(arena, field->bytes).bytes;
            bytes[field->bytes.size - 1] =
                (uint8_t)nm_rng_between(steering->reshaper.rng, 'a', 'z');
            nm_node_set_bytes(arena, field, nm_span_of(bytes, field->bytes.size));
        }
    }
    return true;
}

static void move_item(struct nm_node *item, bool to_front)
{
    struct nm_node *list = item->parent;
    nm_node_remove(item);
    nm_node_insert(list, to_front ? 0 : SIZE_MAX, item);
}

static bool steer_order(struct nm_steering *steering, struct nm_node *subject,
                        const struct nm_predicate *predicate, bool wanted)
{
    struct nm_node *first = nm_enclosing_item(nm_steer_locate(steering, subject, predicate->path));
    struct nm_node *second =
        nm_enclosing_item(nm_steer_locate(steering, subject, predicate->other));
    if (first == NULL || second == NULL || first == second || first->parent != second->parent)
        return false;
    steering->how = "items out of order";
    struct nm_node *moved = wanted ? second : first, *anchor = wanted ? first : second;
    nm_node_remove(moved);
    nm_node_insert(anchor->parent, nm_node_index(anchor) + 1, moved);
    return true;
}

static bool steer_place(struct nm_steering *steering, struct nm_node *subject,
                        const struct nm_predicate *predicate, bool wanted)
{
    struct nm_node *item = nm_enclosing_item(nm_steer_locate(steering, subject, predicate->path));
    if (item == NULL)
        return false;
    steering->how = "an item out of place";
    bool at_front = predicate->test == NM_TEST_FIRST;
    if (wanted) {
        move_item(item, at_front);
        return true;
    }
    /* A neighbour takes its place, which leaves the order of the rest alone. */
    struct nm_node *list = item->parent;
    if (nm_node_count(list) < 2)
        nm_reshape_lengthen(&steering->reshaper, list);
    size_t index = nm_node_index(item);
    if (at_front ? item->next != NULL : index > 0)
        move_item(at_front ? item->next : nm_node_child(list, index - 1), at_front);
    else if (!at_front)
        move_item(item, true);
    return true;
}

static bool steer_derived(struct nm_steering *steering, struct nm_node *subject, bool wanted)
{
    static const struct {
        enum nm_pin pin;
        int32_t amount;
        const char *how;
    } faults[] = {
        { NM_PIN_DELTA, 1, "one too many" },
        { NM_PIN_DELTA, -1, "one too few" },
        { NM_PIN_VALUE, 0, "zero" },
        { NM_PIN_FLIP, 0, "one bit changed" },
        { NM_PIN_VALUE, -1, "as large as can be" },
        { NM_PIN_DELTA, 100, "far too many" },
        { NM_PIN_DELTA, -4, "a few too few" },
        { NM_PIN_DELTA, 4, "a few too many" },
    };
    struct nm_node *field = subject;
    while (field != NULL && field->type->derived == NULL)
        field = nm_node_walk(subject, field);
    if (field == NULL)
        return false;
    size_t row = steering->variant % NM_COUNT(faults);
    struct nm_arena *arena = steering->reshaper.arena;
    steering->how = faults[row].how;
    if (wanted) {
        nm_node_pin(field, NM_PIN_NONE, 0);
    } else if (faults[row].pin != NM_PIN_VALUE) {
        nm_node_pin(field, faults[row].pin, faults[row].amount);
    } else if (field->type->kind == NM_INTEGER) {
        nm_node_set_number(arena, field,
                           faults[row].amount == 0 ? 0 : nm_type_largest(field->type));
    } else {
        uint8_t *same = NM_NEW(arena, uint8_t, field->bytes.size + 1);
        memset(same, faults[row].amount, field->bytes.size);
        nm_node_set_bytes(arena, field, nm_span_of(same, field->bytes.size));
    }
    return true;
}

static bool steer_test(struct nm_steering *steering, struct nm_node *subject,
                       const struct nm_predicate *predicate, bool wanted)
{
    struct nm_node *field;
    switch (predicate->test) {
    case NM_TEST_AND:
    case NM_TEST_OR:
        return steer_both(steering, subject, predicate, wanted);
    case NM_TEST_NOT:
        return nm_steer(steering, subject, predicate->operands[0], !wanted);
    case NM_TEST_HAS:
        return steer_presence(steering, subject, predicate->path, wanted);
    case NM_TEST_WELLFORMED:
        field = nm_steer_locate(steering, subject, predicate->path);
        return field != NULL && (wanted || spoil_layout(steering, field));
    case NM_TEST_UNIQUE:
        return (wanted ? tell_apart : repeat_item)(steering, subject, predicate->path);
    case NM_TEST_BEFORE:
        return steer_order(steering, subject, predicate, wanted);
    case NM_TEST_FIRST:
    case NM_TEST_LAST:
        return steer_place(steering, subject, predicate, wanted);
    case NM_TEST_DERIVED:
        return steer_derived(steering, subject, wanted);
    case NM_TEST_STATE:
    case NM_TEST_ALLOWED:
    case NM_TEST_SEEN:
    case NM_TEST_AFTER:
    case NM_TEST_REPLIED:
        return nm_steer_history(steering, predicate, wanted);
    default:
        return nm_steer_values(steering, subject, predicate, wanted);
    }
}

static bool is_in_tree(const struct nm_node *root, const struct nm_node *field)
{
    for (const struct nm_node *node = root; node != NULL; node = nm_node_walk(root, node))
        if (node == field)
            return true;
    return false;
}

bool nm_steer(struct nm_steering *steering, struct nm_node *subject,
              const struct nm_predicate *predicate, bool wanted)
{
    /* An earlier edit may have taken the subject away. */
    if (!is_in_tree(steering->step.root, subject))
        return false;
    struct nm_situation situation = nm_steering_situation(steering, subject);
    enum nm_truth truth = nm_predicate_truth(&situation, predicate);
    if (truth == (wanted ? NM_TRUE : NM_FALSE))
        return true;
    bool steered = steer_test(steering, subject, predicate, wanted) ||
                   (steering->hopes && truth == NM_UNDECIDED);
    if (steering->changed_past)
        nm_composer_revise(steering->composer);
    situation = nm_steering_situation(steering, steering->step.root);
    nm_derive(&situation.scope, steering->step.root);
    return steered;
}
