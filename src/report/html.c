#include "message/tree_view.h"
#include "report/advice.h"
#include "report/blockers.h"
#include "report/chart.h"
#include "report/diagram.h"
#include "report/markup.h"
#include "report/report.h"
#include "report/wording.h"

enum { MOST_ROWS = 2000, MOST_OPEN_FINDINGS = 3 };

struct page {
    const struct nm_overview *overview;
    const struct nm_stats *total;
    struct nm_buffer *out;
    struct nm_buffer scratch;
    struct nm_arena arena;
};

/* Gives what has been put in the scratch buffer, and empties it. */
static const char *take_scratch(struct page *page)
{
    const char *text = nm_arena_text(&page->arena, nm_buffer_span(&page->scratch));
    nm_buffer_clear(&page->scratch);
    return text;
}

/* The headings end with NULL. One that starts with '#' is over numbers. */
static void open_table(struct page *page, const char *const *headings)
{
    nm_markup(page->out, "<div class='table'><table><tr>");
    for (; *headings != NULL; headings++)
        nm_markup(page->out, "<th class='%s'>%s</th>", **headings == '#' ? "n" : "",
                  *headings + (**headings == '#'));
    nm_markup(page->out, "</tr>\n");
}
#define OPEN_TABLE(page, ...) open_table((page), (const char *const[]){ __VA_ARGS__, NULL })

static void add_count_cell(struct page *page, uint64_t count)
{
    nm_markup(page->out, "<td class='n'>%s</td>", nm_figure_count(count).text);
}

static void close_table(struct page *page, size_t rows)
{
    nm_markup(page->out, "</table></div>\n");
    if (rows > MOST_ROWS)
        nm_markup(page->out, "<p class='soft'>%zu more are not shown.</p>\n", rows - MOST_ROWS);
}

static void add_tile(struct page *page, const char *label, struct nm_figure value, const char *note)
{
    nm_markup(page->out, "<div><small>%s</small><b>%s</b><small>%s</small></div>\n", label,
              value.text, note);
}

static void add_tiles(struct page *page)
{
    const struct nm_overview *overview = page->overview;
    const struct nm_stats *total = page->total;
    struct nm_arena *arena = &page->arena;
    nm_markup(page->out, "<div class='tiles'>\n");
    add_tile(page, "Findings", nm_figure_count(overview->findings.count - overview->fixed_findings),
             overview->fixed_findings == 0
                 ? nm_arena_format(arena, "%zu confirmed", overview->standing_findings)
                 : nm_arena_format(arena, "%zu confirmed; %zu more fixed",
                                   overview->standing_findings, overview->fixed_findings));
    add_tile(page, "Tests", nm_figure_count(total->tests),
             nm_arena_format(arena, "%s a second, %s rejected",
                             nm_figure_rate(overview->tests_per_second).text,
                             nm_figure_share(overview->invalid_rate).text));
    if (nm_coverage_unit(overview) != NULL)
        add_tile(page, "Coverage", nm_figure_count(overview->now.coverage),
                 nm_arena_format(arena, "of %s %s", nm_figure_count(total->coverage.total).text,
                                 nm_coverage_unit(overview)));
    if (total->rules.count > 0)
        add_tile(page, "SVCov", nm_figure_part(overview->now.rules_covered, total->rules.count),
                 "rules broken alone");
    add_tile(page, "Reply states", nm_figure_count(total->classes.count),
             nm_figure_counted(total->transitions.count, "transition").text);
    add_tile(page, "Corpus", nm_figure_count(overview->corpus),
             nm_arena_format(arena, "stability %s", nm_figure_stability(overview).text));
    nm_markup(page->out, "</div>\n");
}

static void add_conversation(struct page *page, const struct nm_names *lines)
{
    nm_markup(page->out, "<h3>Conversation</h3><pre>");
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i];
        nm_markup(page->out, "<span class='%s'>%s</span>\n",
                  *line == '>'   ? "sent"
                  : *line == '<' ? "received"
                                 : "soft",
                  line);
    }
    nm_markup(page->out, "</pre>\n");
}

static void add_fields(struct page *page, const struct nm_names *lines)
{
    /* Bytes that are no text say little as a conversation. */
    bool is_binary = false;
    for (size_t i = 0; i < lines->count; i++)
        is_binary |= strstr(lines->items[i], " x\"") != NULL;
    nm_markup(page->out, "<details%s><summary>What was sent, field by field</summary><pre>",
              is_binary ? " open" : "");
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i];
        nm_markup(page->out, "<span class='%s'>%s</span>\n",
                  strstr(line, NM_TREE_MARK) != NULL ? "bad"
                  : *line == '>'                     ? "sent"
                                                     : "",
                  line);
    }
    nm_markup(page->out, "</pre></details>\n");
}

static void add_finding(struct page *page, const struct nm_overview_finding *item, bool open)
{
    static const char *const files[] = { "report.txt", "case", "session.pcap", "repro.py" };
    const struct nm_finding *finding = &item->finding;
    bool serious =
        nm_finding_stands(finding) && !item->ignored && strcmp(finding->kind, "accepted") != 0;
    nm_markup(page->out, "<details class='finding%s' id='finding-%s'%s><summary>",
              serious ? " serious" : "", finding->id, open ? " open" : "");
    nm_markup(page->out, "<span class='kind %s'>%s</span> <b>%s</b>", serious ? "bad" : "warning",
              finding->kind, finding->title);
    nm_markup(page->out, "<small><code>%s</code> %s</small></summary>\n", finding->id,
              nm_finding_standing(item).text);
    if (*finding->rule != '\0')
        nm_markup(page->out, "<p>It breaks the rule <a href='#rule-%s'>%s</a>.</p>\n",
                  finding->rule, finding->rule);
    if (finding->conversation.count > 0)
        add_conversation(page, &finding->conversation);
    if (finding->fields.count > 0)
        add_fields(page, &finding->fields);
    if (*finding->cause != '\0')
        nm_markup(page->out, "<h3>Cause</h3><pre>%s</pre>\n", finding->cause);
    for (size_t i = 0; i < finding->frames.count; i++) {
        nm_buffer_printf(&page->scratch, "#%zu ", i);
        nm_finding_frame_text(&finding->frames.items[i], &page->scratch);
        nm_buffer_add_byte(&page->scratch, '\n');
    }
    if (finding->frames.count > 0)
        nm_markup(page->out, "<h3>Stack</h3><pre>%s</pre>\n", take_scratch(page));
    nm_markup(page->out, "<h3>Reproduce it, from the campaign folder</h3>");
    nm_markup(page->out, "<pre>nearmiss replay findings/%s/case</pre><nav>", finding->id);
    for (size_t i = 0; i < NM_COUNT(files); i++)
        nm_markup(page->out, "<a href='findings/%s/%s'>%s</a>", finding->id, files[i], files[i]);
    nm_markup(page->out, "</nav></details>\n");
}

static void add_findings(struct page *page)
{
    size_t count = page->overview->findings.count;
    if (count == 0)
        nm_markup(page->out, "<p>None, in %s.</p>\n",
                  nm_figure_counted(page->total->tests, "test").text);
    for (size_t i = 0; i < count; i++)
        add_finding(page, &page->overview->findings.items[i], count <= MOST_OPEN_FINDINGS);
    const struct nm_names *baseline = &page->total->baseline_reports;
    if (baseline->count == 0)
        return;
    nm_markup(page->out,
              "<details><summary>%s, of Memcheck or of leaks, that valid sessions cause "
              "too</summary><pre>",
              nm_figure_counted(baseline->count, "report").text);
    for (size_t i = 0; i < baseline->count; i++)
        nm_markup(page->out, "%s\n", baseline->items[i]);
    nm_markup(page->out, "</pre></details>\n");
}

static void add_advice(struct page *page)
{
    struct nm_names advice = nm_advice(page->overview, &page->arena);
    nm_markup(page->out, "<ul>\n");
    for (size_t i = 0; i < page->total->warnings.count; i++)
        nm_markup(page->out, "<li class='warning'>Warning: %s</li>\n",
                  page->total->warnings.items[i]);
    for (size_t i = 0; i < advice.count; i++)
        nm_markup(page->out, "<li>%s</li>\n", advice.items[i]);
    nm_markup(page->out, "</ul>\n");
}

static void add_blocker(struct page *page, const struct nm_blocker_stats *blocker)
{
    nm_blocker_place_text(blocker, &page->scratch);
    nm_markup(page->out, "<tr><td class='wide'><code>%s</code>", take_scratch(page));
    for (size_t i = 0; i < blocker->mentions.count; i++)
        nm_buffer_printf(&page->scratch, "%s\"%s\"", i == 0 ? "" : ", ",
                         blocker->mentions.items[i]);
    if (blocker->mentions.count > 0)
        nm_markup(page->out, "<br><small>Behind it: %s</small>", take_scratch(page));
    nm_markup(page->out, "</td>");
    add_count_cell(page, blocker->behind);
    nm_blocker_wish_text(blocker, &page->scratch);
    nm_markup(page->out, "<td class='wide'>%s</td><td>%s</td><td>%s</td></tr>\n",
              take_scratch(page),
              !blocker->was_probed ? "unknown"
              : blocker->moves     ? "yes"
                                   : "no",
              blocker->message);
}

static void add_blockers(struct page *page)
{
    size_t count = NM_MIN(page->total->blockers.count, NM_LISTED_BLOCKERS);
    if (count == 0) {
        nm_markup(page->out, "<p>No blocker is known.</p>\n");
        return;
    }
    nm_markup(page->out, "<p class='soft'>A blocker is a branch that has gone only one way. Each "
                         "unreached block counts behind one of them. What no input moves is most "
                         "likely a setting.</p>\n");
    OPEN_TABLE(page, "Blocker", "#Blocks behind", "It wants", "Input moves it", "Reached by");
    for (size_t i = 0; i < count; i++)
        add_blocker(page, &page->total->blockers.items[i]);
    close_table(page, 0);
}

#define SAMPLED(member) offsetof(struct nm_stats_point, member)

static void add_covered_files(struct page *page)
{
    const struct nm_coverage_stats *coverage = &page->total->coverage;
    if (coverage->files.count == 0)
        return;
    OPEN_TABLE(page, "Program or library", "#Covered", "#Total");
    for (size_t i = 0; i < coverage->files.count; i++) {
        const struct nm_covered_file *file = &coverage->files.items[i];
        nm_markup(page->out, "<tr><td>%s</td>", nm_path_name(file->path));
        add_count_cell(page, nm_bitmap_count(file->reached));
        add_count_cell(page, file->total);
        nm_markup(page->out, "</tr>\n");
    }
    close_table(page, 0);
}

static void add_charts(struct page *page)
{
    const char *unit = nm_coverage_unit(page->overview);
    const struct nm_chart charts[] = {
        { "Coverage",
          { { unit, SAMPLED(coverage) } },
          "valid sessions",
          page->total->coverage.from_valid_sessions },
        { "SVCov",
          { { page->total->rules.count > 0 ? "broken alone" : NULL, SAMPLED(rules_covered) },
            { "broken at all", SAMPLED(rules_violated) } },
          "all rules",
          page->total->rules.count },
        { "States", { { "kinds of reply", SAMPLED(states) } } },
        { "Tests", { { "run so far", SAMPLED(tests) } } },
    };
    nm_markup(page->out, "<div class='figures'>\n");
    for (size_t i = 0; i < NM_COUNT(charts); i++)
        if (charts[i].lines[0].name != NULL)
            nm_chart_draw(&charts[i], page->overview, page->out);
    nm_markup(page->out, "</div>\n");
    add_covered_files(page);
}

static void add_transition_table(struct page *page, const char *title,
                                 const struct nm_transition_stats *transitions, size_t count)
{
    if (count == 0)
        return;
    nm_markup(page->out, "<details><summary>%s (%zu)</summary>", title, count);
    OPEN_TABLE(page, "From", "Message", "To", "#Hits");
    for (size_t i = 0; i < NM_MIN(count, MOST_ROWS); i++) {
        nm_markup(page->out, "<tr><td>%s</td><td>%s</td><td>%s</td>", transitions[i].from,
                  transitions[i].message, transitions[i].to);
        add_count_cell(page, transitions[i].hits);
        nm_markup(page->out, "</tr>\n");
    }
    close_table(page, count);
    nm_markup(page->out, "</details>\n");
}

static void add_class_table(struct page *page)
{
    size_t count = page->total->classes.count;
    nm_markup(page->out, "<details><summary>Every kind of reply (%zu)</summary>", count);
    OPEN_TABLE(page, "Class", "Example", "#Hits");
    for (size_t i = 0; i < NM_MIN(count, MOST_ROWS); i++) {
        const struct nm_class_stats *class = &page->total->classes.items[i];
        nm_markup(page->out, "<tr><td>%s</td><td class='wide'><code>%s</code></td>", class->name,
                  class->example);
        add_count_cell(page, class->hits);
        nm_markup(page->out, "</tr>\n");
    }
    close_table(page, count);
    nm_markup(page->out, "</details>\n");
}

static void add_machines(struct page *page)
{
    const struct nm_stats *total = page->total;
    struct nm_state_stats *classes =
        NM_NEW(&page->arena, struct nm_state_stats, total->classes.count);
    for (size_t i = 0; i < total->classes.count; i++)
        classes[i] = (struct nm_state_stats){ .name = total->classes.items[i].name,
                                              .reached = true,
                                              .hits = total->classes.items[i].hits };
    nm_markup(page->out, "<p class='soft'>A box is a state, with its hits and its ways out; +2 "
                         "stands for two more messages that take the same way. A state in red "
                         "was reached by no valid session.</p>\n<div class='figures'>\n");
    if (total->states.count > 0)
        nm_diagram_draw("As described", total->states.items, total->states.count,
                        total->steps.items, total->steps.count, page->out);
    if (total->classes.count > 0)
        nm_diagram_draw("As the server replied", classes, total->classes.count,
                        total->transitions.items, total->transitions.count, page->out);
    nm_markup(page->out, "</div>\n");
    for (size_t i = 0; i < total->states.count; i++) {
        const struct nm_state_stats *state = &total->states.items[i];
        if (!state->reached && *state->refusal != '\0')
            nm_markup(page->out, "<p>The way to <b>%s</b> was barred by <code>%s</code></p>\n",
                      state->name, state->refusal);
    }
    add_class_table(page);
    add_transition_table(page, "Every described transition", total->steps.items,
                         total->steps.count);
    add_transition_table(page, "Every transition between replies", total->transitions.items,
                         total->transitions.count);
}

static void add_rule(struct page *page, const struct nm_rule_stats *rule)
{
    nm_markup(page->out, "<tr class='%s' id='rule-%s'><td class='wide'><code>%s</code> ",
              rule->covered > 0 ? "covered" : "gap", rule->id, rule->id);
    nm_markup(page->out, "<span class='soft'>%s</span><br>%s", rule->source, rule->text);
    if (rule->covered == 0)
        nm_markup(page->out, "<div class='cause'>Not covered: %s</div>",
                  *rule->cause != '\0' ? rule->cause : "not reached yet");
    nm_markup(page->out, "</td>");
    add_count_cell(page, rule->covered);
    add_count_cell(page, rule->violated);
    nm_markup(page->out, "</tr>\n");
}

static void add_rules(struct page *page)
{
    const struct nm_rule_stats *rules = page->total->rules.items;
    size_t count = page->total->rules.count;
    if (count == 0) {
        nm_markup(page->out, "<p>The description has no rules.</p>\n");
        return;
    }
    nm_markup(page->out,
              "<p class='soft'>A rule is covered once the server has received a test "
              "that breaks it and no other. The gaps come first.</p>\n"
              "<input type='checkbox' id='gaps'> <label for='gaps'>Only the gaps</label>");
    OPEN_TABLE(page, "Rule", "#Alone", "#At all");
    for (size_t i = 0; i < count; i++)
        if (rules[i].covered == 0)
            add_rule(page, &rules[i]);
    for (size_t i = 0; i < count; i++)
        if (rules[i].covered > 0)
            add_rule(page, &rules[i]);
    close_table(page, 0);
}

static double yield_of(const struct nm_strategy_stats *strategy)
{
    return 1000 * (double)strategy->kept / (double)NM_MAX(strategy->tests, 1);
}

static void add_strategies(struct page *page)
{
    const struct nm_strategy_stats *strategies = page->total->strategies.items;
    double cost = 0;
    for (size_t i = 0; i < page->total->strategies.count; i++)
        cost += (double)strategies[i].cost;
    OPEN_TABLE(page, "Strategy", "#Tests", "#Kept", "#Kept in 1,000", "#Findings", "Share of cost");
    for (size_t i = 0; i < page->total->strategies.count; i++) {
        double share = (double)strategies[i].cost / NM_MAX(cost, 1);
        nm_markup(page->out, "<tr><td>%s</td>", strategies[i].name);
        add_count_cell(page, strategies[i].tests);
        add_count_cell(page, strategies[i].kept);
        nm_markup(page->out, "<td class='n'>%f</td>", yield_of(&strategies[i]));
        add_count_cell(page, strategies[i].findings);
        nm_markup(page->out, "<td><meter max='100' value='%f' title='%s'></meter></td></tr>\n",
                  100 * share, nm_figure_share(share).text);
    }
    close_table(page, 0);
}

static void add_workers(struct page *page)
{
    const struct nm_stats *total = page->total;
    nm_markup(page->out, "<p>Executor: <b>%s</b>%s%s</p>\n", total->executor,
              *total->executor_reason != '\0' ? ", " : "", total->executor_reason);
    nm_markup(page->out, "<p>The server received %s. The filter dropped %s.</p>\n",
              nm_figure_counted(total->messages, "message").text,
              nm_figure_counted(total->filtered, "case").text);
    OPEN_TABLE(page, "Host", "Executor", "State", "#Time", "#Tests", "#Imported", "#Used");
    for (size_t i = 0; i < NM_MIN(page->overview->workers.count, MOST_ROWS); i++) {
        const struct nm_overview_worker *worker = &page->overview->workers.items[i];
        nm_markup(page->out,
                  "<tr><td title='%s'>%s</td><td>%s</td><td>%s</td><td class='n'>%s</td>",
                  worker->name, worker->host, worker->executor,
                  worker->finished  ? "finished"
                  : worker->running ? "running"
                                    : "cut off",
                  nm_figure_duration(worker->seconds).text);
        add_count_cell(page, worker->tests);
        add_count_cell(page, worker->imported);
        add_count_cell(page, worker->imported_used);
        nm_markup(page->out, "</tr>\n");
    }
    close_table(page, page->overview->workers.count);
}

static const struct {
    const char *id, *title;
    void (*add)(struct page *page);
} sections[] = {
    { "findings", "Findings", add_findings },
    { "next", "What to try next", add_advice },
    { "blockers", "What blocks the way", add_blockers },
    { "progress", "Over time", add_charts },
    { "machine", "State machine", add_machines },
    { "rules", "Rules", add_rules },
    { "strategies", "Strategies", add_strategies },
    { "workers", "Workers", add_workers },
};

static void add_heading(struct page *page)
{
    const struct nm_settings *settings = page->overview->settings;
    nm_markup(page->out, "<h1>nearmiss report: %s</h1>\n<div class='soft'>", settings->protocol);
    /* Its arguments may hold a password. */
    if (settings->command.count > 0)
        nm_markup(page->out, "<code>%s</code><br>", settings->command.items[0]);
    nm_markup(page->out, "%s of testing, method %s, %s%s</div>\n<nav>",
              nm_figure_duration(page->total->seconds).text, settings->method,
              nm_figure_counted(page->overview->most_workers, "worker").text,
              page->overview->running_workers > 0 ? "; still running" : "");
    for (size_t i = 0; i < NM_COUNT(sections); i++)
        nm_markup(page->out, "<a href='#%s'>%s</a>", sections[i].id, sections[i].title);
    nm_markup(page->out, "</nav>\n");
}

void nm_report_html(const struct nm_overview *overview, struct nm_buffer *out)
{
    struct page page = { overview, &overview->total, out };
    nm_markup_open_page(
        out, nm_arena_format(&page.arena, "nearmiss report: %s", overview->settings->protocol));
    add_heading(&page);
    add_tiles(&page);
    for (size_t i = 0; i < NM_COUNT(sections); i++) {
        nm_markup(out, "<section id='%s'><h2>%s</h2>\n", sections[i].id, sections[i].title);
        sections[i].add(&page);
        nm_markup(out, "</section>\n");
    }
    nm_markup(out, "</body></html>\n");
    nm_buffer_free(&page.scratch);
    nm_arena_free(&page.arena);
}
