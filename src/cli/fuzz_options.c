#include "cli/fuzz_options.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "cli/target_options.h"
#include "triage/symptom.h"

#include <ctype.h>
#include <unistd.h>

enum { LARGEST_IGNORE_FILE = 1 << 20 };

static enum nm_status read_parts(const struct nm_args *args, enum nm_option_id option,
                                 unsigned *parts, struct nm_error *err)
{
    struct nm_names names = nm_args_list(args, option);
    for (size_t i = 0; i < names.count; i++) {
        unsigned part;
        if (nm_method_part(names.items[i], option == NM_OPT_LEVELS, &part, err) != NM_OK) {
            nm_error_prefix(err, "--%s", nm_options[option].name);
            return NM_BAD_INPUT;
        }
        *parts |= part;
    }
    return NM_OK;
}

static enum nm_status read_method(const struct nm_args *args, struct nm_campaign *campaign,
                                  struct nm_error *err)
{
    struct nm_method *method = &campaign->method;
    *method = nm_method_at(nm_args_choice(args, NM_OPT_METHOD));
    unsigned levels = 0, without = 0;
    NM_TRY(read_parts(args, NM_OPT_LEVELS, &levels, err));
    NM_TRY(read_parts(args, NM_OPT_WITHOUT, &without, err));
    if (levels != 0)
        method->parts = (method->parts & ~(unsigned)NM_PART_LEVELS) | levels;
    method->parts &= ~without;
    /* Unless it is asked for, the sweep goes with the level that it works on. */
    if (nm_args_has(args, NM_OPT_SWEEP) && nm_args_choice(args, NM_OPT_SWEEP) == 0)
        method->parts |= NM_PART_SWEEP;
    else if (nm_args_has(args, NM_OPT_SWEEP) || (method->parts & 1U << NM_LEVEL_CONTENT) == 0)
        method->parts &= ~(unsigned)NM_PART_SWEEP;
    if ((method->parts & (NM_PART_LEVELS | NM_PART_SUITE)) == 0)
        return nm_fail(err, NM_BAD_INPUT, "no level of mutation is left on");
    if (nm_args_has(args, NM_OPT_PATHS) && (method->parts & NM_PART_SUITE) == 0)
        return nm_fail(err, NM_BAD_INPUT, "--paths goes with --method sfsnp");

    const char *filter = nm_args_text(args, NM_OPT_FILTER);
    if (filter == NULL)
        filter = method->filter;
    campaign->filters = strcmp(filter, "off") != 0;
    campaign->filter.mode = strcmp(filter, "on") == 0      ? NM_FILTER_ON
                            : strcmp(filter, "paper") == 0 ? NM_FILTER_PAPER
                                                           : NM_FILTER_AUTO;
    campaign->states_by = (enum nm_selector_group)nm_args_choice(args, NM_OPT_STATE_GROUP);
    campaign->sequences_by = (enum nm_selector_group)nm_args_choice(args, NM_OPT_SEQUENCE_GROUP);
    return NM_OK;
}

static enum nm_status read_executor(const struct nm_args *args, struct nm_campaign *campaign,
                                    struct nm_error *err)
{
    struct nm_target_config *target = &campaign->server.target;
    unsigned choice = nm_args_choice(args, NM_OPT_EXECUTOR);
    if (target->executor != NM_EXECUTOR_CONNECT) {
        campaign->chooses_executor = choice == 0;
        if (choice > 0)
            target->executor = (enum nm_executor_kind)(choice - 1);
        if (target->no_sandbox && campaign->workers > 1)
            return nm_fail(err, NM_BAD_INPUT,
                           "-j needs the sandbox, which gives each worker its own ports");
        return NM_OK;
    }
    if (choice > 0)
        return nm_fail(err, NM_BAD_INPUT,
                       "--executor needs a server that nearmiss starts, not --connect");
    if (campaign->workers > 1)
        return nm_fail(err, NM_BAD_INPUT,
                       "-j cannot go with --connect: a failure could not be tied to its case");
    campaign->server.keep_addresses = !nm_args_has(args, NM_OPT_ANY_ADDRESS);
    return NM_OK;
}

/* An id is a line's first word. What follows it, and a line that starts with #, is a comment. */
static enum nm_status read_ignored(const char *path, struct nm_span text, struct nm_arena *arena,
                                   struct nm_names *ids, struct nm_error *err)
{
    struct nm_cursor lines = nm_cursor_over(nm_span_skip_bom(text));
    size_t number = 1;
    for (struct nm_span line, word; nm_cursor_saved_line(&lines, &line); number++) {
        struct nm_cursor words =
            nm_cursor_over(nm_span_slice(line, 0, nm_span_find(line, NM_SPAN("#"))));
        if (!nm_cursor_word(&words, &word))
            continue;
        char *id = (char *)nm_arena_text(arena, word);
        for (size_t i = 0; i < word.size; i++) {
            if (!isxdigit((uint8_t)id[i]))
                return nm_fail(
                    err, NM_BAD_INPUT,
                    "%s:%zu: expected a finding's id, as its folder is named, in a UTF-8 file",
                    path, number);
            id[i] = (char)tolower((uint8_t)id[i]);
        }
        NM_ARENA_PUSH(arena, *ids, id);
    }
    return NM_OK;
}

static enum nm_status load_ignored(const struct nm_args *args, struct nm_names *ids,
                                   struct nm_error *err)
{
    struct nm_names paths = nm_args_all(args, NM_OPT_IGNORE);
    struct nm_buffer text = { 0 };
    enum nm_status status = NM_OK;
    for (size_t i = 0; i < paths.count && status == NM_OK; i++) {
        nm_buffer_clear(&text);
        status = nm_file_read(paths.items[i], LARGEST_IGNORE_FILE, &text, err);
        if (status == NM_OK)
            status = read_ignored(paths.items[i], nm_buffer_span(&text), args->arena, ids, err);
    }
    nm_buffer_free(&text);
    return status;
}

enum nm_status nm_campaign_from_args(const struct nm_args *args, struct nm_campaign *campaign,
                                     struct nm_error *err)
{
    campaign->workers = (unsigned)nm_args_number(args, NM_OPT_JOBS, 1);
    campaign->tests = nm_args_number(args, NM_OPT_TESTS, 0);
    campaign->seconds = nm_args_amount(args, NM_OPT_TIME, 0);
    campaign->seed =
        nm_args_number(args, NM_OPT_RNG, nm_mix(nm_clock_nanoseconds(), (uint64_t)getpid()));
    campaign->server.seed = campaign->seed;
    nm_tls_from_args(args, &campaign->server);
    campaign->joined = nm_args_has(args, NM_OPT_JOIN);
    NM_TRY(read_method(args, campaign, err));
    NM_TRY(read_executor(args, campaign, err));
    return load_ignored(args, &campaign->ignored, err);
}

enum nm_status nm_failing_kinds(const struct nm_args *args, struct nm_names *out,
                                struct nm_error *err)
{
    struct nm_names all = { 0 };
    for (enum nm_finding_kind kind = 0; kind < NM_FINDING_KINDS; kind++)
        NM_ARENA_PUSH(args->arena, all, nm_finding_kind_name(kind));
    *out = nm_args_list(args, NM_OPT_FAIL_ON);
    if (!nm_args_has(args, NM_OPT_FAIL_ON))
        *out = (struct nm_names){ all.items, NM_ACCEPTED };
    for (size_t i = 0; i < out->count; i++)
        if (!nm_names_have(&all, out->items[i]))
            return nm_fail(err, NM_BAD_INPUT,
                           "--fail-on takes crash, hang, memory, resource and accepted, not '%s'",
                           out->items[i]);
    return NM_OK;
}
