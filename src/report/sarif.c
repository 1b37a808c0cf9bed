/* SARIF 2.1.0. A kind of finding is a SARIF rule, and a finding is a result. */
#include "report/report.h"
#include "report/wording.h"
#include "store/json_text.h"

#include <ctype.h>

static const struct kind {
    const char *id, *level, *text;
} kinds[] = {
    { "crash", "error", "A process of the server was ended by a fault or an abort." },
    { "hang", "error", "The server spun or deadlocked." },
    { "memory", "error", "A sanitizer or Memcheck reported an error in the server." },
    { "accepted", "warning", "The server took a message that it must reject." },
};

static json_t *uri_of(const char *path)
{
    struct nm_buffer uri = { 0 };
    nm_buffer_add_text(&uri, *path == '/' ? "file://" : "");
    for (const char *at = path; *at != '\0'; at++) {
        if (isalnum((uint8_t)*at) || strchr("/-._~", *at) != NULL)
            nm_buffer_add_byte(&uri, (uint8_t)*at);
        else
            nm_buffer_printf(&uri, "%%%02X", (uint8_t)*at);
    }
    json_t *json = json_pack("{ss}", "uri", nm_buffer_text(&uri));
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

static json_t *location_of(const struct nm_finding_frame *frame)
{
    struct nm_buffer text = { 0 };
    nm_finding_frame_text(frame, &text);
    json_t *location = json_pack("{so}", "message", message_of(&text));
    if (*frame->file != '\0')
        json_object_set_new(location, "physicalLocation", place_of(frame->file, frame->line));
    if (*frame->function != '\0')
        json_object_set_new(location, "logicalLocations",
                            json_pack("[{ss ss}]", "name", frame->function, "kind", "function"));
    return location;
}

/* The line of the function that the title ends with, which is the server's own code; failing that,
 * the finding's report, since code scanners want a file for every result. */
static json_t *main_location(const struct nm_overview *overview, const struct nm_finding *finding)
{
    const char *space = strrchr(finding->title, ' ');
    for (size_t i = 0; space != NULL && i < finding->frames.count; i++) {
        const struct nm_finding_frame *frame = &finding->frames.items[i];
        if (*frame->file != '\0' && strcmp(frame->function, space + 1) == 0)
            return location_of(frame);
    }
    char *path = nm_format("%s/findings/%s/report.txt", overview->path, finding->id);
    json_t *location = json_pack("{so}", "physicalLocation", place_of(path, 1));
    free(path);
    return location;
}

static json_t *result_of(const struct nm_overview *overview, const struct nm_overview_finding *item)
{
    const struct nm_finding *finding = &item->finding;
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
            frames, json_pack("{so}", "location", location_of(&finding->frames.items[i])));

    json_t *result = json_pack(
        "{ss ss so s[o] s{ss} sI s{ss sb ss so}}", "ruleId", finding->kind, "level", level,
        "message", message_of(&text), "locations", main_location(overview, finding),
        "partialFingerprints", "nearmissFinding/v1", finding->id, "occurrenceCount",
        (json_int_t)item->hits, "properties", "id", finding->id, "confirmed", finding->confirmed,
        "rule", finding->rule, "conversation", conversation);
    if (finding->frames.count > 0)
        json_object_set_new(result, "stacks", json_pack("[{sO}]", "frames", frames));
    json_decref(frames);
    if (item->ignored)
        json_object_set_new(result, "suppressions", json_pack("[{ss}]", "kind", "external"));
    return result;
}

void nm_report_sarif(const struct nm_overview *overview, struct nm_buffer *out)
{
    json_t *rules = json_array(), *results = json_array();
    for (size_t i = 0; i < NM_COUNT(kinds); i++)
        json_array_append_new(rules, json_pack("{ss s{ss} s{ss}}", "id", kinds[i].id,
                                               "shortDescription", "text", kinds[i].text,
                                               "defaultConfiguration", "level", kinds[i].level));
    for (size_t i = 0; i < overview->findings.count; i++)
        json_array_append_new(results, result_of(overview, &overview->findings.items[i]));
    json_t *driver =
        json_pack("{ss ss so}", "name", "nearmiss", "version", NM_VERSION, "rules", rules);
    nm_json_append(out,
                   json_pack("{ss ss s[{s{so} so}]}", "$schema",
                             "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0",
                             "runs", "tool", "driver", driver, "results", results),
                   JSON_INDENT(2));
}
