/* One test case for the campaign, and one for each finding. A finding fails its case when it would
 * set the exit status, passes it once it is fixed, and skips it otherwise. */
#include "report/markup.h"
#include "report/report.h"
#include "report/wording.h"

static bool kind_fails(const struct nm_settings *settings, const char *kind)
{
    bool chosen = false, listed = false;
    for (size_t i = 0; i < settings->options.count; i++) {
        if (strcmp(settings->options.items[i].name, "fail-on") == 0) {
            chosen = true;
            listed = listed || strstr(settings->options.items[i].value, kind) != NULL;
        }
    }
    return chosen ? listed : strcmp(kind, "accepted") != 0 && strcmp(kind, "resource") != 0;
}

static bool fails(const struct nm_overview *overview, const struct nm_overview_finding *item)
{
    return nm_finding_stands(&item->finding) && !item->ignored &&
           kind_fails(overview->settings, item->finding.kind);
}

static void add_finding(const struct nm_overview *overview, const struct nm_overview_finding *item,
                        struct nm_buffer *out)
{
    const struct nm_finding *finding = &item->finding;
    struct nm_buffer details = { 0 };
    nm_buffer_printf(&details, "%s\n%s\n\n", nm_finding_standing(item).text, finding->cause);
    for (size_t i = 0; i < finding->conversation.count; i++)
        nm_buffer_printf(&details, "%s\n", finding->conversation.items[i]);
    nm_buffer_add_byte(&details, '\n');
    nm_finding_replay_command(overview, finding, &details);

    nm_markup(out, "    <testcase classname=\"nearmiss.%s\" name=\"%s %s\">\n",
              overview->settings->protocol, finding->id, finding->title);
    if (fails(overview, item))
        nm_markup(out, "      <failure type=\"%s\" message=\"%s\">%s</failure>\n", finding->kind,
                  finding->title, nm_buffer_text(&details));
    else if (!finding->fixed)
        nm_markup(out, "      <skipped message=\"%s: %s\"/>\n      <system-out>%s</system-out>\n",
                  finding->kind, nm_finding_standing(item).text, nm_buffer_text(&details));
    nm_markup(out, "    </testcase>\n");
    nm_buffer_free(&details);
}

void nm_report_junit(const struct nm_overview *overview, struct nm_buffer *out)
{
    const char *protocol = overview->settings->protocol;
    size_t count = overview->findings.count, failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += fails(overview, &overview->findings.items[i]);
    nm_markup(out,
              "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
              "  <testsuite name=\"nearmiss %s\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
              "skipped=\"%zu\" time=\"%f\">\n",
              protocol, count + 1, failures, count - failures - overview->fixed_findings,
              overview->total.seconds);
    nm_markup(out,
              "    <testcase classname=\"nearmiss.%s\" name=\"campaign\" time=\"%f\">\n"
              "      <system-out>%s, %s kept</system-out>\n    </testcase>\n",
              protocol, overview->total.seconds,
              nm_figure_counted(overview->total.tests, "test").text,
              nm_figure_counted(overview->corpus, "case").text);
    for (size_t i = 0; i < count; i++)
        add_finding(overview, &overview->findings.items[i], out);
    nm_markup(out, "  </testsuite>\n</testsuites>\n");
}
