#include "base/log.h"
#include "cli/command.h"
#include "cli/cover_results.h"
#include "cli/input_options.h"
#include "cli/outputs.h"
#include "cli/recorded.h"
#include "cli/target_options.h"
#include "cover/meter/spaces.h"
#include "inputs/learning.h"
#include "inputs/stored_protocol.h"
#include "play/player.h"
#include "store/layout.h"

extern const struct nm_command nm_command_cover;

static const struct nm_option_use options[] = {
    { NM_OPT_LCOV },
    { NM_OPT_GROWTH },
    { NM_OPT_FORCE },
    { NM_OPT_COVER_EXECUTOR },
    { NM_OPT_PROGRAM },
    { NM_OPT_TLS },
    { NM_OPT_JSON, "print the figures as JSON" },
    { 0 },
};

struct measurement {
    const struct nm_args *args;
    struct nm_player_config config;
    struct nm_probe probe;
    struct nm_meter *meter;
    struct nm_player *player;
    size_t sessions, faults;
    struct nm_buffer growth;
};

/* A wrapper script hides which program is the server, so start it once just to look. */
static enum nm_status meter_serving_program(struct measurement *work, struct nm_error *err)
{
    struct nm_player *player;
    struct nm_answer greeting;
    NM_TRY(nm_player_open(&work->config, &player, err));
    struct nm_target *target = nm_player_target(player);
    enum nm_status status = nm_target_begin(target, &greeting, err);
    if (status == NM_OK) {
        const char *program =
            nm_arena_format(work->args->arena, "/proc/%d/exe", nm_target_server_pid(target));
        status = nm_path_exists(program)
                     ? nm_meter_new(program, work->config.target.cover_libraries, &work->meter, err)
                     : nm_fail(err, NM_BAD_SERVER,
                               "cannot tell which program is the server; name it with --program");
    }
    nm_player_close(player);
    return status;
}

static void prepare_gcov(struct measurement *work)
{
    struct nm_target_config *target = &work->config.target;
    enum nm_gcov gcov = nm_meter_gcov(work->meter);
    target->gentle_stop = gcov != NM_GCOV_NONE;
    if (gcov == NM_GCOV_STRIPPED)
        nm_warn("this gcov build is stripped, so only processes that call exit write their counts");
    if (gcov != NM_GCOV_NONE && target->shares.count == 0 && !target->no_sandbox)
        nm_note("this is a gcov build: to keep its counts, --share the folder of its objects");
}

static enum nm_status start(struct measurement *work, struct nm_error *err)
{
    const char *program = nm_args_text(work->args, NM_OPT_PROGRAM);
    NM_TRY(program != NULL
               ? nm_meter_new(program, work->config.target.cover_libraries, &work->meter, err)
               : meter_serving_program(work, err));
    prepare_gcov(work);
    work->probe = (struct nm_probe){ .context = work->meter,
                                     .on_exec = nm_meter_on_exec,
                                     .on_trap = nm_meter_on_trap,
                                     .on_signal = nm_meter_on_signal };
    work->config.target.probe = &work->probe;
    return nm_player_open(&work->config, &work->player, err);
}

static void note_growth(struct measurement *work, const struct nm_input *input)
{
    json_t *figures = nm_cover_totals_json(work->meter);
    json_object_set_new(figures, "input", nm_json_text(input->path));
    json_object_set_new(figures, "session", json_integer((json_int_t)input->session));
    char *line = json_dumps(figures, 0);
    if (line != NULL)
        nm_buffer_printf(&work->growth, "%s\n", line);
    free(line);
    json_decref(figures);
}

static enum nm_status play(void *context, const struct nm_input *input, struct nm_error *err)
{
    struct measurement *work = context;
    struct nm_case *test;
    struct nm_run run;
    NM_TRY(nm_input_case(input, input->arena, &test, err));
    if (work->player == NULL)
        NM_TRY(start(work, err));
    NM_TRY(nm_player_play(work->player, test, NULL, &run, err));
    work->sessions++;
    if (run.result.outcome != NM_OUTCOME_FINISHED && work->faults++ == 0)
        nm_warn("%s made the server fail; what ran until then is counted", input->path);
    if (nm_args_has(work->args, NM_OPT_GROWTH))
        note_growth(work, input);
    return nm_meter_check(work->meter, err);
}

static bool has_met_library(const struct nm_meter *meter, const char *name)
{
    for (size_t i = 0; i < nm_meter_tally_count(meter); i++)
        if (nm_library_is_named(nm_meter_tally(meter, i)->path, name))
            return true;
    return false;
}

static enum nm_status check_measured(const struct measurement *work, struct nm_error *err)
{
    if (work->sessions == 0)
        return nm_fail(err, NM_BAD_INPUT, "the inputs hold no session");
    if (nm_meter_tally_count(work->meter) == 0)
        return nm_fail(err, NM_BAD_INPUT, "the server's command never ran the program to measure");
    struct nm_names libraries = work->config.target.cover_libraries;
    for (size_t i = 0; i < libraries.count; i++)
        if (!has_met_library(work->meter, libraries.items[i]))
            return nm_fail(err, NM_BAD_INPUT,
                           "--cover-library %s: the server loaded no library of that name",
                           libraries.items[i]);
    if (work->faults > 1)
        nm_warn("%zu sessions in all made the server fail", work->faults);
    return NM_OK;
}

static enum nm_status check_outputs(const struct nm_args *args, struct nm_error *err)
{
    static const char *const lcov[] = { "TN:", NULL }, *const growth[] = { "{\"functions\"", NULL };
    if (nm_args_has(args, NM_OPT_LCOV))
        NM_TRY(nm_output_check_repeated(args, nm_args_text(args, NM_OPT_LCOV), lcov, err));
    if (nm_args_has(args, NM_OPT_GROWTH))
        NM_TRY(nm_output_check_repeated(args, nm_args_text(args, NM_OPT_GROWTH), growth, err));
    return NM_OK;
}

static enum nm_status publish(const struct measurement *work, struct nm_error *err)
{
    const struct nm_args *args = work->args;
    NM_TRY(check_measured(work, err));
    NM_TRY(check_outputs(args, err)); /* again, now that every input is known */
    if (nm_args_has(args, NM_OPT_JSON))
        nm_cover_print_json(work->meter, work->sessions, args->arena);
    else
        nm_cover_print_text(work->meter, work->sessions, args->arena);
    if (nm_args_has(args, NM_OPT_GROWTH))
        NM_TRY(
            nm_file_write(nm_args_text(args, NM_OPT_GROWTH), nm_buffer_span(&work->growth), err));
    if (nm_args_has(args, NM_OPT_LCOV))
        NM_TRY(nm_cover_write_lcov(work->meter, nm_args_text(args, NM_OPT_LCOV), err));
    return NM_OK;
}

/* `settings` are the campaign's, or NULL. With no protocol among the inputs, it is the first
 * operand.
 */
static enum nm_status measure(const struct nm_args *args, struct nm_inputs inputs,
                              const struct nm_settings *settings, struct nm_error *err)
{
    static const enum nm_executor_kind executors[] = { NM_EXECUTOR_REUSE, NM_EXECUTOR_RESTART };
    struct measurement work = { .args = args };
    if (nm_args_has(args, NM_OPT_CONNECT))
        return nm_fail(err, NM_BAD_INPUT,
                       "cover has to start the server itself: end with -- SERVER [ARG...]");
    nm_tls_from_args(args, &work.config);
    NM_TRY(nm_target_or_recorded(args, settings, &work.config.target, err));
    work.config.target.executor = executors[nm_args_choice(args, NM_OPT_COVER_EXECUTOR)];
    work.config.protocol = inputs.protocol;
    if (inputs.protocol == NULL)
        NM_TRY(nm_inputs_protocol(&inputs, args->operands.items[0], &work.config.protocol, err));
    NM_TRY(check_outputs(args, err));

    enum nm_status status = nm_inputs_each(&inputs, play, &work, err);
    nm_player_close(work.player);
    if (status == NM_OK)
        status = publish(&work, err);
    nm_meter_free(work.meter);
    nm_buffer_free(&work.growth);
    return status;
}

static enum nm_status measure_campaign(const struct nm_args *given, const struct nm_store *store,
                                       struct nm_error *err)
{
    const struct nm_settings *settings = nm_store_settings(store);
    struct nm_args args = nm_args_with_recorded(given, &nm_command_cover, settings);
    struct nm_inputs inputs = nm_inputs_from(&args, args.operands.count);
    const char *path = args.operands.items[0];
    NM_ARENA_PUSH(args.arena, inputs.paths,
                  nm_file_identity(path) == nm_file_identity(nm_store_path(store))
                      ? nm_arena_format(args.arena, "%s/" NM_CORPUS, path)
                      : path);
    struct nm_protocol *protocol;
    NM_TRY(nm_stored_protocol(store, inputs.compiling, &protocol, err));
    inputs.protocol = protocol;
    enum nm_status status = measure(&args, inputs, settings, err);
    nm_protocol_free(protocol);
    return status;
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    if (args->operands.count > 1)
        return measure(args, nm_inputs_from(args, 1), NULL, err);
    const char *folder = nm_store_locate(args->operands.items[0], args->arena);
    if (folder == NULL)
        return nm_fail(err, NM_BAD_INPUT, "%s is no campaign; give OUT, or PROTOCOL and INPUT...",
                       args->operands.items[0]);
    struct nm_store *store;
    NM_TRY(nm_store_open(folder, NM_STORE_READ, NULL, NM_SPAN(""), &store, err));
    enum nm_status status = measure_campaign(args, store, err);
    nm_store_close(store);
    return status;
}

const struct nm_command nm_command_cover = {
    .name = "cover",
    .operands = "OUT | PROTOCOL INPUT...",
    .summary = "Measure the functions, blocks and edges that the inputs reach in a server, with "
               "no rebuild. A campaign brings its own cases, protocol and server.",
    .examples = "nearmiss cover out\n"
                "nearmiss cover ftp out/corpus -- proftpd -n -c proftpd.conf\n"
                "nearmiss cover tls out/corpus --cover-library libssl -- ./server\n"
                "nearmiss cover smtp session.pcap --lcov lines.info -- ./server\n",
    .least_operands = 1,
    .takes_server = true,
    .options = { options, nm_param_options, nm_input_options, nm_target_options },
    .run = run,
};
