#include "plan/paths.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/rng.h"

/* Every case replays its path, and every path repeats its prefix. This balances the two. */
enum { MOST_NEW_STEPS = 10 };

enum { MAX_FILE_SIZE = 4 << 20 };

uint64_t nm_path_step_key(const struct nm_path_step *step)
{
    return nm_mix(nm_mix(nm_mix(0, step->from), step->message), step->to);
}

struct cover {
    const struct nm_test_path *transitions;
    size_t state_count;
    size_t *first_out, *next_out; /* each state's transitions, as a linked list */
    bool *taken;
    size_t *depths;          /* by state, the fewest steps from the start */
    size_t *came_by, *queue; /* for a search, by state */
    struct nm_arena *arena;
};

static bool is_dead_end(const struct cover *cover, size_t state)
{
    return cover->first_out[state] == NM_NOT_FOUND;
}

/* In rising order of preference, so that one visit to a state takes the most transitions. */
enum heading { NOWHERE, ENDS, LEADS_BACK, LEADS_ON, LOOPS };

static enum heading heading_of(const struct cover *cover, size_t way)
{
    if (way == NM_NOT_FOUND)
        return NOWHERE;
    const struct nm_path_step *step = &cover->transitions->items[way];
    if (step->to == step->from)
        return LOOPS;
    if (is_dead_end(cover, step->to))
        return ENDS;
    return cover->depths[step->to] > cover->depths[step->from] ? LEADS_ON : LEADS_BACK;
}

static size_t new_way_out(const struct cover *cover, size_t state)
{
    size_t best = NM_NOT_FOUND;
    for (size_t way = cover->first_out[state]; way != NM_NOT_FOUND; way = cover->next_out[way])
        if (!cover->taken[way] && heading_of(cover, way) > heading_of(cover, best))
            best = way;
    return best;
}

static size_t suffix(const struct cover *cover, size_t state)
{
    size_t way = cover->first_out[state];
    while (way != NM_NOT_FOUND && heading_of(cover, way) != LEADS_ON)
        way = cover->next_out[way];
    return way;
}

static void measure_depths(struct cover *cover, size_t start)
{
    size_t queued = 0;
    cover->queue[queued++] = start;
    for (size_t seen = 0; seen < queued; seen++) {
        size_t state = cover->queue[seen];
        for (size_t way = cover->first_out[state]; way != NM_NOT_FOUND;
             way = cover->next_out[way]) {
            size_t to = cover->transitions->items[way].to;
            if (to != start && cover->depths[to] == 0) {
                cover->depths[to] = cover->depths[state] + 1;
                cover->queue[queued++] = to;
            }
        }
    }
}

static bool has_new_way_out(const struct cover *cover, size_t state)
{
    return new_way_out(cover, state) != NM_NOT_FOUND;
}

static size_t take(struct cover *cover, struct nm_test_path *path, size_t way)
{
    NM_ARENA_PUSH(cover->arena, *path, cover->transitions->items[way]);
    cover->taken[way] = true;
    return cover->transitions->items[way].to;
}

/* Extends the path by the shortest way to a wanted state, and returns it, or NM_NOT_FOUND. */
static size_t walk_to(struct cover *cover, struct nm_test_path *path, size_t from,
                      bool (*wanted)(const struct cover *, size_t))
{
    size_t queued = 0, seen = 0;
    for (size_t state = 0; state < cover->state_count; state++)
        cover->came_by[state] = NM_NOT_FOUND;
    for (cover->queue[queued++] = from; !wanted(cover, cover->queue[seen]);) {
        size_t way = cover->first_out[cover->queue[seen]];
        for (; way != NM_NOT_FOUND; way = cover->next_out[way]) {
            size_t to = cover->transitions->items[way].to;
            if (to != from && cover->came_by[to] == NM_NOT_FOUND) {
                cover->came_by[to] = way;
                cover->queue[queued++] = to;
            }
        }
        if (++seen == queued)
            return NM_NOT_FOUND;
    }
    size_t goal = cover->queue[seen], length = 0;
    for (size_t at = goal; at != from; at = cover->transitions->items[cover->came_by[at]].from)
        cover->queue[length++] = cover->came_by[at];
    while (length > 0)
        take(cover, path, cover->queue[--length]);
    return goal;
}

static bool add_path(struct cover *cover, struct nm_paths *paths, size_t start)
{
    struct nm_test_path path = { 0 };
    size_t state = walk_to(cover, &path, start, has_new_way_out);
    if (state == NM_NOT_FOUND)
        return false;
    /* A server often acts on a message only later, as on a sender once the mail is in. So what a
     * new transition has begun is carried through. */
    bool has_begun = false;
    for (size_t added = 0;; added++) {
        size_t way = added < MOST_NEW_STEPS ? new_way_out(cover, state) : NM_NOT_FOUND;
        if (has_begun && heading_of(cover, way) < LEADS_ON && suffix(cover, state) != NM_NOT_FOUND)
            way = suffix(cover, state);
        if (way == NM_NOT_FOUND)
            break;
        if (heading_of(cover, way) != LOOPS)
            has_begun = heading_of(cover, way) == LEADS_ON;
        state = take(cover, &path, way);
    }
    walk_to(cover, &path, state, is_dead_end);
    NM_ARENA_PUSH(cover->arena, paths->all, path);
    return true;
}

void nm_paths_cover(struct nm_paths *paths, const struct nm_test_path *transitions, size_t start,
                    struct nm_arena *arena)
{
    size_t states = paths->states.count;
    struct cover cover = { .transitions = transitions,
                           .state_count = states,
                           .first_out = NM_NEW(arena, size_t, states),
                           .next_out = NM_NEW(arena, size_t, transitions->count),
                           .taken = NM_NEW(arena, bool, transitions->count),
                           .depths = NM_NEW(arena, size_t, states),
                           .came_by = NM_NEW(arena, size_t, states),
                           .queue = NM_NEW(arena, size_t, states),
                           .arena = arena };
    for (size_t state = 0; state < states; state++)
        cover.first_out[state] = NM_NOT_FOUND;
    for (size_t way = transitions->count; way-- > 0;) {
        cover.next_out[way] = cover.first_out[transitions->items[way].from];
        cover.first_out[transitions->items[way].from] = way;
    }
    measure_depths(&cover, start);
    while (add_path(&cover, paths, start))
        continue;
}

/* A list of names, and each one's index plus one by its hash. */
struct name_index {
    struct nm_names *names;
    struct nm_map places;
};

static struct name_index index_names(struct nm_names *names)
{
    struct name_index index = { .names = names };
    for (size_t i = 0; i < names->count; i++)
        *nm_map_at(&index.places, nm_span_hash(nm_span_of_text(names->items[i]), 0)) = i + 1;
    return index;
}

static size_t intern(struct name_index *index, struct nm_span name, struct nm_arena *arena)
{
    uint64_t *place = nm_map_at(&index->places, nm_span_hash(name, 0));
    if (*place == 0) {
        NM_ARENA_PUSH(arena, *index->names, nm_arena_text(arena, name));
        *place = index->names->count;
    }
    return *place - 1;
}

/* False when the line does not end in a state after at least one message. */
static bool parse_path(struct nm_span line, struct name_index *states, struct name_index *messages,
                       struct nm_arena *arena, struct nm_test_path *path)
{
    struct nm_cursor words = nm_cursor_over(line);
    struct nm_span state, message;
    if (!nm_cursor_word(&words, &state))
        return true;
    size_t from = intern(states, state, arena);
    while (nm_cursor_word(&words, &message)) {
        if (!nm_cursor_word(&words, &state))
            return false;
        struct nm_path_step step = { .from = from,
                                     .message = intern(messages, message, arena),
                                     .to = intern(states, state, arena) };
        NM_ARENA_PUSH(arena, *path, step);
        from = step.to;
    }
    return path->count > 0;
}

enum nm_status nm_paths_parse(struct nm_paths *paths, const char *file, struct nm_span text,
                              struct nm_arena *arena, struct nm_error *err)
{
    if (nm_span_find(text, NM_SPAN("\0")) != NM_NOT_FOUND)
        return nm_fail(err, NM_BAD_INPUT, "%s: it holds a zero byte; save it as UTF-8 text", file);
    if (nm_span_find(text, NM_SPAN("\n")) == NM_NOT_FOUND &&
        nm_span_find(nm_span_trim(text), NM_SPAN("\r")) != NM_NOT_FOUND)
        return nm_fail(err, NM_BAD_INPUT, "%s: its lines end in CR alone; use LF or CRLF", file);
    struct name_index states = index_names(&paths->states);
    struct name_index messages = index_names(&paths->messages);
    struct nm_cursor lines = nm_cursor_over(nm_span_skip_bom(text));
    struct nm_span line;
    size_t number = 0;
    bool fine = true;
    while (fine && nm_cursor_saved_line(&lines, &line)) {
        struct nm_test_path path = { .line = ++number };
        struct nm_span words = nm_span_slice(line, 0, nm_span_find(line, NM_SPAN("#")));
        fine = parse_path(words, &states, &messages, arena, &path);
        if (fine && path.count > 0)
            NM_ARENA_PUSH(arena, paths->all, path);
    }
    nm_map_free(&states.places);
    nm_map_free(&messages.places);
    if (!fine)
        return nm_fail(err, NM_BAD_INPUT,
                       "%s:%zu: a path is one line of single words that starts and ends with a "
                       "state, as in \"s0 helo s1 mail s2\"",
                       file, number);
    if (paths->all.count == 0)
        return nm_fail(err, NM_BAD_INPUT, "%s: there is no path in it", file);
    return NM_OK;
}

enum nm_status nm_paths_read_text(const char *file, struct nm_arena *arena, struct nm_span *out,
                                  struct nm_error *err)
{
    struct nm_buffer text = { 0 };
    enum nm_status status = nm_file_read(file, MAX_FILE_SIZE, &text, err);
    *out = nm_arena_copy(arena, nm_buffer_span(&text));
    nm_buffer_free(&text);
    return status;
}
