#include "base/text.h"
#include "cli/fuzz_options.h"
#include "cli/fuzz_protocol.h"
#include "cli/outputs.h"
#include "cli/recorded.h"
#include "cli/results.h"
#include "cli/target_options.h"
#include "engine/campaign/stored_findings.h"
#include "store/overview.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

extern const struct nm_command nm_command_fuzz;

/* What one run holds, so that it can be released in one place. */
struct job {
    struct nm_args args;
    const char *out, *operand;
    struct nm_campaign campaign;
    struct nm_protocol *protocol;
    struct nm_suite *suite;
    struct nm_span paths; /* the text of --paths */
    struct nm_words dictionary;
    struct nm_buffer scratch;
    struct nm_overview overview;
    uint64_t tests; /* of this run */
    bool has_reported;
    struct nm_names failing_kinds;
};

static enum nm_status open_existing(struct job *job, struct nm_error *err)
{
    struct nm_args *args = &job->args;
    bool resumes = nm_args_has(args, NM_OPT_RESUME), joins = nm_args_has(args, NM_OPT_JOIN);
    if (resumes && joins)
        return nm_fail(err, NM_BAD_INPUT, "give either --resume or --join, not both");
    bool exists = nm_path_exists(nm_arena_format(args->arena, "%s/campaign.json", job->out));
    if (!resumes && !(joins && (exists || job->operand == NULL)))
        return job->operand != NULL
                   ? NM_OK
                   : nm_fail(err, NM_BAD_INPUT,
                             "name a protocol, a .nm file, or auto\nusage: nearmiss fuzz %s",
                             nm_command_fuzz.operands);
    NM_TRY(nm_store_open(job->out, resumes ? NM_STORE_RESUME : NM_STORE_JOIN, NULL, NM_SPAN(""),
                         &job->campaign.store, err));
    *args = nm_args_with_recorded(args, &nm_command_fuzz, nm_store_settings(job->campaign.store));
    return NM_OK;
}

static enum nm_status load_dictionary(struct job *job, const struct nm_settings *recorded,
                                      struct nm_error *err)
{
    for (size_t i = 0, bad_at; recorded != NULL && i < recorded->words.count; i++) {
        nm_buffer_clear(&job->scratch);
        if (nm_text_unescape(&job->scratch, nm_span_of_text(recorded->words.items[i]), &bad_at))
            nm_words_add(&job->dictionary, nm_buffer_span(&job->scratch));
    }
    struct nm_names paths = nm_args_all(&job->args, NM_OPT_DICTIONARY);
    for (size_t i = 0; i < paths.count; i++)
        NM_TRY(nm_words_load(&job->dictionary, paths.items[i], err));
    job->campaign.dictionary = &job->dictionary;
    return NM_OK;
}

static enum nm_status plan_suite(struct job *job, const struct nm_settings *recorded,
                                 struct nm_error *err)
{
    const char *file = nm_args_text(&job->args, NM_OPT_PATHS);
    if (file != NULL) {
        NM_TRY(nm_paths_read_text(file, job->args.arena, &job->paths, err));
    } else if (recorded != NULL && *recorded->paths != '\0') {
        file = "the --paths that the campaign recorded";
        job->paths = nm_span_of_text(recorded->paths);
    }
    if ((job->campaign.method.parts & NM_PART_SUITE) == 0)
        return NM_OK;
    struct nm_paths *paths = NM_NEW(job->args.arena, struct nm_paths, 1);
    NM_TRY(nm_suite_paths(job->protocol, file, job->paths, job->args.arena, paths, err));
    nm_paths_mark(paths, (enum nm_marking)nm_args_choice(&job->args, NM_OPT_MARKING));
    job->campaign.suite = job->suite = nm_suite_new(job->protocol, paths);
    return NM_OK;
}

static struct nm_settings settings_of(struct job *job, const struct nm_settings *recorded)
{
    struct nm_arena *arena = job->args.arena;
    const struct nm_target_config *target = &job->campaign.server.target;
    const char *executor = nm_args_text(&job->args, NM_OPT_EXECUTOR);
    char *here = NM_NEW(arena, char, PATH_MAX);
    struct nm_settings settings = {
        .protocol = job->protocol->name,
        .operand = job->operand != NULL ? job->operand
                   : recorded           ? recorded->operand
                                        : NULL,
        .method = job->campaign.method.name,
        .is_private = job->protocol->has_stand_ins || (recorded != NULL && recorded->is_private),
        .executor = executor != NULL ? executor : "auto",
        .folder = target->folder != NULL ? target->folder : getcwd(here, PATH_MAX),
        .paths = (const char *)job->paths.bytes,
    };
    for (char *const *word = target->command; word != NULL && *word != NULL; word++)
        NM_ARENA_PUSH(arena, settings.command, *word);
    nm_record_options(&job->args, &settings);
    nm_record_ignored(&job->campaign.ignored, arena, &settings);
    for (size_t i = 0; i < job->dictionary.list.count; i++) {
        nm_buffer_clear(&job->scratch);
        nm_text_escape(&job->scratch, job->dictionary.list.items[i]);
        NM_ARENA_PUSH(arena, settings.words, nm_arena_text(arena, nm_buffer_span(&job->scratch)));
    }
    return settings;
}

static enum nm_status record(struct job *job, const struct nm_settings *recorded,
                             struct nm_error *err)
{
    struct nm_campaign *campaign = &job->campaign;
    struct nm_settings settings = settings_of(job, recorded);
    if (recorded == NULL)
        return nm_store_open(job->out, campaign->joined ? NM_STORE_JOIN : NM_STORE_CREATE,
                             &settings, job->protocol->source, &campaign->store, err);
    if (strcmp(recorded->protocol, settings.protocol) != 0)
        return nm_fail(err, NM_BAD_INPUT, "%s is a campaign on %s, not on %s", job->out,
                       recorded->protocol, settings.protocol);
    return (campaign->joined ? nm_store_join : nm_store_update)(campaign->store, &settings,
                                                                job->protocol->source, err);
}

static enum nm_status prepare(struct job *job, struct nm_error *err)
{
    struct nm_campaign *campaign = &job->campaign;
    const struct nm_args *args = &job->args;
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT,
                       "'%s' is one argument too many; the server's command goes after --",
                       args->operands.items[1]);
    job->operand = args->operands.count > 0 ? args->operands.items[0] : NULL;
    NM_TRY(nm_args_required(args, NM_OPT_OUTPUT, &job->out, err));
    NM_TRY(open_existing(job, err));
    const struct nm_settings *recorded =
        campaign->store ? nm_store_settings(campaign->store) : NULL;
    NM_TRY(nm_target_or_recorded(args, recorded, &campaign->server.target, err));
    NM_TRY(nm_campaign_from_args(args, campaign, err));
    if (recorded != NULL && !nm_args_has(args, NM_OPT_IGNORE))
        campaign->ignored = nm_recorded_ignored(recorded, args->arena);
    NM_TRY(nm_failing_kinds(args, &job->failing_kinds, err));
    NM_TRY(load_dictionary(job, recorded, err));
    NM_TRY(
        nm_campaign_protocol(args, job->operand, campaign->store, campaign, &job->protocol, err));
    job->protocol->over_tls |= campaign->server.tls;
    if (campaign->server.target.from_port != 0)
        job->protocol->from_port = campaign->server.target.from_port;
    /* A client has shown it, and the campaign must record it. */
    if (campaign->server.tls && !nm_args_has(args, NM_OPT_TLS))
        NM_ARENA_PUSH(args->arena, job->args.given, (struct nm_given_option){ NM_OPT_TLS });
    NM_TRY(plan_suite(job, recorded, err));
    const char *samples = nm_args_text(args, NM_OPT_FILTER_SAMPLES);
    if (samples != NULL)
        NM_TRY(nm_output_check_repeated(args, samples,
                                        (const char *const[]){ "valid ", "invalid ", NULL }, err));
    if (samples != NULL && (campaign->filter.samples = fopen(samples, "we")) == NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s: %s", samples, strerror(errno));
    nm_file_note_reads(NULL); /* a campaign reads /proc without end */
    if (recorded != NULL && job->protocol->has_stand_ins)
        nm_store_make_private(campaign->store);
    NM_TRY(record(job, recorded, err));
    return nm_campaign_review_findings(campaign, args->arena, err);
}

static bool has_failing_finding(const struct job *job)
{
    for (size_t i = 0; i < job->overview.findings.count; i++) {
        const struct nm_finding *finding = &job->overview.findings.items[i].finding;
        if (nm_finding_stands(finding) && nm_names_have(&job->failing_kinds, finding->kind) &&
            !nm_names_have(&job->campaign.ignored, finding->id))
            return true;
    }
    return false;
}

/* A campaign that fails midway still gets its summary and its report. */
static enum nm_status fuzz(struct job *job, bool *found, struct nm_error *err)
{
    const struct nm_store *store = job->campaign.store;
    enum nm_status status = nm_campaign_run(&job->campaign, &job->tests, err);
    struct nm_error later, *next = status == NM_OK ? err : &later;
    enum nm_status ending = nm_overview_read(&job->overview, store, next);
    job->has_reported = ending == NM_OK && (status == NM_OK || job->overview.total.tests > 0 ||
                                            job->overview.findings.count > 0);
    if (job->has_reported)
        ending = nm_results_publish(&job->args, store, next);
    *found = has_failing_finding(job);
    if (status == NM_OK && ending == NM_OK && job->tests == 0 && !*found)
        return nm_fail(err, NM_BAD_SERVER, "no test ran, so nothing is known of the server");
    return status != NM_OK ? status : ending;
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    struct job job = { .args = *args };
    enum nm_status status = prepare(&job, err);
    if (status == NM_OK)
        status = fuzz(&job, found, err);
    nm_overview_free(&job.overview);
    if (job.has_reported || job.tests > 0)
        nm_store_close(job.campaign.store);
    else if (job.campaign.store != NULL)
        (job.campaign.joined ? nm_store_abandon : nm_store_abandon_untested)(job.campaign.store);
    if (job.campaign.filter.samples != NULL)
        fclose(job.campaign.filter.samples);
    if (job.suite != NULL)
        nm_suite_free(job.suite);
    nm_protocol_free(job.protocol);
    nm_words_free(&job.dictionary);
    nm_buffer_free(&job.scratch);
    return status;
}

static const struct nm_option_use campaign_options[] = {
    { NM_OPT_OUTPUT },
    { NM_OPT_TIME },
    { NM_OPT_TESTS },
    { NM_OPT_INPUT },
    { NM_OPT_CLIENT },
    { NM_OPT_CLIENT_TIME },
    { NM_OPT_CLIENT_RUNS },
    { NM_OPT_DICTIONARY },
    { NM_OPT_JOBS },
    { NM_OPT_RNG },
    { NM_OPT_RESUME },
    { NM_OPT_JOIN },
    { NM_OPT_IGNORE },
    { NM_OPT_FAIL_ON },
    { NM_OPT_TLS },
    { NM_OPT_ANY_ADDRESS },
    { 0 },
};

static const struct nm_option_use method_options[] = {
    { NM_OPT_METHOD },
    { NM_OPT_EXECUTOR },
    { NM_OPT_FILTER },
    { NM_OPT_FILTER_SAMPLES },
    { NM_OPT_FORCE, "let --filter-samples replace any file, unless it is an input" },
    { NM_OPT_LEVELS },
    { NM_OPT_WITHOUT },
    { NM_OPT_NO_COVER },
    { NM_OPT_SWEEP },
    { NM_OPT_PATHS },
    { NM_OPT_MARKING },
    { NM_OPT_STATE_GROUP },
    { NM_OPT_SEQUENCE_GROUP },
    { 0 },
};

const struct nm_command nm_command_fuzz = {
    .name = "fuzz",
    .operands = "PROTOCOL -o OUT [OPTIONS] -- SERVER [ARG...]",
    .summary = "Run a campaign. PROTOCOL is a built-in name, a .nm file, or auto to learn one from "
               "the sessions given with -i.",
    .examples = "nearmiss fuzz ftp -o out -t 60s --set user=fuzz --set password=fuzz \\\n"
                "    -- proftpd -n -c proftpd.conf\n"
                "nearmiss fuzz auto -i session.pcap -o out -t 10m -j 4 -- ./server\n"
                "nearmiss fuzz smtp -o out --rate 20 --connect 127.0.0.1:2525\n"
                "nearmiss fuzz -o out --resume -t 2h\n",
    .takes_server = true,
    .options = { campaign_options, nm_param_options, nm_message_options, nm_target_options,
                 method_options, nm_input_options, nm_results_options },
    .run = run,
};
