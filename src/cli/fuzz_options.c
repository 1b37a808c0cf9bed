#include "cli/fuzz_options.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "cli/tls_options.h"
#include "triage/symptom.h"

#include <ctype.h>
#include <unistd.h>

enum { MOST_WORKERS = 1024, LARGEST_IGNORE_FILE = 1 << 20 };

/* In the order of enum nm_selector_group. */
#define GROUPS "g3|g2|g1"

const struct nm_option nm_campaign_options[] = {
    { "output", 'o', "OUT", "the campaign's folder; never overwritten" },
    { "time", 't', "TIME", "stop after 90s, 10m, 2h, ...; with no limit, stop at Ctrl-C" },
    { "tests", 0, "N", "stop after N tests" },
    { "input", 'i', "INPUT",
      "starting sessions: a capture, case, raw stream or folder; may repeat" },
    { "client", 0, "'COMMAND'",
      "a real client, run in the sandbox, whose sessions are starting sessions; may repeat" },
    { "client-time", 0, "TIME", "stop a client after this long; 30s by default" },
    { "client-runs", 0, "N",
      "run a client N more times, mutating one message on its way; by default, for 3 seconds" },
    { "dictionary", 'x', "FILE", "an AFL dictionary; may repeat" },
    { "jobs", 'j', "N", "workers, each with its own sandbox; 1 by default" },
    { "rng", 0, "N", "the random seed" },
    { "resume", 0, NULL, "go on with the campaign in OUT; what is not given again is as it was" },
    { "join", 0, NULL, "add workers to the campaign in OUT, from any machine that sees it" },
    { "ignore", 0, "FILE", "ids of known findings, one a line, that do not set the exit status" },
    { "fail-on", 0, "KIND,...",
      "the findings that set exit status 1, among crash, hang, memory and accepted; "
      "by default the first three" },
    NM_TLS_OPTION,
    { "any-address", 0, NULL,
      "with --connect: also mutate addresses that the server may dial, as in FTP's PORT" },
    { 0 },
};

const struct nm_option nm_method_options[] = {
    { "method", 0, NM_METHOD_NAMES, "auto blends the four papers' methods; the others run one" },
    { "executor", 0, "auto|snapshot|fork|reuse|restart",
      "how a test reaches the server; auto takes the fastest that agrees with restart" },
    { "filter", 0, "auto|on|off", "the QRNN filter; auto keeps it while it pays" },
    { "filter-samples", 0, "FILE", "write what the filter is trained on to FILE" },
    { "levels", 0, "LEVEL,...",
      "mutate only at these levels: head, content, sequence, secfuzz, bytes, structure. "
      "With spfuzz, content gives the paper's SPFuzz/C" },
    { "without", 0, "PART,...",
      "switch off levels, or: rules, comparisons, stacking, trimming, yield, shared-state, "
      "code, states" },
    { "paths", 0, "FILE", "for sfsnp: your own test sequences, as for plan" },
    { "marking", 0, NM_MARKING_NAMES, "for sfsnp: which steps are fuzzed" },
    { "state-group", 0, GROUPS, "for satfuzz: select states as this group of the paper's does" },
    { "sequence-group", 0, GROUPS, "for satfuzz: likewise for sequences" },
    { 0 },
};

static enum nm_status read_parts(const struct nm_args *args, const char *option, unsigned *parts,
                                 struct nm_error *err)
{
    struct nm_names names = nm_args_list(args, option);
    for (size_t i = 0; i < names.count; i++) {
        unsigned part;
        if (nm_method_part(names.items[i], strcmp(option, "levels") == 0, &part, err) != NM_OK) {
            nm_error_prefix(err, "--%s", option);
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
    *method = nm_method_at(nm_args_choice(args, "method"));
    unsigned levels = 0, without = 0;
    NM_TRY(read_parts(args, "levels", &levels, err));
    NM_TRY(read_parts(args, "without", &without, err));
    if (levels != 0)
        method->parts = (method->parts & ~(unsigned)NM_PART_LEVELS) | levels;
    method->parts &= ~without;
    if ((method->parts & (NM_PART_LEVELS | NM_PART_SUITE)) == 0)
        return nm_fail(err, NM_BAD_INPUT, "no level of mutation is left on");
    if (nm_args_has(args, "paths") && (method->parts & NM_PART_SUITE) == 0)
        return nm_fail(err, NM_BAD_INPUT, "--paths goes with --method sfsnp");

    const char *filter = nm_args_text(args, "filter");
    if (filter == NULL)
        filter = method->filter;
    campaign->filters = strcmp(filter, "off") != 0;
    campaign->filter.mode = strcmp(filter, "on") == 0 ? NM_FILTER_ON : NM_FILTER_AUTO;
    campaign->states_by = (enum nm_selector_group)nm_args_choice(args, "state-group");
    campaign->sequences_by = (enum nm_selector_group)nm_args_choice(args, "sequence-group");
    return NM_OK;
}

static enum nm_status read_executor(const struct nm_args *args, struct nm_campaign *campaign,
                                    struct nm_error *err)
{
    struct nm_target_config *target = &campaign->server.target;
    unsigned choice = nm_args_choice(args, "executor");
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
    campaign->server.keep_addresses = !nm_args_has(args, "any-address");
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
    struct nm_names paths = nm_args_all(args, "ignore");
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
    uint64_t workers = 1;
    campaign->seed = nm_mix(nm_clock_nanoseconds(), (uint64_t)getpid());
    NM_TRY(nm_args_number(args, "jobs", 1, MOST_WORKERS, &workers, err));
    NM_TRY(nm_args_number(args, "tests", 1, INT64_MAX, &campaign->tests, err));
    NM_TRY(nm_args_number(args, "rng", 0, UINT64_MAX, &campaign->seed, err));
    NM_TRY(nm_args_seconds(args, "time", &campaign->seconds, err));
    campaign->workers = (unsigned)workers;
    campaign->server.seed = campaign->seed;
    nm_tls_from_args(args, &campaign->server);
    campaign->joined = nm_args_has(args, "join");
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
    *out = nm_args_list(args, "fail-on");
    if (!nm_args_has(args, "fail-on"))
        *out = (struct nm_names){ all.items, NM_ACCEPTED };
    for (size_t i = 0; i < out->count; i++)
        if (!nm_names_have(&all, out->items[i]))
            return nm_fail(err, NM_BAD_INPUT,
                           "--fail-on takes crash, hang, memory and accepted, not '%s'",
                           out->items[i]);
    return NM_OK;
}
