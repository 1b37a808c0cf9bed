#include "rules/svcov.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "inputs/learning.h"

#include <stdio.h>

static const struct nm_option_use options[] = {
    { NM_OPT_VIOLATIONS },
    { NM_OPT_TESTS_PER_RULE },
    { NM_OPT_JSON },
    { 0 },
};

struct meter {
    struct nm_judge judge;
    struct nm_svcov svcov;
};

static enum nm_status count_session(void *context, const struct nm_input *input,
                                    struct nm_error *err)
{
    struct meter *meter = context;
    struct nm_session *session;
    NM_TRY(nm_input_session(input, &session, err));
    nm_judge_reset(&meter->judge);
    nm_judge_until(&meter->judge, session, SIZE_MAX);
    nm_svcov_add(&meter->svcov, &meter->judge);
    return NM_OK;
}

static double share(size_t part, const struct nm_svcov *svcov)
{
    return (double)part / (double)svcov->protocol->rule_count;
}

static void print_json(const struct nm_svcov *svcov, struct nm_arena *arena)
{
    json_t *covered = json_array(), *uncovered = json_array();
    for (size_t i = 0; i < svcov->protocol->rule_count; i++) {
        const struct nm_rule *rule = &svcov->protocol->rules[i];
        if (nm_svcov_gap(svcov, rule) == NM_GAP_NONE)
            json_array_append_new(covered, nm_json_text(rule->id));
        else
            json_array_append_new(uncovered,
                                  json_pack("{so so}", "id", nm_json_text(rule->id), "cause",
                                            nm_json_text(nm_svcov_cause(svcov, rule, arena))));
    }
    nm_json_print(json_pack("{sI sI sf sf so so}", "tests", (json_int_t)svcov->tests, "rules",
                            (json_int_t)svcov->protocol->rule_count, "svcov",
                            share(svcov->covered, svcov), "violated", share(svcov->violated, svcov),
                            "covered", covered, "uncovered", uncovered));
}

static void print_text(const struct nm_svcov *svcov, struct nm_arena *arena)
{
    size_t rules = svcov->protocol->rule_count;
    if (svcov->covered < rules)
        puts("Not covered:");
    for (size_t i = 0; i < rules; i++) {
        const struct nm_rule *rule = &svcov->protocol->rules[i];
        if (nm_svcov_gap(svcov, rule) != NM_GAP_NONE)
            printf("    %-30s %s\n", rule->id, nm_svcov_cause(svcov, rule, arena));
    }
    printf("Tests     %llu, of which %llu are valid\n", (unsigned long long)svcov->tests,
           (unsigned long long)svcov->valid_tests);
    printf("SVCov     %5.1f%%  %zu of %zu rules\n", 100 * share(svcov->covered, svcov),
           svcov->covered, rules);
    printf("Violated  %5.1f%%  %zu of %zu rules\n", 100 * share(svcov->violated, svcov),
           svcov->violated, rules);
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    const struct nm_protocol *protocol;
    struct nm_inputs inputs = nm_inputs_from(args, 1);
    NM_TRY(nm_inputs_protocol(&inputs, args->operands.items[0], &protocol, err));
    if (protocol->rule_count == 0)
        return nm_fail(err, NM_BAD_INPUT, "%s has no rules, so there is nothing to cover",
                       args->operands.items[0]);

    struct meter meter;
    nm_judge_init(&meter.judge, protocol);
    nm_svcov_init(&meter.svcov, protocol);
    meter.svcov.most_violations = nm_args_number(args, NM_OPT_VIOLATIONS, 1);
    meter.svcov.least_tests = nm_args_number(args, NM_OPT_TESTS_PER_RULE, 1);
    inputs.parts_cases = true;
    enum nm_status status = nm_inputs_each(&inputs, count_session, &meter, err);
    if (status == NM_OK)
        (nm_args_has(args, NM_OPT_JSON) ? print_json : print_text)(&meter.svcov, args->arena);
    nm_svcov_free(&meter.svcov);
    nm_judge_free(&meter.judge);
    return status;
}

const struct nm_command nm_command_svcov = {
    .name = "svcov",
    .operands = "PROTOCOL INPUT...",
    .summary = "Measure which rules a set of tests breaks one at a time, and say why not the rest.",
    .examples = "nearmiss svcov smtp out/corpus\n"
                "nearmiss svcov ftp -k 2 -j 5 aflnet-out/replayable-queue\n",
    .least_operands = 2,
    .options = { options, nm_param_options, nm_input_options, nm_input_port_option },
    .run = run,
};
