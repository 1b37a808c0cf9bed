#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "inputs/learning.h"
#include "rules/judge.h"

#include <stdio.h>

enum { SHOWN_BYTES = 72 };

static const struct nm_option_use options[] = {
    { NM_OPT_ALL },
    { NM_OPT_JSON, "print a line of JSON for each message" },
    { 0 },
};

struct checker {
    struct nm_judge judge;
    bool json, all;
    bool only_splits; /* a learned description's rules are guesses, so they judge nobody */
    size_t sessions, messages, violating, blocked, wrong_replies;
    struct nm_buffer text;
};

/* One client message, and what the rules say of it. */
struct verdict {
    const struct nm_input *input;
    const struct nm_event *message;
    size_t index;
    struct nm_rule_list violated, blocked;
    struct nm_wrong_replies replies;
};

static json_t *rule_ids(const struct nm_rule_list *rules)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < rules->count; i++)
        json_array_append_new(ids, nm_json_text(rules->items[i]->id));
    return ids;
}

static void print_json(const struct verdict *verdict)
{
    json_t *by_replies = json_array();
    for (size_t i = 0; i < verdict->replies.count; i++)
        json_array_append_new(by_replies, nm_json_text(verdict->replies.items[i].rule->id));
    nm_json_print(json_pack(
        "{so sI sI so so so so so}", "input", nm_json_text(verdict->input->path), "session",
        (json_int_t)verdict->input->session, "index", (json_int_t)verdict->index, "type",
        nm_json_text(verdict->message->message->name), "hex", nm_json_hex(verdict->message->wire),
        "violated", rule_ids(&verdict->violated), "blocked", rule_ids(&verdict->blocked),
        "reply_violated", by_replies));
}

static void add_quoted(struct nm_buffer *lines, const struct nm_event *event)
{
    struct nm_span bytes = event->root->bytes;
    nm_buffer_add_byte(lines, '"');
    nm_text_escape(lines, nm_span_slice(bytes, 0, SHOWN_BYTES));
    nm_buffer_add_byte(lines, '"');
    if (bytes.size > SHOWN_BYTES)
        nm_buffer_printf(lines, "... (%zu bytes)", bytes.size);
}

static void print_text(struct checker *checker, const struct verdict *verdict)
{
    struct nm_buffer lines = { 0 };
    nm_buffer_printf(&lines, "%s: session %zu, message %zu, %s: ", verdict->input->path,
                     verdict->input->session, verdict->index, verdict->message->message->name);
    add_quoted(&lines, verdict->message);
    for (size_t i = 0; i < verdict->violated.count; i++) {
        const struct nm_rule *rule = verdict->violated.items[i];
        nm_buffer_printf(&lines, "\n    breaks %s (%s): %s", rule->id, rule->source, rule->text);
    }
    for (size_t i = 0; i < verdict->replies.count; i++) {
        const struct nm_rule *rule = verdict->replies.items[i].rule;
        nm_buffer_add_text(&lines, "\n    its reply ");
        add_quoted(&lines, verdict->replies.items[i].reply);
        nm_buffer_printf(&lines, "\n    breaks %s (%s): %s", rule->id, rule->source, rule->text);
    }
    for (size_t i = 0; i < verdict->blocked.count; i++)
        nm_buffer_printf(&lines, "%s %s", i == 0 ? "\n    not judged:" : ",",
                         verdict->blocked.items[i]->id);
    nm_buffer_clear(&checker->text);
    nm_text_printable(&checker->text, nm_buffer_span(&lines));
    puts(nm_buffer_text(&checker->text));
    nm_buffer_free(&lines);
}

/* It takes a pass of its own, since a later reply can take a verdict back. */
static struct nm_wrong_replies find_wrong_replies(struct checker *checker,
                                                  const struct nm_session *session)
{
    nm_judge_reset(&checker->judge);
    if (checker->judge.protocol->reply_rules.count > 0)
        nm_judge_until(&checker->judge, session, SIZE_MAX);
    return *nm_judge_wrong_replies(&checker->judge);
}

static enum nm_status check_session(void *context, const struct nm_input *input,
                                    struct nm_error *err)
{
    struct checker *checker = context;
    struct nm_session *session;
    NM_TRY(nm_input_session(input, &session, err));
    struct nm_wrong_replies wrong = find_wrong_replies(checker, session);
    nm_judge_reset(&checker->judge);
    checker->sessions++;
    checker->wrong_replies += wrong.count;
    struct verdict verdict = { .input = input };
    for (size_t i = 0; i < session->events.count; i++) {
        verdict.message = session->events.items[i];
        if (!checker->only_splits)
            nm_judge_next(&checker->judge, session);
        if (verdict.message->from != NM_CLIENT)
            continue;
        verdict.violated = checker->judge.just_violated;
        verdict.blocked = checker->judge.just_blocked;
        verdict.replies.count = 0;
        for (size_t at = 0; at < wrong.count; at++)
            if (wrong.items[at].request == verdict.message)
                verdict.replies.items[verdict.replies.count++] = wrong.items[at];
        checker->messages++;
        checker->violating += verdict.violated.count > 0;
        checker->blocked += verdict.blocked.count > 0;
        if (checker->json)
            print_json(&verdict);
        else if (checker->all || checker->only_splits ||
                 verdict.violated.count + verdict.replies.count > 0)
            print_text(checker, &verdict);
        verdict.index++;
    }
    return NM_OK;
}

static void print_totals(const struct checker *checker)
{
    printf("Sessions: %zu. Messages: %zu.", checker->sessions, checker->messages);
    if (!checker->only_splits)
        printf(" Messages that break a rule: %zu.", checker->violating);
    if (checker->wrong_replies > 0)
        printf(" Rules that a reply breaks: %zu.", checker->wrong_replies);
    if (checker->blocked > 0)
        printf(" With rules that could not be judged: %zu%s.", checker->blocked,
               checker->all ? "" : " (--all lists them)");
    putchar('\n');
}

static enum nm_status run(const struct nm_args *args, bool *found, struct nm_error *err)
{
    const struct nm_protocol *protocol;
    struct nm_inputs inputs = nm_inputs_from(args, 1);
    struct checker checker = { .json = nm_args_has(args, NM_OPT_JSON),
                               .all = nm_args_has(args, NM_OPT_ALL),
                               .only_splits = strcmp(args->operands.items[0], "auto") == 0 };
    inputs.both_transports = checker.only_splits;
    NM_TRY(nm_inputs_protocol(&inputs, args->operands.items[0], &protocol, err));
    nm_judge_init(&checker.judge, protocol);
    inputs.parts_cases = true;
    enum nm_status status = nm_inputs_each(&inputs, check_session, &checker, err);
    if (status == NM_OK && !checker.json)
        print_totals(&checker);
    *found = checker.violating + checker.wrong_replies > 0;
    nm_judge_free(&checker.judge);
    nm_buffer_free(&checker.text);
    return status;
}

const struct nm_command nm_command_check = {
    .name = "check",
    .operands = "PROTOCOL INPUT...",
    .summary = "Say which rules each of a client's messages, and its reply, breaks.",
    .examples = "nearmiss check smtp session.pcap\n"
                "nearmiss check ftp --json aflnet-out/replayable-queue\n",
    .least_operands = 2,
    .options = { options, nm_param_options, nm_input_options, nm_input_port_option },
    .run = run,
};
