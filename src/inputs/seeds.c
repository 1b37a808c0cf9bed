#include "inputs/seeds.h"

#include "base/log.h"
#include "base/map.h"
#include "base/rng.h"
#include "inputs/inputs.h"
#include "message/case_file.h"

/* The opening takes the first sessions, and after those only such as are unlike them. */
enum { FIRST_SESSIONS = 200, MOST_SESSIONS = 400, MOST_STEPS = 256 };

struct seed_reader {
    struct nm_arena *arena;
    struct nm_seeds *seeds;
    bool lacks_secret;
    struct nm_error lack;
    struct nm_map turns; /* which type of message has followed which */
    struct nm_buffer text;
};

static bool has_new_turn(struct nm_map *turns, const struct nm_case *test)
{
    bool is_new = false;
    for (size_t i = 0; i < test->steps.count; i++) {
        size_t before = i > 0 ? test->steps.items[i - 1].message->index + 1 : 0;
        is_new |= nm_map_add(turns, nm_mix(before, test->steps.items[i].message->index));
    }
    return is_new;
}

/* A long session opens with its start, and is a spare as a whole. */
static void place_seed(struct seed_reader *reader, const char *name, const struct nm_case *test)
{
    struct nm_seeds *seeds = reader->seeds;
    struct nm_case start = *test;
    start.steps.count = NM_MIN(start.steps.count, MOST_STEPS);
    size_t room = has_new_turn(&reader->turns, &start) ? MOST_SESSIONS : FIRST_SESSIONS;
    bool opens = seeds->count < room;
    if (opens)
        NM_ARENA_PUSH(reader->arena, *seeds,
                      (struct nm_seed){ name, nm_case_copy(reader->arena, &start) });
    if (opens && start.steps.count == test->steps.count)
        return;
    nm_buffer_clear(&reader->text);
    nm_case_write(test, NULL, &reader->text);
    NM_ARENA_PUSH(reader->arena, seeds->spares,
                  (struct nm_spare_seed){
                      name, nm_arena_copy(reader->arena, nm_buffer_span(&reader->text)) });
}

static enum nm_status add_seed(void *context, const struct nm_input *input, struct nm_error *err)
{
    struct seed_reader *reader = context;
    bool overlaps = input->recording != NULL && input->recording->others.count > 0;
    const char *name =
        overlaps ? nm_arena_format(reader->arena, "%s, with its connections together,", input->path)
        : input->session_count > 1
            ? nm_arena_format(reader->arena, "%s, session %zu,", input->path, input->session + 1)
            : nm_arena_format(reader->arena, "%s", input->path);
    struct nm_case_header header;
    if (input->recording == NULL &&
        nm_case_read_header(input->arena, input->path, input->case_text, &header, err) == NM_OK &&
        nm_case_check_secrets(&header, input->protocol, input->path, &reader->lack) != NM_OK) {
        reader->lacks_secret = true; /* no fault of this file, so it is not passed over */
        return NM_OK;
    }
    struct nm_case *test;
    if (nm_input_case(input, input->arena, &test, err) != NM_OK) {
        nm_warn("%s; it is left out", err->text);
    } else if (test->steps.count == 0) {
        nm_warn("%s holds no message from a client; it is left out", name);
    } else {
        place_seed(reader, name, test);
    }
    return NM_OK;
}

enum nm_status nm_seeds_read(const struct nm_inputs *inputs, struct nm_seeds *out,
                             struct nm_error *err)
{
    struct seed_reader reader = { inputs->arena, out };
    struct nm_inputs together = *inputs;
    together.adds_overlaps = true;
    enum nm_status status =
        inputs->paths.count > 0 ? nm_inputs_each(&together, add_seed, &reader, err) : NM_OK;
    nm_map_free(&reader.turns);
    nm_buffer_free(&reader.text);
    NM_TRY(status);
    return reader.lacks_secret ? nm_fail(err, NM_BAD_INPUT, "%s", reader.lack.text) : NM_OK;
}
