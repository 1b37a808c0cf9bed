/* SARIF 2.1.0, as GitHub's code scanning reads it. A kind of finding is a SARIF rule, and a finding
 * is a result. GitHub opens an alert even for a suppressed result, and closes one that is absent,
 * so findings that are ignored or fixed are left out. */
#include "report/report.h"
#include "report/repository.h"
#include "report/wording.h"
#include "store/json_text.h"

#include <ctype.h>

static const struct kind {
    const char *id, *level, *text;
} kinds[] = {
    { "crash", "error", "A signal, a panic or a failure status ended the server." },
    { "hang", "error", "The server spun, deadlocked, or never served again." },
    { "memory", "error", "A memory checker reported an error in the server." },
    { "resource", "warning", "The server lost memory or descriptors, or allocated far too much." },
    { "accepted", "warning",
      "The server took a message that it must reject, or its reply broke a rule." },
};

static const char help[] = "The result's message gives a command that shows the fault again. To "
                           "accept a finding as known, put its id in the --ignore file.";

static json_t *uri_of(const char *path)
{
    struct nm_buffer uri = { 0 };
    for (const char *at = path; *at != '\0'; at++) {
        if (isalnum((uint8_t)*at) || strchr("/-._~", *at) != NULL)
            nm_buffer_add_byte(&uri, (uint8_t)*at);
        else
            nm_buffer_printf(&uri, "%%%02X", (uint8_t)*at);
    }
    json_t *json = json_pack("{ss ss}", "uri", nm_buffer_text(&uri), "uriBaseId", "%SRCROOT%");
    nm_buffer_free(&uri);
    return json;
}

/* In a message, braces mark arguments and "[text](target)" is a link. Releases the text. */
static json_t *message_of(struct nm_buffer *text)
{
    struct nm_buffer literal = { 0 };
    for (const char *at = nm_buffer_text(text); *at != '\0'; at++) {
        nm_buffer_add_run(&literal, (uint8_t)*at, *at == '{' || *at == '}' ? 2 : 1);
        nm_buffer_add_text(&literal, at[0] == ']' && at[1] == '(' ? " " : "");
    }
    json_t *json = json_pack("{so}", "text", nm_json_text(nm_buffer_text(&literal)));
    nm_buffer_free(&literal);
    nm_buffer_free(text);
    return json;
}

static json_t *place_of(const char *path, uint64_t line)
{
    return json_pack("{so s{sI}}", "artifactLocation", uri_of(path), "region", "startLine",
                     (json_int_t)NM_MAX(line, 1));
}

static json_t *location_of(const struct nm_finding_frame *frame, struct nm_arena *arena)
{
    struct nm_buffer text = { 0 };
    nm_finding_frame_text(frame, &text);
    json_t *location = json_pack("{so}", "message", message_of(&text));
    const char *path = *frame->file != '\0' ? nm_repository_path(frame->file, arena) : NULL;
    if (path != NULL)
        json_object_set_new(location, "physicalLocation", place_of(path, frame->line));
    if (*frame->function != '\0')
        json_object_set_new(location, "logicalLocations",
                            json_pack("[{ss ss}]", "name", frame->function, "kind", "function"));
    return location;
}

/* The innermost line in the repository, from the function that the title names outwards. Failing
 * that, the finding's report, since code scanners want a file for every result. */
static json_t *main_location(const struct nm_overview *overview, const struct nm_finding *finding,
                             struct nm_arena *arena)
{
    bool is_own = false;
    for (size_t i = 0; i < finding->frames.count; i++) {
        const struct nm_finding_frame *frame = &finding->frames.items[i];
        const char *words = nm_arena_format(arena, " in %s", frame->function);
        const char *named = *frame->function != '\0' ? strstr(finding->title, words) : NULL;
        is_own = is_own || (named != NULL && strchr(" :,", named[strlen(words)]) != NULL);
        if (is_own && *frame->file != '\0' && nm_repository_path(frame->file, arena) != NULL)
            return location_of(frame, arena);
    }
    const char *report =
        nm_arena_format(arena, "%s/findings/%s/report.txt", overview->path, finding->id);
    const char *path = nm_repository_path(report, arena);
    if (path == NULL)
        path = nm_arena_format(arena, "%s/findings/%s/report.txt", nm_path_name(overview->path),
                               finding->id);
    return json_pack("{so}", "physicalLocation", place_of(path, 1));
}

static json_t *result_of(const struct nm_overview *overview, const struct nm_overview_finding *item)
{
    const struct nm_finding *finding = &item->finding;
    struct nm_arena arena = { 0 };
    const char *level = "note";
    for (size_t i = 0; i < NM_COUNT(kinds); i++)
        if (finding->confirmed && strcmp(kinds[i].id, finding->kind) == 0)
            level = kinds[i].level;
    struct nm_buffer text = { 0 };
    nm_buffer_printf(&text, "%s (%s). To see it again: ", finding->title,
                     nm_finding_standing(item).text);
    nm_finding_replay_command(overview, finding, &text);
    json_t *conversation = json_array(), *frames = json_array();
    for (size_t i = 0; i < finding->conversation.count; i++)
        json_array_append_new(conversation, json_string(finding->conversation.items[i]));
    for (size_t i = 0; i < finding->frames.count; i++)
        json_array_append_new(
            frames, json_pack("{so}", "location", location_of(&finding->frames.items[i], &arena)));

    json_t *result = json_pack(
        "{ss ss so s[o] s{ss ss} sI s{ss sb ss so}}", "ruleId", finding->kind, "level", level,
        "message", message_of(&text), "locations", main_location(overview, finding, &arena),
        "partialFingerprints", "primaryLocationLineHash", finding->id, "nearmissFinding/v1",
        finding->id, "occurrenceCount", (json_int_t)item->hits, "properties", "id", finding->id,
        "confirmed", finding->confirmed, "rule", finding->rule, "conversation", conversation);
    if (finding->frames.count > 0)
        json_object_set_new(result, "stacks", json_pack("[{sO}]", "frames", frames));
    json_decref(frames);
    nm_arena_free(&arena);
    return result;
}

void nm_report_sarif(const struct nm_overview *overview, struct nm_buffer *out)
{
    json_t *rules = json_array(), *results = json_array();
    for (size_t i = 0; i < NM_COUNT(kinds); i++)
        json_array_append_new(rules,
                              json_pack("{ss s{ss} s{ss} s{ss} s{ss}}", "id", kinds[i].id,
                                        "shortDescription", "text", kinds[i].text,
                                        "fullDescription", "text", kinds[i].text, "help", "text",
                                        help, "defaultConfiguration", "level", kinds[i].level));
    for (size_t i = 0; i < overview->findings.count; i++) {
        const struct nm_overview_finding *item = &overview->findings.items[i];
        if (!item->ignored && !item->finding.fixed)
            json_array_append_new(results, result_of(overview, item));
    }
    json_t *driver =
        json_pack("{ss ss so}", "name", "nearmiss", "version", NM_VERSION, "rules", rules);
    nm_json_append(out,
                   json_pack("{ss ss s[{s{so} so}]}", "$schema",
                             "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0",
                             "runs", "tool", "driver", driver, "results", results),
                   JSON_INDENT(2));
}
