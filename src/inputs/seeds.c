#include "inputs/seeds.h"

#include "base/log.h"
#include "inputs/inputs.h"
#include "message/case_file.h"

struct seed_reader {
    struct nm_arena *arena;
    struct nm_seeds *seeds;
    bool lacks_secret;
    struct nm_error lack;
};

static enum nm_status add_seed(void *context, const struct nm_input *input, struct nm_error *err)
{
    struct seed_reader *reader = context;
    struct nm_seed seed = { 0 };
    bool overlaps = input->recording != NULL && input->recording->others.count > 0;
    seed.name =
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
    if (nm_input_case(input, reader->arena, &test, err) != NM_OK) {
        nm_warn("%s; it is left out", err->text);
    } else if (test->steps.count == 0) {
        nm_warn("%s holds no message from a client; it is left out", seed.name);
    } else {
        seed.test = *test;
        NM_ARENA_PUSH(reader->arena, *reader->seeds, seed);
    }
    return NM_OK;
}

enum nm_status nm_seeds_read(const struct nm_inputs *inputs, struct nm_seeds *out,
                             struct nm_error *err)
{
    struct seed_reader reader = { inputs->arena, out };
    struct nm_inputs together = *inputs;
    together.adds_overlaps = true;
    if (inputs->paths.count > 0)
        NM_TRY(nm_inputs_each(&together, add_seed, &reader, err));
    return reader.lacks_secret ? nm_fail(err, NM_BAD_INPUT, "%s", reader.lack.text) : NM_OK;
}
