#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/protocol_options.h"
#include "protocol/outline.h"

#include <stdio.h>

static const struct nm_option_use options[] = {
    { NM_OPT_JSON, "print the states, messages and rules as JSON" },
    { NM_OPT_DOT },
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

static void print_json(const struct nm_protocol *protocol)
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
    nm_json_print(json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "protocol",
                            nm_json_text(protocol->name), "params", params, "states", states,
                            "messages", messages, "rules", rules, "reply_rules", reply_rules));
}

static void print_text(const struct nm_protocol *protocol,
                       void (*write)(const struct nm_protocol *, struct nm_buffer *))
{
    struct nm_buffer text = { 0 }, safe = { 0 };
    write(protocol, &text);
    nm_text_printable(&safe, nm_buffer_span(&text));
    fputs(nm_buffer_text(&safe), stdout);
    nm_buffer_free(&text);
    nm_buffer_free(&safe);
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    (void)found;
    if (args->operands.count > 1)
        return nm_fail(err, NM_BAD_INPUT, "describe takes one protocol");
    if (nm_args_has(args, NM_OPT_JSON) && nm_args_has(args, NM_OPT_DOT))
        return nm_fail(err, NM_BAD_INPUT, "give --json or --dot, not both");
    struct nm_protocol *protocol = NULL;
    NM_TRY(nm_protocol_from_args(args->operands.items[0], args, &protocol, err));
    if (nm_args_has(args, NM_OPT_JSON))
        print_json(protocol);
    else
        print_text(protocol, nm_args_has(args, NM_OPT_DOT) ? nm_outline_dot : nm_outline_text);
    nm_protocol_free(protocol);
    return NM_OK;
}

const struct nm_command nm_command_describe = {
    .name = "describe",
    .operands = "PROTOCOL",
    .summary = "validate a description; list its states, messages and rules",
    .examples = "nearmiss describe smtp\n"
                "nearmiss describe mine.nm --dot | dot -Tsvg > states.svg\n",
    .least_operands = 1,
    .options = { options, nm_param_options },
    .run = run,
};
