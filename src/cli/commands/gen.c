#include "base/json.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/protocol_options.h"
#include "message/case_file.h"
#include "rules/no_witness.h"
#include "rules/witness.h"

#include <stdio.h>

enum { USUAL_WITNESSES = 6 };

static const struct nm_option_use options[] = {
    { NM_OPT_OUTPUT, "the folder for the cases, each named after its rule", "DIR" },
    { NM_OPT_FORCE },
    { NM_OPT_PER_RULE },
    { NM_OPT_RNG },
    { NM_OPT_JSON },
    { 0 },
};

struct generator {
    const struct nm_args *args;
    struct nm_composer composer;
    const char *folder;
    uint64_t wanted, seed;
    size_t cases, covered;
    json_t *uncovered;
};

static enum nm_status write_case(struct generator *generator, const struct nm_witness *witness,
                                 size_t number, struct nm_arena *arena, struct nm_error *err)
{
    const struct nm_rule *rule = witness->rule;
    struct nm_names notes = { 0 };
    struct nm_buffer text = { 0 };
    NM_ARENA_PUSH(arena, notes,
                  nm_arena_format(arena, "message %zu breaks %s (%s): %s", witness->step, rule->id,
                                  rule->source, witness->how));
    nm_case_write(&witness->test, &notes, &text);
    const char *path =
        nm_arena_format(arena, "%s/%s-%zu.case", generator->folder, rule->id, number);
    enum nm_status status = nm_output_check(generator->args, path, err);
    if (status == NM_OK)
        status = nm_file_write(path, nm_buffer_span(&text), err);
    nm_buffer_free(&text);
    return status;
}

static const char *why_uncovered(const struct nm_rule *rule, size_t witnesses)
{
    if (rule->implied_by.count > 0)
        return "implied by other rules";
    return rule->live || witnesses > 0 ? "live: it needs a server" : "no witness was found";
}

static enum nm_status generate_for(struct generator *generator, const struct nm_rule *rule,
                                   struct nm_arena *arena, struct nm_error *err)
{
    struct nm_witnesses witnesses = { 0 };
    size_t written = 0;
    if (!rule->live)
        nm_witnesses_find(&generator->composer, rule, generator->wanted, generator->seed, arena,
                          &witnesses);
    for (size_t i = 0; i < witnesses.count; i++)
        if (nm_witness_make_standalone(&generator->composer, &witnesses.items[i], arena))
            NM_TRY(write_case(generator, &witnesses.items[i], ++written, arena, err));
    generator->cases += written;
    generator->covered += written > 0;
    if (written > 0)
        return NM_OK;
    json_t *gap =
        json_pack("{ss ss}", "id", rule->id, "cause", why_uncovered(rule, witnesses.count));
    if (rule->implied_by.count == 0 && !rule->live && witnesses.count == 0)
        json_object_set_new(gap, "reason",
                            nm_json_text(nm_why_no_witness(&generator->composer, rule, arena)));
    json_array_append_new(generator->uncovered, gap);
    return NM_OK;
}

static void print_result(const struct nm_args *args, const struct generator *generator)
{
    size_t rules = generator->composer.protocol->rule_count;
    if (nm_args_has(args, NM_OPT_JSON)) {
        nm_json_print(json_pack("{sI sI sI sO}", "cases", (json_int_t)generator->cases, "rules",
                                (json_int_t)rules, "covered", (json_int_t)generator->covered,
                                "uncovered", generator->uncovered));
        return;
    }
    printf("Wrote %zu cases, for %zu of %zu rules.\n", generator->cases, generator->covered, rules);
    for (size_t i = 0; i < json_array_size(generator->uncovered); i++) {
        const json_t *gap = json_array_get(generator->uncovered, i);
        const char *reason = json_string_value(json_object_get(gap, "reason"));
        printf("    %-30s %s%s%s\n", json_string_value(json_object_get(gap, "id")),
               json_string_value(json_object_get(gap, "cause")), reason != NULL ? ": " : "",
               reason != NULL ? reason : "");
    }
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    struct generator generator = { .args = args,
                                   .wanted = nm_args_number(args, NM_OPT_PER_RULE, USUAL_WITNESSES),
                                   .seed = nm_args_number(args, NM_OPT_RNG, 0) };
    struct nm_protocol *protocol;
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT, "gen takes one PROTOCOL; name the folder with -o");
    NM_TRY(nm_args_required(args, NM_OPT_OUTPUT, &generator.folder, err));
    NM_TRY(nm_protocol_from_args(args->operands.items[0], args, &protocol, err));

    struct nm_arena arena = { 0 };
    enum nm_status status = nm_folder_make(generator.folder, err);
    nm_composer_init(&generator.composer, protocol);
    generator.uncovered = json_array();
    for (size_t i = 0; status == NM_OK && i < protocol->rule_count; i++) {
        nm_arena_reset(&arena);
        status = generate_for(&generator, &protocol->rules[i], &arena, err);
    }
    if (status == NM_OK)
        print_result(args, &generator);
    json_decref(generator.uncovered);
    nm_composer_free(&generator.composer);
    nm_arena_free(&arena);
    nm_protocol_free(protocol);
    return status;
}

const struct nm_command nm_command_gen = {
    .name = "gen",
    .operands = "PROTOCOL -o DIR",
    .summary = "Write cases that each break exactly one rule. It needs no server.",
    .examples = "nearmiss gen smtp -o cases\n"
                "nearmiss gen ftp -o cases --set user=fuzz --set password=fuzz\n",
    .least_operands = 1,
    .options = { options, nm_param_options, nm_message_options },
    .run = run,
};
