#include "base/json.h"
#include "base/text.h"
#include "cli/against.h"
#include "cli/command.h"
#include "cli/protocol_options.h"
#include "inputs/rfcs.h"
#include "protocol/outline.h"

#include <stdio.h>

static const struct nm_option_use options[] = {
    { NM_OPT_JSON, "print the states, messages and rules as JSON" },
    { NM_OPT_DOT },
    { NM_OPT_AGAINST },
    { 0 },
};

static json_t *rule_as_json(const struct nm_rule *rule)
{
    json_t *implied_by = json_array();
    for (size_t i = 0; i < rule->implied_by.count; i++)
        json_array_append_new(implied_by, nm_json_text(rule->implied_by.items[i]->id));
    return json_pack("{s:o, s:o, s:o, s:o, s:b, s:b, s:b}", "id", nm_json_text(rule->id), "source",
                     nm_json_text(rule->source), "text", nm_json_text(rule->text), "implied_by",
                     implied_by, "live", rule->live, "must_reject", rule->must_reject, "implicit",
                     rule->origin != NM_RULE_WRITTEN);
}

static json_t *as_json(const struct nm_protocol *protocol)
{
    json_t *states = json_array(), *messages = json_array(), *rules = json_array();
    json_t *params = json_object(), *reply_rules = json_array();
    for (size_t i = 0; i < protocol->state_count; i++)
        json_array_append_new(states, nm_json_text(protocol->states[i].name));
    for (size_t i = 0; i < protocol->message_count; i++)
        json_array_append_new(messages, nm_json_text(protocol->messages[i].name));
    for (size_t i = 0; i < protocol->rule_count; i++)
        json_array_append_new(rules, rule_as_json(&protocol->rules[i]));
    for (size_t i = 0; i < protocol->reply_rules.count; i++)
        json_array_append_new(reply_rules, rule_as_json(&protocol->reply_rules.items[i]));
    for (size_t i = 0; i < protocol->params.count; i++)
        json_object_set_new(params, protocol->params.items[i].name,
                            nm_json_text((const char *)protocol->params.items[i].value.bytes));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "protocol", nm_json_text(protocol->name),
                     "params", params, "states", states, "messages", messages, "rules", rules,
                     "reply_rules", reply_rules);
}

static void print_json(const struct nm_protocol *protocol, const struct nm_rfc *rfcs, size_t count,
                       struct nm_arena *arena)
{
    json_t *result = as_json(protocol), *against = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(against, nm_against_json(protocol, &rfcs[i], arena));
    json_object_set_new(result, "against", against);
    nm_json_print(result);
}

static void print_text(const struct nm_protocol *protocol, const struct nm_rfc *rfcs, size_t count,
                       const struct nm_args *args)
{
    struct nm_buffer text = { 0 }, safe = { 0 };
    for (size_t i = 0; i < count; i++)
        nm_against_text(protocol, &rfcs[i], args->arena, &text);
    if (count == 0)
        (nm_args_has(args, NM_OPT_DOT) ? nm_outline_dot : nm_outline_text)(protocol, &text);
    nm_text_printable(&safe, nm_buffer_span(&text));
    fputs(nm_buffer_text(&safe), stdout);
    nm_buffer_free(&text);
    nm_buffer_free(&safe);
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    struct nm_names against = nm_args_all(args, NM_OPT_AGAINST);
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT, "describe takes one protocol");
    if (nm_args_has(args, NM_OPT_DOT) && (nm_args_has(args, NM_OPT_JSON) || against.count > 0))
        return nm_fail(err, NM_BAD_INPUT, "give --%s or --dot, not both",
                       against.count > 0 ? "against" : "json");
    const struct nm_rfc *rfcs;
    NM_TRY(nm_input_rfcs(against, args->arena, &rfcs, err));
    struct nm_protocol *protocol = NULL;
    NM_TRY(nm_protocol_from_args(args->operands.items[0], args, &protocol, err));
    if (nm_args_has(args, NM_OPT_JSON))
        print_json(protocol, rfcs, against.count, args->arena);
    else
        print_text(protocol, rfcs, against.count, args);
    nm_protocol_free(protocol);
    return NM_OK;
}

const struct nm_command nm_command_describe = {
    .name = "describe",
    .operands = "PROTOCOL",
    .summary = "validate a description; list its states, messages and rules",
    .examples = "nearmiss describe smtp\n"
                "nearmiss describe smtp --against rfc5321.txt\n"
                "nearmiss describe mine.nm --dot | dot -Tsvg > states.svg\n",
    .least_operands = 1,
    .options = { options, nm_param_options },
    .run = run,
};
